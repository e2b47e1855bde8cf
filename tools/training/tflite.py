"""Writes a TFLite file straight from its schema, so that export needs no TensorFlow."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike

_RELU, _LINEAR = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.NONE
_CONVOLUTION_OF_FLOATS_BY_BYTES = 5  # the operator's version, with a scale for each channel


class Graph:
    """One float input and one output. Tensors are known by their index; LiteRT infers shapes."""

    def __init__(self, *input_shape: int) -> None:
        self._buffers = [schema.BufferT()]
        self._codes: list[schema.OperatorCodeT] = []
        self._operators: list[schema.OperatorT] = []
        self._tensors: list[schema.TensorT] = []
        self.input = self._tensor([1, *input_shape], "float32")

    def constant(self, values: ArrayLike, dtype: str = "float32") -> int:
        array = np.asarray(values, dtype)
        self._buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return self._tensor(list(array.shape), dtype, len(self._buffers) - 1)

    def apply(self, operator: str, *inputs: int, options: str = "", **fields: Any) -> int:
        """Add a built-in operator such as "ADD". `options` names its table, such as "Add"."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        self._codes.append(code)
        node = schema.OperatorT()
        node.opcodeIndex = len(self._codes) - 1
        node.inputs, node.outputs = list(inputs), [self._tensor([], "float32")]
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            node.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self._operators.append(node)
        return node.outputs[0]

    def dense(self, rows: int, weights: ArrayLike, bias: ArrayLike, *, relu: bool = False) -> int:
        """`rows @ weights.T + bias`, with leading axes flattened."""
        return self.apply(
            "FULLY_CONNECTED",
            *(rows, self.constant(weights), self.constant(bias)),
            options="FullyConnected",
            fusedActivationFunction=_RELU if relu else _LINEAR,
        )

    def convolve(
        self,
        image: int,
        weights: ArrayLike,
        bias: ArrayLike,
        stride: tuple[int, int],
        *,
        relu: bool,
    ) -> int:
        """Unpadded. Weights are shaped (out, height, width, in).

        As bytes they are a quarter of the size and twice the speed, unless the inputs are few.
        """
        exact = np.asarray(weights)
        kernel = self._bytes(exact) if exact.shape[3] >= 8 else self.constant(exact)
        output = self.apply(
            "CONV_2D",
            *(image, kernel, self.constant(bias)),
            options="Conv2D",
            padding=schema.Padding.VALID,
            strideH=stride[0],
            strideW=stride[1],
            fusedActivationFunction=_RELU if relu else _LINEAR,
        )
        if self._tensors[kernel].quantization:
            self._codes[-1].version = _CONVOLUTION_OF_FLOATS_BY_BYTES
        return output

    def pad(self, image: int, *widths: tuple[int, int]) -> int:
        """With zeros before and after, on each axis but the first."""
        if not np.any(widths):
            return image
        return self.apply("PAD", image, self.constant([(0, 0), *widths], "int32"))

    def reduce(self, operator: str, tensor: int, *axes: int, keep: bool = False) -> int:
        """With "MEAN", "SUM" or "REDUCE_MAX"."""
        along = self.constant(axes, "int32")
        return self.apply(operator, tensor, along, options="Reducer", keepDims=keep)

    def serialise(self, output: int) -> bytes:
        graph = schema.SubGraphT(
            tensors=self._tensors, inputs=[self.input], outputs=[output], operators=self._operators
        )
        model = schema.ModelT(
            version=3, operatorCodes=self._codes, subgraphs=[graph], buffers=self._buffers
        )
        # XNNPACK takes on only operators whose shapes are stated, and is five times as fast.
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        trial = Interpreter(model_content=pack(model), experimental_op_resolver_type=plain)
        trial.allocate_tensors()
        for details in trial.get_tensor_details():
            if details["index"] < len(self._tensors):
                self._tensors[details["index"]].shape = details["shape"].tolist()
        return pack(model)

    def _bytes(self, weights: np.ndarray) -> int:
        scales = np.abs(weights).max(axis=(1, 2, 3)) / 127 + 1e-12
        kernel = self.constant(np.rint(weights / scales[:, None, None, None]), "int8")
        self._tensors[kernel].quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.zeros(len(scales), np.int64)
        )
        return kernel

    def _tensor(self, shape: list[int], dtype: str, buffer: int = 0) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.type, tensor.buffer = (
            shape,
            getattr(schema.TensorType, dtype.upper()),
            buffer,
        )
        self._tensors.append(tensor)
        return len(self._tensors) - 1


class _AlignedBuilder(flatbuffers.Builder):
    """The schema wants buffers on 16-byte boundaries, which its generated code leaves out."""

    def CreateNumpyVector(self, array: np.ndarray) -> int:
        self.Prep(16, array.nbytes)
        return super().CreateNumpyVector(array)


def pack(model: schema.ModelT) -> bytes:
    builder = _AlignedBuilder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())

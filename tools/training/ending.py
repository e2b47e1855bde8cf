"""The last two layers of an exported network, which adaptation widens."""

from collections.abc import Iterable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge.geometry import Vector
from edge.recognise.bundle import Bundle
from edge.recognise.model import Model
from edge.records import Sound
from tools.training.tflite import pack, weights_of


class Ending:
    """A rectified dense layer and then the head. Each is a matrix whose last column is its bias."""

    def __init__(self, bundle: Bundle) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(bytearray(bundle.weights))
        self._graph = graph = self._model.subgraphs[0]
        self._summary, self._head = map(np.column_stack, weights_of(bundle.weights)[-2:])
        outputs, graph.outputs = graph.outputs, graph.operators[-2].inputs[:1]
        self._body = Model(Bundle(bundle.manifest, pack(self._model)))
        graph.outputs = outputs

    def inputs(self, sounds: Iterable[Sound]) -> Vector:
        return np.array([self._body.logits(sound) for sound in sounds])

    def logits(self, inputs: Vector) -> Vector:
        summary = np.maximum(inputs @ self._summary[:, :-1].T + self._summary[:, -1], 0)
        return summary @ self._head[:, :-1].T + self._head[:, -1]

    def subtract(self, output: int, units: Vector, gain: float) -> None:
        """Take what these new units give from one logit, and add `gain` to it."""
        self._summary = np.vstack([units, self._summary])
        self._head = np.pad(self._head, [(0, 0), (len(units), 0)])
        self._head[output, : len(units)] = -1
        self._head[output, -1] += gain

    def packed(self) -> bytes:
        for layer, matrix in zip(
            self._graph.operators[-2:], (self._summary, self._head), strict=True
        ):
            self._graph.tensors[layer.outputs[0]].shape = [1, len(matrix)]
            for index, values in zip(
                layer.inputs[1:], (matrix[:, :-1], matrix[:, -1]), strict=True
            ):
                tensor = self._graph.tensors[index]
                tensor.shape = list(values.shape)
                data = np.frombuffer(values.astype(np.float32).tobytes(), np.uint8)
                self._model.buffers[tensor.buffer].data = data
        return pack(self._model)

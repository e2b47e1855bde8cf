"""Traces a PyTorch function of one matrix, and writes the same operations for LiteRT."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from tools.training.tflite import Graph

ELEMENTWISE = {"add", "sub", "mul", "div", "relu", "exp", "log", "rsqrt"}


@dataclass(frozen=True)
class _Variable:
    """A matrix that depends on the input. Whatever does not is worked out now."""

    index: int


def to_litert(function: Callable, rows: int, columns: int) -> bytes:
    graph = Graph(rows, columns)
    matrix = graph.apply("RESHAPE", graph.input, graph.constant([rows, columns], "int32"))
    with torch.no_grad():
        traced = make_fx(function)(torch.zeros(rows, columns))
        return graph.serialise(_Translator(traced, graph).run(_Variable(matrix)).index)


class _Translator(torch.fx.Interpreter):
    def __init__(self, traced: torch.fx.GraphModule, graph: Graph) -> None:
        super().__init__(traced, garbage_collect_values=False)
        self._graph = graph

    def call_function(self, target: Any, args: tuple, kwargs: dict) -> Any:
        name = target.__name__.partition(".")[0]
        operands = args[0] if name == "cat" else args
        if not any(isinstance(operand, _Variable) for operand in operands):
            return target(*args, **kwargs)
        if name == "split_with_sizes":
            matrix, sizes, axis = args
            spans = zip(sizes, accumulate(sizes), strict=True)
            return [_Variable(self._slice(matrix, axis, end - size, end)) for size, end in spans]
        return _Variable(self._translate(name, *args))

    def _translate(self, name: str, *args: Any) -> int:
        graph, index = self._graph, self._index
        match name, args:
            case _ if name in ELEMENTWISE:
                return graph.apply(name.upper(), *map(index, args))
            case "pow", (matrix, 2):
                return graph.apply("SQUARE", index(matrix))
            case "clamp", (matrix, low, high):
                raised = graph.apply("MAXIMUM", index(matrix), index(low))
                return graph.apply("MINIMUM", raised, index(high))
            case "addmm", (bias, matrix, weights):
                return graph.dense(index(matrix), weights.detach().T, bias.detach())
            case "mm", (matrix, torch.Tensor() as weights):
                return graph.dense(index(matrix), weights.detach().T, [0] * weights.shape[1])
            case "mm", _:
                return graph.apply("BATCH_MATMUL", *map(index, args), options="BatchMatMul")
            case "sum" | "mean", (matrix, axes, True):
                return graph.reduce(name.upper(), index(matrix), *axes, keep=True)
            case "transpose", (matrix, _, _):
                return graph.apply("TRANSPOSE", index(matrix), graph.constant([1, 0], "int32"))
            case "cat", (matrices, axis):
                parts = map(index, matrices)
                return graph.apply("CONCATENATION", *parts, options="Concatenation", axis=axis % 2)
            case "slice", _:
                return self._slice(*args)
            case "detach" | "alias", (matrix,):
                return index(matrix)
        raise NotImplementedError(f"{name} has no translation for LiteRT")

    def _slice(self, matrix: _Variable, axis: int, start: int, stop: int) -> int:
        starts, sizes = [0, 0], [-1, -1]
        starts[axis], sizes[axis] = start, stop - start
        bounds = (self._graph.constant(each, "int32") for each in (starts, sizes))
        return self._graph.apply("SLICE", matrix.index, *bounds)

    def _index(self, value: Any) -> int:
        return value.index if isinstance(value, _Variable) else self._graph.constant(value)

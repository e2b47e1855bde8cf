import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tools.training.tflite import Graph


def test_a_file_keeps_the_schemas_alignment_and_states_its_operators_versions():
    graph = Graph(4, 4, 3)
    image = graph.convolve(graph.input, np.ones((9, 1, 1, 3)), np.zeros(9), (1, 1), relu=True)
    data = graph.serialise(
        graph.convolve(image, np.ones((3, 1, 1, 9)), np.zeros(3), (1, 1), relu=True)
    )
    model, start = schema.ModelT.InitFromPackedBuf(data), np.frombuffer(data, "u1").ctypes.data
    assert {(buffer.data.ctypes.data - start) % 16 for buffer in model.buffers[1:]} == {0}
    assert [code.version for code in model.operatorCodes] == [1, 5]

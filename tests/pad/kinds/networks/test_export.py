from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from pad.kinds.networks.export import check, deviation, export, in_int8
from pad.kinds.networks.graph import Graph

INPUTS = list(np.random.default_rng(0).random((12, 4, 20, 24), np.float32).cumsum(0) / 6)


@pytest.fixture(scope="module")
def exported():
    torch.manual_seed(0)
    mix, first, *wide, head = (
        nn.Conv2d(a, b, 3) for a, b in [(4, 3), (3, 16), (16, 16), (16, 16), (16, 1)]
    )
    layers = first, nn.ReLU(), wide[0], nn.ReLU(), nn.MaxPool2d(2), wide[1], nn.ReLU()
    net = nn.Sequential(mix, *layers, head).eval()
    return net, export(net, INPUTS[:2])


def test_a_graph_is_checked_against_pytorch_and_names_no_paths(exported):
    net, data = exported
    assert str(Path(torch.__file__).parent).encode() not in data.tobytes()
    with pytest.raises(ValueError, match="differs from PyTorch's"):
        check(lambda planes: net(planes) + 0.01, Graph(data), INPUTS)


def test_int8_keeps_the_scores_and_cannot_saturate_without_vnni(exported):
    rounded = in_int8(exported[1], INPUTS)
    assert 0 < deviation(exported[1], rounded, INPUTS) < 0.05
    assert deviation(exported[1], in_int8(exported[1], INPUTS[:1]), INPUTS) > 0.2
    graph = onnx.load_from_string(rounded.tobytes()).graph
    steps = [node.op_type for node in graph.node if node.op_type != "Constant"]
    assert "QuantizeLinear QLinearConv MaxPool QLinearConv DequantizeLinear" in " ".join(steps)
    arrays = map(onnx.numpy_helper.to_array, graph.initializer)
    largest = max(abs(array).max() for array in arrays if array.dtype == np.int8)
    assert 2 * 255 * int(largest) < 2**15

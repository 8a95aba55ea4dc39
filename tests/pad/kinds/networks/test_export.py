from pathlib import Path

import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from pad.kinds.networks.export import check, export
from pad.kinds.networks.graph import Graph
from pad.kinds.networks.winograd import Winograd, suits


@given(st.integers(10, 60), st.integers(10, 60), st.integers(1, 4), st.integers(1, 4))
def test_winograd_equals_the_convolution_at_any_size(height, width, channels, out):
    torch.manual_seed(0)
    conv, image = nn.Conv2d(channels, out, 3, padding=1), torch.randn(1, channels, height, width)
    assert torch.allclose(Winograd(conv, height, width)(image), conv(image), atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"stride": 2}, {"groups": 2}, {"padding": 0}, {"dilation": 2}, {"bias": False}]
)
def test_winograd_leaves_other_convolutions_alone(change):
    shape = 1, 2, 20, 20
    assert suits(nn.Conv2d(2, 128, 3, padding=1), shape)
    assert not suits(nn.Conv2d(2, 128, 3, **{"padding": 1} | change), shape)


def test_a_wide_network_is_exported_with_winograd_and_checked_against_pytorch():
    torch.manual_seed(0)
    wide = [nn.Conv2d(channels, 128, 3, padding=1) for channels in (4, 128)]
    net = nn.Sequential(wide[0], nn.ReLU(), nn.MaxPool2d(2), wide[1]).eval()
    inputs = list(torch.randn(2, 4, 37, 72).numpy())
    data = export(net, inputs)
    assert [n.op_type for n in onnx.load_from_string(data.tobytes()).graph.node].count(
        "Gather"
    ) == 4
    assert str(Path(torch.__file__).parent).encode() not in data.tobytes()
    wide[1].bias.data += 0.01
    with pytest.raises(ValueError, match="differs from PyTorch's"):
        check(net, Graph(data), inputs)

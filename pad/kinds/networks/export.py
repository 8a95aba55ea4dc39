"""From a trained network to an ONNX graph that is known to agree with it."""

import copy
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pad.kinds.networks.graph import Graph
from pad.kinds.networks.winograd import Winograd, suits
from pad.sample import Image

TOLERANCE = 1e-3  # of the largest evidence; rounding makes about 1e-5


@torch.no_grad()
def export(net: nn.Module, inputs: Sequence[Image]) -> NDArray[np.uint8]:
    """The graph of `net`, for one input at a time, checked on `inputs`."""
    example = torch.from_numpy(inputs[0])[None]
    # The exporter warns of its own internals and of optional packages; the check below is the test.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _with_winograd(net, example),
            (example,),
            input_names=["planes"],
            output_names=["evidence"],
            dynamo=True,
            optimize=False,  # onnxruntime does, on loading
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the trainer's paths
    data = np.frombuffer(program.model_proto.SerializeToString(), np.uint8)
    check(net, Graph(data), inputs)
    return data


@torch.no_grad()
def check(net: nn.Module, graph: Graph, inputs: Sequence[Image]) -> None:
    for planes in inputs:
        expected = net(torch.from_numpy(planes)[None]).numpy()
        error = np.abs(graph.run(planes[None])["evidence"] - expected).max()
        if not error <= TOLERANCE * np.abs(expected).max() + 1e-5:
            raise ValueError(f"the exported network differs from PyTorch's by {error:.3g}")


def _with_winograd(net: nn.Module, example: Tensor) -> nn.Module:
    net = copy.deepcopy(net)
    shapes: dict[nn.Module, Any] = {}
    with nn.modules.module.register_module_forward_pre_hook(
        lambda module, given: shapes.update({module: given[0].shape})
    ):
        net(example)
    for name, module in list(net.named_modules()):
        if isinstance(module, nn.Conv2d) and suits(module, shapes[module]):
            net.set_submodule(name, Winograd(module, *shapes[module][2:]))
    return net.eval()

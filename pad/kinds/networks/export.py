"""From a trained network to an ONNX graph that is known to agree with it."""

import logging
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationMethod, QuantFormat, QuantType, quantize_static
from torch import nn

from pad.kinds.networks.graph import Graph
from pad.sample import Image

TOLERANCE = 1e-3  # of the largest evidence; rounding makes about 1e-5
INT8_TOLERANCE = 0.1  # of the spread within a class, which noise of this size widens by 0.5%
PERCENTILE = 99.999  # a layer's few largest values would make its 8-bit steps twice as coarse

Serialised = NDArray[np.uint8]


@torch.no_grad()
def export(net: nn.Module, inputs: Sequence[Image]) -> Serialised:
    """The graph of `net`, for one input at a time, checked on `inputs`."""
    # The exporter warns of its own internals and of optional packages; the check below is the test.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            net,
            (torch.from_numpy(inputs[0])[None],),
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


class _Calibration:
    """Inputs as the quantiser reads them: a few at a time, as it keeps every layer's output."""

    def __init__(self, inputs: Sequence[Image]) -> None:
        self._inputs = inputs

    def __len__(self) -> int:
        return len(self._inputs)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._left = iter(self._inputs[start_index:end_index])

    def get_next(self) -> dict[str, Image] | None:
        return next(({"planes": planes[None]} for planes in self._left), None)


def in_int8(data: Serialised, calibration: Sequence[Image]) -> Serialised:
    """With the wide convolutions in 8-bit integers.

    Block 0, the first layer and the head would gain no time by it, and double the error.
    """
    model = onnx.load_from_string(data.tobytes())
    shapes = {weight.name: weight.dims for weight in model.graph.initializer}
    convs = (node for node in model.graph.node if node.op_type == "Conv")
    narrow = [conv.name for conv in convs if min(shapes[conv.input[1]][:2]) <= 3]
    logging.disable(logging.WARNING)  # its advice, on the root logger, is not for our users
    try:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
            quantize_static(
                model,
                file := Path(folder, "int8.onnx"),
                _Calibration(calibration),
                QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "MaxPool"],
                nodes_to_exclude=narrow,
                activation_type=QuantType.QUInt8,
                per_channel=True,
                calibrate_method=CalibrationMethod.Percentile,
                extra_options={"CalibPercentile": PERCENTILE, "CalibStridedMinMax": 1},
                # Without VNNI, two products are added in 16 bits. With weights of 7 bits that sum
                # cannot saturate, so every processor computes the same integers.
                reduce_range=True,
            )
            return np.fromfile(file, np.uint8)
    finally:
        logging.disable(logging.NOTSET)


def deviation(exact: Serialised, rounded: Serialised, *classes: Sequence[Image]) -> float:
    """How far rounding moves an example against the others of its class, over their spread.

    What moves them all alike does no harm, as the threshold is set on the graph that is served.
    """
    graphs, moved, spread = [Graph(exact), Graph(rounded)], 0.0, 1e-9
    for inputs in classes:
        before, after = (
            np.array([graph.run(planes[None])["evidence"].mean() for planes in inputs])
            for graph in graphs
        )
        moved += float((after - before).std())
        spread += float(before.std())
    return moved / spread

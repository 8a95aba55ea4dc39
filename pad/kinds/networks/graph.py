"""An ONNX graph, ready to run beside a capture."""

import os
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from pad.sample import Image, NoAnswer

# The other cores are the capture's; or, in a worker, the other workers'.
THREADS = int(os.environ.get("SWIRBOX_THREADS", 0)) or max(1, (os.cpu_count() or 1) // 2)


class Graph:
    """One with a single input. Any thread may run it."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # its errors reach us as exceptions
        try:
            self._session = onnxruntime.InferenceSession(
                data.tobytes(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's have no narrower base
            raise ValueError(f"onnxruntime cannot load the graph: {error}") from error
        inputs = self._session.get_inputs()
        if [found.type for found in inputs] != ["tensor(float)"]:
            raise ValueError("the graph must have one input, of float32")
        self._input = inputs[0].name
        self.shape = [n if isinstance(n, int) else None for n in inputs[0].shape]
        self.outputs = [found.name for found in self._session.get_outputs()]

    def warm(self, shape: tuple[int, ...]) -> dict[str, NDArray[Any]]:
        """The first run allocates; let it not be a capture's."""
        try:
            return self.run(np.zeros(shape, np.float32))
        except NoAnswer as error:
            raise ValueError(str(error)) from error

    def run(self, batch: Image) -> dict[str, NDArray[Any]]:
        if len(batch.shape) != len(self.shape) or any(
            wanted not in (None, has) for wanted, has in zip(self.shape, batch.shape, strict=True)
        ):
            wanted, has = (
                " x ".join(str(n or "any") for n in s) for s in (self.shape, batch.shape)
            )
            raise NoAnswer(f"the network takes an input of {wanted}, and this one is {has}")
        try:
            results = self._session.run(None, {self._input: batch})
        except Exception as error:
            raise NoAnswer(f"the network failed: {error}") from error
        return dict(zip(self.outputs, results, strict=True))

"""Work as it travels to another process, and what happens to it there."""

import io
import os
import pickle
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from swirbox.errors import OutOfReach
from swirbox.workers.source import source_digest

# How these libraries round depends on how many threads they have.
ONE_MATHS_THREAD = {f"{name}_NUM_THREADS": "1" for name in ["OMP", "OPENBLAS", "MKL"]}
ONE_THREAD = ONE_MATHS_THREAD | dict.fromkeys(
    ["NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "SWIRBOX_THREADS"], "1"
)

SHARED_CODE = "acquisition", "pad", "swirbox"  # a result depends on these

Done = tuple[list[Any], float]  # the results, and the seconds that they took

_turn = threading.Lock()  # a Dask worker may have several threads; PyTorch's seed is a process's
_opened: dict[str, Callable[[Any], Any]] = {}  # the latest work, as a model is slow to build


class Unseen(OutOfReach):
    """A worker cannot read a file that the caller could. `filename` names it."""

    def __str__(self) -> str:
        return (
            f"a worker on {self.strerror} cannot read {self.filename}. Every worker needs the "
            "data and the output folder at the same paths as here, and the right to use them"
        )


@dataclass(frozen=True)
class Payload:
    pickled: bytes
    paths: list[str]  # each `Path` in it that the sender can read
    code: list[str] = field(default_factory=lambda: list(map(source_digest, SHARED_CODE)))
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, content: Any) -> Self:
        paths = set()

        class Packer(cloudpickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if not isinstance(value, Path):
                    return super().reducer_override(value)
                paths.add(path := str(value.absolute()))  # a worker's directory is not ours
                return Path, (path,)

        Packer(file := io.BytesIO()).dump(content)
        return cls(file.getvalue(), sorted(filter(readable, paths)))

    def require_paths(self) -> None:
        for path in self.paths:
            if not readable(path):
                raise Unseen(0, socket.gethostname(), path)


def readable(path: str) -> bool:
    return os.access(path, os.R_OK)


def carry_out(work: Payload, items: Payload) -> Done:
    """In a worker. A file that it alone cannot read must not pass for a damaged one."""
    with _turn:
        os.environ.update(ONE_THREAD)
        work.require_paths()
        items.require_paths()
        if work.id not in _opened:
            if work.code != list(map(source_digest, SHARED_CODE)):
                raise OutOfReach(
                    f"a worker on {socket.gethostname()} has another version of swirbox. Install "
                    "the same one everywhere, and start the workers and this program again"
                )
            threadpool_limits(1)  # a Dask worker has loaded NumPy already
            _opened.clear()
            try:
                _opened[work.id] = pickle.loads(work.pickled)
            except ImportError as error:
                raise OutOfReach(
                    f"a worker on {socket.gethostname()} lacks software that is here: {error}"
                ) from None
        start = time.perf_counter()
        results = list(map(_opened[work.id], pickle.loads(items.pickled)))
        items.require_paths()  # its mount may have gone meanwhile
        return results, time.perf_counter() - start


@contextmanager
def as_in_a_worker() -> Iterator[None]:
    """Within this, a model is fitted to the same bits in any process, on any number of cores."""
    with ExitStack() as stack:
        for name, value in ONE_MATHS_THREAD.items():  # for the libraries that are yet to load
            if name in os.environ:
                stack.callback(os.environ.update, {name: os.environ[name]})
            else:
                stack.callback(os.environ.pop, name)
            os.environ[name] = value
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        yield

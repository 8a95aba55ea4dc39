"""An object in a process of its own, so that its hanging or crashing takes nothing else down."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from devices.errors import DeviceError
from devices.protocol import HEARTBEAT_TIMEOUT_S

START_S = 20.0
SILENCE_S = 3.0
PR_SET_PDEATHSIG = 1
NAME_BYTES = 32

_attended = mmap.mmap(-1, NAME_BYTES)  # in a worker, memory that its parent can read


def attend(device: str) -> None:
    """Name the device that is about to be called: it is blamed if the process dies or hangs."""
    _attended[:] = device.encode().ljust(NAME_BYTES)


class ProcessProxy:
    """Calls the methods of `make()`'s result, one at a time. Ends with the thread that made it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._pipe, theirs = Pipe()
        with theirs, os.fdopen(os.memfd_create("attended"), "r+b", buffering=0) as shared:
            shared.write(b"box".ljust(NAME_BYTES))
            self._attended = mmap.mmap(shared.fileno(), NAME_BYTES)
            handles = theirs.fileno(), shared.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as w; w.serve{handles}"],
                pass_fds=handles,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"},
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the parent, which then ends this in good order
            )
        try:
            self._send(make)
            self._receive(START_S)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *args: Any, timeout_s: float = SILENCE_S) -> Any:
        self._send((method, args))
        return self._receive(timeout_s)[1]

    def stream(self, method: str, *args: Any, timeout_s: float) -> Generator[Any, None, None]:
        """Call a generator. Closing this one closes it, and waits until it has cleaned up."""
        self._send((method, args))
        try:
            while (reply := self._receive(timeout_s))[0] == "yield":
                yield reply[1]
        except GeneratorExit:
            self._send(None)
            while self._receive(timeout_s)[0] == "yield":
                pass
            raise

    def close(self) -> None:
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SILENCE_S)
        self._kill()
        self._attended.close()

    def _send(self, message: Any) -> None:
        with suppress(ConnectionError):  # the reply that never comes tells the story
            self._pipe.send(message)

    def _receive(self, timeout_s: float) -> tuple[str, Any]:
        if not self._pipe.poll(timeout_s):
            raise self._lost("driver_hung", f"gave no sign of life for {timeout_s:.0f} s")
        try:
            kind, value = self._pipe.recv()
        except (EOFError, OSError):
            raise self._lost("driver_crashed", "crashed") from None
        if kind == "raise":
            raise value
        return kind, value

    def _lost(self, code: str, what: str) -> DeviceError:
        self._kill()
        time.sleep(HEARTBEAT_TIMEOUT_S * 1.5)  # a running table goes on until the board notices
        device = self._attended[:].decode().strip()
        return DeviceError(device, code, f"its driver {what}. If this recurs, check its cable.")

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()


def serve(pipe_handle: int, shared_handle: int) -> None:
    """The worker's side. It ends when the pipe closes."""
    global _attended
    # A hung process never sees the pipe close, and would keep the cameras for ever.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    _attended = mmap.mmap(shared_handle, NAME_BYTES)
    with Connection(pipe_handle) as pipe, suppress(EOFError, ConnectionError):
        try:
            target = pipe.recv()()
        except (DeviceError, ValueError, OSError) as error:
            pipe.send(("raise", error))
            return
        with closing(target):
            pipe.send(("return", None))
            while True:
                if request := pipe.recv():  # None is a stop that came after its stream had ended
                    pipe.send(_answer(pipe, target, *request))


def _answer(pipe: Connection, target: Any, method: str, args: tuple[Any]) -> tuple[str, Any]:
    try:
        result = getattr(target, method)(*args)
        if not isinstance(result, Generator):
            return "return", result
        with closing(result):
            for item in result:
                if pipe.poll():
                    break
                pipe.send(("yield", item))
        return "return", None
    except (DeviceError, ExceptionGroup, ValueError) as error:
        return "raise", error  # anything else is a bug: it ends the process, with its traceback

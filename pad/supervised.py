"""A model in a process of its own, where its crash or hang harms nothing else.

Each question has its own connection and thread there. The frames stay here, and the model asks
for them as it reads, so it works alongside the sequence just as it would in this process.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pad.detector import Answer, Detector
from pad.modelfile import ModelFile
from pad.sample import Correction, Image, Mask, NoAnswer, Sample
from swirbox.workers.processes import KEEP_MEMORY, python

HUNG_S = 60.0  # of silence, while loading or scoring
LATE_FRAMES = 2  # of a burst: the others are corrected and cross over while these are exposed

Reader = Callable[[Correction, str, int], Image]


@dataclass(frozen=True)
class Finding:
    answer: Answer
    coverage: Mask | None = None  # if there is a score
    heatmap: Image | None = None  # if it was asked for, and the model has one


@dataclass(frozen=True)
class Failure:
    why: str
    trace: str = ""  # of an exception in the model's code


class ModelProcess:
    """It ends when it is closed or forgotten, and with this process."""

    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = python(main, theirs.fileno(), KEEP_MEMORY)
        self.close = weakref.finalize(self, _end, self._process, self._control)

    @property
    def alive(self) -> bool:
        return self.close.alive and self._process.poll() is None

    def load(self, file: ModelFile) -> dict[str, int] | Failure:
        """Gives the frames that the model needs."""
        return self._ask(("load", file), Sample.of({}))

    def assess(self, sample: Sample, heatmap: bool = False) -> Finding | Failure:
        return self._ask(("assess", outline(sample), heatmap), sample)

    def _ask(self, question: tuple[Any, ...], sample: Sample) -> Any:
        ours, theirs = socket.socketpair()
        ours.settimeout(HUNG_S)
        with ours:
            with theirs, suppress(OSError):  # if it has died, the next line finds out
                socket.send_fds(self._control, [b"?"], [theirs.fileno()])
            reply: Any = question
            while True:
                try:
                    request = _exchange(ours, reply)
                except (OSError, EOFError, pickle.UnpicklingError) as error:
                    return self._lost(error)
                if not isinstance(request, tuple):
                    return request
                try:
                    correction, *span = request
                    reply = sample.view(correction).span(*span)
                except NoAnswer as error:
                    reply = NoAnswer(str(error))

    def _lost(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError):
            self.close()
            return Failure(f"it hung for {HUNG_S:.0f} s, and was stopped")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # for its own exit status, not that of our kill
        self.close()
        code = self._process.wait()
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return Failure(f"its process ended ({how})")


def outline(sample: Sample) -> list[dict[str, Any]]:
    """All of a sample but its pixels, for each of its corrections from the least."""
    own = {
        "frames": dict(sample.frames),
        "channels": dict(sample.channels),
        "correction": sample.correction,
        "box": sample.box,
    }
    return [*(outline(sample.simpler) if sample.simpler else []), own]


def filled(views: list[dict[str, Any]], read: Reader) -> Sample:
    """The sample of that outline, with pixels from `read`."""
    *lesser, own = views
    simpler = filled(lesser, read) if lesser else None
    return Sample(read=partial(read, own["correction"]), simpler=simpler, **own)


def _end(process: "subprocess.Popen[bytes]", control: socket.socket) -> None:
    with control, process:
        process.kill()


def _send(connection: socket.socket, message: Any) -> None:
    with connection.makefile("wb") as file:
        pickle.dump(message, file, 5)  # this protocol writes an array without a copy


def _receive(connection: socket.socket) -> Any:
    with connection.makefile("rb") as file:  # the two sides take turns, so no message is read ahead
        return pickle.load(file)


def _exchange(connection: socket.socket, message: Any) -> Any:
    _send(connection, message)
    return _receive(connection)


class _Server:
    """The other side, in the model's process."""

    detector: Detector

    def answer(self, connection: socket.socket) -> None:
        turn = threading.Lock()

        def span(*which: Any) -> Image:
            with turn:
                frames = _exchange(connection, which)
            if isinstance(frames, NoAnswer):
                raise frames
            return frames

        def read(correction: Correction, channel: str, count: int) -> Image:
            if (early := count - LATE_FRAMES) < LATE_FRAMES:
                return span(correction, channel, 0, count)
            first = span(correction, channel, 0, early)
            frames = np.empty((count, *first.shape[1:]), first.dtype)
            frames[:early] = first
            frames[early:] = span(correction, channel, early, count)
            return frames

        with connection, suppress(OSError, EOFError):  # the asker may have given up
            question, *details = _receive(connection)
            result: object
            try:
                result = self.load(*details) if question == "load" else self.assess(read, *details)
            except BaseException as error:
                kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
                result = Failure(f"{kind}{error}", traceback.format_exc())
            _send(connection, result)

    def load(self, file: ModelFile) -> dict[str, int]:
        self.detector = Detector(file.card_json, file.weights)
        return dict(self.detector.model.needs)

    def assess(self, read: Reader, views: list[dict[str, Any]], heatmap: bool) -> Finding:
        detector, sample = self.detector, filled(views, read)
        # A fusion's members in the order in which their frames come, so none waits for another.
        for part in sorted(detector.parts, key=lambda part: max(part.model.needs.values())):
            part.assess(sample)
        if (answer := detector.assess(sample)).reason:
            return Finding(answer)
        view = detector.view(sample)
        coverage = np.asarray(detector.model.coverage(view), bool)
        return Finding(answer, coverage, detector.model.heatmap(view) if heatmap else None)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a stopping service finishes its capture first
    server, control = _Server(), socket.socket(fileno=int(sys.argv[1]))
    while handles := socket.recv_fds(control, 1, 1)[1]:
        connection = socket.socket(fileno=handles[0])
        threading.Thread(target=server.answer, args=[connection], daemon=True).start()
    os._exit(0)

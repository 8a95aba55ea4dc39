"""What a station tells its viewers. Events are immutable, so any thread may be handed one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from acquisition.capture.attempt import Call, Phase

T = TypeVar("T")

StateName = Phase | Literal["ready", "busy", "fault"]


@dataclass(frozen=True)
class Fault:
    device: str
    code: str
    message: str  # what happened, and the remedy


@dataclass(frozen=True)
class State:
    name: StateName
    call: Call | None = None  # whose phase it is
    fault: Fault | None = None


@dataclass(frozen=True)
class Stored:
    call: Call
    id: str
    decision: str
    reason: str | None


@dataclass(frozen=True)
class Failed:
    call: Call
    code: str


Event = State | Stored | Failed


class Broadcast(Generic[T]):
    """Listeners are called in the sender's thread, so they must not block."""

    def __init__(self) -> None:
        self.listeners: set[Callable[[T], object]] = set()
        self._lock = threading.Lock()
        self._first: list[T] = []

    @contextmanager
    def heard_by(self, listener: Callable[[T], object]) -> Iterator[None]:
        with self._lock:
            for item in self._first:
                listener(item)
            self.listeners.add(listener)
        try:
            yield
        finally:
            with self._lock:
                self.listeners.remove(listener)

    def send(self, item: T, keep: bool = False) -> None:
        """With `keep`, it is also the first thing that later listeners hear."""
        with self._lock:
            if keep:
                self._first = [item]
            for listener in self.listeners:
                listener(item)

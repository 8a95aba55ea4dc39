"""What a model looks at: one presentation, corrected and cropped."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from swirbox.origin import Origin

Image = NDArray[np.float32]
T = TypeVar("T")


class NoAnswer(Exception):
    """This sample cannot be scored. The message says why."""


class Sample:
    """A presentation's channels, read on demand. A plain fingerprint image is `visible`."""

    def __init__(self, frames: Mapping[str, int], read: Callable[[str, int], Image]) -> None:
        self.frames = frames  # how many each channel has
        self.plain: Sample | None = None  # if this is flat-fielded, the same without that
        self._read = read
        self._shared: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @classmethod
    def of(cls, channels: Mapping[str, Image]) -> Self:
        frames = {name: len(stack) for name, stack in channels.items()}
        return cls(frames, lambda name, count: channels[name][:count])

    def require(self, needs: Mapping[str, int]) -> None:
        for channel, count in needs.items():
            if (has := self.frames.get(channel, 0)) < count:
                raise NoAnswer(f"needs {count} frame(s) of {channel}, and the sample has {has}")

    def read(self, channel: str, count: int = 1) -> Image:
        """The first `count` frames, (count, height, width), from 0 (dark) to 1 (full scale)."""
        self.require({channel: count})
        return self.shared((channel, count), lambda: self._read(channel, count))

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, once for all the models that ask with this key. Do not change the result."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._shared:
                self._shared[key] = compute()
            return self._shared[key]


@dataclass(frozen=True)
class Example:
    """A labelled sample in a data set. Small: `load` reads the pixels, and can be pickled."""

    id: str
    subject: str  # examples of one subject never lie on both sides of a split
    species: str | None  # None is bona fide
    origin: Origin
    load: Callable[[], Sample]
    stamp: str = ""  # changes when the pixels do, where the id does not; saved work is then stale
    vetted: bool = False  # a swirbox took it, and checked it then

    @property
    def bona_fide(self) -> bool:
        return self.species is None

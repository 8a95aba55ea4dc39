"""What a model looks at: one presentation, corrected and cropped."""

import re
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from swirbox.origin import Origin

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]
T = TypeVar("T")

Correction = Literal["plain", "flat_field", "reflectance"]
CORRECTIONS: dict[Correction, str] = {  # from the least to the most
    "plain": "not calibrated",
    "flat_field": "calibrated for a flat field only",
    "reflectance": "calibrated to reflectance",
}
TIMING_TOLERANCE = 0.05  # speckle hardly changes within it


class NoAnswer(Exception):
    """This sample cannot be scored. The message says why."""


@dataclass(frozen=True)
class ChannelSetup:
    """How a channel was taken, as far as a score can depend on it. None is not known."""

    wavelength_nm: int | None = None
    laser: bool = False
    size: tuple[int, int] | None = None  # the region's height and width
    on_us: int | None = None  # of a laser only: the flow of blood blurs speckle over this time
    period_us: int | None = None  # of a laser only, from frame to frame

    @classmethod
    def named(cls, name: str) -> Self:
        """What a name such as `laser_1310` tells."""
        number = re.search(r"(?<!\d)\d{3,4}$", name)
        return cls(int(number[0]) if number else None, name.startswith("laser"))

    def difference(self, other: Self) -> tuple[str, str] | None:
        """This channel and the other in words, if they are known to differ."""
        if self.laser != other.laser:
            return (
                ("from a laser", "from an LED") if self.laser else ("from an LED", "from a laser")
            )
        if self.size and other.size and self.size != other.size:
            words = "in a region of {1} x {0} pixels"
            return words.format(*self.size), words.format(*other.size)
        for words, own, theirs, tolerance in [
            ("at {} nm", self.wavelength_nm, other.wavelength_nm, 0),
            ("on for {} us", self.on_us, other.on_us, TIMING_TOLERANCE),
            ("with a frame every {} us", self.period_us, other.period_us, TIMING_TOLERANCE),
        ]:
            if own and theirs and abs(own - theirs) > tolerance * own:
                return words.format(own), words.format(theirs)
        return None


class Sample:
    """A presentation's channels, read on demand. A plain fingerprint image is `visible`."""

    def __init__(
        self,
        frames: Mapping[str, int],
        read: Callable[[str, int], Image],
        channels: Mapping[str, ChannelSetup] | None = None,
        correction: Correction = "plain",
        simpler: "Sample | None" = None,
        box: str = "",
        read_span: Callable[[str, slice], Image] | None = None,
    ) -> None:
        self.frames = frames  # how many each channel has
        if channels is None:
            channels = {
                name: ChannelSetup.named(name) for name in frames if not name.endswith("_dark")
            }
        self.channels = channels  # the lit ones
        self.correction = correction
        self.simpler = simpler  # the same frames with the next lesser correction
        self.box = box  # its cameras' serial numbers, if they are known
        self._read, self._read_span = read, read_span
        self._shared: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @classmethod
    def of(cls, channels: Mapping[str, Image]) -> Self:
        frames = {name: len(stack) for name, stack in channels.items()}
        return cls(frames, lambda name, count: channels[name][:count])

    def view(self, correction: Correction) -> "Sample":
        """The same presentation with that correction."""
        sample = self
        while sample.correction != correction:
            if not sample.simpler:
                raise NoAnswer(
                    f"the model was fitted on captures that are {CORRECTIONS[correction]}, and "
                    f"this one is {CORRECTIONS[self.correction]}: run `swirbox calibrate`"
                )
            sample = sample.simpler
        return sample

    def require(self, needs: Mapping[str, int]) -> None:
        for channel, count in needs.items():
            if (has := self.frames.get(channel, 0)) < count:
                raise NoAnswer(f"needs {count} frame(s) of {channel}, and the sample has {has}")

    def read(self, channel: str, count: int = 1) -> Image:
        """The first `count` frames, (count, height, width). 0 is dark, and 1 is full scale or,
        with that correction, a reflectance of 1."""
        self.require({channel: count})
        return self.shared((channel, count), lambda: self._read(channel, count))

    def span(self, channel: str, start: int, stop: int) -> Image:
        """These frames alone, without the work of the earlier ones where the source allows."""
        if self._read_span:
            return self._read_span(channel, slice(start, stop))
        return self.read(channel, stop)[start:]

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
    person: str | None = None  # the subject, by a name that no other collection gives to anyone
    presenter: str | None = None  # the subject who showed an attack, where that is not its donor
    finger: int | None = None  # its ISO position
    session: str | None = None
    site: str | None = None
    instrument: str | None = None  # an attack's, by its code
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)  # such as `age`
    details: Mapping[str, Any] = field(default_factory=dict, hash=False)  # more for `--where`

    @property
    def bona_fide(self) -> bool:
        return self.species is None

"""The one interface to a camera."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint16]


@dataclass(frozen=True)
class Frame:
    pixels: Pixels  # (height, width) sensor counts, in memory that no driver will reuse
    id: int  # the camera's own count of frames
    timestamp_us: float  # by the camera's own clock


class Camera(Protocol):
    """Opened once, armed before each sequence, closed at the end. Failures are `DeviceError`s."""

    def open(self) -> dict[str, str]:
        """Connect by serial number, write and read back every setting, and say what it is."""

    def arm(self, exposure_us: int) -> None:
        """Be ready for triggers, with the settings checked and no older frame waiting."""

    def next_frame(self, timeout_s: float) -> Frame | None:
        """The oldest waiting frame, or None if none comes. An incomplete one is a `FrameError`."""

    def disarm(self) -> None:
        """Stop streaming and forget the frames under way. Can be repeated."""

    def check(self) -> float | None:
        """Raise unless the camera answers. Gives its temperature in Celsius, if it has one."""

    def features(self) -> dict[str, str]:
        """Every readable GenICam feature with its value. Needs no `open`, and changes nothing."""

    def xml(self) -> str:
        """The camera's own description of its features. Needs no `open` either."""

    def close(self) -> None:
        """Let go of the camera, whatever its state. Can be repeated."""

"""What the simulated cameras have in common: the host's end of the camera's cable."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from devices.camera import Camera, Pixels

Breakdown = Literal["unplug", "hang", "crash", "claimed"]


@dataclass(frozen=True)
class Shot:
    """A frame on its way from the sensor to the host."""

    pixels: Pixels
    id: int
    t_us: int
    complete: bool = True
    lossy: bool = False  # its packets cross a link that loses a few


# Told the exposure and the trigger's delay that the camera's own features hold, whenever they
# change. The exposure is None while a trigger would be ignored.
Report = Callable[[float | None, float], None]


class SimulatedCamera(Protocol):
    """Made from a camera's name, its profile and a `Report`."""

    def adapter(self) -> Camera:
        """The production adapter on top of this camera, not yet opened."""

    def deliver(self, shot: Shot) -> None:
        """Pass a frame up through the vendor's library. Lost if the camera is not streaming."""

    def break_down(self, how: Breakdown) -> None:
        """Fail as the real library does, for as long as this process lives."""

    def close(self) -> None: ...

"""What a reference target showed of one box. Every capture file carries a copy."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from devices.profile import Profile, Region
from devices.sequence import Plan, make_plan
from devices.steps import GRID_US
from pad.sample import Image
from swirbox.origin import Origin

ROI_KEYS = "x", "y", "width", "height"
# A pixel's response, relative to its neighbours', is (code + OFFSET) / UNIT. Code 0 is a bad pixel.
OFFSET, UNIT = 384, 512
REACH = 2  # how far from a bad pixel its stand-ins may lie


@dataclass(frozen=True, eq=False)
class CameraCalibration:
    serial: str
    roi: Region
    max_dark: float
    response: NDArray[np.uint8]  # of each pixel in the region

    @property
    def bad_pixels(self) -> int:
        return int(np.count_nonzero(self.response == 0))

    def repair(self, frames: Image) -> None:
        """Put the weighted mean of its good neighbours in place of each bad pixel."""
        bad, near, weights = self._stand_ins
        frames[:, *bad] = (frames[:, *near] * weights).sum(axis=2)

    @cached_property
    def _stand_ins(self) -> tuple[Any, Any, Image]:
        height, width = self.response.shape
        y, x = np.divmod(np.flatnonzero(self.response == 0), width)
        down, across = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
        near = (y[:, None] + down).clip(0, height - 1), (x[:, None] + across).clip(0, width - 1)
        weights = (self.response[near] > 0) / np.maximum(down**2 + across**2, 1) ** 2
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        return (y, x), near, weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class LightCalibration:
    on_us: int
    flat: Image  # how it falls over the region, on a coarse grid, with a mean of 1


@dataclass(frozen=True)
class Calibration:
    id: str
    created_at: datetime
    origin: Origin
    cameras: dict[str, CameraCalibration] = field(compare=False)
    lights: dict[str, LightCalibration] = field(compare=False)  # never the laser
    _evening: dict[str, Image] = field(default_factory=dict, init=False, compare=False, repr=False)

    def evening(self, camera: str, channel: str) -> Image:
        """The factor for each pixel of the region that makes a flat target look flat."""
        if channel not in self._evening:
            uneven = (self.cameras[camera].response.astype(np.float32) + OFFSET) / UNIT
            if channel in self.lights:
                uneven *= spread(self.lights[channel].flat, uneven.shape)
            self._evening[channel] = np.reciprocal(uneven, dtype=np.float32)
        return self._evening[channel]

    def misfit(self, profile: Profile, origin: Origin) -> str | None:
        """Why this is not the calibration of that box."""
        if origin != self.origin:
            return f"it is of a {self.origin} box"
        leds = {name for name, light in profile.lights.items() if not light.laser}
        if (self.cameras.keys(), self.lights.keys()) != (profile.cameras.keys(), leds):
            return "the profile has other cameras or lights"
        for name, camera in profile.cameras.items():
            own = self.cameras[name]
            # A camera opens only by the profile's serial number; a simulated one needs none.
            if camera.serial not in ("", own.serial):
                return f"it is of camera {own.serial}, and {name} is {camera.serial}"
            rows, columns = own.roi.slices
            inside = rows.stop <= camera.height and columns.stop <= camera.width
            if not inside or own.response.shape != (camera.roi.height, camera.roi.width):
                return f"the size of {name}'s frame or region has changed"
        return None

    def profile(self, profile: Profile) -> Profile:
        """With the measured regions and dark levels. Its on-times stay, as they set the scale."""
        cameras = {
            name: profile.cameras[name].model_copy(update={"roi": c.roi, "max_dark": c.max_dark})
            for name, c in self.cameras.items()
        }
        return profile.model_copy(update={"cameras": cameras})

    def plan(self, plan: Plan, profile: Profile) -> Plan:
        """With as much of each on-time as the sequence has room for, unless it gives its own."""
        for name, channel in plan.sequence.channels.items():
            if name in self.lights and channel.on_us is None:
                for on_us in range(self.lights[name].on_us, 0, -GRID_US):
                    changed = {name: channel.model_copy(update={"on_us": on_us})}
                    update = {"channels": plan.sequence.channels | changed}
                    try:
                        plan = make_plan(
                            plan.name, plan.sequence.model_copy(update=update), profile
                        )
                    except ValueError:
                        continue
                    break
        return plan

    def write(self, group: h5py.Group) -> None:
        group.attrs.update(id=self.id, created_at=self.created_at.isoformat(), origin=self.origin)
        for name, camera in self.cameras.items():
            response = _dataset(group, f"response/{name}", camera.response)
            roi = [getattr(camera.roi, key) for key in ROI_KEYS]
            response.attrs.update(serial=camera.serial, roi=roi, max_dark=camera.max_dark)
        for name, light in self.lights.items():
            _dataset(group, f"flat/{name}", light.flat).attrs["on_us"] = light.on_us

    @classmethod
    def read(cls, group: h5py.Group) -> Self:
        cameras = {
            name: CameraCalibration(
                data.attrs["serial"], roi_of(data), float(data.attrs["max_dark"]), data[()]
            )
            for name, data in group["response"].items()
        }
        lights = {
            name: LightCalibration(int(data.attrs["on_us"]), data[()])
            for name, data in group["flat"].items()
        }
        created_at = datetime.fromisoformat(group.attrs["created_at"])
        return cls(group.attrs["id"], created_at, group.attrs["origin"], cameras, lights)


def spread(coarse: Image, shape: tuple[int, ...]) -> Image:
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR), np.float32)


def roi_of(data: h5py.Dataset) -> Region:
    return Region(**dict(zip(ROI_KEYS, data.attrs["roi"].tolist(), strict=True)))


def _dataset(group: h5py.Group, name: str, data: NDArray[Any]) -> h5py.Dataset:
    return group.create_dataset(name, data=data, chunks=data.shape, fletcher32=True)

"""What a reference target showed of one box. Every capture file carries a copy.

Format 1 only evened out the light. What it did not measure is None here.
"""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from acquisition.recording import drift
from acquisition.recording.dark import DarkPattern
from devices.profile import Profile, Region
from devices.sequence import Plan, make_plan
from devices.steps import GRID_US
from pad.sample import Image
from swirbox.origin import Origin

ROI_KEYS = "x", "y", "width", "height"
# A pixel's response, relative to its neighbours', is (code + OFFSET) / UNIT. Code 0 is a bad pixel.
OFFSET, UNIT = 384, 512
UNREADABLE = OSError, KeyError, ValueError, TypeError, RuntimeError  # h5py's ways to meet damage
REACH = 2  # how far from a bad pixel its stand-ins may lie


@dataclass(frozen=True, eq=False)
class CameraCalibration:
    serial: str
    roi: Region
    max_dark: float
    response: NDArray[np.uint8]  # of each pixel in the region
    slot: Region | None = None
    clip: int | None = None  # the counts at which its pixels saturate
    dark: DarkPattern | None = None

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
    flat: Image  # how it falls over the region, on a coarse grid; about 1
    white: float | None = None  # counts a microsecond, from a reflectance of 1
    rim: Image | None = None  # counts a microsecond in the rim's cells, if the camera sees them
    strength: float = 1  # against the box's first calibration, by the rim


@dataclass(frozen=True)
class Calibration:
    id: str
    created_at: datetime
    origin: Origin
    cameras: dict[str, CameraCalibration] = field(compare=False)
    lights: dict[str, LightCalibration] = field(compare=False)
    _evening: dict[Any, Image] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def to_reflectance(self) -> bool:
        return all(light.white for light in self.lights.values())

    def evening(self, camera: str, light: str | None) -> Image:
        """The factor for each pixel of the region that evens out the sensor, and that light."""
        if (camera, light) not in self._evening:
            uneven = (self.cameras[camera].response.astype(np.float32) + OFFSET) / UNIT
            if light:
                uneven *= spread(self.lights[light].flat, uneven.shape)
            self._evening[camera, light] = np.reciprocal(uneven, dtype=np.float32)
        return self._evening[camera, light]

    def after(self, previous: "Calibration | None") -> Self:
        """So that a model of a lesser correction goes on seeing the levels that it saw before."""
        lights = dict(self.lights)
        for name, then in previous.lights.items() if previous else ():
            if (now := lights.get(name)) and now.rim is not None and then.rim is not None:
                lights[name] = replace(now, strength=then.strength * drift.level(now.rim, then.rim))
        return replace(self, lights=lights)

    def misfit(self, profile: Profile, origin: Origin) -> str | None:
        """Why this is not the calibration of that box."""
        if origin != self.origin:
            return f"it is of a {self.origin} box"
        for name, light in profile.lights.items():
            measured = name in self.lights or (light.laser and not self.to_reflectance)
            if not measured or light.camera not in self.cameras:
                return f"it lacks the light {name}"
            own, camera = self.cameras[light.camera], profile.cameras[light.camera]
            # A camera opens only by the profile's serial number; a simulated one needs none.
            if camera.serial not in ("", own.serial):
                return f"it is of camera {own.serial}, and {light.camera} is {camera.serial}"
            rows, columns = own.roi.slices
            fits = rows.stop <= camera.height and columns.stop <= camera.width
            if own.dark:
                fits = own.dark.shape == (camera.height, camera.width)
            if not fits or own.response.shape != (camera.roi.height, camera.roi.width):
                return f"the size of {light.camera}'s frame or region has changed"
        return None

    def profile(self, profile: Profile) -> Profile:
        """With the measured regions and dark levels."""
        cameras = profile.cameras | {
            name: profile.cameras[name].model_copy(update={"roi": c.roi, "max_dark": c.max_dark})
            for name, c in self.cameras.items()
            if name in profile.cameras
        }
        return profile.model_copy(update={"cameras": cameras})

    def plan(self, plan: Plan, profile: Profile) -> Plan:
        """With as much of each LED's on-time as there is room for, unless it gives its own.

        The laser's stays, as its speckle depends on it.
        """
        for name, channel in plan.sequence.channels.items():
            if name in self.lights and channel.on_us is None and not profile.lights[name].laser:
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
            own = _dataset(group, f"response/{name}", camera.response).attrs
            own.update(serial=camera.serial, roi=numbers_of(camera.roi), max_dark=camera.max_dark)
            if camera.slot and (dark := camera.dark):
                own.update(slot=numbers_of(camera.slot), clip=camera.clip)
                _dataset(group, f"dark/{name}", dark.counts).attrs.update(
                    variance=dark.variance, exposure_us=dark.exposure_us, shape=dark.shape
                )
        for name, light in self.lights.items():
            figures = {"on_us": light.on_us, "white": light.white, "rim": light.rim}
            figures["strength"] = light.strength
            _dataset(group, f"flat/{name}", light.flat).attrs.update(
                {key: value for key, value in figures.items() if value is not None}
            )

    @classmethod
    def read(cls, group: h5py.Group) -> Self:
        cameras = {
            name: _camera(data, group.get(f"dark/{name}"))
            for name, data in group["response"].items()
        }
        lights = {name: _light(data) for name, data in group["flat"].items()}
        created_at = datetime.fromisoformat(group.attrs["created_at"])
        return cls(group.attrs["id"], created_at, group.attrs["origin"], cameras, lights)


def spread(coarse: Image, shape: tuple[int, ...]) -> Image:
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR), np.float32)


def numbers_of(region: Region) -> list[int]:
    return [getattr(region, key) for key in ROI_KEYS]


def region_of(numbers: NDArray[Any]) -> Region:
    return Region(**dict(zip(ROI_KEYS, numbers.tolist(), strict=True)))


def _camera(response: h5py.Dataset, dark: h5py.Dataset | None) -> CameraCalibration:
    own = response.attrs
    camera = own["serial"], region_of(own["roi"]), float(own["max_dark"]), response[()]
    if dark is None:
        return CameraCalibration(*camera)
    variance, exposure_us, shape = (
        dark.attrs[key].tolist() for key in ("variance", "exposure_us", "shape")
    )
    pattern = DarkPattern(dark[()], variance, exposure_us, tuple(shape))
    return CameraCalibration(*camera, region_of(own["slot"]), int(own["clip"]), pattern)


def _light(flat: h5py.Dataset) -> LightCalibration:
    own = flat.attrs
    white = float(own["white"]) if "white" in own else None
    return LightCalibration(
        int(own["on_us"]), flat[()], white, own.get("rim"), float(own.get("strength", 1))
    )


def _dataset(group: h5py.Group, name: str, data: NDArray[Any]) -> h5py.Dataset:
    return group.create_dataset(name, data=data, chunks=data.shape, fletcher32=True)

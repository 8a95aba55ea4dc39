"""Measures a calibration on a flat reference target. The laser is never fired."""

from collections.abc import Iterable
from datetime import UTC, datetime

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.capture.illumination import in_turn, leds_of, require_lit
from acquisition.capture.presence import Runner, record
from acquisition.capture.quality import dark_levels
from acquisition.recording.calibration import (
    OFFSET,
    UNIT,
    Calibration,
    CameraCalibration,
    LightCalibration,
    spread,
)
from acquisition.recording.frames import LiveRecording
from devices.profile import Profile, Region
from devices.sequence import Plan, dark_of
from devices.steps import GRID_US
from pad.sample import Image
from swirbox.errors import Refusal
from swirbox.origin import Origin

# Of the range above the dark, for a reflectance of 1. Skin and most fakes stay below 0.75.
WHITE = 1.3
BRIGHTEST = 0.8  # the target itself, while it is measured
FRAMES, AT_ONCE = 16, 4  # of each light; few at once, as a camera has few buffers
TRIES = 6
GRID = 60, 20  # of a flat field
DARK_MARGIN = 0.015  # of full scale
MIN_LEVEL = 0.02  # of the range: a fainter target leaves too much noise in the flat field
SLOT_LEVEL = 0.3  # of the brightest place: above the rim, below the target's corners
MAX_UNEVEN = 0.06  # a patch of the target, against a smooth fall of the light
MAX_TEXTURE = 0.015  # the same at the scale of ridges, as a standard deviation
MAX_DEVIATION = 0.2  # a good pixel's response, against its neighbours'
MAX_FLICKER = 6  # a good pixel's noise, against the typical
MAX_BAD = 0.02

ADVICE = (
    "Lay the reference target flat over the whole slot, and take the finger or anything else off."
)


def measure(
    box: Runner, profile: Profile, plans: Iterable[Plan], origin: Origin, reflectance: float = 0.5
) -> Calibration:
    """The result has no id until it is saved."""
    if not 0.1 <= reflectance <= 1:
        raise ValueError(f"the target's reflectance must be 0.1 to 1, not {reflectance}")
    exposures = [plan.sequence.exposure_us for plan in plans]
    cameras = {}
    lights: dict[str, LightCalibration] = {}
    for name in profile.cameras:
        exposure_us = max(exposure.get(name, 0) for exposure in exposures)
        view = _View(box, profile, name, exposure_us)
        cameras[name], own = view.calibrate(reflectance)
        lights |= own
    return Calibration("", datetime.now(UTC), origin, cameras, lights)


class _View:
    """The target as one camera sees it, at the longest exposure that a sequence asks for."""

    def __init__(self, box: Runner, profile: Profile, name: str, exposure_us: int) -> None:
        self._box, self._profile, self._name = box, profile, name
        self._camera = profile.cameras[name]
        self._exposure_us = exposure_us
        self._full_scale = 2**self._camera.bits - 1
        self._limits_us = {
            light: min(profile.lights[light].max_on_us, exposure_us)
            for light in leds_of(profile, name)
        }

    def calibrate(
        self, reflectance: float
    ) -> tuple[CameraCalibration, dict[str, LightCalibration]]:
        on_us, levels, look = self._expose()
        max_dark = min(self._camera.max_dark, dark_levels(look)[self._name] + DARK_MARGIN)
        roi = self._find_slot(look)
        signals, flicker = self._average(on_us, roi)
        lights, evened = {}, []
        for light, signal in signals.items():
            flat = self._flat(light, signal)
            evened.append(signal / spread(flat, signal.shape))
            wanted_us = on_us[light] * WHITE * reflectance / levels[light]
            lights[light] = LightCalibration(self._allowed(light, wanted_us), flat / flat.mean())
        response = np.mean(evened, axis=0)
        bad = (np.abs(response - 1) > MAX_DEVIATION) | (flicker > MAX_FLICKER * np.median(flicker))
        if bad.mean() > MAX_BAD:
            raise self._no_target(f"{bad.mean():.0%} of the pixels stand out")
        codes = np.where(bad, 0, np.rint(response * UNIT - OFFSET)).astype(np.uint8)
        serial = self._box.devices[self._name]["serial"]
        return CameraCalibration(serial, roi, max_dark, codes), lights

    def _take(self, on_us: dict[str, int], frames: int) -> LiveRecording:
        plan = in_turn(self._profile, self._name, self._exposure_us, on_us, frames)
        recording = record(self._box, plan, self._profile)
        if (dark := dark_levels(recording)[self._name]) > self._camera.max_dark:
            raise Refusal(
                "light_leak",
                f"{self._name}: the dark is at {dark:.3f} of full scale. Shut out the room's "
                f"light; if the box is dark already, raise cameras.{self._name}.max_dark.",
            )
        require_lit(recording, self._profile)
        return recording

    def _expose(self) -> tuple[dict[str, int], dict[str, float], LiveRecording]:
        """On-times that do not saturate the target, and the share of the range that it reaches."""
        lights = self._profile.lights
        on_us = {name: self._allowed(name, lights[name].on_us) for name in self._limits_us}
        for tries_left in reversed(range(TRIES)):
            look = self._take(on_us, 1)
            dark = look.blocks[dark_of(self._name)][0]
            room = self._full_scale - dark.mean()
            levels = {name: float((look.blocks[name][0] - dark).max() / room) for name in on_us}
            # Saturation hides how bright it is, so then go far down; else straight to the aim.
            better = {
                name: self._allowed(name, on_us[name] * (0.3 if x > BRIGHTEST else 0.65 / x))
                for name, x in levels.items()
                if not BRIGHTEST / 2 <= x <= BRIGHTEST
            }
            if on_us | better == on_us or not tries_left:
                break
            on_us |= better
        for name, level in levels.items():
            if level > BRIGHTEST:
                message = f"{name} saturates {self._name} in {on_us[name]} us. Lower its current."
                raise Refusal("too_bright", message)
            if level < MIN_LEVEL:
                raise self._no_target(f"{name} reaches only {level:.1%} of the range")
        return on_us, levels, look

    def _allowed(self, light: str, on_us: float) -> int:
        return GRID_US * max(1, min(round(on_us / GRID_US), self._limits_us[light] // GRID_US))

    def _find_slot(self, look: LiveRecording) -> Region:
        """The profile's region, moved to the slot's middle. Models need its size to stay."""
        light = next(iter(self._limits_us))
        signal = look.raw(light)[0].astype(np.float32) - look.raw(dark_of(self._name))[0]
        signal = cv2.medianBlur(signal, 3)
        lit = (signal > SLOT_LEVEL * np.quantile(signal[::4, ::4], 0.99)).astype(np.uint8)
        _, _, shapes, _ = cv2.connectedComponentsWithStats(lit)
        left, top, width, height, area = max(shapes[1:].tolist(), key=lambda shape: shape[4])
        roi = self._camera.roi
        if area < 0.9 * width * height:
            raise self._no_target("the bright area is no filled rectangle")
        if width < roi.width or height < roi.height:
            raise Refusal(
                "no_target",
                f"{self._name}: the bright area is {width} x {height} pixels, and the region is "
                f"{roi.width} x {roi.height}. {ADVICE} If that is the whole slot, make "
                f"cameras.{self._name}.roi smaller.",
            )
        x, y = left + (width - roi.width) // 2, top + (height - roi.height) // 2
        return roi.model_copy(update={"x": x, "y": y})

    def _average(
        self, on_us: dict[str, int], roi: Region
    ) -> tuple[dict[str, Image], NDArray[np.float32]]:
        """Each light's mean frame above the dark, and each pixel's noise in the dark."""
        dark = dark_of(self._name)
        parts: dict[str, list[NDArray[np.uint16]]] = {name: [] for name in [dark, *on_us]}
        for _ in range(FRAMES // AT_ONCE):
            recording = self._take(on_us, AT_ONCE)
            for name, part in parts.items():
                part.extend(recording.raw(name)[:, *roi.slices].copy())
        means = {name: np.array(part, np.float32).mean(axis=0) for name, part in parts.items()}
        noise = np.maximum(np.std(parts[dark], axis=0, dtype=np.float32), 0.5)
        return {name: means[name] - means[dark] for name in on_us}, noise

    def _flat(self, light: str, signal: Image) -> Image:
        """Refuses whatever a light cannot have caused: it would be stamped on every capture."""
        clean = cv2.medianBlur(signal, 3)
        flat = np.asarray(cv2.resize(clean, GRID, interpolation=cv2.INTER_AREA), np.float32)
        if flat.min() < SLOT_LEVEL / 2 * flat.max():
            raise self._no_target(f"a part of the slot is dark under {light}")
        y, x = np.mgrid[-1 : 1 : GRID[1] * 1j, -1 : 1 : GRID[0] * 1j].reshape(2, -1)
        smooth = np.polynomial.legendre.legvander2d(x, y, (6, 4))
        logs = np.log(flat).ravel()
        uneven = np.abs(logs - smooth @ np.linalg.lstsq(smooth, logs)[0]).max()
        if uneven > MAX_UNEVEN:
            raise self._no_target(f"a patch stands out by {uneven:.0%} under {light}")
        texture = cv2.blur(clean / spread(flat, signal.shape), (3, 3)).std()
        if texture > MAX_TEXTURE:
            raise self._no_target(f"it has a texture of {texture:.1%} under {light}")
        return flat

    def _no_target(self, why: str) -> Refusal:
        return Refusal("no_target", f"{self._name} does not see a flat target: {why}. {ADVICE}")

"""Measures a calibration on a flat reference target. The laser fires only at such a target."""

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
from acquisition.recording.dark import MARGIN, DarkPattern
from acquisition.recording.drift import MIN_RIM, read_rim
from acquisition.recording.frames import LiveRecording
from acquisition.recording.spectrum import THROUGH_NM
from devices.camera import Pixels
from devices.profile import Profile, Region
from devices.sequence import Plan, dark_of
from devices.steps import GRID_US
from pad.sample import Image
from swirbox.errors import Refusal
from swirbox.origin import Origin

# Of the range above the dark, for a reflectance of 1. Skin and most fakes stay below 0.75.
WHITE = 1.3
WHITE_THROUGH = 0.7  # a finger passes up to twice as much light as the target does
BRIGHTEST = 0.8  # the target itself, while it is measured
FRAMES, LASER_FRAMES, AT_ONCE = 8, 16, 4  # of each light; few at once, as a camera has few buffers
TRIES = 6
GRID = 60, 20  # of a flat field
LASER_AIM = 0.35  # of the range, which leaves room for the brightest speckles
MAX_RESHAPING = 3  # of the laser's spot, either way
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
    box: Runner,
    profile: Profile,
    plans: Iterable[Plan],
    origin: Origin,
    reflectance: float = 0.5,
    frames: int = FRAMES,
) -> Calibration:
    """The result has no id until it is saved."""
    if not 0.1 <= reflectance <= 1:
        raise ValueError(f"the target's reflectance must be 0.1 to 1, not {reflectance}")
    exposures = [plan.sequence.exposure_us for plan in plans]
    cameras = {}
    lights: dict[str, LightCalibration] = {}
    for name in dict.fromkeys(light.camera for light in profile.lights.values()):
        own_us = [exposure[name] for exposure in exposures if name in exposure]
        view = _View(box, profile, name, own_us or [profile.cameras[name].exposure_us])
        cameras[name], own = view.calibrate(reflectance, frames)
        lights |= own
    return Calibration("", datetime.now(UTC), origin, cameras, lights)


class _View:
    """The target as one camera sees it, at the exposure of the first sequence."""

    def __init__(self, box: Runner, profile: Profile, name: str, exposures_us: list[int]) -> None:
        self._box, self._profile, self._name = box, profile, name
        self._camera = profile.cameras[name]
        self._exposure_us, self._longest_us = exposures_us[0], max(exposures_us)
        self._full_scale = 2**self._camera.bits - 1
        self._dark = dark_of(name)
        self._leds = leds_of(profile, name)
        if not self._leds:
            raise Refusal("no_target", f"{name} has no LED by which to see the target. Add one.")

    def calibrate(
        self, reflectance: float, frames: int
    ) -> tuple[CameraCalibration, dict[str, LightCalibration]]:
        on_us = {name: self._allowed(name, self._profile.lights[name].on_us) for name in self._leds}
        look = self._take(on_us, 1)
        clip = self._clip(look)
        on_us, levels, look = self._expose(on_us, look, clip)
        slot, roi = self._find_slot(look)
        stacks = self._stacks(on_us, frames)
        darks = stacks[self._dark]
        dark = darks[:, *roi.slices].mean(axis=0, dtype=np.float32)
        lights, evened = {}, []
        for name, us in on_us.items():
            signal = stacks[name][:, *roi.slices].mean(axis=0, dtype=np.float32) - dark
            flat = self._flat(name, signal)
            evened.append(signal / spread(flat, signal.shape))
            aim = WHITE_THROUGH if self._profile.lights[name].wavelength_nm in THROUGH_NM else WHITE
            lights[name] = LightCalibration(
                self._allowed(name, us * aim * reflectance / levels[name], self._longest_us),
                flat / flat.mean(),
                float(flat.mean()) / reflectance / us,
                self._rim(stacks[name], darks, slot, us),
            )
        response = self._response(np.mean(evened, axis=0), darks[:, *roi.slices])
        for name, light in self._profile.lights.items():
            if light.laser and light.camera == self._name:  # the target is known to cover the slot
                lights[name] = self._laser(name, slot, roi, clip, reflectance)
        if self._longest_us > self._exposure_us:
            look = self._take({}, 2, self._longest_us)
        camera = CameraCalibration(
            self._box.devices[self._name]["serial"],
            roi,
            dark_levels(look)[self._name] + MARGIN,
            response,
            slot,
            clip,
            DarkPattern.of(darks, self._exposure_us),
        )
        return camera, lights

    def _record(self, on_us: dict[str, int], frames: int, exposure_us: int) -> LiveRecording:
        plan = in_turn(self._profile, self._name, exposure_us, on_us, frames)
        return record(self._box, plan, self._profile)

    def _take(self, on_us: dict[str, int], frames: int, exposure_us: int = 0) -> LiveRecording:
        recording = self._record(on_us, frames, exposure_us or self._exposure_us)
        if (dark := dark_levels(recording)[self._name]) > self._camera.max_dark:
            raise Refusal(
                "light_leak",
                f"{self._name}: the dark is at {dark:.3f} of full scale. Shut out the room's "
                f"light; if the box is dark already, raise cameras.{self._name}.max_dark.",
            )
        require_lit(recording, self._profile)
        return recording

    def _clip(self, look: LiveRecording) -> int:
        """The counts at which pixels stop answering to more light, under the strongest LED."""
        limits_us = {n: self._allowed(n, np.inf, self._camera.max_exposure_us) for n in self._leds}
        levels = self._levels(look, self._full_scale)
        name = max(levels, key=lambda n: levels[n] * limits_us[n] / look.header.lit[n].on_us)
        most_us = limits_us[name]
        exposure_us = max(most_us, self._exposure_us)
        more, less = (
            self._record({name: us}, 1, exposure_us)
            for us in (most_us, self._allowed(name, 0.8 * most_us, most_us))
        )
        top, lower, dark = (
            recording.raw(channel)[0, ::2, ::2].astype(np.float32)
            for recording, channel in ((more, name), (less, name), (more, self._dark))
        )
        strong = top - dark > max(np.quantile(top - dark, 0.99) / 2, self._full_scale / 10)
        clipped = strong & (top - lower < 0.05 * (top - dark))
        if most_us < 5 * GRID_US or clipped.sum() <= 0.05 * strong.sum():
            return self._full_scale
        return int(np.quantile(top[clipped], 0.05))

    def _levels(self, look: LiveRecording, clip: int) -> dict[str, float]:
        """The share of the range above the dark that each light's brightest place reaches."""
        dark = look.blocks(self._dark)[0]
        return {
            name: float((look.blocks(name)[0] - dark).max() / (clip - dark.mean()))
            for name in look.header.lit
        }

    def _expose(
        self, on_us: dict[str, int], look: LiveRecording, clip: int
    ) -> tuple[dict[str, int], dict[str, float], LiveRecording]:
        """On-times that do not saturate the target, and the levels that it reaches with them."""
        for tries_left in reversed(range(TRIES)):
            levels = self._levels(look, clip)
            # Saturation hides how bright it is, so then go far down; else straight to the aim.
            better = {
                name: self._allowed(name, on_us[name] * (0.3 if x > 0.95 else 0.65 / x))
                for name, x in levels.items()
                if not BRIGHTEST / 2 <= x <= BRIGHTEST
            }
            if on_us | better == on_us or not tries_left:
                break
            on_us = on_us | better
            look = self._take(on_us, 1)
        for name, level in levels.items():
            if level > BRIGHTEST:
                message = f"{name} saturates {self._name} in {on_us[name]} us. Lower its current."
                raise Refusal("too_bright", message)
            if level < MIN_LEVEL:
                raise self._no_target(f"{name} reaches only {level:.1%} of the range")
        return on_us, levels, look

    def _allowed(self, name: str, on_us: float, exposure_us: int = 0) -> int:
        light = self._profile.lights[name]
        duty_us = light.max_duty * light.duty_window_s * 1e6
        limit_us = min(light.max_on_us, duty_us, exposure_us or self._exposure_us)
        return GRID_US * max(1, int(min(on_us / GRID_US + 0.5, limit_us / GRID_US)))

    def _find_slot(self, look: LiveRecording) -> tuple[Region, Region]:
        """And the profile's region, moved to the slot's middle: models need its size to stay."""
        light = self._leds[0]
        signal = look.raw(light)[0].astype(np.float32) - look.raw(self._dark)[0]
        signal = cv2.medianBlur(signal, 3)
        lit = (signal > SLOT_LEVEL * np.quantile(signal[::4, ::4], 0.99)).astype(np.uint8)
        _, _, shapes, _ = cv2.connectedComponentsWithStats(lit)
        left, top, width, height, area = max(shapes[1:].tolist(), key=lambda shape: shape[4])
        roi = self._camera.roi
        if area < 0.97 * width * height:
            raise self._no_target("the bright area is no filled rectangle")
        if width < roi.width or height < roi.height:
            raise Refusal(
                "no_target",
                f"{self._name}: the bright area is {width} x {height} pixels, and the region is "
                f"{roi.width} x {roi.height}. {ADVICE} If that is the whole slot, make "
                f"cameras.{self._name}.roi smaller.",
            )
        x, y = left + (width - roi.width) // 2, top + (height - roi.height) // 2
        slot = Region(x=left, y=top, width=width, height=height)
        return slot, roi.model_copy(update={"x": x, "y": y})

    def _stacks(self, on_us: dict[str, int], frames: int) -> dict[str, Pixels]:
        takes = [self._take(on_us, AT_ONCE) for _ in range(frames // AT_ONCE)]
        return {
            name: np.vstack([take.raw(name) for take in takes]) for name in [self._dark, *on_us]
        }

    def _rim(self, lit: Pixels, darks: Pixels, slot: Region, on_us: int) -> Image | None:
        rim = read_rim(lit, darks, slot, on_us)
        return rim.cells if rim and rim.cells.max() * on_us > MIN_RIM * self._full_scale else None

    def _response(self, response: Image, darks: Pixels) -> NDArray[np.uint8]:
        flicker = np.maximum(darks.std(axis=0, dtype=np.float32), 0.5)
        noisy = flicker > MAX_FLICKER * np.median(flicker[::4, ::4])
        bad = (np.abs(response - 1) > MAX_DEVIATION) | noisy
        if bad.mean() > MAX_BAD:
            raise self._no_target(f"{bad.mean():.0%} of the pixels stand out")
        return np.where(bad, 0, np.rint(response * UNIT - OFFSET)).astype(np.uint8)

    def _laser(
        self, name: str, slot: Region, roi: Region, clip: int, reflectance: float
    ) -> LightCalibration:
        """Its flat is its spot against the standard one. Evened out, its edge would be noise."""
        usual_us = self._profile.lights[name].on_us
        on_us = self._allowed(name, usual_us)
        level = self._levels(self._take({name: on_us}, 1), clip)[name]
        on_us = self._allowed(name, on_us * min(1, LASER_AIM / level))
        stacks = self._stacks({name: on_us}, LASER_FRAMES)
        lit, dark = (stacks[n][:, *roi.slices].mean(axis=0) for n in (name, self._dark))
        seen = cv2.resize(lit - dark, GRID, interpolation=cv2.INTER_AREA)
        standard = _standard_spot(roi)
        peak = float((seen * standard).sum() / (standard * standard).sum())
        # Blurred, for the target's own speckle.
        own, usual = (cv2.GaussianBlur(spot, (0, 0), GRID[1] / 12) for spot in (seen, standard))
        flat = (own / usual / peak).clip(1 / MAX_RESHAPING, MAX_RESHAPING).astype(np.float32)
        rim = self._rim(stacks[name], stacks[self._dark], slot, on_us)
        return LightCalibration(usual_us, flat, peak / reflectance / on_us, rim)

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


def _standard_spot(roi: Region) -> NDArray[np.float64]:
    """What every box's laser is corrected to: a Gaussian spot in the middle, with a faint halo."""
    across, down = ((np.arange(cells) + 0.5) / cells - 0.5 for cells in GRID)
    squares = (across * roi.width / roi.height) ** 2 + down[:, None] ** 2  # in the slot's widths
    return 0.9 * np.exp(-8 * squares) + 0.1 * np.exp(-squares / 2)

"""An image sensor behind its lens. Its flaws belong to the box, and are the same in every scene."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from devices.profile import Profile
from simulators.scene.fields import Map, Spread, stream, white

RIM_MM = 0.9
SILICON_NM = 1100  # the longest wavelength that silicon sees
ROWS = 64  # at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Figures:
    """In counts of `full_scale`, but for the gain's spread and the number of bad pixels."""

    full_scale: int
    dark: float  # at an exposure of 4 ms
    dark_per_ms: float
    fixed_pattern: float
    gain_spread: float
    read_noise: float
    per_electron: float
    bad_pixels: int
    lowest_clip: int  # in a fleet
    warm_dark: float  # the most that the dark rises, in a fleet


SILICON = Figures(4095, 32, 0.05, 2.5, 0.01, 4.0, 0.4, 12, 3800, 8)
INGAAS = Figures(65_535, 11_600, 60, 1_460, 0.018, 45, 0.45, 10, 35_000, 500)


class Sensor:
    def __init__(self, profile: Profile, name: str, seed: int | None) -> None:
        camera = profile.cameras[name]
        shape, roi = (camera.height, camera.width), camera.roi
        if shape == (roi.height, roi.width):
            raise ValueError(
                f"cameras.{name}.roi fills the frame, so the simulated camera could not see the "
                "slot's rim. Leave a margin of a few pixels."
            )
        self._figures = figures = INGAAS if camera.range_nm[1] > SILICON_NM else SILICON
        self.full_scale = 2**camera.bits - 1
        self._scale = scale = self.full_scale / figures.full_scale
        spread = Spread(seed, "sensor", name)

        top = figures.full_scale
        self.clip = round(scale * spread.between(figures.lowest_clip, top, top))
        dark = scale * figures.dark * spread.between(0.8, 1.06, 1)
        self.white = (self.clip - dark) * spread.between(0.85, 1.15, 1)  # its gain, in counts
        self._warm_dark = scale * figures.warm_dark * spread.between(0.3, 1)

        self.px_mm = roi.width / profile.slot_mm
        x = roi.x + round(spread.between(-0.4, 0.4) * self.px_mm)
        y = roi.y + round(spread.between(-0.6, 0.6) * self.px_mm)
        x, y = min(max(x, 0), shape[1] - roi.width), min(max(y, 0), shape[0] - roi.height)
        self.slot = roi.model_copy(update={"x": x, "y": y})
        self.rim_px = rim = max(round(RIM_MM * self.px_mm), 1)
        self.window_shape = roi.height + 2 * rim, roi.width + 2 * rim  # the slot and its rim

        rng = stream("sensor", name, *(() if seed is None else (seed,)))
        # Each column has an amplifier of its own.
        pattern = 0.92 * white(rng, shape) + 0.39 * white(rng, (1, shape[1]))
        self._dark = dark + scale * figures.fixed_pattern * spread.between(0.7, 1.2, 1) * pattern
        self._gain = 1 + figures.gain_spread * white(rng, shape)
        self.bad = rng.choice(pattern.size, figures.bad_pixels, replace=False)  # flat indices
        self._stuck_at = np.resize([self.clip, 0], figures.bad_pixels)

    def read(
        self, rng: Generator, exposure_us: float, window: Map | None, glow: float, warmth: float
    ) -> NDArray[np.uint16]:
        """A frame, from the light in counts: `window` on the slot and its rim, `glow` all over."""
        figures, scale = self._figures, self._scale
        per_electron, per_ms = scale * figures.per_electron, scale * figures.dark_per_ms
        current = (per_ms + warmth * self._warm_dark / 4) * exposure_us / 1000
        floor = (scale * figures.read_noise) ** 2 + per_electron * (current + glow)
        frame = np.empty(self._dark.shape, np.uint16)
        window_top, left = self.slot.y - self.rim_px, self.slot.x - self.rim_px
        columns = slice(max(left, 0), left + self.window_shape[1])
        for top in range(0, len(frame), ROWS):
            rows = slice(top, top + ROWS)
            noise = white(rng, frame[rows].shape)
            counts: Map = cv2.scaleAdd(noise, floor**0.5, self._dark[rows])
            if glow:
                counts = cv2.scaleAdd(self._gain[rows], glow, counts, dst=counts)
            first = max(top, window_top)
            last = min(top + len(counts), window_top + self.window_shape[0])
            if window is not None and first < last:
                lit = slice(first - top, last - top), columns
                seen = window[first - window_top : last - window_top, columns.start - left :]
                gain = self._gain[rows][lit]
                light = seen[:, : gain.shape[1]] * gain
                shot = np.sqrt(floor + per_electron * light) - floor**0.5
                counts[lit] += light + shot * noise[lit]
            counts += current - 4 * per_ms + 0.5
            frame[rows] = np.clip(counts, 0, self.clip, out=counts)
        frame.flat[self.bad] = self._stuck_at
        return frame

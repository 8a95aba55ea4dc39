"""A camera's dark is its signature: the fixed pattern shows which sensor it is, and its gain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from devices.camera import Pixels
from pad.sample import Image

SIDE = 160  # of the grid of pixels that are looked at
MARGIN = 0.015  # of full scale: twice what warming up does to a dark
MAX_GAIN_CHANGE = 0.1
MAX_MARKED = 0.0006  # of the pixels; more than go bad between two calibrations
SURE = 5  # standard errors

Finding = tuple[str, str]  # a fault's code, and its message

_WATERMARK: Finding = (
    "watermark",
    "something is drawn over its frames, such as a trial GenTL producer's watermark. Use the "
    "driver `aravis` or a licensed producer. If you do, look for a gap that lets light in.",
)
_THEN_CALIBRATE = "If that is meant, run `swirbox calibrate`."


@dataclass(frozen=True, eq=False)
class DarkPattern:
    counts: Pixels  # the mean of some darks, on the grid
    variance: float  # of the noise that is left in that mean
    exposure_us: int
    shape: tuple[int, int]  # of a whole frame

    @classmethod
    def of(cls, darks: Pixels, exposure_us: int) -> Self:
        """From two frames or more."""
        counts = np.stack([dark[_grid(dark.shape)] for dark in darks]).astype(np.float32)
        variances = counts.var(axis=0, ddof=1)
        steady = variances <= np.quantile(variances, 0.999)
        variance = float(variances[steady].mean()) / len(darks) + 1 / 12
        mean = np.rint(counts.mean(axis=0)).astype(np.uint16)
        return cls(mean, variance, exposure_us, darks.shape[1:])

    def compare(self, dark: Pixels, exposure_us: int, full_scale: int, clip: int) -> Finding | None:
        """What is wrong with this dark. Light that leaks in is left to the check for that."""
        counts = dark[_grid(self.shape)].astype(np.float32)
        rise, margin = _middle(counts) - self._level, MARGIN * full_scale
        if rise > (clip - self._level) / 2:  # blinded, so there is no pattern to see
            return None
        if self._overwritten(dark, margin).mean() > MAX_MARKED:
            return _WATERMARK
        gain, error = self._gain(counts)
        if gain < 0.5 and 1 - gain > SURE * error:
            mirrored = counts[::-1], counts[:, ::-1], counts[::-1, ::-1]
            if any(self._gain(other)[0] > 0.5 for other in mirrored):
                message = "its picture is flipped. Turn ReverseX and ReverseY off."
                return "flipped", f"{message} {_THEN_CALIBRATE}"
            if gain < SURE * error:
                message = "its dark is another sensor's. Check which camera is plugged in."
                return "camera_swapped", f"{message} {_THEN_CALIBRATE}"
        # Dark current is a part of the pattern, and grows with the exposure.
        allowed = MAX_GAIN_CHANGE + abs(exposure_us / self.exposure_us - 1) / 2
        if abs(gain - 1) > max(allowed, SURE * error):
            message = f"its gain is {gain:.2f} times the calibration's. Check its gain settings."
            return "gain_changed", f"{message} {_THEN_CALIBRATE}"
        if rise < -margin:
            message = f"its dark has fallen by {-rise:.0f} counts. Check its black level."
            return "dark_changed", f"{message} {_THEN_CALIBRATE}"
        # A translucent mark leaves the noise, but unlike a glow it has thin strokes.
        change = counts - self.counts
        strokes = np.abs(change - cv2.medianBlur(change, 5))
        marked = strokes > max(margin, 12 * _middle(strokes))
        return _WATERMARK if marked.mean() > MAX_MARKED else None

    def _overwritten(self, frame: Pixels, margin: float) -> NDArray[np.bool_]:
        """Far from their usual level, and without the noise that every sensor has."""
        rows, columns = _grid(self.shape)
        counts = frame[rows, columns]
        same = (counts == frame[rows - 1, columns]) & (counts == frame[rows, columns - 1])
        change = counts - self.counts.astype(np.float32)
        return same & (np.abs(change - _middle(change)) > margin)

    def _gain(self, counts: Image) -> tuple[float, float]:
        """How strongly the pattern shows in these counts, and the standard error of that."""
        pattern, sound = self._pattern
        seen = counts[sound] - counts[sound].mean()
        if (strength := float(pattern.var()) - self.variance) < self.variance / 10:
            return 1, 1  # a camera that removes its own pattern
        gain = float((seen * pattern).mean()) / strength
        rest = (seen - gain * pattern).var()
        return gain, float(np.sqrt(rest * pattern.var() / pattern.size)) / strength

    @cached_property
    def _level(self) -> float:
        return _middle(self.counts)

    @cached_property
    def _pattern(self) -> tuple[Image, NDArray[np.bool_]]:
        """Without stuck pixels, which would outweigh the rest: here, and in each mirror image."""
        pattern = self.counts.astype(np.float32) - self._level
        sound = np.abs(pattern) <= 8 * max(_middle(np.abs(pattern)), 1)
        sound = sound & sound[::-1] & sound[:, ::-1] & sound[::-1, ::-1]
        return pattern[sound] - pattern[sound].mean(), sound


def _middle(counts: NDArray[Any]) -> float:
    return float(np.median(counts[::3, ::3]))


def _grid(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], ...]:
    """Symmetric, so that a flipped frame gives the same pixels, flipped."""
    halves = (np.linspace(0, n // 2 - 1, min(n, SIDE) // 2).astype(int) for n in shape)
    return np.ix_(*(np.r_[half, n - 1 - half[::-1]] for n, half in zip(shape, halves, strict=True)))

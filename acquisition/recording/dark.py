"""A camera's dark is its signature: the fixed pattern shows which sensor it is, and its gain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from devices.camera import Pixels
from pad.sample import Image, Mask

SIDES = 160, 256  # of the grid of pixels that are looked at: the larger for a pattern under noise
MARGIN = 0.015  # of full scale: twice what warming up does to a dark
MAX_GAIN_CHANGE = 0.1
MAX_MARKED = 16  # pixels of the grid; more than go bad between two calibrations
SURE = 5  # standard errors

Change = tuple[str, str]  # a fault's code, and its message

IF_MEANT = "If that is meant, calibrate again."
WATERMARK: Change = (
    "watermark",
    "something is drawn over its frames, such as a trial GenTL producer's watermark. Use the "
    "driver `aravis` or a licensed producer. If you do, look for a gap that lets light in.",
)


@dataclass(frozen=True, eq=False)
class DarkPattern:
    counts: Pixels  # the mean of some darks, on the grid
    variance: float  # of the noise that is left in that mean
    exposure_us: int
    shape: tuple[int, int]  # of a whole frame

    @classmethod
    def of(cls, darks: Pixels, exposure_us: int) -> Self:
        """From two frames or more."""
        shape = darks.shape[1:]
        for side in SIDES:
            rows, columns = _grid(shape, (side, side))
            counts = darks[:, rows, columns].astype(np.float32)
            mean, variances = counts.mean(axis=0), counts.var(axis=0, ddof=1)
            noise = float(variances[variances <= np.quantile(variances, 0.999)].mean())
            if _middle(np.abs(mean - _middle(mean))) > 3 * noise**0.5:
                break
        return cls(np.rint(mean).astype(np.uint16), noise / len(darks) + 1 / 12, exposure_us, shape)

    def in_dark(self, dark: Pixels, exposure_us: int, full_scale: int, clip: int) -> Change | None:
        """What is wrong with this dark. Light that leaks in is left to the check for that."""
        rows, columns = self._grid
        counts = dark[rows, columns].astype(np.float32)
        change, margin = counts - self.counts, MARGIN * full_scale
        if self._blinded(rise := _middle(change), clip):
            return None
        # Far from their usual level, and without the noise that every sensor has.
        far = self._sound & (np.abs(change - rise) > margin)
        if far.sum() > MAX_MARKED:
            same = (counts == dark[rows - 1, columns]) & (counts == dark[rows, columns - 1])
            # A translucent mark leaves the noise, but unlike a glow it has thin strokes.
            strokes = np.abs(change - cv2.medianBlur(change, 5))
            if (far & (same | (strokes > max(margin, 12 * _middle(strokes))))).sum() > MAX_MARKED:
                return WATERMARK
        if found := self._compare(counts, self._sound, exposure_us):
            return found
        if rise < -margin:
            message = f"its dark has fallen by {-rise:.0f} counts. Check its black level."
            return "dark_changed", f"{message} {IF_MEANT}"
        return None

    def in_lit(self, lit: Pixels, lit_rows: slice, exposure_us: int, clip: int) -> Change | None:
        """The pattern also shows in a lit frame, above and below the slot."""
        rows, columns = self._grid
        counts = lit[rows, columns].astype(np.float32)
        unlit = (rows < lit_rows.start) | (rows >= lit_rows.stop)
        if not (where := self._sound & unlit & unlit[::-1]).any():
            return None
        if self._blinded(float((counts - self.counts)[where].mean()), clip):
            return None
        return self._compare(counts, where, exposure_us)

    def _blinded(self, rise: float, clip: int) -> bool:
        return rise > (clip - self._level) / 2

    def _compare(self, counts: Image, where: Mask, exposure_us: int) -> Change | None:
        pattern = self.counts[where].astype(np.float32)
        pattern -= pattern.mean()
        if (strength := float(pattern.var()) - self.variance) < self.variance / 10:
            return None  # a camera that removes its own pattern

        def gain_in(counts: Image) -> tuple[float, float]:
            """How strongly the pattern shows, and the standard error of that."""
            seen = counts[where] - np.median(counts[where][::9])
            reach = 8 * max(float(np.median(np.abs(seen[::9]))), 1)
            seen = seen.clip(-reach, reach)  # or a few new hot pixels would outweigh the rest
            gain = float((seen * pattern).mean()) / strength
            rest = (seen - gain * pattern).var()
            return gain, float(np.sqrt(rest * pattern.var() / pattern.size)) / strength

        gain, error = gain_in(counts)
        # Dark current is a part of the pattern, and grows with the exposure.
        allowed = MAX_GAIN_CHANGE + min(abs(exposure_us / self.exposure_us - 1) / 2, 0.4)
        if abs(gain - 1) <= max(allowed, SURE * error):
            return None
        if gain < 0.5:
            mirrored = counts[::-1], counts[:, ::-1], counts[::-1, ::-1]
            if any(gain_in(other)[0] > max(0.5, SURE * error) for other in mirrored):
                message = "its picture is flipped. Turn ReverseX and ReverseY off."
                return "flipped", f"{message} {IF_MEANT}"
            if gain < max(0.1, SURE * error):
                message = "its dark is another sensor's. Check which camera is plugged in."
                return "camera_swapped", f"{message} {IF_MEANT}"
        message = f"its gain is {gain:.2f} times the calibration's. Check its gain settings."
        return "gain_changed", f"{message} {IF_MEANT}"

    @cached_property
    def _grid(self) -> tuple[NDArray[np.intp], ...]:
        return _grid(self.shape, self.counts.shape)

    @cached_property
    def _level(self) -> float:
        return _middle(self.counts)

    @cached_property
    def _sound(self) -> Mask:
        """Without the stuck pixels: here, and in each mirror image."""
        off = np.abs(self.counts.astype(np.float32) - self._level)
        sound = off <= 8 * max(_middle(off), 1)
        return sound & sound[::-1] & sound[:, ::-1] & sound[::-1, ::-1]


def drawn_over(darks: Pixels) -> bool:
    """For want of a calibration: a shape that has no noise. A dead row or column is no shape."""
    off = np.abs(darks[0] - np.float32(_middle(darks[0])))
    still = (darks[0] == darks[-1]) & (off > 8 * max(_middle(off), 1))
    _, _, shapes, _ = cv2.connectedComponentsWithStats(still.astype(np.uint8))
    return any(min(width, height) > 4 for _, _, width, height, _ in shapes[1:].tolist())


def _middle(counts: NDArray[Any]) -> float:
    return float(np.median(counts[::3, ::3]))


def _grid(shape: tuple[int, ...], most: tuple[int, ...]) -> tuple[NDArray[np.intp], ...]:
    """Symmetric, so that a flipped frame gives the same pixels, flipped."""
    axes = []
    for size, count in zip(shape, most, strict=True):
        half = np.linspace(0, size // 2 - 1, min(size, count) // 2).astype(int)
        axes.append(np.r_[half, size - 1 - half[::-1]])
    return np.ix_(*axes)

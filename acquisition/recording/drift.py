"""Each light's level against its calibration, read from the slot's rim, which no finger covers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from devices.camera import Pixels
from devices.profile import Region
from pad.sample import Image

LIMIT = 0.15  # a greater change is no longer ageing, and the light's fall may have changed too
DUE = 0.10  # from here on it is time to calibrate
MIN_CORRECTED = 0.25  # a dead light's frame is not made to look like a picture
NEAR, FAR, CLEAR = 0.004, 0.017, 0.03  # from the slot's long sides, as shares of its length
CELLS = 8  # along each side
FRAMES = 4  # at most, of a channel
MAX_ERROR, SURE = 0.02, 5  # a level's standard error, and how many of them make a clear change
MIN_RIM = 0.0005  # of full scale: a fainter rim is no reference

Levels = Mapping[str, float]  # 1 is as calibrated


@dataclass(frozen=True)
class Rim:
    """Counts a microsecond in each cell along the slot's sides, and the noise in each."""

    cells: Image
    noise: float

    def level(self, calibrated: Image) -> float:
        """Where the rim is too faint to show a small change, only a clear one counts."""
        found, error = level(self.cells, calibrated), self.noise / float(np.linalg.norm(calibrated))
        return 1 if error > MAX_ERROR and abs(found - 1) < SURE * error else found

    def misfit(self, calibrated: Image) -> float:
        """How far the light's fall along the rim is from that one, in units of the noise."""
        return float(np.std(self.cells - level(self.cells, calibrated) * calibrated)) / self.noise


def lit_rows(slot: Region) -> slice:
    """Those of the slot and its rim."""
    clear = round(CLEAR * slot.width)
    return slice(slot.y - clear, slot.y + slot.height + clear)


def read_rim(lit: Pixels, darks: Pixels, slot: Region, on_us: int) -> Rim | None:
    """None if the frame does not reach that far.

    A lens spreads some of the finger's light over the whole frame. The frame's top and bottom get
    as much of that as the rim does, so taking them away leaves the finger no hold on the result.
    """
    height, top, bottom = lit.shape[1], slot.y, slot.y + slot.height
    near, beyond = round(NEAR * slot.width), lit_rows(slot)
    far = max(near + 1, round(FAR * slot.width))
    if top < far or bottom + far > height:
        return None
    columns = slice(slot.x, slot.x + slot.width // CELLS * CELLS)

    def signal(start: int, stop: int) -> Image:
        above, dark = (
            frames[:, start:stop, columns].mean(axis=0, dtype=np.float32) for frames in (lit, darks)
        )
        return above - dark

    sides = signal(top - far, top - near), signal(bottom + near, bottom + far)
    cells = np.concatenate([side.reshape(len(side), CELLS, -1).mean(axis=(0, 2)) for side in sides])
    rows = min(height // 16, beyond.start, height - beyond.stop)
    if rows > 0:
        cells -= (signal(0, rows).mean() + signal(height - rows, height).mean()) / 2
    # From pixel to pixel, as the light changes little over that distance.
    steps = np.abs(np.diff(sides)).mean()
    noise = 0.89 * max(float(steps), 0.3) / (sides[0].size / CELLS) ** 0.5
    return Rim(cells / np.float32(on_us), noise / on_us)


def level(cells: Image, calibrated: Image) -> float:
    """By least squares, without the cells that disagree with most: a crumb, a glint."""
    bright = calibrated >= calibrated.max() / 3
    cells, calibrated = cells[bright], calibrated[bright]
    off = np.abs(cells - np.median(cells / calibrated) * calibrated)
    agree = off <= 5 * np.median(off)
    return float(cells[agree] @ calibrated[agree] / (calibrated[agree] @ calibrated[agree]))


def past_limit(levels: Levels) -> list[str]:
    return [light for light, share in levels.items() if abs(share - 1) > LIMIT]


def due(levels: Levels) -> list[str]:
    """The lights for whose sake it is time to calibrate."""
    return [light for light, share in levels.items() if abs(share - 1) > DUE]


def advice(levels: Levels | None) -> str | None:
    """Names the lights that are past the limit, if any is."""
    if not (levels and (lights := past_limit(levels))):
        return None
    shares = ", and ".join(f"{light} gives {levels[light]:.0%}" for light in lights)
    return (
        f"The light {shares} of its calibrated level. Clean the slot's rim, then calibrate again."
    )

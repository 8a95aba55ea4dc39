"""The shape of a capture's infrared spectrum, beside that of skin.

Each curve is divided by its own mean, as a finger's slope dims all its bands alike. Without a
calibration to reflectance, a band's level also carries its LED's strength.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acquisition.recording.frames import Recording
from acquisition.recording.header import Header
from pad.sample import Image

# Forearm reflectance of 100 people, mean and s.d., from NIST (doi:10.18434/M38597).
SKIN = {
    940: (0.532, 0.023),
    1200: (0.297, 0.012),
    1300: (0.357, 0.019),
    1310: (0.337, 0.019),
    1450: (0.059, 0.006),
    1550: (0.094, 0.008),
}
THROUGH_NM = range(800, 1001)  # these lights shine through the finger, from above
COVERED = 0.5  # of a bright pixel's level: below it lie the finger's flanks and the empty slot
GRID = 75, 25


@dataclass(frozen=True)
class Band:
    nm: int
    level: float
    skin: float
    skin_sd: float
    illustrative: bool  # skin's figures are interpolated


def bands_of(header: Header) -> dict[str, int]:
    """The wavelength of each infrared LED whose light the finger reflects, in rising order."""
    leds = sorted((info.wavelength_nm, name) for name, info in header.lit.items() if not info.laser)
    return {name: nm for nm, name in leds if nm >= THROUGH_NM.stop}


def skin(nm: int) -> list[float]:
    """Its mean reflectance, and the standard deviation."""
    return [float(np.interp(nm, list(SKIN), column)) for column in zip(*SKIN.values(), strict=True)]


def finger_levels(recording: Recording, channels: Sequence[str]) -> Image | None:
    """Each channel's mean over the finger. None if there is no light."""
    images = (recording.corrected(channel, slice(1))[0] for channel in channels)
    cube = np.stack([cv2.resize(image, GRID, interpolation=cv2.INTER_AREA) for image in images])
    brightness = cube.mean(axis=0)
    finger = brightness > COVERED * np.percentile(brightness, 95)
    return cube[:, finger].mean(axis=1, dtype=np.float32) if finger.any() else None


def spectrum(recording: Recording) -> list[Band]:
    """Empty if there is no shape to show: fewer than two bands, or no light."""
    bands = bands_of(recording.header)
    if len(bands) < 2 or (levels := finger_levels(recording, list(bands))) is None:
        return []
    usual = np.array([skin(nm) for nm in bands.values()])
    shapes = np.column_stack([levels / levels.mean(), usual / usual[:, 0].mean()]).tolist()
    return [
        Band(nm, level, mean, sd, illustrative=nm not in SKIN)
        for nm, (level, mean, sd) in zip(bands.values(), shapes, strict=True)
    ]

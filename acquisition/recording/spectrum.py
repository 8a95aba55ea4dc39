"""The shape of a capture's SWIR spectrum, beside that of skin.

A band's level also carries its LED's strength and the camera's response, so it is no reflectance.
Each curve is divided by its own mean, which removes only what all bands share.
"""

from dataclasses import dataclass

import numpy as np

from acquisition.recording.frames import Recording

# Forearm reflectance of 100 people, mean and s.d., from NIST (doi:10.18434/M38597).
SKIN = {1200: (0.297, 0.012), 1300: (0.357, 0.019), 1450: (0.059, 0.006), 1550: (0.094, 0.008)}
COVERED = 0.5  # of a bright pixel's level: below it lie the finger's flanks and the empty slot


@dataclass(frozen=True)
class Band:
    nm: int
    level: float
    skin: float
    skin_sd: float


def spectrum(recording: Recording) -> list[Band]:
    """Empty if there is no shape to show: fewer than two bands, or no light."""
    bands = [nm for nm in SKIN if f"swir_{nm}" in recording.header.channels]
    if len(bands) < 2:
        return []
    cube = np.stack([recording.corrected(f"swir_{nm}", slice(1))[0] for nm in bands])
    brightness = cube.mean(axis=0)
    if not (finger := brightness > COVERED * np.percentile(brightness, 95)).any():
        return []
    levels = cube[:, finger].mean(axis=1)
    skin = np.array([SKIN[nm] for nm in bands])
    shapes = np.column_stack([levels / levels.mean(), skin / skin[:, 0].mean()])
    return [Band(nm, *row) for nm, row in zip(bands, shapes.tolist(), strict=True)]

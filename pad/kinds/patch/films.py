"""Made-up films on bona fide fingers, which teach what the attacks at hand cannot.

Known attacks are mostly plain to see, and a network that learns from them alone misses a fainter
or different one. Any film changes the channels by some amount, and stops at an edge.
"""

import cv2
import numpy as np

from pad.sample import Image

FAINTEST, STRONGEST = 0.015, 0.6  # how far the logarithms of the bands move against each other
PLAIN = 0.25  # a film that moves them further shows all over, and not only at its edge


def lay_film(planes: Image, bands: int, lasers: int, rng: np.random.Generator) -> Image:
    """Changes `planes`, and returns each pixel's label: 1, 0, or nan where it could be either."""
    shape = planes.shape[1:]
    y, x = np.divmod(rng.choice(np.flatnonzero(planes[0])), shape[1])
    rows, columns = np.ogrid[-y : shape[0] - y, -x : shape[1] - x]
    turn = rng.uniform(0, np.pi)
    along, across = (columns * np.cos(a) + rows * np.sin(a) for a in (turn, turn + np.pi / 2))
    halves = min(shape) * _log_uniform(rng, 0.12, 1) * rng.uniform(0.7, 1.4, 2)
    power = rng.uniform(2, 4)
    radius = (abs(along / halves[0]) ** power + abs(across / halves[1]) ** power) ** (1 / power)
    ragged = cv2.resize(rng.normal(0, rng.uniform(0, 2.5), (6, 16)), shape[::-1])
    depth = (1 - radius) * halves.min() + ragged  # in pixels, from the edge
    cover = np.clip(depth / rng.uniform(1, 2.5) + 0.5, 0, 1) * planes[0]

    strength = FAINTEST * (STRONGEST / FAINTEST) ** (rng.random() ** 2)
    change = rng.normal(size=bands)
    change *= strength / (change.std() or abs(change[0]))
    planes[1 : 1 + bands] += change[:, None, None] * cover
    planes[1 + bands : 1 + bands + lasers] += rng.normal(0, strength, (lasers, 1, 1)) * cover
    within = 1 if strength > PLAIN else np.nan
    return np.select([abs(depth) < 3, depth > 0, depth > -10], [1, within, np.nan], 0)


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return float(least * (most / least) ** rng.random())

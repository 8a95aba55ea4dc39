"""Made-up films on bona fide fingers, which teach what the attacks at hand cannot.

Known attacks are mostly plain to see, and a network that learns from them alone misses a fainter
or different one. Any film changes the channels by some amount, and stops at an edge.
"""

import cv2
import numpy as np

from pad.sample import Image

# In deviations of bona fide fingers.
FAINTEST, STRONGEST = 1.8, 100  # the step at a film's edge
PLAIN = 8  # a film that moves the bands further shows all over


def lay_film(planes: Image, metrics: list[Image], rng: np.random.Generator) -> Image:
    """Changes `planes`, and returns each pixel's label: 1, 0, or nan where it could be either."""
    shape = planes.shape[1:]
    y, x = np.divmod(rng.choice(np.flatnonzero(planes[0])), shape[1])
    rows, columns = np.ogrid[-y : shape[0] - y, -x : shape[1] - x]
    turn = rng.uniform(0, np.pi)
    along, across = (columns * np.cos(a) + rows * np.sin(a) for a in (turn, turn + np.pi / 2))
    halves = min(shape) * 0.15 ** rng.random() * rng.uniform(0.7, 1.4, 2)
    power = rng.uniform(2, 4)
    radius = (abs(along / halves[0]) ** power + abs(across / halves[1]) ** power) ** (1 / power)
    ragged = cv2.resize(rng.normal(0, rng.uniform(0, 1.5), (6, 16)), shape[::-1])
    depth = (1 - radius) * halves.min() + ragged  # in pixels, from the edge
    cover = np.clip(depth / rng.uniform(1, 1.5) + 0.5, 0, 1) * planes[0]

    step, level = metrics
    change = rng.normal(size=len(step)) * rng.random(len(step))  # some bands more than others
    change *= FAINTEST * (STRONGEST / FAINTEST) ** rng.random() ** 2 / np.linalg.norm(step @ change)
    planes[1 : 1 + len(change)] += change[:, None, None] * cover
    within = 1 if np.linalg.norm(level @ change) > PLAIN else np.nan
    return np.select([abs(depth) < 1.5, depth > 0, depth > -6], [1, within, np.nan], 0)

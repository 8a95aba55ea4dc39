"""Seeded random numbers and smooth maps, which the rest of the scene is drawn with."""

import hashlib
from functools import cache
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np
from numpy.random import SFC64, Generator
from numpy.typing import NDArray

Map = NDArray[Any]  # float32, rows by columns


def stream(*key: object) -> Generator:
    """Random numbers that depend on the key alone, whatever the size or sign of its numbers."""
    digest = hashlib.blake2b(" ".join(map(str, key)).encode(), digest_size=16).digest()
    return Generator(SFC64(int.from_bytes(digest)))


class Spread:
    """How one box of a fleet differs from the nominal one, which has no seed."""

    def __init__(self, seed: int | None, *key: object) -> None:
        self._rng = None if seed is None else stream("box", seed, *key)

    def between(self, least: float, most: float, nominal: float = 0) -> float:
        return self._rng.uniform(least, most) if self._rng else nominal


@cache
def _quantiles() -> Map:
    inverse = NormalDist().inv_cdf
    return np.array([inverse((i + 0.5) / 2**16) for i in range(2**16)], np.float32)


def white(rng: Generator, shape: tuple[int, ...]) -> Map:
    """Independent standard normal values: 16 random bits each, several times faster than exact."""
    size = shape[0] * shape[1]
    bits = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)
    return _quantiles().take(bits[:size], mode="wrap").reshape(shape)


def mottle(rng: Generator, shape: tuple[int, ...], grain_px: float) -> Map:
    """Smooth blotches about `grain_px` across, of about unit variance."""
    coarse = white(rng, (int(shape[0] / grain_px) + 2, int(shape[1] / grain_px) + 2))
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def grid(shape: tuple[int, ...], px_mm: float) -> tuple[Map, Map]:
    """Each pixel's x and y in mm, from the middle of an image."""
    y, x = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) / px_mm for n in shape)
    return x[None, :], y[:, None]


def blur(image: Map, sigma_px: float) -> Map:
    return cv2.GaussianBlur(image, (0, 0), sigma_px)


def bell(x: Map) -> Map:
    # The cap keeps the tails out of the subnormal numbers, which are slow.
    return np.exp(-0.5 * np.minimum(x * x, 50))


def ramp(x: Map) -> Map:
    """From 0 to 1 as x goes from -1/2 to 1/2."""
    return np.clip(x + 0.5, 0, 1)

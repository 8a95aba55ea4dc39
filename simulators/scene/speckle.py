"""Laser speckle: a pattern that moving blood blurs, and that a trembling hand slowly changes."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scene.fields import Map, stream, white

BETA = 0.42  # the squared contrast of a still pattern, after the lens and the pixels average it
MOVING = 0.75  # the share of the light from skin that has met moving blood
GRAIN = np.array([0.125, 1, 0.125], np.float32) / math.sqrt(1 + 2 * 0.125**2)
GRAIN_MM = 0.05  # a surface that slides this far has a new pattern


def blurring(x: Map) -> Map:
    """K^2 / beta, for an exposure of x decorrelation times."""
    x = np.maximum(x, 0.01)  # below this, single precision cancels to noise
    return (np.expm1(-2 * x) + 2 * x) / (2 * x * x)


@lru_cache(8)  # the surface's last for many frames
def _knot(shape: tuple[int, ...], *key: object) -> Map:
    return white(stream(*key), shape)


class Speckle:
    def __init__(
        self,
        rng: Generator,
        skin: Map,
        contrast: Map,
        tau_ms: Map,
        pulse_hz: float,
        renewal_hz: float,
    ) -> None:
        """`skin` is the share of the light from living skin, `contrast` that of the remainder.

        The pattern of the light that has met no blood is renewed `renewal_hz` times a second.
        """
        self._key = int(rng.integers(2**63))
        self._phase, self._pulse_depth = rng.random(), rng.uniform(0.15, 0.35)
        self._pulse_hz, self._renewal_hz = pulse_hz, renewal_hz
        self._rate = 1 / tau_ms
        self._typical_tau_s = float(np.median(tau_ms[::4, ::4])) / 1000
        self._moving = MOVING * skin
        dead, resting = (1 - skin) * contrast, skin - self._moving
        self._beating = 2 * self._moving * (dead + resting)
        self._fixed = np.hypot(dead, resting)

    def pattern(self, on_us: float, t_s: float) -> Map:
        """What speckle multiplies the laser's image by, with a mean of 1."""
        beat = 2 * math.pi * ((t_s * self._pulse_hz + self._phase) % 1)
        # A quick rise, and a slower fall with the dicrotic wave on it.
        flow = 1 + self._pulse_depth * (math.sin(beat) + 0.4 * math.sin(2 * beat))
        x = (on_us / 1000 * flow) * self._rate
        # Moving light beats with itself, and at half the rate with the light that is not moving.
        moving = self._moving**2 * blurring(x) + self._beating * blurring(x / 2)
        field = np.sqrt(moving) * self._drift("blood", t_s / (self._typical_tau_s + on_us / 1e6))
        field += self._fixed * self._drift("surface", t_s * self._renewal_hz)
        field = cv2.sepFilter2D(field, -1, GRAIN, GRAIN)
        smear = BETA / (1 + self._renewal_hz * on_us / 1e6)
        # Wilson and Hilferty's cube turns a normal value into a gamma one, as speckle's are.
        root = 1 - smear / 9 * (moving + self._fixed**2) + math.sqrt(smear) / 3 * field
        root = np.maximum(root, 0)
        return root * root * root

    def _drift(self, name: str, time: float) -> Map:
        """White in space, and in time a process that forgets itself within two units."""
        knot, part = divmod(time, 1)
        a, b = (_knot(self._fixed.shape, self._key, name, knot + i) for i in (0, 1))
        return cv2.addWeighted(a, math.cos(part * math.pi / 2), b, math.sin(part * math.pi / 2), 0)

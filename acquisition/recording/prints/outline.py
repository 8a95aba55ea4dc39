"""Where the finger lies in its photo, and how its skin curves away from the camera."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from acquisition.recording.prints.image import Map

SIDE = 300  # the outline is found in a copy of about this length
ROUNDNESS = 0.6  # 0 is flat, 1 a cylinder; this is an ellipse 0.7 times as deep as wide
REACH = 0.98  # of the way to the outline: further out, the skin is seen edge on
MIN_SHARE = 0.01  # of the photo: anything smaller is no finger
ROUNDS = 6  # of the fit
MAX_TURN = 1.0  # in radians
TIP_LENGTH, TAPER = 1.35, 0.03  # of a usual finger; the first is in half-widths


class Outline(NamedTuple):
    """A tapered finger with an elliptical tip. Lengths are in the photo's pixels."""

    x: float  # of the tip
    y: float
    turn: float  # in radians
    half_width: float  # where the tip's curve ends
    tip_length: float
    taper: float

    def radius(self, x: Map, y: Map) -> Map:
        """0 on the finger's axis, and 1 on its outline."""
        cos, sin, x, y = math.cos(self.turn), math.sin(self.turn), x - self.x, y - self.y
        return np.hypot(*self._shares(cos * x + sin * y, cos * y - sin * x))

    def project(self, along: Map, across: Map) -> tuple[Map, Map]:
        """Where flattened skin is in the photo, and (-1, -1) for what cannot be seen.

        `along` runs from the tip's place in the photo, `across` from the axis.
        """
        tip, side = self._shares(along, across)
        flat = np.maximum(np.hypot(tip, side), 1e-6)
        radii = np.linspace(0, REACH, 64)
        seen = np.interp(flat, _arc(radii), radii, right=np.nan) / flat
        u, v = along + (1 - seen) * tip * self.tip_length, across * seen
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        x, y = self.x + cos * u - sin * v, self.y + sin * u + cos * v
        return np.nan_to_num(x, nan=-1).astype("f4"), np.nan_to_num(y, nan=-1).astype("f4")

    def _shares(self, u: Map, v: Map) -> tuple[Map, Map]:
        half_width = self.half_width + self.taper * (u - self.tip_length)
        return np.maximum(1 - u / self.tip_length, 0), v / np.maximum(half_width, 1)


def _arc(radius: NDArray[np.float64]) -> NDArray[np.float64]:
    return (1 - ROUNDNESS) * radius + ROUNDNESS * np.arcsin(radius)


def silhouette(photo: Map) -> NDArray[np.uint8]:
    """The largest thing that is brighter than the ground, without holes, in a small copy."""
    scale = SIDE / max(photo.shape)
    size = [max(round(side * scale), 1) for side in photo.shape[::-1]]
    small: Map = cv2.GaussianBlur(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), (0, 0), 1)
    small /= max(float(np.quantile(small, 0.97)), 1e-6)
    # On a logarithmic scale, the ground is further from dim skin than dim skin is from bright.
    levels = cv2.convertScaleAbs(np.log1p(12 * small), alpha=90)
    split = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]
    lit: Map = (levels > min(split, 90 * math.log1p(12 * 0.4))).astype(np.uint8)
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea)[-1:]
    return np.asarray(cv2.drawContours(np.zeros_like(lit), largest, -1, 1, cv2.FILLED), np.uint8)


def fit_outline(finger: NDArray[np.uint8], photo_width: int) -> Outline | None:
    """None unless a finger points to the left. The slot or the frame may hide its sides."""
    if finger.mean() < MIN_SHARE or finger[:, :3].mean() > finger[:, -3:].mean() + 0.2:
        return None
    guess = _guess(finger)
    if abs(guess.turn) > MAX_TURN:
        return None
    contours, _ = cv2.findContours(finger, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    x, y = contours[0][::2, 0].T.astype(np.float32)
    height, width = finger.shape
    margin = min(4, height // 8)
    own = (x > 0) & (x < width - 1 - margin) & (y > margin) & (y < height - 1 - margin)
    own &= np.hypot(x - guess.x, y - guess.y) < 4.5 * guess.half_width  # not the hand
    x, y = x[own], y[own]
    # What the visible edge leaves open stays near the guess.
    doubt = np.array([0.3, 0.1, 0.03, 0.1, 0.15, 0.01])
    doubt[[0, 1, 3, 4]] *= guess.half_width

    def misses(values: NDArray[np.float64]) -> NDArray[np.float64]:
        off_edge = (Outline(*values).radius(x, y) - 1) * guess.half_width
        return np.concatenate([off_edge, (values - guess) / doubt])

    least = [-np.inf, -np.inf, -1.2, guess.half_width / 2, guess.half_width / 2, -0.1]
    most = [np.inf, np.inf, 1.2, 2 * guess.half_width, 3 * guess.half_width, 0.2]
    values = np.array(guess)
    for _ in range(ROUNDS):  # Gauss-Newton, in which a far miss counts less
        missed = misses(values)
        slopes = np.array([misses(values + nudge) - missed for nudge in np.diag(doubt / 100)]) * 100
        weighted = slopes / np.hypot(1, missed)
        step = np.linalg.solve(weighted @ slopes.T, weighted @ missed)
        values = np.clip(values - step * doubt, least, most)
    tip_x, tip_y, turn, half_width, tip_length, taper = map(float, values)
    scale = photo_width / width
    tip_x, tip_y = (tip_x + 0.5) * scale - 0.5, (tip_y + 0.5) * scale - 0.5
    return Outline(tip_x, tip_y, turn, half_width * scale, tip_length * scale, taper)


def _guess(finger: NDArray[np.uint8]) -> Outline:
    """From the first stretch of the finger that is as long as twice its width."""
    y, x = np.nonzero(finger)
    depth = cv2.distanceTransform(np.pad(finger, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][y, x]
    half_width = float(depth.max())
    for _ in range(2):  # the hand may be wider than the finger
        near = x <= x.min() + 3 * half_width
        half_width = float(depth[near].max())
    spine = near & (depth > 0.8 * half_width)
    middle_x, middle_y = float(x[spine].mean()), float(y[spine].mean())
    dx, dy = x[spine] - middle_x, y[spine] - middle_y
    level = len(dx) * (0.1 * half_width) ** 2  # a round shape has no direction: take it as level
    turn = 0.5 * math.atan2(2 * dx @ dy, dx @ dx - dy @ dy + level)
    cos, sin = math.cos(turn), math.sin(turn)
    back = float(((x - middle_x) * cos + (y - middle_y) * sin).min())
    tip_x, tip_y = middle_x + back * cos, middle_y + back * sin
    return Outline(tip_x, tip_y, turn, half_width, TIP_LENGTH * half_width, TAPER)

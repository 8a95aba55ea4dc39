"""Friction ridges, grown along an orientation field; minutiae form where the growths meet."""

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scene.fields import Map, bell, blur, mottle, ramp, white
from simulators.scene.prints import read_print
from simulators.scene.slot import SHEET, SHEET_PX_MM, SHEET_U, SHEET_V

PATTERNS = {"loop": 0.62, "whorl": 0.30, "arch": 0.05, "tented_arch": 0.03}
GERMS = 2.7  # standard deviations: ridges start from the few pixels beyond it
ROUNDS = 30
GAIN = 1.7  # a round; much more, and ridges lock on to the pixel grid


def grow(rng: Generator, crease_mm: float, image: bytes | None) -> Map:
    """Ridges (1) and valleys (-1) on the sheet. Round a real print, they carry its ridges on."""
    pattern = str(rng.choice(list(PATTERNS), p=list(PATTERNS.values())))
    twice = 2 * orientation(rng, pattern, crease_mm)
    cos, sin = np.cos(twice), np.sin(twice)
    period_px = rng.uniform(0.43, 0.53) * SHEET_PX_MM
    ridges = white(rng, SHEET)
    ridges *= np.where(np.abs(ridges) > GERMS, np.float32(1), np.float32(1e-4))
    if image is not None:
        real, inked = read_print(image)
        cos, sin = _follow(real * inked, cos, sin)

    # The second derivative of a Gaussian, steered across the ridges.
    x = np.arange(-5, 6, dtype=np.float32)
    k = 2 * np.pi / period_px
    window = np.exp(-0.5 * (x / (0.225 * period_px)) ** 2)
    window /= window.sum()
    slope = x * window * k / 2
    curve = (x * x - window @ (x * x)) * window * k * k / 4
    slope, curve = slope.astype(np.float32), curve.astype(np.float32)
    gain = -GAIN * np.e
    along_u, along_v = gain * (0.35 + 0.65 * cos), gain * (0.35 - 0.65 * cos)
    diagonal = gain * 1.3 * sin
    for done in range(ROUNDS):
        grown = along_u * cv2.sepFilter2D(ridges, -1, curve, window)
        grown += along_v * cv2.sepFilter2D(ridges, -1, window, curve)
        grown += diagonal * cv2.sepFilter2D(ridges, -1, slope, slope)
        ridges = np.clip(grown, -1, 1, out=grown)
        if image is not None and done < ROUNDS - 1:  # the last round cleans up the ink
            ridges += inked * (real - ridges)
    if image is not None:
        # Faint or crowded ink does not mean shallow ridges: give them the depth of grown ones.
        ridges = np.clip(1.5 * ridges / (_depth(ridges) + 0.05), -1, 1)
        ridges *= 0.62 / (_depth(blur(ridges, 0.65)) + 0.02)
    return ridges + 0.13 * mottle(rng, SHEET, 2.5) + 0.1 * mottle(rng, SHEET, 12)


def _depth(ridges: Map) -> Map:
    return np.sqrt(blur(ridges * ridges, 2.5))


def orientation(rng: Generator, pattern: str, crease_mm: float) -> Map:
    """The angle of the ridges' normal, from cores and deltas (Sherlock and Monro's model)."""
    u, v = crease_mm * rng.uniform(0.44, 0.54), rng.normal(0, 0.7)
    side = int(rng.choice([-1, 1]))
    below, aside = rng.uniform(4, 7, 2), rng.uniform(3.5, 6.5, 2)
    cores, deltas = {
        "arch": ([], []),
        "tented_arch": ([(u, v)], [(u + 0.8 * below[0], v)]),
        "loop": ([(u, v)], [(u + below[0], v + side * aside[0])]),
        "whorl": (
            [(u - 0.5, v), (u + rng.uniform(0.3, 2), v + rng.normal(0, 0.6))],
            [(u + below[0], v + 1 + aside[0]), (u + below[1], v - 1 - aside[1])],
        ),
    }[pattern]
    angle = 0.05 * mottle(rng, SHEET, 60)
    for points, sign in (cores, 0.5), (deltas, -0.5):
        for point_u, point_v in points:
            angle += sign * np.arctan2(SHEET_V - float(point_v), SHEET_U - float(point_u))
    if pattern == "loop":  # the model's parabolas, made into hairpins
        bearing = np.arctan2(SHEET_V - v, SHEET_U - u) + side * 0.6
        angle -= 0.35 * np.sin(bearing) * bell(np.hypot(SHEET_V - v, SHEET_U - u) / 4.5)
    # Ridges arch over the fingertip, run straight across at the crease, and slant beyond it.
    arching = (
        ramp((u + 4 - SHEET_U) / 10) if "arch" in pattern else 0.4 * ramp((u - 5 - SHEET_U) / 8)
    )
    angle -= arching * np.arctan((SHEET_V - v) / 4)
    angle -= 0.45 * np.sin(2 * angle) * ramp((SHEET_U - crease_mm + 3) / 5)
    beyond = ramp((SHEET_U - crease_mm - 4) / 8)
    return angle + beyond * (rng.normal(0, 0.3) + 0.15 * mottle(rng, SHEET, 70))


def _follow(real: Map, cos: Map, sin: Map) -> tuple[Map, Map]:
    """An orientation field (as its doubled angle) bent to meet a real print's."""
    du, dv = cv2.Scharr(real, -1, 1, 0) / 32, cv2.Scharr(real, -1, 0, 1) / 32
    cos = cv2.stackBlur(du * du - dv * dv, (35, 35)) + 0.01 * cos
    sin = cv2.stackBlur(2 * du * dv, (35, 35)) + 0.01 * sin
    length = np.hypot(cos, sin) + 1e-9
    return cos / length, sin / length


def with_pores(rng: Generator, ridges: Map) -> Map:
    """The ridges at twice the sheet's resolution, with sweat pores along their crests."""
    rows, columns = np.nonzero((ridges > 0.8) & (white(rng, SHEET) > 1.0))
    fine = cv2.resize(ridges, None, fx=2, fy=2)
    pores = np.zeros_like(fine)
    pores[2 * rows, 2 * columns] = rng.uniform(2.3, 6.2, rows.size)
    return np.minimum(blur(fine, 0.7) * 1.3 + 0.15, 0.8) - blur(pores, 1.0)

"""Where the finger is, in a print and in a box's frames."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pad.sample import Image, Mask, NoAnswer

CELLS = 64  # a print's ridges are found on a grid of this many along the longer side
MIN_LEVEL = 0.015  # a place that is darker under every light shows no finger


def ridged_cells(image: Image) -> NDArray[np.uint8]:
    """The hull of where a print has ridges, on a coarse grid."""
    height, width = image.shape
    cell = max(max(height, width) / CELLS, 4)
    grid = max(round(width / cell), 1), max(round(height / cell), 1)
    ridges = cv2.GaussianBlur(image, (0, 0), 1) - cv2.GaussianBlur(image, (0, 0), max(cell / 2, 3))
    contrast = cv2.blur(cv2.resize(np.abs(ridges), grid, interpolation=cv2.INTER_AREA), (3, 3))
    platen, ridge = np.quantile(contrast, [0.05, 0.95])
    return _hull(contrast > np.clip(np.sqrt(platen * ridge), ridge / 20, ridge / 3))


def lit_finger(brightest: Image, margin: int) -> Mask:
    """The hull of what reflects light, so with any black patch on it, less `margin` pixels."""
    square = np.ones((2 * margin + 1,) * 2, np.uint8)
    finger = cv2.erode(_hull(brightest > MIN_LEVEL), square, borderValue=0).astype(bool)
    if finger.mean() < 0.05:
        raise NoAnswer("there is no finger in the picture")
    return finger


def shines_through(wavelength_nm: int | None) -> bool:
    """Such a light is behind the finger, and spills round its outline."""
    return 800 <= (wavelength_nm or 0) <= 1000


def enlarged(mask: NDArray[np.generic], shape: tuple[int, ...]) -> Mask:
    nearest = cv2.INTER_NEAREST_EXACT
    return cv2.resize(mask.astype(np.uint8), shape[::-1], interpolation=nearest) > 0


def _hull(found: Mask) -> NDArray[np.uint8]:
    marked = found.astype(np.uint8)
    solid = cv2.morphologyEx(marked, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))  # no specks or rims
    _, labels, stats, _ = cv2.connectedComponentsWithStats(solid if solid.any() else marked)
    hull = np.zeros_like(marked)
    if len(areas := stats[1:, cv2.CC_STAT_AREA]):
        large = np.isin(labels, 1 + np.flatnonzero(areas >= areas.max() / 5))
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(large.astype(np.uint8))), 1)
    return hull

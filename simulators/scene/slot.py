"""The grids that a scene is drawn on, whatever cameras then look at it."""

import cv2
import numpy as np

from simulators.scene.fields import Map

LENGTH_MM = 45.0
COARSE, FINE = (100, 300), (400, 1200)
COARSE_PX_MM, FINE_PX_MM = COARSE[1] / LENGTH_MM, FINE[1] / LENGTH_MM

# A finger's skin is drawn flat on a sheet, with the tip at the left and the axis along the middle.
# The sheet starts before the tip, as the skin curves away there.
SHEET_PX_MM = 10
SHEET = (200, 480)
SHEET_TIP = 30, SHEET[0] // 2  # x and y
SHEET_U = (np.arange(SHEET[1], dtype=np.float32)[None, :] - SHEET_TIP[0]) / SHEET_PX_MM
SHEET_V = (np.arange(SHEET[0], dtype=np.float32)[:, None] - SHEET_TIP[1]) / SHEET_PX_MM


def refine(coarse: Map) -> Map:
    return cv2.resize(coarse, FINE[::-1])


def coarsen(fine: Map) -> Map:
    return cv2.resize(fine, COARSE[::-1], interpolation=cv2.INTER_AREA)


def resample(image: Map, shape: tuple[int, int], px_mm: float) -> Map:
    """The middle of a map of the slot, as a camera with square pixels of that size sees it."""
    size = round(LENGTH_MM * px_mm), max(round(LENGTH_MM / 3 * px_mm), 1)
    if size != image.shape[::-1]:
        method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
        image = cv2.resize(image, size, interpolation=method)
    if image.shape != shape:
        image = cv2.getRectSubPix(image, shape[::-1], ((size[0] - 1) / 2, (size[1] - 1) / 2))
    return image

"""Sharp steps in a finger's spectrum. Skin's changes gradually; an overlay's stops at its edge."""

from functools import cache

import cv2
import numpy as np

from pad.kinds.finger import MIN_LEVEL
from pad.kinds.speckle import FAINT
from pad.sample import Image, Mask

BIN = 2  # pixels are first averaged, this many each way; the sizes below are in those bins
REACH = 4
SHARP, GRADUAL, LENGTH = 0.8, 1.6, 2.0
DIRECTIONS = 4


def strongest_steps(bands: list[Image], finger: Mask, side: int) -> Image:
    """For each patch, by how much the logarithm of each band steps where that stands out most."""
    rows, columns = finger.shape
    each = side // BIN
    shape = columns * each, rows * each
    whole = (band[: rows * side, : columns * side] for band in bands)
    small = [cv2.resize(band, shape, interpolation=cv2.INTER_AREA) for band in whole]
    logs = np.log(np.maximum(small, FAINT))
    steps = np.array([[cv2.filter2D(log, -1, kernel) for kernel in step_kernels()] for log in logs])
    # The outline is the sharpest step of all, and a trembling hand moves it from band to band.
    lit = (np.max(small, axis=0) > MIN_LEVEL).astype(np.uint8)
    steps *= cv2.erode(lit, np.ones((2 * REACH + 3,) * 2, np.uint8), borderValue=0)
    steps = steps.reshape(len(bands), DIRECTIONS, rows, each, columns, each)
    steps = steps.transpose(2, 4, 1, 3, 5, 0).reshape(rows, columns, -1, len(bands))
    # Against this finger's own steps, most of which are shading and creases.
    whiten = whitening(steps[finger].reshape(-1, len(bands)))
    best = np.square(steps @ whiten).sum(axis=3).argmax(axis=2)
    return np.take_along_axis(steps, best[..., None, None], 2)[:, :, 0]


def whitening(residuals: Image) -> Image:
    """The matrix that makes the length of each row its Mahalanobis distance."""
    rows = residuals.astype(np.float64)
    covariance = rows.T @ rows / len(rows) + 1e-8 * np.eye(rows.shape[1])
    return np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)


@cache
def step_kernels() -> list[Image]:
    """Each gives a step's height, and nothing for an even slope."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    kernels = []
    for turn in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        across, along = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
        sharp, gradual = (
            across * np.exp(-((across / width) ** 2 + (along / LENGTH) ** 2) / 2)
            for width in (SHARP, GRADUAL)
        )
        kernel = sharp / (sharp * across).sum() - gradual / (gradual * across).sum()
        kernels.append((kernel / kernel[across > 0].sum()).astype(np.float32))
    return kernels

"""Ridges from flattened skin at 500 ppi, and how far each place's can be trusted."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pad.sample import Image

BLOCK = 64
PERIODS_PX = 4.5, 18
STEP_PX, STEPS = 2.0, 3  # along a ridge, in each direction


def blur(image: Image, sigma_px: float) -> Image:
    if sigma_px < 5:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(blur(small, sigma_px / 4), image.shape[::-1]))


def detail(skin: Image, inside: Image, sigma_px: float) -> Image:
    """Brightness against that around it, which uneven light does not change."""
    around = blur(skin * inside, sigma_px) / (blur(inside, sigma_px) + 1e-6)
    return (skin / (around + 1e-6) - 1) * inside


def period_px(skin: Image, inside: Image) -> float | None:
    """The distance between ridges: the median over the blocks whose spectra peak most clearly."""
    window = cv2.createHanningWindow((BLOCK, BLOCK), cv2.CV_32F)
    blocks, cover = (
        sliding_window_view(image, window.shape)[:: BLOCK // 3, :: BLOCK // 3]
        for image in (detail(skin, inside, 6), inside)
    )
    blocks = blocks[cover.min(axis=(2, 3)) > 0]
    frequency = np.hypot(np.fft.fftfreq(BLOCK)[:, None], np.fft.rfftfreq(BLOCK))
    band = (frequency > 1 / PERIODS_PX[1]) & (frequency < 1 / PERIODS_PX[0])
    if not len(blocks):
        return None
    # Weighted by frequency, or blotches would outweigh faint ridges.
    power = (np.abs(np.fft.rfft2(blocks * window)) * frequency)[:, band] ** 4 + 1e-30
    peaks = power @ frequency[band] / power.sum(axis=1)
    sharpness = power.max(axis=1) / power.sum(axis=1)
    return 1 / float(np.median(peaks[sharpness >= np.quantile(sharpness, 0.3)]))


def enhance(skin: Image, inside: Image) -> tuple[Image, Image]:
    """Crests near 1 and valleys near -1; and each place's clarity, from 0 (no ridges) to 1.

    Pixels are only averaged along the ridges, so no pattern is drawn that the photo lacks.
    """
    waves = blur(detail(skin, inside, 4.0), 1.0) * inside
    strength = np.sqrt(blur(waves * waves, 3.5))
    typical = max(float(np.median(strength[::4, ::4][inside[::4, ::4] > 0])), 1e-3)
    even = waves / (strength + 0.1 * typical)
    paths = _paths(even)
    once = _along(even, paths)
    # Averaging along true ridges keeps them whole, and wears noise away.
    kept = blur(once * once, 8) / (blur(even * even, 8) + 1e-6)
    ridges = _along(once, paths)
    ridges = ridges - blur(ridges, 3.0)
    ridges /= np.sqrt(2 * blur(ridges * ridges, 5)) + 0.05
    clarity = np.clip((kept - NOISE) / (CLEAN - NOISE), 0, 1)
    # A glint, a scar or a smear leaves a place much smoother than the rest.
    clarity *= np.clip(8 * strength / typical - 1, 0, 1)
    return ridges, clarity * inside


NOISE, CLEAN = 0.5, 0.9


def _paths(waves: Image) -> list[tuple[Image, Image]]:
    """For each pixel, the places that lie a few steps along its ridge, round any bend."""
    dx, dy = cv2.Scharr(waves, -1, 1, 0), cv2.Scharr(waves, -1, 0, 1)
    cos, sin = blur(dy * dy - dx * dx, 6), blur(-2 * dx * dy, 6)
    angle = cv2.phase(cos, sin) / 2
    step_x, step_y = STEP_PX * np.cos(angle), STEP_PX * np.sin(angle)
    y, x = np.indices(waves.shape, np.float32)
    paths = []
    for sign in 1, -1:
        at_x, at_y, go_x, go_y = x, y, sign * step_x, sign * step_y
        for _ in range(STEPS):
            at_x, at_y = at_x + go_x, at_y + go_y
            paths.append((at_x, at_y))
            to_x, to_y = (cv2.remap(s, at_x, at_y, cv2.INTER_NEAREST) for s in (step_x, step_y))
            onward = np.sign(to_x * go_x + to_y * go_y)  # a ridge has no direction of its own
            go_x, go_y = to_x * onward, to_y * onward
    return paths


def _along(waves: Image, paths: list[tuple[Image, Image]]) -> Image:
    total = waves.copy()
    for x, y in paths:
        total += cv2.remap(waves, x, y, cv2.INTER_LINEAR)
    return total / (1 + len(paths))

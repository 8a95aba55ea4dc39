"""Laser speckle contrast: the standard deviation of the light in a patch, over its mean."""

import cv2
import numpy as np

from pad.sample import Image

FAINT = 1e-3  # of full scale; keeps an unlit patch from dividing by zero


def patch_means(image: Image, side: int) -> Image:
    rows, columns = image.shape[0] // side, image.shape[1] // side
    whole = image[: rows * side, : columns * side]
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)


def contrast(frames: Image, side: int) -> Image:
    """Of single frames, averaged. Flowing blood blurs the pattern during an exposure: low."""
    mean = patch_means(frames.mean(axis=0), side)
    square = patch_means(np.einsum("nij,nij->ij", frames, frames) / len(frames), side)
    return np.sqrt(np.maximum(square - mean**2, 0)) / np.maximum(mean, FAINT)


def standing_contrast(frames: Image, side: int) -> Image:
    """Of the mean frame: the part of the pattern that does not move, as on a dead material."""
    return contrast(frames.mean(axis=0, keepdims=True), side)


def flicker(frames: Image) -> Image:
    """Each pixel's variance from one frame to the next: blood moves that fast, and tremor not."""
    change = np.diff(frames, axis=0)
    return np.einsum("nij,nij->ij", change, change) / (2 * max(len(change), 1))


def moving_contrast(frames: Image, side: int) -> Image:
    mean = patch_means(frames.mean(axis=0), side)
    return np.divide(np.sqrt(patch_means(flicker(frames), side)), np.maximum(mean, FAINT))

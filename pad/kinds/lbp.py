"""The baseline: rotation-invariant uniform local binary patterns (Ojala et al., 2002)."""

import math
from typing import Any

import cv2
import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from pad.kinds.kernels import kernel
from pad.kinds.texture import Encoder, TextureModel, blank, grey_image
from pad.model import Weights
from pad.sample import Image

RINGS = ((8, 1), (16, 2), (24, 3))  # neighbours, and their distance in pixels
MIN_PIXELS = 48 * 48  # with contrast; a speck of dust has fewer
TIE = 1e-6  # less than a 16-bit step, more than the rounding of an interpolated neighbour


class Lbp(TextureModel):
    quick = True

    @classmethod
    def encoder(cls, settings: Any, weights: Weights) -> Encoder:
        return lambda sample: histograms(grey_image(sample), settings.min_contrast)


def histograms(image: Image, min_contrast: float) -> Image:
    """The square root of each pattern's share, ring by ring, where the image has contrast.

    Counting the empty platen too would measure the finger's size more than its skin.
    """
    dx, dy = (cv2.Sobel(image, cv2.CV_32F, *order, ksize=5) for order in [(1, 0), (0, 1)])
    wanted = cv2.blur(cv2.magnitude(dx, dy), (17, 17)) >= min_contrast * 128  # Sobel's gain
    counts = [count_patterns(image, wanted, neighbours, radius) for neighbours, radius in RINGS]
    if counts[-1].sum() < MIN_PIXELS:
        raise blank(min_contrast)
    return np.sqrt(np.concatenate([ring / ring.sum() for ring in counts], dtype=f32))


@kernel
def count_patterns(
    image: Image, wanted: NDArray[np.bool_], neighbours: int, radius: int
) -> NDArray[np.intp]:
    """Uniform patterns by how many neighbours are at least the centre, then all the others."""
    height, width = image.shape
    margin = radius + 1
    counts = np.zeros(neighbours + 2, np.intp)
    codes = np.empty(width - 2 * margin, np.int32)
    for y in range(margin, height - margin):
        centres = image[y, margin:]
        codes[:] = 0
        for bit in range(neighbours):
            angle = 2 * math.pi * bit / neighbours
            dy, dx = radius * math.sin(angle), radius * math.cos(angle)
            top, left = math.floor(dy), math.floor(dx)
            down, right, flag = f32(dy - top), f32(dx - left), np.int32(1 << bit)
            upper, lower = image[y + top, margin + left :], image[y + top + 1, margin + left :]
            for x in range(len(codes)):
                above = upper[x] + right * (upper[x + 1] - upper[x])
                below = lower[x] + right * (lower[x + 1] - lower[x])
                codes[x] |= flag * (above + down * (below - above) >= centres[x] - f32(TIE))
        for x in range(len(codes)):
            turned = codes[x] >> 1 | (codes[x] & 1) << (neighbours - 1)
            codes[x] = _ones(codes[x]) if _ones(codes[x] ^ turned) <= 2 else neighbours + 1
        for x in range(len(codes)):
            counts[codes[x]] += wanted[y, margin + x]
    return counts


@kernel
def _ones(bits: int) -> int:
    """How many bits are set. LLVM knows this loop, and makes it one instruction."""
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count

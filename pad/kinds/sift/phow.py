"""PHOW: SIFT descriptors on a regular grid at four scales, as VLFeat's fast `vl_phow` gives."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from pad.kinds.kernels import in_parallel, kernel
from pad.kinds.sift.simd import load, store
from pad.sample import Image

STEP = 5  # pixels between descriptors
SIZES = (5, 7, 10, 12)  # pixels between a descriptor's cells
CELLS = 4  # each way
BINS = 8  # of orientation, in a cell
LENGTH = CELLS * CELLS * BINS
MAGNIFICATION = 6  # a cell's size over the sigma of the smoothing
WINDOW = 1.5  # the sigma, in cells, of the weight that falls off from a descriptor's centre
CLIP = 0.2


class Descriptors(NamedTuple):
    """Those of one scale, row by row."""

    vectors: Image  # (count, 128), of unit length
    places: Image  # (count, 2): each centre's y and x, as fractions of the image


def phow(image: Image, min_contrast: float) -> list[Descriptors]:
    """The descriptors of each scale whose mean gradient is at least `min_contrast` a pixel."""
    return in_parallel(lambda size: _scale(image, size, min_contrast), SIZES)


def _scale(image: Image, size: int, min_contrast: float) -> Descriptors:
    sigma = size / MAGNIFICATION
    taps = 2 * math.ceil(3 * sigma) + 1
    smooth = cv2.GaussianBlur(image, (taps, taps), sigma, borderType=cv2.BORDER_REPLICATE)

    # The Gaussian window is flat within each cell: its mean over the pixels that the cell pools.
    from_centre = np.arange(CELLS)[:, None] - (CELLS - 1) / 2 + np.arange(1 - size, size) / size
    window = np.exp(-0.5 * (from_centre / WINDOW) ** 2).mean(axis=1) / size

    span = (CELLS - 1) * size
    first = (CELLS - 1) * (max(SIZES) - size) // 2  # so that the scales' centres coincide
    rows, columns = (len(range(first, side - span, STEP)) for side in image.shape)
    vectors = np.empty((rows * columns, LENGTH), f32)
    places = np.empty((rows * columns, 2), f32)
    min_mass = min_contrast * (span + 1) ** 2
    count = _describe(smooth, size, first, rows, columns, f32(window), min_mass, vectors, places)
    return Descriptors(vectors[:count], places[:count])


@kernel
def _describe(
    image: Image,
    size: int,
    first: int,
    rows: int,
    columns: int,
    window: Image,
    min_mass: float,
    vectors: Image,
    places: Image,
) -> int:
    """One pass down the image, holding only the rows in reach, so that they stay in the cache.

    A cell pools its pixels under a triangle, which is a running sum of a running sum each way.
    """
    height, width = image.shape
    span, reach = (CELLS - 1) * size, size - 1
    length = (width + 2 * reach) * BINS
    gradient = np.empty((2, width), f32)
    line, once, twice = np.zeros(length, f32), np.zeros(length, f32), np.zeros(length, f32)
    past_lines, past_once = np.zeros((size, length), f32), np.zeros((size, length), f32)
    cells = np.empty(length, f32)
    open_rows = span // STEP + 1
    unfinished = np.empty(open_rows * columns * LENGTH, f32)
    count = 0
    for y in range(first - reach, first + (rows - 1) * STEP + span + size):
        _orientations(image, min(max(y, 0), height - 1), gradient, reach, line)
        _slide(line, past_lines[y % size], once)
        _slide(once, past_once[y % size], twice)
        pooled = False
        for cell_y in range(CELLS):
            row, between = divmod(y - reach - first - cell_y * size, STEP)
            if between or not 0 <= row < rows:
                continue
            if not pooled:
                _sum_along(twice, size, width + reach, cells)
                _sum_along(cells, size, width, cells)
                pooled = True
            for column in range(columns):
                start = (row % open_rows * columns + column) * LENGTH
                x = first + column * STEP
                for cell_x in range(CELLS):
                    cell = load(cells, (x + cell_x * size) * BINS, BINS)
                    at = start + (cell_y * CELLS + cell_x) * BINS
                    store(unfinished, at, cell * (window[cell_y] * window[cell_x]))
            if cell_y == CELLS - 1:
                for column in range(columns):
                    start = (row % open_rows * columns + column) * LENGTH
                    if _normalise(unfinished[start:], min_mass, vectors[count]):
                        places[count, 0] = (first + row * STEP + span / 2) / height
                        places[count, 1] = (first + column * STEP + span / 2) / width
                        count += 1
    return count


@kernel
def _orientations(image: Image, y: int, gradient: Image, margin: int, line: Image) -> None:
    """Share each gradient of row y between its two nearest bins; repeat the ends in the margins."""
    height, width = image.shape
    top, bottom = max(y - 1, 0), min(y + 1, height - 1)
    above, row, below, per_row = image[top], image[y], image[bottom], f32(1 / (bottom - top))
    strength, angle = gradient[0], gradient[1]
    for x in range(width - 2):
        angle[x + 1] = f32(0.5) * (row[x + 2] - row[x])
    angle[0], angle[-1] = row[1] - row[0], row[-1] - row[-2]
    for x in range(width):
        dx, dy = angle[x], (below[x] - above[x]) * per_row
        square = dx * dx + dy * dy
        strength[x] = np.sqrt(square) if square >= f32(1e-8) else f32(0)
        # VLFeat's cubic for the arc tangent. A better one would move descriptors between words.
        rise = abs(dy) + f32(2**-23)
        r = (abs(dx) - rise) / (abs(dx) + rise)
        turn = f32(1) + (f32(0.1821) * r * r - f32(0.9675)) * r * f32(4 / math.pi)
        turn = turn if dx >= 0 else f32(4) - turn
        angle[x] = turn if dy >= 0 else f32(8) - turn
    line[:] = 0
    inner = line[margin * BINS :]
    for x in range(width):
        lower = np.int32(angle[x])
        share = (angle[x] - f32(lower)) * strength[x]
        inner[x * BINS + (lower & (BINS - 1))] = strength[x] - share
        inner[x * BINS + ((lower + 1) & (BINS - 1))] = share
    for x in range(margin):
        store(line, x * BINS, load(inner, 0, BINS))
        store(inner, (width + x) * BINS, load(inner, (width - 1) * BINS, BINS))


@kernel
def _slide(entering: Image, leaving: Image, total: Image) -> None:
    for i in range(len(total)):
        total[i] += entering[i] - leaving[i]
        leaving[i] = entering[i]


@kernel
def _sum_along(pixels: Image, size: int, count: int, sums: Image) -> None:
    """sums[x] = pixels[x : x + size].sum(), bin by bin. The two may be one array."""
    total = load(pixels, 0, BINS)
    for x in range(1, size):
        total += load(pixels, x * BINS, BINS)
    for x in range(count - 1):
        change = load(pixels, (x + size) * BINS, BINS) - load(pixels, x * BINS, BINS)
        store(sums, x * BINS, total)
        total += change
    store(sums, (count - 1) * BINS, total)


@kernel
def _normalise(raw: Image, min_mass: float, vector: Image) -> bool:
    """Scale to unit length, clip, and scale again; or return False if the contrast is too low."""
    mass = square = clipped = f32(0)
    for i in range(LENGTH):
        mass += raw[i]
        square += raw[i] * raw[i]
    if mass < min_mass:
        return False
    limit = f32(CLIP) * np.sqrt(square)
    for i in range(LENGTH):
        clipped += min(raw[i], limit) ** 2
    scale = f32(1) / np.sqrt(clipped)
    for i in range(LENGTH):
        vector[i] = min(raw[i], limit) * scale
    return True

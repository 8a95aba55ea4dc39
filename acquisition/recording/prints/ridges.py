"""Ridges from flattened skin at 500 ppi, and how far each place's can be trusted.

In a small block, ridges are one peak of the spectrum, while noise and the skin's grain are spread
over all directions. Only what stands above that floor is kept, so nothing is drawn from noise.
"""

import math

import cv2
import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from acquisition.recording.prints.image import Map

PERIODS_PX = 4.5, 18
BLOCK, MEASURING_BLOCK = 32, 64
OVERLAP = 4  # blocks over each pixel, in each direction
GLINT = 1.25  # times as bright as the skin around it
MIN_NOISE = 0.008  # of the brightness: shading and rounding leave patterns that are fainter
SPILL = 0.22  # of the ridges' depth nearby: anything shallower has only spilt over from them
MIN_BLOCKS = 180  # 30 square millimetres
FAINT, CLEAR = 5, 60  # a block's peak against the noise. Noise alone seldom reaches the first


def blur(image: Map, sigma_px: float) -> Map:
    if sigma_px < 5:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma_px))
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(blur(small, sigma_px / 4), image.shape[::-1]))


def detail(skin: Map, inside: Map, sigma_px: float) -> Map:
    """Brightness against that around it, which uneven light does not change."""
    around = blur(skin * inside, sigma_px) / (blur(inside, sigma_px) + 1e-6)
    return (skin / (around + 1e-6) - 1) * inside


def without_glints(skin: Map, inside: Map) -> Map:
    glints = (blur(detail(skin, inside, 16), 3) > GLINT - 1).astype(np.uint8)
    return inside * (1 - cv2.dilate(glints, np.ones((7, 7), np.uint8)))


def period_px(skin: Map, inside: Map) -> float | None:
    """The distance between ridges: its median over the blocks that show them."""
    blocks = Blocks(skin, inside, MEASURING_BLOCK)
    shown = (blocks.peak > FAINT) & (blocks.cover > 0.8)
    if not shown.any():
        return None
    weights = np.maximum(blocks.power - FAINT * blocks.noise, 0)[shown].astype(float) ** 3
    return 1 / float(np.median(weights @ blocks.frequencies / weights.sum(axis=1)))


def enhance(skin: Map, inside: Map) -> tuple[Map, Map]:
    """Crests near 1 and valleys near -1; and each place's clarity, from 0 (no ridges) to 1."""
    blocks = Blocks(skin, inside, BLOCK)
    ridges = blocks.filtered(np.maximum(1 - blocks.noise / (blocks.power + 1e-9), 0) ** 2)
    energy = ridges * ridges
    near = blur(energy, 4) + 1e-12
    # A block that only touches clear ridges has their peak, so each pixel must show them too.
    own = near > SPILL**2 * blur(energy, 20)
    clarity = np.clip(np.log(blocks.peak / FAINT + 1e-9) / np.log(CLEAR / FAINT), 0, 1)
    clarity = blocks.spread(_tidy(clarity > 0) * np.maximum(clarity, 0.01).astype(np.float32))
    return ridges / np.sqrt(2 * near), clarity * own * inside


def _tidy(blocks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Closes small gaps, as ridges run every way round a core. Drops lines and specks."""
    shown: Map = blocks.astype(np.uint8)
    for operation, side in (cv2.MORPH_OPEN, 3), (cv2.MORPH_CLOSE, 5), (cv2.MORPH_OPEN, 7):
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        shown = cv2.morphologyEx(shown, operation, disc, borderValue=0)
    parts = np.asarray(cv2.connectedComponents(shown)[1], int)
    return (parts > 0) & (np.bincount(parts.ravel())[parts] >= MIN_BLOCKS)


class Blocks:
    """The spectra of overlapping blocks, as (rows, columns, frequencies that ridges may have)."""

    def __init__(self, skin: Map, inside: Map, side: int) -> None:
        self._shape, self._side, self._step = skin.shape, side, side // OVERLAP
        # Twice, as the finger's shading curves too much near its edge to go in one step.
        waves = detail(1 + detail(skin, inside, 5), inside, 5)
        # A scar or the edge of a glint must not outweigh the ridges around it.
        limit = 3 * blur(np.abs(waves), 16) / (blur(inside, 16) + 1e-6)
        waves = np.clip(waves, -limit, limit)
        self._hann = np.sqrt(np.hanning(side + 2)[1:-1], dtype=np.float32)
        across = fft.rfftfreq(side)[: math.ceil(side / PERIODS_PX[0])]
        frequency = np.hypot(across[:, None], fft.fftfreq(side))
        self._band = (frequency > 1 / PERIODS_PX[1]) & (frequency < 1 / PERIODS_PX[0])
        self.frequencies = frequency[self._band]

        cover = cv2.blur(np.pad(inside, (0, 1)), (side, side))
        self.cover = cover[:: self._step, :: self._step]
        # One axis at a time, so that overlapping blocks share the transforms of their rows.
        rows = fft.rfft(self._cut(waves.T), norm="ortho")[..., : len(across)]
        spectra = fft.fft(self._cut(rows.swapaxes(0, 1)), norm="ortho")[..., self._band]
        self._spectra = spectra * (self.cover > 0.1)[..., None]
        # Ridges go on into the neighbouring blocks, and noise does not.
        power = np.abs(self._spectra) ** 2
        self.power = _blur_down(_blur_down(power.swapaxes(0, 1)).swapaxes(0, 1))

        # The noise at a frequency is what most directions have, in this block and its neighbours.
        self.noise = np.empty_like(self.power)
        rings = np.rint(self.frequencies * side)
        for ring in np.unique(rings):
            ranked = np.sort(self.power.compress(rings == ring, axis=2))  # faster than np.median
            middle = ranked.shape[2] // 2
            self.noise[..., rings == ring] = (ranked[..., [middle]] + ranked[..., [~middle]]) / 2
        self.noise += (MIN_NOISE * float(np.mean(self._hann**2))) ** 2
        self.peak = (self.power / self.noise).max(axis=2)

    def filtered(self, gain: Map) -> Map:
        """The image again, with each block's frequencies multiplied by their gains."""
        spectra = np.zeros((*self.cover.shape, *self._band.shape), np.complex64)
        spectra[..., self._band] = self._spectra * gain
        rows = self._join(fft.ifft(spectra, norm="ortho"), self._shape[0])
        stretches = fft.irfft(rows.swapaxes(0, 1), self._side, norm="ortho")
        return np.ascontiguousarray(self._join(stretches, self._shape[1]).T)

    def spread(self, values: Map) -> Map:
        """One value a block, as an image."""
        shrink = np.array([[1, 0, 0], [0, 1, 0]]) / self._step
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(values, shrink, self._shape[::-1], flags=flags))

    def _cut(self, lines: Map) -> Map:
        """Overlapping, tapered stretches of the first axis, each along a new last axis."""
        padded = np.pad(lines, [(self._side // 2,) * 2, *[(0, 0)] * (lines.ndim - 1)])
        return sliding_window_view(padded, self._side, axis=0)[:: self._step] * self._hann

    def _join(self, stretches: Map, length: int) -> Map:
        """Adds up what `_cut` has taken apart."""
        parts = np.split(np.moveaxis(stretches * self._hann, -1, 1), OVERLAP, axis=1)
        total = np.zeros((len(stretches) + OVERLAP, *parts[0].shape[1:]), stretches.dtype)
        for shift, part in enumerate(parts):
            total[shift : shift - OVERLAP] += part
        return total.reshape(-1, *total.shape[2:])[self._side // 2 :][:length]


def _blur_down(blocks: Map) -> Map:
    columns = blocks.reshape(len(blocks), -1)
    return cv2.GaussianBlur(columns, (1, 7), 1.1).reshape(blocks.shape)

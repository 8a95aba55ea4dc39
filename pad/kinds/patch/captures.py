"""A box's capture, as the planes that the network takes."""

from collections.abc import Mapping
from typing import Self

import cv2
import numpy as np

from pad.kinds.finger import enlarged, lit_finger, shines_through
from pad.kinds.networks.graph import Graph
from pad.kinds.speckle import FAINT, flicker
from pad.sample import ChannelSetup, Image, Mask, NoAnswer, Sample
from swirbox.strict import Strict

LONGEST = 150  # pixels of the grid along the slot, at most
DETAIL = 8  # the photo has this many pixels to one of the grid, each way
MARGIN = 2  # pixels of the grid inside the finger's outline, which the channels see differently
SPOT = 0.25  # of the laser's brightest
WINDOW = 7, 7  # over which speckle is measured
STRIDE = 2  # pixels of the grid to a place of the evidence map
WORST = 16  # places of the evidence map that decide: 6 square millimetres in the paper's box


class Layout(Strict):
    """The planes, all on one grid: the finger's mask, the bands, the lasers, then the photo."""

    grid: tuple[int, int]
    bands: list[str]  # every LED, the photo's too: the logarithm of its level
    reflected: list[str]  # those that show the finger's outline
    lasers: dict[str, int]  # how many frames of each; two planes of speckle
    photo: str | None  # its fine detail, folded into DETAIL squared planes

    @classmethod
    def of(
        cls, sample: Sample, channels: Mapping[str, ChannelSetup], frames: Mapping[str, int]
    ) -> Self:
        sizes = {name: sample.read(name).shape[1:] for name in channels}
        bands = [name for name in channels if not channels[name].laser]
        if not bands:
            raise NoAnswer("it needs a channel that is lit by an LED, to find the finger in")
        reflected = [b for b in bands if not shines_through(channels[b].wavelength_nm)] or bands
        height, width = min(sizes.values())
        scale = min(LONGEST / max(height, width), 1)
        fine = [name for name in reflected if sizes[name][1] >= DETAIL / 2 * width * scale]
        return cls(
            grid=(round(height * scale), round(width * scale)),
            bands=bands,
            reflected=reflected,
            lasers={name: frames[name] for name in channels if name not in bands},
            photo=min(fine, key=lambda name: channels[name].wavelength_nm or 0, default=None),
        )

    @property
    def needs(self) -> dict[str, int]:
        return dict.fromkeys(self.bands, 1) | self.lasers

    @property
    def counts(self) -> list[int]:
        return [1, len(self.bands), 2 * len(self.lasers), DETAIL**2 if self.photo else 0]

    def planes(self, sample: Sample) -> Image:
        """Every plane is 0 off the finger."""
        if not all(np.isfinite(sample.read(*need)).all() for need in self.needs.items()):
            raise NoAnswer("some pixels are not numbers")  # a ReLU may turn NaN into a plausible 0
        bands = {name: _resized(sample.read(name)[0], self.grid) for name in self.bands}
        finger = lit_finger(np.max([bands[name] for name in self.reflected], axis=0), MARGIN)
        planes = [np.ones(self.grid, np.float32), *map(_log, bands.values())]
        for name, count in self.lasers.items():
            planes += _speckle(sample.read(name, count), finger)
        if self.photo:
            planes += list(_detail(sample.read(self.photo)[0], bands[self.photo], finger))
        return np.stack(planes, dtype=np.float32) * finger


def evidence(graph: Graph, planes: Image) -> Image:
    """The log odds of an attack at each place; nan off the finger."""
    found = graph.run(planes[None])["evidence"][0]
    return np.where(planes[0, ::STRIDE, ::STRIDE], found, np.float32(np.nan))


def pooled(evidence: Image) -> float:
    return float(np.sort(evidence[~np.isnan(evidence)])[-WORST:].mean())


def _resized(image: Image, shape: tuple[int, ...]) -> Image:
    method = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=method), np.float32)


def _log(image: Image) -> Image:
    return np.log(np.maximum(image, FAINT))


def _local_mean(image: Image, finger: Mask) -> Image:
    share = cv2.blur(finger.astype(np.float32), WINDOW)
    return np.divide(cv2.blur(image * finger, WINDOW), np.maximum(share, 1e-6))


def _speckle(frames: Image, finger: Mask) -> list[Image]:
    """The contrast of the part of the pattern that moves, and of the part that stands."""
    mean, inside = frames.mean(axis=0), enlarged(finger, frames.shape[1:])
    level = np.maximum(_local_mean(mean, inside), FAINT)
    variances = flicker(frames), (mean - level) ** 2
    contrasts = (np.divide(np.sqrt(np.abs(_local_mean(v, inside))), level) for v in variances)
    logs = (_log(_resized(contrast, finger.shape)) for contrast in contrasts)
    # Beyond the laser's spot it would be the camera's noise, so there it fades to the spot's mean.
    lit = _resized(level, finger.shape) * finger
    spot = np.clip((lit / lit.max() - SPOT) / SPOT, 0, 1)
    return [spot * log + (1 - spot) * np.average(log, weights=spot) for log in logs]


def _detail(photo: Image, coarse: Image, finger: Mask) -> Image:
    height, width = finger.shape
    shape = DETAIL * height, DETAIL * width
    level = _resized(_local_mean(coarse, finger), shape)
    detail = np.minimum(_resized(photo, shape) / np.maximum(level, FAINT) - 1, 2)
    return (
        detail.reshape(height, DETAIL, width, DETAIL)
        .transpose(1, 3, 0, 2)
        .reshape(-1, height, width)
    )

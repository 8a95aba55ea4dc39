"""`skin`: is every patch of the finger like the bona fide ones? It needs no attacks to learn from.

Three tests look at each patch: its spectrum, its spectrum against the rest of the same finger
(which shows a partial overlay even where people differ by more), and its speckle. Each is a
Mahalanobis distance, in units of how far a typical bona fide finger's worst patch gets.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pad.kinds.speckle import FAINT, contrast, patch_means, standing_contrast
from pad.model import Model, ModelSettings, Training, Weights
from pad.sample import Image, NoAnswer, Sample

BANDS = "swir_1200", "swir_1300", "swir_1450", "swir_1550"
LASER = "laser_1310"

MIN_LEVEL = 0.015  # of full scale: a patch that is darker in every band shows no finger
MIN_PATCHES = 9
SPOT = 0.4  # of the laser's brightest patch
ALWAYS = 0.98  # where this share of fingers lie, a dark patch is something black, not a gap
PRIOR_FINGERS = 3  # draws the mean of a rarely covered place towards the mean of all

Mask = NDArray[np.bool_]
Patches = tuple[Image, Mask]  # (rows, columns, features), and which of them count


class SkinSettings(ModelSettings):
    patch: int = Field(8, ge=4, le=32, description="A patch's side, in pixels.")
    laser_frames: int = Field(32, ge=0, le=256, description="0 does without the laser.")


class Skin(Model):
    Settings = SkinSettings
    one_class = True
    quick = True

    def __init__(self, settings: SkinSettings, weights: Weights) -> None:
        super().__init__(settings, weights)
        self.needs = _needs(settings)

    @classmethod
    def fit(cls, settings: SkinSettings, training: Training) -> Weights:
        measured, failure = [], "there are no examples"
        for _, found in training.map(
            lambda example: _measure(example.load(), settings), "Measuring skin", reuse=True
        ):
            if isinstance(found, NoAnswer):
                failure = str(found)
            else:
                measured.append(found)
        if len(measured) < 2:
            raise NoAnswer(failure)
        if len({patches["spectrum"][1].shape for patches in measured}) > 1:
            raise NoAnswer("the captures' regions of interest differ in size")
        weights: dict[str, NDArray[Any]] = {}
        for test in measured[0]:
            fitted = _fit_test([patches[test] for patches in measured])
            weights |= {f"{test}.{name}": array for name, array in fitted.items()}
        return weights

    def score(self, sample: Sample) -> float:
        return -float(np.max(list(self._maps(sample).values())))

    def heatmap(self, sample: Sample) -> Image:
        # Evenness finds two kinds of patch, but cannot say which of them is the skin.
        return np.max([m for test, m in self._maps(sample).items() if test != "evenness"], axis=0)

    def features(self, sample: Sample) -> NDArray[Any]:
        tests = self._patches(sample).values()
        return np.concatenate([values[mask].mean(axis=0) for values, mask in tests])

    def _maps(self, sample: Sample) -> dict[str, Image]:
        maps = {}
        for test, (values, mask) in self._patches(sample).items():
            mean, whiten, always = (
                self.weights[f"{test}.{n}"] for n in ("mean", "whiten", "always")
            )
            if values.shape != mean.shape:
                raise NoAnswer("the region of interest is not the one that the model was fitted on")
            maps[test] = _distances(values - mean, whiten, mask | always)
        return maps

    def _patches(self, sample: Sample) -> dict[str, Patches]:
        return sample.shared(("skin", self.settings), lambda: _measure(sample, self.settings))


def _needs(settings: SkinSettings) -> dict[str, int]:
    laser = {LASER: settings.laser_frames} if settings.laser_frames else {}
    return dict.fromkeys(BANDS, 1) | laser


def _measure(sample: Sample, settings: SkinSettings) -> dict[str, Patches]:
    sample.require(_needs(settings))
    side = settings.patch
    bands = np.dstack([patch_means(sample.read(band)[0], side) for band in BANDS])
    # Without its rim, where a patch is half finger and half nothing.
    lit = (bands.max(axis=2) > MIN_LEVEL).astype(np.uint8)
    finger = cv2.erode(lit, np.ones((3, 3), np.uint8), borderValue=0).astype(bool)
    if finger.sum() < MIN_PATCHES:
        raise NoAnswer("there is no finger in the picture")
    logs = np.log(np.maximum(bands, FAINT))
    spectrum = np.dstack([logs[..., 1], np.delete(logs - logs[..., 1:2], 1, axis=2)])
    patches = {
        "spectrum": (spectrum, finger),
        "evenness": (spectrum - np.median(spectrum[finger], axis=0), finger),
    }
    if settings.laser_frames:
        frames = sample.read(LASER, settings.laser_frames)
        level = patch_means(frames.mean(axis=0), side)
        spot = level > max(SPOT * level.max(), FAINT)
        if spot.sum() < MIN_PATCHES:
            raise NoAnswer("the laser's spot is not in the picture")
        speckle = np.dstack([contrast(frames, side), standing_contrast(frames, side)])
        patches["speckle"] = np.log(np.maximum(speckle, FAINT)), spot
    return patches


def _fit_test(fingers: list[Patches]) -> Weights:
    values, masks = (np.array(column) for column in zip(*fingers, strict=True))
    # A mean for each place, as each light falls off across the slot in its own way.
    total = (values * masks[..., None]).sum(axis=0) + PRIOR_FINGERS * values[masks].mean(axis=0)
    mean = total / (masks.sum(axis=0)[..., None] + PRIOR_FINGERS)
    covariance = np.cov((values - mean)[masks].T) + 1e-8 * np.eye(values.shape[-1])
    whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
    always = masks.mean(axis=0) >= ALWAYS
    worst = [_distances(v - mean, whiten, mask | always).max() for v, mask in fingers]
    return {"mean": mean, "whiten": whiten / np.median(worst), "always": always}


def _distances(residuals: NDArray[Any], whiten: NDArray[Any], mask: Mask) -> Image:
    distance = (np.linalg.norm(residuals @ whiten, axis=2) * mask).astype(np.float32)
    # One odd patch is a crease or a bad pixel; an overlay that carries a print covers several.
    return np.asarray(cv2.medianBlur(distance, 3), np.float32)

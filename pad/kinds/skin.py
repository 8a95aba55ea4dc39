"""`skin`: is every patch of the finger like the bona fide ones? It needs no attacks to learn from.

Four tests look at each patch: its spectrum, its spectrum against the rest of the same finger
(which shows a partial overlay even where people differ by more), a sharp step in its spectrum (the
edge of a film too thin for those two), and its speckle. Each is a Mahalanobis distance.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field

from pad.kinds.edges import strongest_steps, whitening
from pad.kinds.finger import MIN_LEVEL, enlarged, shines_through
from pad.kinds.networks.planes import BANDS, LASER
from pad.kinds.speckle import FAINT, contrast, moving_contrast, patch_means, standing_contrast
from pad.metrics.outliers import outliers
from pad.model import Model, ModelSettings, Training, Weights
from pad.sample import Image, Mask, NoAnswer, Sample
from swirbox.errors import some

MIN_PATCHES = 9
SPOT = 0.4  # of the laser's brightest patch
ALWAYS = 0.98  # where this share of fingers lie, a dark patch is something black, not a gap
PRIOR_FINGERS = 3  # draws the mean of a rarely covered place towards the mean of all
CORE = 0.8  # the share of the fingers, the most alike, against which the odd ones are found

Patches = tuple[Image, Mask]  # (rows, columns, features), and which of them count
Tests = Mapping[str, Patches]


class SkinSettings(ModelSettings):
    patch: int = Field(8, ge=4, le=32, description="A patch's side, in pixels.")
    laser_frames: int = Field(16, ge=0, le=256, description="At most; 0 does without the laser.")
    bands: list[str] = Field([], description="Else those of the camera with the longest waves.")


@dataclass(frozen=True)
class Measure:
    """What is measured of a capture."""

    side: int
    bands: tuple[str, ...]
    laser: str
    laser_frames: int

    @classmethod
    def of(cls, settings: SkinSettings, training: Training) -> "Measure":
        channels = training.channels
        names = sorted(channels, key=lambda name: channels[name].wavelength_nm or 0)
        lasers = [name for name in names if channels[name].laser]
        leds = [
            n for n in names if n not in lasers and not shines_through(channels[n].wavelength_nm)
        ]
        bands = settings.bands or [n for n in leds if channels[n].size == channels[leds[-1]].size]
        if not bands or (bands == ["visible"] and not settings.bands):
            raise NoAnswer(f"it needs a box's bands, and there is only {', '.join(channels)}")
        laser = lasers[-1] if lasers else ""
        frames = min(settings.laser_frames, training.frames.get(laser, 0))
        return cls(settings.patch, tuple(bands), laser, frames)

    @property
    def needs(self) -> dict[str, int]:
        laser = {self.laser: self.laser_frames} if self.laser_frames else {}
        return dict.fromkeys(self.bands, 1) | laser

    def __call__(self, sample: Sample) -> Tests:
        sample.require(self.needs)
        side, images = self.side, [sample.read(band)[0] for band in self.bands]
        if len({image.shape for image in images}) > 1:
            raise NoAnswer(f"{', '.join(self.bands)} differ in size: choose one camera's bands")
        bands = np.dstack([patch_means(image, side) for image in images])
        # Without its rim, where a patch is half finger and half nothing.
        lit = (bands.max(axis=2) > MIN_LEVEL).astype(np.uint8)
        finger = cv2.erode(lit, np.ones((3, 3), np.uint8), borderValue=0).astype(bool)
        if finger.sum() < MIN_PATCHES:
            raise NoAnswer("there is no finger in the picture")
        logs = np.log(np.maximum(bands, FAINT))
        base = min(1, len(images) - 1)  # the others are taken as ratios to it
        spectrum = np.dstack([logs[..., base], np.delete(logs - logs[..., [base]], base, axis=2)])
        tests = {
            "spectrum": (spectrum, finger),
            "evenness": (spectrum - np.median(spectrum[finger], axis=0), finger),
            "edge": (strongest_steps(images, finger, side), finger),
        }
        if self.laser_frames:
            frames = sample.read(self.laser, self.laser_frames)
            level = patch_means(frames.mean(axis=0), side)
            spot = level > max(SPOT * level.max(), FAINT)
            if spot.sum() < MIN_PATCHES:
                raise NoAnswer("the laser's spot is not in the picture")
            speckle = np.dstack(
                [f(frames, side) for f in (contrast, standing_contrast, moving_contrast)]
            )
            tests["speckle"] = np.log(np.maximum(speckle, FAINT)), spot
        return tests


class Skin(Model):
    Settings = SkinSettings
    one_class = True
    quick = True

    def __init__(self, settings: SkinSettings, weights: Weights) -> None:
        super().__init__(settings, weights)
        # A file of format 1 names no channels: it has the paper's.
        *bands, laser = map(str, weights.get("channels", [*BANDS, LASER]))
        frames = int(weights.get("laser_frames", settings.laser_frames))
        self._measure = Measure(settings.patch, tuple(bands), laser, frames)
        self.needs = self._measure.needs

    @classmethod
    def fit(cls, settings: SkinSettings, training: Training) -> Weights:
        measure = Measure.of(settings, training)
        measured, failure = {}, "there are no examples"
        for example, found in training.map(
            lambda example: measure(example.load()),
            f"Measuring {', '.join(measure.needs)}",
            reuse=True,
        ):
            if isinstance(found, NoAnswer):
                failure = str(found)
            else:
                measured[example.id] = found
        if len(measured) < 2:
            raise NoAnswer(failure)
        if len({tests["spectrum"][1].shape for tests in measured.values()}) > 1:
            raise NoAnswer("the captures' regions of interest differ in size")
        weights, odd = _robust_fit(list(measured.values()))
        if names := [name for name, is_odd in zip(measured, odd, strict=True) if is_odd]:
            training.notes.append(f"Left out, as too unlike the other fingers: {some(names)}.")
        return weights | {
            "channels": np.array([*measure.bands, measure.laser]),
            "laser_frames": np.array(measure.laser_frames),
        }

    def score(self, sample: Sample) -> float:
        return _score(self.weights, self._tests(sample))

    def heatmap(self, sample: Sample) -> Image:
        # Evenness finds two kinds of patch, but cannot say which of them is the skin.
        maps = _maps(self.weights, self._tests(sample))
        return np.max([found for test, found in maps.items() if test != "evenness"], axis=0)

    def coverage(self, sample: Sample) -> Mask:
        """The patches that count, and the rim of the finger round them."""
        finger = self._tests(sample)["spectrum"][1].astype(np.uint8)
        side, shape = self._measure.side, sample.read(self._measure.bands[0]).shape[1:]
        covered = np.zeros(shape, np.uint8)
        rows, columns = (side * count for count in finger.shape)
        covered[:rows, :columns] = enlarged(finger, (rows, columns))
        return cv2.dilate(covered, np.ones((side + 1,) * 2, np.uint8)).astype(bool)

    def features(self, sample: Sample) -> NDArray[Any]:
        tests = self._tests(sample).values()
        return np.concatenate([values[mask].mean(axis=0) for values, mask in tests])

    def _tests(self, sample: Sample) -> Tests:
        return sample.shared(self._measure, lambda: self._measure(sample))


def _robust_fit(fingers: list[Tests]) -> tuple[dict[str, NDArray[Any]], Mask]:
    """The weights, and which fingers were left out of them as likely attacks.

    Fitted on all, a few attacks would widen the covariance enough to hide themselves.
    """
    kept = np.ones(len(fingers), bool)
    for _ in range(3):
        weights = _fit(fingers, kept)
        scores = np.array([_score(weights, tests) for tests in fingers])
        kept = scores >= np.quantile(scores, 1 - CORE, method="lower")
    odd = outliers(scores)
    return _fit(fingers, ~odd), odd


def _fit(fingers: list[Tests], kept: Mask) -> dict[str, NDArray[Any]]:
    weights: dict[str, NDArray[Any]] = {}
    for test in fingers[0]:
        patches = [fingers[index][test] for index in np.flatnonzero(kept)]
        values, masks = (np.array(column) for column in zip(*patches, strict=True))
        # A mean for each place, as each light falls off across the slot in its own way.
        total = (values * masks[..., None]).sum(axis=0) + PRIOR_FINGERS * values[masks].mean(axis=0)
        mean = total / (masks.sum(axis=0)[..., None] + PRIOR_FINGERS) * (test != "edge")
        whiten = whitening((values - mean)[masks])
        if test == "edge":
            whiten = _edge_whitening([steps[mask] for steps, mask in patches], whiten)
        always = (masks.mean(axis=0) >= ALWAYS) & (test != "edge")
        worst = [_distances(test, v - mean, whiten, mask | always).max() for v, mask in patches]
        # In units of a rare finger's worst patch, so that each test rejects about as many.
        usual, high = np.quantile(worst, [0.5, 0.9])
        unit = np.array(usual * (high / usual) ** 3 if usual else np.inf)
        fitted = {"mean": mean, "whiten": whiten, "always": always, "unit": unit}
        weights |= {f"{test}.{name}": array for name, array in fitted.items()}
    return weights


def _edge_whitening(fingers: list[Image], whiten: Image) -> Image:
    """Fitted to the creases, and scaled so that the noise of a quiet capture is 1."""
    for _ in range(2):
        whiten = whitening(np.concatenate([_creases(steps, whiten) for steps in fingers]))
    noise = [np.median(np.linalg.norm(steps @ whiten, axis=1)) for steps in fingers]
    return whiten / np.float32(np.quantile(noise, 0.1) or 1)


def _creases(steps: Image, whiten: Image) -> Image:
    """Weighted towards a finger's few strong steps. No finger weighs more than another."""
    lengths = np.linalg.norm(steps @ whiten, axis=1, keepdims=True)
    return steps * lengths**2 / np.sqrt(np.mean(lengths**6) / len(whiten) + 1e-9)


def _score(weights: Weights, tests: Tests) -> float:
    return -float(np.max(list(_maps(weights, tests).values())))


def _maps(weights: Weights, tests: Tests) -> dict[str, Image]:
    maps = {}
    for test, (values, mask) in tests.items():
        # A file of format 1 has no edge test, no units, and two features of speckle.
        if test == "edge" and "edge.mean" not in weights:
            continue
        mean, whiten, always = (weights[f"{test}.{name}"] for name in ("mean", "whiten", "always"))
        values = values[..., : mean.shape[-1]]
        if values.shape != mean.shape:
            raise NoAnswer("the region of interest is not the one that the model was fitted on")
        distances = _distances(test, values - mean, whiten, mask | always)
        maps[test] = distances / np.float32(weights.get(f"{test}.unit", 1))
    return maps


def _distances(test: str, residuals: NDArray[Any], whiten: NDArray[Any], mask: Mask) -> Image:
    distance = (np.linalg.norm(residuals @ whiten, axis=2) * mask).astype(np.float32)
    if test == "edge" and distance.any():
        # More noise raises every step, but less noise does not lower a crease.
        distance /= max(np.median(distance[distance > 0]), 1)
    # One odd patch is a crease or a bad pixel. Of nine, an overlay covers five, and its edge three.
    nine = sliding_window_view(np.pad(distance, 1, "edge"), (3, 3)).reshape(*distance.shape, 9)
    return np.sort(nine)[..., -3 if test == "edge" else -5]

"""What the texture models share: one grey image, a vector that describes it, a linear SVM."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from pad.kinds.svm import fit_svm
from pad.model import Model, ModelSettings, Training, Weights
from pad.sample import Image, NoAnswer, Sample
from swirbox.errors import some

MIN_SIDE = 64
MAX_PIXELS = 4096 * 4096  # four fingers at 1,000 dpi are 3200 x 3000

Encoder = Callable[[Sample], Image]


class TextureSettings(ModelSettings):
    c: float = Field(1.0, gt=0, le=1e6, description="the SVM's cost of a margin violation")
    min_contrast: float = Field(
        0.005, ge=1e-4, le=0.05, description="the mean gradient below which a place is left out"
    )


class TextureModel(Model):
    Settings: ClassVar[type[ModelSettings]] = TextureSettings

    def __init__(self, settings: Any, weights: Weights) -> None:
        super().__init__(settings, weights)
        self.needs = {"visible": 1}
        self._encode = self.encoder(settings, weights)
        # Encoding stripes loads or compiles the kernels, so that no capture waits for that.
        stripes = np.tile(0.5 + 0.5 * np.sin(np.arange(96) / 3), (1, 96, 1)).astype(np.float32)
        length = len(self._encode(Sample.of({"visible": stripes})))
        self._svm = checked(weights, "svm_weights", length)
        self._bias = float(checked(weights, "svm_bias", 1)[0])

    @classmethod
    def codebook(cls, settings: Any, training: Training) -> Weights:
        """What the encoder needs to have learnt, without the labels."""
        return {}

    @classmethod
    @abstractmethod
    def encoder(cls, settings: Any, weights: Weights) -> Encoder:
        """From a sample to its vector, or to `NoAnswer`."""

    @classmethod
    def fit(cls, settings: Any, training: Training) -> Weights:
        require_both_classes([example.bona_fide for example in training.examples])
        codebook = cls.codebook(settings, training)
        encode = cls.encoder(settings, codebook)
        labels: list[bool] = []
        skipped = defaultdict(list)
        for example, vector in training.map(
            lambda example: encode(example.load()), "Encoding", reuse=not codebook
        ):
            if isinstance(vector, NoAnswer):
                skipped[str(vector)].append(example.id)
                continue
            if not labels:
                features = np.empty((len(training.examples), len(vector)), np.float32)
            features[len(labels)] = vector
            labels.append(example.bona_fide)
        notes = [f"Left out of training, as {why}: {some(ids)}" for why, ids in skipped.items()]
        training.notes.extend(notes)
        require_both_classes(labels, *notes[:3])
        svm, bias = fit_svm(features[: len(labels)], np.array(labels), settings.c, training.track)
        return {**codebook, "svm_weights": svm, "svm_bias": np.array([bias], np.float32)}

    def features(self, sample: Sample) -> Image:
        return sample.shared(self._encode, lambda: self._encode(sample))

    def score(self, sample: Sample) -> float:
        # Not a dot product: BLAS would wake its threads, and round by how many there are.
        return float((self.features(sample) * self._svm).sum()) + self._bias


def require_both_classes(bona_fide: list[bool], *notes: str) -> None:
    if len(set(bona_fide)) < 2:
        counts = f"{bona_fide.count(True)} bona fide and {bona_fide.count(False)} attack images"
        raise ValueError(". ".join([f"training needs both classes, and has {counts}", *notes]))


def grey_image(sample: Sample) -> Image:
    image = sample.read("visible")[0]
    height, width = image.shape
    if min(height, width) < MIN_SIDE:
        raise NoAnswer(f"the image is too small: {width} x {height}, and a side needs {MIN_SIDE}")
    if image.size > MAX_PIXELS:
        raise NoAnswer(f"the image is too large: {width} x {height}, over {MAX_PIXELS:,} pixels")
    if not np.isfinite(image).all():
        raise NoAnswer("the image has pixels that are not numbers")
    return np.require(image, np.float32, ["C", "W"])  # any other kind would compile anew


def blank(min_contrast: float) -> NoAnswer:
    return NoAnswer(f"the image is blank (next to none of it reaches min_contrast {min_contrast})")


def checked(weights: Weights, name: str, *shape: int) -> Image:
    """A model file's array. The kernels check no bounds, so its shape is checked here."""
    if name not in weights or weights[name].shape != shape or weights[name].dtype.kind != "f":
        raise ValueError(f"the model needs {name}, floats of shape {shape}")
    if not np.isfinite(weights[name]).all():
        raise ValueError(f"the model's {name} holds values that are not numbers")
    return np.array(weights[name], np.float32, order="C")

"""The paper's three models: dense SIFT, one of three encodings, a linear SVM."""

from typing import Any

import numpy as np
from pydantic import Field

from pad.data.splits import lot
from pad.kinds.sift.affine import Affine
from pad.kinds.sift.fisher import DIMENSIONS, Mixture, fisher_vector
from pad.kinds.sift.phow import LENGTH, Descriptors, phow
from pad.kinds.sift.words import Vocabulary, bag_of_words, vlad
from pad.kinds.texture import Encoder, TextureModel, TextureSettings, blank, checked, grey_image
from pad.model import Training, Weights
from pad.sample import Example, Image, NoAnswer, Sample

MIN_DESCRIPTORS = 1000  # dirt 24 pixels wide gives half as many
PIXELS_PER_DESCRIPTOR = 32  # a small image needs only one for this many
POINTS_PER_WORD = 500  # descriptors drawn to learn a codebook


class WordSettings(TextureSettings):
    k: int = Field(1024, ge=1, le=4096, description="visual words")


class FisherSettings(TextureSettings):
    k: int = Field(512, ge=1, le=4096, description="components of the Gaussian mixture")


class SiftBow(TextureModel):
    Settings = WordSettings

    @classmethod
    def codebook(cls, settings: Any, training: Training) -> Weights:
        rng = np.random.default_rng(training.seed)
        points = _draw(settings, training)
        return {"words": Vocabulary.learn(points, settings.k, rng, training.track).words}

    @classmethod
    def encoder(cls, settings: Any, weights: Weights) -> Encoder:
        vocabulary = Vocabulary(checked(weights, "words", settings.k, LENGTH))
        return lambda sample: bag_of_words(descriptors(sample, settings), vocabulary)


class SiftVlad(TextureModel):
    Settings = WordSettings

    @classmethod
    def codebook(cls, settings: Any, training: Training) -> Weights:
        rng = np.random.default_rng(training.seed)
        pca, points = _reduce(_draw(settings, training))
        return {**pca, "words": Vocabulary.learn(points, settings.k, rng, training.track).words}

    @classmethod
    def encoder(cls, settings: Any, weights: Weights) -> Encoder:
        pca = _projection(weights)
        vocabulary = Vocabulary(checked(weights, "words", settings.k, DIMENSIONS))
        return lambda sample: vlad(descriptors(sample, settings), pca, vocabulary)


class SiftFisher(TextureModel):
    Settings = FisherSettings

    @classmethod
    def codebook(cls, settings: Any, training: Training) -> Weights:
        rng = np.random.default_rng(training.seed)
        pca, points = _reduce(_draw(settings, training))
        gmm = Mixture.learn(points, settings.k, rng, training.track)
        return {**pca, "priors": gmm.priors, "means": gmm.means, "variances": gmm.variances}

    @classmethod
    def encoder(cls, settings: Any, weights: Weights) -> Encoder:
        pca = _projection(weights)
        mixture = Mixture(
            checked(weights, "priors", settings.k),
            checked(weights, "means", settings.k, DIMENSIONS),
            checked(weights, "variances", settings.k, DIMENSIONS),
        )
        return lambda sample: fisher_vector(descriptors(sample, settings), pca, mixture)


def descriptors(sample: Sample, settings: TextureSettings) -> list[Descriptors]:
    contrast = settings.min_contrast
    scales = sample.shared(("phow", contrast), lambda: phow(grey_image(sample), contrast))
    needed = min(MIN_DESCRIPTORS, sample.read("visible").size // PIXELS_PER_DESCRIPTOR)
    if sum(len(scale.vectors) for scale in scales) < needed:
        raise blank(contrast)
    return scales


def _draw(settings: Any, training: Training) -> Image:
    """The same number of descriptors from each example, if it has that many."""
    quota = -(-POINTS_PER_WORD * settings.k // len(training.examples))
    seed = training.seed

    def draw(example: Example) -> Image:
        vectors = np.concatenate([scale.vectors for scale in descriptors(example.load(), settings)])
        rng = np.random.default_rng(list(lot(example.id, seed)))  # the same on any worker
        return rng.choice(vectors, min(quota, len(vectors)), replace=False)

    drawn = []
    for example, found in training.map(draw, "Sampling descriptors"):
        if isinstance(found, NoAnswer):  # noted when the examples are encoded
            cause = f"{example.id}: {found}"
        else:
            drawn.append(found)
    if not drawn:
        raise ValueError(f"no example can be used for training; {cause}")
    return np.concatenate(drawn)


def _reduce(points: Image) -> tuple[Weights, Image]:
    """The principal axes as weights, and the points along them."""
    mean = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    scatter = (points.T @ points).astype(np.float64) / len(points) - np.outer(mean, mean)
    axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1][:, :DIMENSIONS]
    pca = {"pca_mean": mean, "pca_axes": axes.astype(np.float32)}
    return pca, _projection(pca)(points)


def _projection(weights: Weights) -> Affine:
    axes = checked(weights, "pca_axes", LENGTH, DIMENSIONS)
    return Affine.of(axes, -checked(weights, "pca_mean", LENGTH) @ axes)

"""A mixture of Gaussians with diagonal covariances, and the improved Fisher vector."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from pad.kinds.kernels import in_parallel, kernel
from pad.kinds.sift.affine import BLOCK, Affine, aligned, multiply, peak, reaching
from pad.kinds.sift.phow import Descriptors
from pad.kinds.sift.simd import load, store
from pad.kinds.sift.words import PARTS, Vocabulary, unit
from pad.sample import Image
from swirbox.progress import Track

DIMENSIONS = 64  # after PCA
ROUNDS = 30  # of expectation and maximisation
MARGIN = math.log(1e5)  # a component this much less likely than a point's best is left out
VARIANCE_FLOOR = 1e-4  # of the data's largest


class Mixture:
    def __init__(self, priors: Image, means: Image, variances: Image) -> None:
        if priors.min() <= 0 or variances.min() <= 0:
            raise ValueError("a mixture's priors and variances must be positive")
        self.priors, self.means, self.variances = priors, means, variances
        # A log density is linear in the point and its squares.
        precisions = 1 / variances.astype(np.float64)
        bias = np.log(priors) + 0.5 * (np.log(precisions) - means**2 * precisions).sum(axis=1)
        self._density = Affine.of(np.hstack([means * precisions, -0.5 * precisions]).T, bias)

    @classmethod
    def learn(cls, points: Image, k: int, rng: np.random.Generator, track: Track) -> Self:
        """Expectation and maximisation, from k-means."""
        spread = points.var(axis=0)
        words = Vocabulary.learn(points, k, rng, track).words
        # Equal, narrow spheres: the first round then measures the clusters of k-means.
        floor = VARIANCE_FLOOR * spread.max()
        self = cls(np.full(k, 1 / k, np.float32), words, np.full_like(words, floor))
        for _ in track(range(ROUNDS), "Gaussian mixture"):
            parts = in_parallel(self.moments, np.array_split(points, PARTS))
            mass, first, second = _split(np.sum(parts, axis=0))
            # One made-up point with the data's spread keeps a starved component broad and alive.
            mass = mass + 1
            shift = first / mass
            variances = np.maximum((second + spread) / mass - shift**2, floor)
            self = cls(mass[:, 0] / mass.sum(), self.means + shift, variances)
        return self

    def moments(self, points: Image) -> Image:
        """Each component's sums over the points, weighted by its posterior: see `_split`."""
        sums = np.zeros((len(self.means), 2 * DIMENSIONS + 1), np.float32)
        products = aligned(BLOCK * self._density.width)
        _accumulate(points, *self._density, products, self.means.ravel(), sums)
        return sums


def _split(moments: Image) -> list[Image]:
    """The sums of 1, of the offset from the component's mean, and of its square."""
    return np.split(moments, [1, 1 + DIMENSIONS], axis=1)


def fisher_vector(scales: Sequence[Descriptors], pca: Affine, mixture: Mixture) -> Image:
    """The paper's equations 3 and 4, then the signed square root and unit length.

    Unit length also stands in for the division by the number of descriptors.
    """
    parts = in_parallel(lambda scale: mixture.moments(pca(scale.vectors)), scales)
    mass, first, second = _split(np.sum(parts, axis=0))
    priors = mixture.priors[:, None]
    by_mean = first / np.sqrt(mixture.variances * priors)
    by_variance = (second / mixture.variances - mass) / np.sqrt(2 * priors)
    vector = np.concatenate([by_mean, by_variance], axis=None)
    return unit(np.copysign(np.sqrt(np.abs(vector)), vector))


@kernel
def _accumulate(
    points: Image, panels: Image, width: int, products: Image, means: Image, sums: Image
) -> None:
    flat_points, flat_sums = points.reshape(-1), sums.reshape(-1)
    powers = np.empty(BLOCK * 2 * DIMENSIONS, np.float32)
    components, odds = np.empty(width, np.intp), np.empty(width, np.float32)
    for start in range(0, len(points), BLOCK):
        size = min(BLOCK, len(points) - start)
        for i in range(size):
            point = load(flat_points, (start + i) * DIMENSIONS, DIMENSIONS)
            store(powers, 2 * i * DIMENSIONS, point)
            store(powers, (2 * i + 1) * DIMENSIONS, point * point)
        multiply(powers.reshape(BLOCK, -1)[:size], panels, width, products)
        for i in range(size):
            densities = products[i * width : (i + 1) * width]
            top = peak(densities)
            count = reaching(densities, top - MARGIN, components)
            total = np.float32(0)
            for j in range(count):
                odds[j] = np.exp(densities[components[j]] - top)
                total += odds[j]
            point = load(powers, 2 * i * DIMENSIONS, DIMENSIONS)
            for j in range(count):
                component, posterior = components[j], odds[j] / total
                if component >= len(sums):  # padding, which only absurd weights let win
                    continue
                offset = point - load(means, component * DIMENSIONS, DIMENSIONS)
                weighted = offset * posterior
                first = component * sums.shape[1] + 1
                second = first + DIMENSIONS
                sums[component, 0] += posterior
                store(flat_sums, first, load(flat_sums, first, DIMENSIONS) + weighted)
                store(flat_sums, second, load(flat_sums, second, DIMENSIONS) + weighted * offset)

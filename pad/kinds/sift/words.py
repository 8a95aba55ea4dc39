"""A vocabulary of visual words, and the two encodings that assign each descriptor to one."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from pad.kinds.kernels import in_parallel, kernel
from pad.kinds.sift.affine import BLOCK, Affine, aligned, multiply, peak, reaching
from pad.kinds.sift.phow import Descriptors
from pad.sample import Image
from swirbox.progress import Track

HEAD = 32  # axes; real prints then leave about six words in 1,024
SLACK = 1e-5  # covers float32's rounding of a bound, for points of about unit length
ROUNDS = 20  # of k-means
PARTS = 8  # the training points are cut into these for the threads
PYRAMID = (1, 2, 4)  # regions each way, at each level
PERIOD = 7.925  # of the kernel map: VLFeat's choice for chi-squared at order 1


class Vocabulary:
    """Finds the nearest word exactly, in a third of the products that comparing with all takes.

    The nearest has the largest x.w - w.w / 2. Along the words' first principal axes, the head,
    x.w is computed; along the rest, the tail, it is at most the product of the two lengths. Only
    the few words whose bound beats the likeliest word's true value are then compared in full.
    """

    def __init__(self, words: Image) -> None:
        self.words = words
        axes = np.linalg.eigh(words.T.astype(np.float64) @ words).eigenvectors[:, ::-1]
        heads, tails = np.split(words @ axes, [HEAD], axis=1)
        brief = np.column_stack([heads, np.linalg.norm(tails, axis=1)])
        self._head = Affine.of(axes[:, :HEAD], np.zeros(HEAD))
        self._bound = Affine.of(brief.T, -0.5 * (words**2).sum(axis=1))

    @classmethod
    def learn(cls, points: Image, k: int, rng: np.random.Generator, track: Track) -> Self:
        """Lloyd's k-means, from points drawn at random."""
        distinct = np.unique(points @ rng.standard_normal(points.shape[1], f32), True)[1]
        if len(distinct) < k:
            raise ValueError(
                f"the images give {len(distinct)} different descriptors, too few for k = {k}; "
                "add images or lower k"
            )
        self = cls(points[rng.choice(distinct, k, replace=False)])
        for _ in track(range(ROUNDS), "k-means"):
            parts = in_parallel(self.residuals, np.array_split(points, PARTS))
            counts, sums = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
            self = cls(self.words + sums / np.maximum(counts, 1)[:, None])
        return self

    def nearest(self, points: Image) -> NDArray[np.intp]:
        bounds = aligned(BLOCK * self._bound.width)
        return _nearest(points, self._head(points), self.words, *self._bound, bounds)

    def residuals(self, points: Image) -> tuple[Image, Image]:
        """For each word, how many points are nearest to it, and their summed offset from it."""
        return _residuals(points, self.words, self.nearest(points))


def vlad(scales: Sequence[Descriptors], pca: Affine, vocabulary: Vocabulary) -> Image:
    parts = in_parallel(lambda scale: vocabulary.residuals(pca(scale.vectors))[1], scales)
    return unit(np.sum(parts, axis=0).ravel())


def bag_of_words(scales: Sequence[Descriptors], vocabulary: Vocabulary) -> Image:
    """The share of each word in each region of the pyramid, through the kernel map."""
    k, side = len(vocabulary.words), PYRAMID[-1]

    def count(scale: Descriptors) -> NDArray[np.intp]:
        y, x = (scale.places * side).astype(np.intp).T
        bins = (y * side + x) * k + vocabulary.nearest(scale.vectors)
        return np.bincount(bins, minlength=side * side * k)

    finest = np.sum(in_parallel(count, scales), axis=0)
    levels = [finest.reshape(n, side // n, n, side // n, k).sum(axis=(1, 3)) for n in PYRAMID]
    return kernel_map((np.concatenate(levels, axis=None) / finest.sum()).astype(f32))


def kernel_map(shares: Image) -> Image:
    """Three numbers a share, whose dot product approximates the chi-squared kernel 2ab / (a + b).

    Vedaldi and Zisserman, 2012: the kernel is sqrt(ab) sech(log(a / b) / 2), and these are the
    first terms of the sech's Fourier series over one period.
    """
    phase = np.linspace(-np.pi, np.pi, 256, endpoint=False)
    sech = 1 / np.cosh(phase * PERIOD / (4 * np.pi))
    constant, wave = np.sqrt([sech.mean(), 2 * (sech * np.cos(phase)).mean()], dtype=f32)
    angle = np.log(np.where(shares > 0, shares, 1)) * (2 * np.pi / PERIOD)
    root = np.sqrt(shares)
    terms = [constant * root, wave * root * np.cos(angle), wave * root * np.sin(angle)]
    return np.stack(terms, axis=1).ravel()


def unit(vector: Image) -> Image:
    return vector / max(float(np.sqrt(np.square(vector).sum())), 1e-12)


@kernel
def _nearest(
    points: Image, heads: Image, words: Image, panels: Image, width: int, bounds: Image
) -> NDArray[np.intp]:
    nearest = np.empty(len(points), np.intp)
    brief, lengths = np.empty((BLOCK, HEAD + 1), f32), np.empty(BLOCK, f32)
    rivals = np.zeros(width, np.intp)
    for start in range(0, len(points), BLOCK):
        size = min(BLOCK, len(points) - start)
        for i in range(size):
            whole = head = f32(0)
            for j in range(points.shape[1]):
                whole += points[start + i, j] ** 2
            for j in range(HEAD):
                brief[i, j] = heads[start + i, j]
                head += heads[start + i, j] ** 2
            brief[i, HEAD], lengths[i] = np.sqrt(abs(whole - head) + SLACK), whole
        multiply(brief[:size], panels, width, bounds)
        for i in range(size):
            row = bounds[i * width : (i + 1) * width]
            reaching(row, peak(row), rivals)
            best = min(rivals[0], len(words) - 1)  # absurd weights could let the padding win
            least = _distance(points, start + i, words, best)
            for j in range(reaching(row, (lengths[i] - least) / 2 - SLACK, rivals)):
                word = min(rivals[j], len(words) - 1)
                distance = _distance(points, start + i, words, word)
                best, least = (word, distance) if distance < least else (best, least)
            nearest[start + i] = best
    return nearest


@kernel
def _distance(points: Image, point: int, words: Image, word: int) -> f32:
    square = f32(0)
    for j in range(points.shape[1]):
        square += (points[point, j] - words[word, j]) ** 2
    return square


@kernel
def _residuals(points: Image, words: Image, nearest: NDArray[np.intp]) -> tuple[Image, Image]:
    counts, sums = np.zeros(len(words), f32), np.zeros_like(words)
    for i, word in enumerate(nearest):
        counts[word] += 1
        for j in range(points.shape[1]):
            sums[word, j] += points[i, j] - words[word, j]
    return counts, sums

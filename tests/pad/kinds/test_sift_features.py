import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import vlfeat
from benchmarks.ridges import ridges
from pad.kinds.sift.affine import Affine
from pad.kinds.sift.fisher import Mixture
from pad.kinds.sift.phow import phow
from pad.kinds.sift.words import Vocabulary, kernel_map
from swirbox.progress import untracked

seeds = st.integers(0, 2**32 - 1)


def unit_points(rng, count, depth):
    """Most of the variance lies along a few axes, as with descriptors."""
    points = rng.standard_normal((count, depth)) / np.arange(1, depth + 1) ** rng.uniform(0, 1)
    return np.float32(points / np.linalg.norm(points, axis=1, keepdims=True))


def assert_descriptors_match_vlfeat(image, min_contrast):
    vectors, places = map(np.concatenate, zip(*phow(image, min_contrast), strict=True))
    their_vectors, their_places = vlfeat.phow(image, min_contrast)
    np.testing.assert_allclose(places, their_places, atol=1e-6)
    assert (vectors * their_vectors).sum(axis=1).min() > 0.9999
    return len(vectors)


@given(st.integers(64, 110), st.integers(64, 110), seeds)
def test_every_descriptor_agrees_with_vlfeat_at_any_size(need, height, width, seed):
    need("libvlfeat", vlfeat.PATH)
    assert_descriptors_match_vlfeat(ridges(height, width, seed), 0.005)


@pytest.mark.parametrize("shape", [(70, 1282), (1282, 70)])
def test_faint_ridges_far_past_strong_ones_agree_with_vlfeat(need, shape):
    need("libvlfeat", vlfeat.PATH)
    fade = np.geomspace(1, 0.01, 1282, dtype=np.float32)
    image = ridges(*shape, seed=1) * (fade if shape[1] == 1282 else fade[:, None])
    counts = [assert_descriptors_match_vlfeat(image, contrast) for contrast in (0.001, 0.005, 0.02)]
    assert counts[0] > counts[1] > counts[2]


@given(st.integers(0, 110), st.integers(1, 130), st.integers(1, 70), seeds)
def test_affine_is_the_matrix_product_for_any_shape(count, depth, columns, seed):
    rng = np.random.default_rng(seed)
    points = unit_points(rng, count, depth)
    matrix, bias = rng.standard_normal((depth, columns)), rng.standard_normal(columns)
    products = Affine.of(matrix, bias)(points)[:, :columns]
    np.testing.assert_allclose(products, points @ matrix + bias, atol=1e-5)


@given(st.integers(0, 150), st.sampled_from([64, 128]), st.integers(1, 200), seeds)
def test_the_pruned_search_finds_the_nearest_word(count, depth, k, seed):
    everything = unit_points(np.random.default_rng(seed), count + k, depth)
    words = everything[:k]
    points = np.concatenate([everything[k:], words[:3]])
    distances = np.square(points[:, None].astype(float) - words).sum(axis=2)
    found = Vocabulary(words).nearest(points)
    np.testing.assert_allclose(distances[range(len(points)), found], distances.min(1), atol=1e-6)


@given(st.floats(1e-5, 1), st.floats(0.1, 10))
def test_the_kernel_map_approximates_chi_squared(a, ratio):
    b = a * ratio
    product = kernel_map(np.float32([a, 0])) @ kernel_map(np.float32([b, 0.5]))
    assert product == pytest.approx(2 * a * b / (a + b), rel=0.06)


def test_k_means_ends_with_each_word_at_the_mean_of_its_points():
    rng = np.random.default_rng(0)
    points = np.repeat(unit_points(rng, 12, 64), 20, axis=0) + 0.01 * unit_points(rng, 240, 64)
    vocabulary = Vocabulary.learn(points, 5, rng, untracked)
    nearest = vocabulary.nearest(points)
    means = [points[nearest == word].mean(axis=0) for word in range(5)]
    np.testing.assert_allclose(vocabulary.words, means, atol=1e-5)


def test_the_mixture_recovers_gaussians_that_k_means_cannot_tell_apart():
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(0, 0.03, (6000, 64)), rng.normal(0.01, 0.06, (2000, 64))
    mixture = Mixture.learn(np.float32(np.vstack([narrow, wide])), 2, rng, untracked)
    order = np.argsort(-mixture.priors)
    np.testing.assert_allclose(mixture.priors[order], [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(mixture.means[order], [narrow.mean(0), wide.mean(0)], atol=1e-3)
    np.testing.assert_allclose(mixture.variances[order], [narrow.var(0), wide.var(0)], rtol=0.02)

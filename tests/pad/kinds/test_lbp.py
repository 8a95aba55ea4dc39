import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from benchmarks.ridges import ridges
from pad.kinds.lbp import RINGS, count_patterns, histograms


@given(st.sampled_from(RINGS), st.integers(9, 40), st.integers(0, 2**32 - 1))
def test_patterns_are_counted_as_defined(ring, width, seed):
    (neighbours, radius), rng = ring, np.random.default_rng(seed)
    # Few grey levels, so that many neighbours tie with their centre.
    levels = rng.integers(0, 3, (16, width)) + np.arange(width) // 2
    wanted = rng.random(levels.shape) < 0.8
    inside = np.pad(wanted[radius + 1 : -radius - 1, radius + 1 : -radius - 1], radius + 1)
    y, x = np.nonzero(inside)
    angles = 2 * np.pi * np.arange(neighbours)[:, None] / neighbours
    ring_places = [y + radius * np.sin(angles), x + radius * np.cos(angles)]
    bits = map_coordinates(levels / 1, ring_places, order=1) >= levels[y, x] - 1e-9
    uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
    labels = np.where(uniform, bits.sum(axis=0), neighbours + 1)

    counts = count_patterns(np.float32(levels / 32), wanted, neighbours, radius)

    assert counts.tolist() == np.bincount(labels, minlength=neighbours + 2).tolist()


@pytest.mark.parametrize("change", [np.rot90, np.fliplr, lambda image: 0.1 + 0.8 * image])
def test_turning_or_brightening_the_finger_changes_next_to_nothing(change):
    image = ridges(150, 120, seed=0)
    changed = np.ascontiguousarray(change(image))
    np.testing.assert_allclose(histograms(changed, 0.005), histograms(image, 0.005), atol=0.002)


def test_the_amount_of_empty_platen_changes_nothing():
    image = ridges(100, 100, seed=0)
    near, far = (histograms(np.pad(image, side, constant_values=1), 0.005) for side in (20, 150))
    np.testing.assert_array_equal(near, far)

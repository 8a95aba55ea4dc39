import numpy as np
import pytest
from sklearn.svm import LinearSVC

from pad.kinds.svm import fit_svm


@pytest.mark.parametrize(("count", "length", "c"), [(300, 10, 1), (300, 10, 0.01), (60, 500, 10)])
def test_scores_are_liblinears_on_centred_and_scaled_features(count, length, c):
    rng = np.random.default_rng(0)
    positive = np.arange(count) % 4 == 0
    features = np.float32(0.01 * (rng.standard_normal((count, length)) + 0.4 * positive[:, None]))
    features += 0.1
    standard = features - features.mean(axis=0)
    standard /= np.sqrt(np.square(standard).sum(axis=1).mean())
    peer = LinearSVC(C=c, class_weight="balanced", dual=False, tol=1e-9, intercept_scaling=100)

    weights, bias = fit_svm(features.copy(), positive, c)

    expected = peer.fit(np.float64(standard), positive).decision_function(standard)
    np.testing.assert_allclose(features @ weights + bias, expected, atol=0.005)


def test_identical_features_are_refused():
    with pytest.raises(ValueError, match="same features"):
        fit_svm(np.full((6, 4), 0.3, np.float32), np.arange(6) < 3, 1)

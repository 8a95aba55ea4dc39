"""A linear support vector machine that needs no memory beyond its features.

liblinear would copy 2,000 Fisher vectors, half a gigabyte, into three gigabytes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pad.sample import Image
from swirbox.progress import Track, untracked

MAX_STEPS = 300


def fit_svm(
    features: Image, positive: NDArray[np.bool_], c: float, track: Track = untracked
) -> tuple[Image, float]:
    """The weights and bias with the least squared hinge loss, each class counting equally.

    `features` is centred in place, and scaled to a mean square length of 1, so that `c` means the
    same for every kind of feature. The result applies to the features as they were.
    """
    from scipy.optimize import minimize

    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= centre
    scale = float(np.sqrt(np.einsum("ij,ij->i", features, features).mean()))
    if scale < 1e-6:
        raise ValueError("every example has the same features: are they copies of one image?")
    features /= scale
    signs = np.where(positive, 1.0, -1.0)
    costs = c * len(signs) / (2 * np.where(positive, positive.sum(), (~positive).sum()))

    def loss(solution: NDArray[np.float64]) -> tuple[float, NDArray[Any]]:
        weights, bias = solution[:-1], solution[-1]
        slack = np.maximum(0, 1 - signs * (features @ weights.astype(np.float32) + bias))
        pull = -2 * costs * signs * slack
        gradient = np.append(weights + pull.astype(np.float32) @ features, pull.sum())
        return 0.5 * weights @ weights + costs @ slack**2, gradient

    steps = iter(track(range(MAX_STEPS), "SVM"))
    solution = minimize(
        loss,
        np.zeros(features.shape[1] + 1),
        method="L-BFGS-B",
        jac=True,
        callback=lambda _: next(steps),
        options={"maxiter": MAX_STEPS, "ftol": 1e-7},
    ).x
    list(steps)  # it converged early: fill the bar
    weights = solution[:-1] / scale
    return weights.astype(np.float32), float(solution[-1] - weights @ centre)

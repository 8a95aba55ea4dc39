"""Scores too far below the rest to be of the same class."""

import numpy as np
from numpy.typing import NDArray

from pad.metrics.curve import Floats

FENCE = 8  # an exponential tail passes it once in 3,000 scores
MAX_SHARE = 0.1


def outliers(scores: Floats) -> NDArray[np.bool_]:
    """Among bona fide scores, those that are likely to be mislabelled attacks."""
    low, median = np.quantile(scores, [0.2, 0.5])
    far = scores < median - FENCE * (median - low)
    return far & (scores < np.quantile(scores, MAX_SHARE, method="higher"))

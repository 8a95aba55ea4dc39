"""The trade-off between the two errors, and thresholds on it. `score >= threshold` is accepted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_ROUNDING = 1e-12  # 1/10 is to count as 10%, however it was reached
TRUSTED_RANK = 3
TAIL = 13  # the lowest scores; the others say little of how far these reach
TAIL_SHAPE = 0.1  # between an exponential tail's 0, which proves too light, and a log-normal one's


@dataclass(frozen=True)
class Curve:
    """Both rates at each threshold, along the last axis. All species are pooled."""

    thresholds: Floats  # rising
    apcer: Floats  # falls from 1 to 0
    bpcer: Floats  # rises from 0 to 1

    @classmethod
    def of(cls, bona_fide: Floats, attacks: Floats) -> Self:
        """Every operating point that a threshold can reach: tied scores move together."""
        scores = np.unique(np.concatenate([bona_fide, attacks]))
        thresholds = np.append(scores, np.nextafter(scores[-1], np.inf))
        accepted = len(attacks) - np.searchsorted(np.sort(attacks), thresholds)
        rejected = np.searchsorted(np.sort(bona_fide), thresholds)
        return cls(thresholds, accepted / len(attacks), rejected / len(bona_fide))

    def equal_error(self) -> Any:
        """The index at which the rates are closest; of two as close, the one with less error."""
        gap = np.abs(self.apcer - self.bpcer)
        closest = gap <= gap.min(-1, keepdims=True) + _ROUNDING
        return np.where(closest, self.apcer + self.bpcer, np.inf).argmin(-1)

    def at_apcer(self, limit: float) -> Any:
        """The index of the lowest threshold whose APCER is within the limit."""
        return (self.apcer > limit + _ROUNDING).sum(-1)

    def at_bpcer(self, limit: float) -> Any:
        """The index of the highest threshold whose BPCER is within the limit."""
        return (self.bpcer <= limit + _ROUNDING).sum(-1) - 1

    def equal_error_threshold(self) -> float:
        """Midway between the scores on either side, to leave new scores the most room."""
        index = self.equal_error()
        below, at = self.thresholds[max(index - 1, 0)], self.thresholds[index]
        return float(middle if (middle := below / 2 + at / 2) > below else at)


def threshold_at_bpcer(bona_fide: Floats, bpcer: float) -> float:
    """The threshold that should reject this share of new bona fide presentations.

    The k-th lowest of n scores rejects k / (n + 1) of new ones on average. The lowest two may be
    mislabelled attacks, so they are never used. Below the third, the gaps between the next few
    scores are continued as a generalised Pareto tail.
    """
    scores = np.sort(bona_fide)
    places = len(scores) + 1
    first = min(TRUSTED_RANK, len(scores) - 1)
    if (rank := int(places * bpcer)) >= first:
        return float(scores[rank - 1])
    ranks = np.arange(first, min(TAIL, len(scores)))
    scale = np.mean(ranks * (scores[ranks] - scores[ranks - 1]) * (ranks / first) ** TAIL_SHAPE)
    growth = ((first / places / bpcer) ** TAIL_SHAPE - 1) / TAIL_SHAPE
    return float(scores[first - 1] - scale * growth)

"""The error rates of ISO/IEC 30107-3, with counts and intervals resampled by subject."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pad.metrics.curve import Curve, Floats
from pad.metrics.scores import Scores

Ints = NDArray[np.intp]

RESAMPLES = 1000
MAX_CLUSTERS = 500  # more subjects than this are resampled in random clusters
APCER_LIMITS = {"bpcer10": 0.1, "bpcer20": 0.05, "bpcer100": 0.01}
LOW_BPCER = 0.002
AT_LOW_BPCER = "apcer_at_bpcer_0_2"
TITLES = {
    "apcer": "APCER, worst species",
    "apcer_pooled": "APCER, all attacks",
    "bpcer": "BPCER",
    "acer": "ACER",
    "acer_pooled": "ACER, all attacks",
    "d_eer": "D-EER",
    "bpcer10": "BPCER10",
    "bpcer20": "BPCER20",
    "bpcer100": "BPCER100",
    AT_LOW_BPCER: "APCER at BPCER 0.2%",
    "apnrr": "No response, attacks",
    "bpnrr": "No response, bona fide",
}


def measure(scores: Scores, threshold: float | None = None) -> dict[str, Any]:
    """Rates as fractions of the answered presentations; None where there were none."""
    if threshold is not None and not math.isfinite(threshold):
        raise ValueError(f"the threshold is {threshold}; give a finite number")
    names = sorted({"", *scores.species})  # bona fide is class 0
    classes = _codes(scores.species, names)
    subjects = set(scores.subjects)
    clusters = _clusters(scores, subjects, classes)
    answered = ~np.isnan(scores.values)
    bona_fide = scores.values[answered & (classes == 0)]
    attacks = scores.values[answered & (classes > 0)]
    curve = Curve.of(bona_fide, attacks) if len(bona_fide) and len(attacks) else None

    warnings = []
    if threshold is None:
        if curve is None:
            raise ValueError("without both bona fide and attack scores, a threshold is needed")
        threshold = curve.equal_error_threshold()
        warnings.append(
            "No threshold was given, so APCER, BPCER and ACER are at these scores' own equal error "
            "point, which flatters them. Give the model's threshold."
        )
    if silent := int((~answered).sum()):
        warnings.append(f"{silent} non-response(s) are counted apart, and are in no error rate.")

    # Row 0 weighs every subject once, for the rates themselves. The others are the resamples.
    size = int(clusters.max(initial=0)) + 1
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    weights = np.vstack([np.ones(size), draws])
    wrong = answered & ((scores.values >= threshold) == (classes > 0))
    tally = _tally(clusters, classes * 3 + answered + wrong, size, len(names) * 3)
    outcomes = (weights @ tally).reshape(len(weights), -1, 3)  # no answer, right, wrong
    trials = tally.reshape(size, -1, 3)[..., 1:].sum(-1)

    result: dict[str, Any] = {"threshold": threshold, **dict.fromkeys(TITLES)}
    result |= _at_threshold(names, outcomes, trials)
    result["counts"]["subjects"] = len(subjects) - ("" in subjects)
    result["too_small"] = []
    if curve:
        grid = _grid(curve)
        steps = np.searchsorted(grid, scores.values[answered], "right") - 1
        cells = steps * 2 + (classes[answered] > 0)
        counts = weights[1:] @ _tally(clusters[answered], cells, size, len(grid) * 2)
        resampled = _operating_points(_curves(grid, counts.reshape(RESAMPLES, -1, 2)))
        of_class = {"d_eer": trials.sum(1), AT_LOW_BPCER: trials[:, 1:].sum(1)}
        if len(bona_fide) != len(attacks):
            of_class["d_eer"] = min(trials[:, 0], of_class[AT_LOW_BPCER], key=np.sum)
        for key, rate in _operating_points(curve).items():
            result[key] = float(rate)
            rates = np.append(rate, resampled[key])
            result["intervals"][key] = _interval(rates, of_class.get(key, trials[:, 0]))
        short = _too_small(len(bona_fide), len(attacks))
        result["too_small"] = list(short)
        warnings += short.values()
    return result | {"warnings": warnings}


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.2%}"


def caveats(origins: Sequence[str]) -> list[str]:
    simulated = (
        "Simulated data: these figures show that the code works, not that a box detects attacks."
    )
    return [simulated] if "simulated" in origins else []


def _codes(cells: Sequence[str], names: Sequence[str]) -> Ints:
    index = {name: code for code, name in enumerate(names)}
    return np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))


def _clusters(scores: Scores, subjects: set[str], classes: Ints) -> Ints:
    """What is resampled as one, numbered so that row order does not matter."""
    if len(subjects) <= 1:  # none are named, so each row stands alone
        ranks = np.lexsort([scores.values, classes]).argsort()
        return np.random.default_rng(0).permutation(len(ranks))[ranks] % MAX_CLUSTERS
    if len(subjects) <= MAX_CLUSTERS:
        return _codes(scores.subjects, sorted(subjects))
    return np.fromiter(map(zlib.crc32, map(str.encode, scores.subjects)), np.intp) % MAX_CLUSTERS


def _tally(rows: Ints, columns: Ints, height: int, width: int) -> Floats:
    counts = np.bincount(rows * width + columns, minlength=height * width)
    return counts.reshape(height, width).astype(np.float64)


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def _at_threshold(names: list[str], outcomes: Floats, trials: Floats) -> dict[str, Any]:
    pooled = outcomes[:, 1:].sum(1)
    by_class = _share(outcomes[..., 2], outcomes[..., 1:].sum(-1))
    bpcer, apcer_pooled = by_class[:, 0], _share(pooled[:, 2], pooled[:, 1:].sum(-1))
    apcer = np.fmax.reduce(by_class[:, 1:], axis=1, initial=np.nan)
    species = {name: code for code, name in enumerate(names) if name}
    worst = None if np.isnan(apcer[0]) else names[1 + np.nanargmax(by_class[0, 1:])]
    rates = {
        "apcer": (apcer, trials[:, names.index(worst or "")]),
        "apcer_pooled": (apcer_pooled, trials[:, 1:].sum(1)),
        "bpcer": (bpcer, trials[:, 0]),
    }
    intervals: dict[str, Any] = {key: _interval(*rate) for key, rate in rates.items()}
    by_species = {name: _interval(by_class[:, c], trials[:, c]) for name, c in species.items()}
    if worst:  # it is no lower than any species', and one that was hardly tried may be the worst
        intervals["apcer"] = np.max([i for i in by_species.values() if i], axis=0).tolist()
    found = {key: _number(rate[0]) for key, (rate, _) in rates.items()}
    for key, attacks in ("acer", "apcer"), ("acer_pooled", "apcer_pooled"):
        found[key] = _number((rates[attacks][0][0] + bpcer[0]) / 2)
        both = intervals[attacks], intervals["bpcer"]  # many of one class say nothing of the other
        intervals[key] = np.mean(both, axis=0).tolist() if all(both) else None
    return {
        **found,
        "worst_species": worst,
        "apcer_by_species": {name: _number(by_class[0, code]) for name, code in species.items()},
        "apnrr": _number(_share(pooled[0, 0], pooled[0].sum())),
        "bpnrr": _number(_share(outcomes[0, 0, 0], outcomes[0, 0].sum())),
        "counts": {
            "bona_fide": _counts(outcomes[0, 0]),
            "attacks": _counts(pooled[0]),
            "by_species": {name: _counts(outcomes[0, code]) for name, code in species.items()},
        },
        "intervals": intervals | {"apcer_by_species": by_species},
    }


def _number(rate: Any) -> float | None:
    return None if np.isnan(rate) else float(rate)


def _counts(outcome: Floats) -> dict[str, int]:
    return {"total": int(outcome.sum()), "errors": int(outcome[2]), "no_response": int(outcome[0])}


def _interval(rates: Floats, trials: Floats) -> list[float] | None:
    """95%: the resamples' percentiles, and never narrower than Wilson's binomial interval.

    Resampling cannot see errors that never happened, so where every resample agrees, Wilson's
    interval counts each subject as one trial.
    """
    if np.isnan(rate := rates[0]):
        return None
    low, high = np.nanquantile(rates, [0.025, 0.975])
    n, z = trials.sum() if np.nanmin(rates) < np.nanmax(rates) else np.count_nonzero(trials), 1.96
    centre = (rate + z * z / (2 * n)) / (1 + z * z / n)
    reach = z * math.sqrt(rate * (1 - rate) / n + (z / (2 * n)) ** 2) / (1 + z * z / n)
    bounds = min(low, rate, centre - reach), max(high, rate, centre + reach)
    return np.clip(bounds, 0, 1).tolist()


def _indices(curve: Curve) -> dict[str, Any]:
    limited = {key: curve.at_apcer(limit) for key, limit in APCER_LIMITS.items()}
    return {"d_eer": curve.equal_error(), AT_LOW_BPCER: curve.at_bpcer(LOW_BPCER), **limited}


def _operating_points(curve: Curve) -> dict[str, Any]:
    rates = {"d_eer": (curve.apcer + curve.bpcer) / 2, AT_LOW_BPCER: curve.apcer}
    return {
        key: np.take_along_axis(rates.get(key, curve.bpcer), np.expand_dims(index, -1), -1)[..., 0]
        for key, index in _indices(curve).items()
    }


def _grid(curve: Curve) -> Floats:
    """The thresholds at which resamples are counted: all near an operating point, fewer far off."""
    last = len(curve.thresholds) - 1
    steps = np.geomspace(1, last, 100).round().astype(int)
    near = np.add.outer(list(_indices(curve).values()), [0, -last, last, *steps, *-steps])
    return curve.thresholds[np.unique(near.clip(0, last))]


def _curves(grid: Floats, counts: Floats) -> Curve:
    """One curve for each resample that drew both classes."""
    counts = counts[counts.sum(1).all(-1)]
    below = (counts.cumsum(1) - counts) / counts.sum(1, keepdims=True)
    return Curve(grid, 1 - below[..., 1], below[..., 0])


def _too_small(bona_fide: int, attacks: int) -> dict[str, str]:
    needs = {key: (round(1 / limit), attacks, "attack") for key, limit in APCER_LIMITS.items()}
    needs[AT_LOW_BPCER] = round(1 / LOW_BPCER), bona_fide, "bona fide"
    return {
        key: f"Too few scores for {TITLES[key]}: it needs {needed} {what} scores and there are "
        f"{has}, so it is taken where there is no {what} error at all."
        for key, (needed, has, what) in needs.items()
        if has < needed
    }

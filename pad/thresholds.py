"""Setting a model's threshold, and telling whether its decisions are worth anything."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pad.metrics.curve import Curve, Floats, threshold_at_bpcer
from pad.metrics.outliers import outliers
from pad.metrics.rates import measure
from pad.metrics.scores import Scores
from pad.modelfile import Marks, ModelFile
from swirbox.errors import Refusal, some

SIGNIFICANT_Z = 1.645  # one-sided, at 5%
CLEAR_AUC = 0.8  # enough, where the scores are too few for any AUC to be significant
MIN_ATTACKS = 10  # to tell that a threshold stops none


@dataclass(frozen=True)
class Aim:
    """The error rate that a threshold is to give. With neither, it lies where both are equal."""

    bpcer: float | None = None
    apcer: float | None = None  # of the worst species

    def __post_init__(self) -> None:
        if self.bpcer is not None and self.apcer is not None:
            raise Refusal("bad_aim", "aim at a BPCER or at an APCER, not at both")
        for name, rate in ("BPCER", self.bpcer), ("APCER", self.apcer):
            if rate is not None and not 0 < rate < 1:
                raise Refusal(
                    "bad_aim", f"the target {name} is {rate}; give a fraction such as 0.01"
                )

    def __str__(self) -> str:
        if self.apcer:
            return f"APCER {self.apcer:.2%}"
        return f"BPCER {self.bpcer:.2%}" if self.bpcer else "the equal error point"


def validate(scores: Scores, aim: Aim, method: str, one_class: bool) -> dict[str, Any]:
    """The threshold, and how these scores fare at it: a card's `validation`."""
    bona_fide, attacks = scores.by_class()
    if len(bona_fide) < (2 if aim.bpcer else 1) or not (aim.bpcer or len(attacks)):
        raise Refusal(
            "too_few",
            f"there are {len(bona_fide)} bona fide and {len(attacks)} attack {method} score(s), "
            f"too few to set a threshold at {aim}; add data from more subjects",
        )
    cautions: list[str] = []
    if aim.apcer:
        threshold = _threshold_at_apcer(scores, aim.apcer, cautions)
    elif not aim.bpcer:
        threshold = Curve.of(bona_fide, attacks).equal_error_threshold()
    else:
        # A few mislabelled attacks would be the lowest scores, and so the threshold.
        odd = outliers(bona_fide) & one_class
        threshold = threshold_at_bpcer(bona_fide[~odd], aim.bpcer)
        rows = zip(scores.ids, scores.species, scores.values, strict=True)
        if odd.any():
            named = [name for name, species, s in rows if not species and s <= bona_fide[odd].max()]
            cautions.append(
                f"{len(named)} bona fide example(s) score like attacks, and did not set the "
                f"threshold. Check their labels: {some(named)}."
            )
    found = {"method": method, "aim": str(aim), **measure(scores, threshold)}
    return found | {
        "cautions": cautions,
        "auc": _auc(bona_fide, attacks),
        "tied": not np.ptp([*bona_fide, *attacks]),
    }


def flaw(validation: Mapping[str, Any]) -> str | None:
    """How a card's `validation` shows the model to be no better than chance, if it does."""
    if validation.get("tied"):
        return "it gives every example the same score"
    if validation.get("d_eer") is None:
        return None
    counts = validation["counts"]
    n, m = (
        counts[name]["total"] - counts[name]["no_response"] for name in ("bona_fide", "attacks")
    )
    ranked = validation["d_eer"] < 0.5
    if (auc := validation.get("auc")) is not None:  # Mann and Whitney's test
        ranked = auc >= min(CLEAR_AUC, 0.5 + SIGNIFICANT_Z * math.sqrt((n + m + 1) / (12 * n * m)))
    if not ranked or (m >= MIN_ATTACKS and validation["apcer_pooled"] + validation["bpcer"] >= 1):
        return (
            f"it is no better than chance on the {n} bona fide examples and {m} attacks that set "
            f"its threshold (D-EER {validation['d_eer']:.0%}, "
            f"APCER {validation['apcer_pooled']:.0%}, BPCER {validation['bpcer']:.0%})"
        )
    return None


def with_threshold(
    file: ModelFile,
    scores: Scores,
    aim: Aim,
    examples: Marks,
    origins: Iterable[str],
    cautions: Iterable[str],
) -> ModelFile:
    """A new version of the model, whose threshold comes from its scores of new examples."""
    one_class = file.card.data.get("fitted_on", {}).get("attacks") == 0
    validation = validate(scores, aim, "new", one_class)
    validation["cautions"] += cautions
    # Bona fide scores alone cannot clear a model that had failed on attacks.
    if why := flaw(validation) or (validation["auc"] is None and flaw(file.card.validation)):
        raise Refusal("bad_model", f"model {file.version} gets no new threshold, as {why}")
    revised = file.revised(
        threshold=validation["threshold"],
        validation=validation,
        origins=sorted({*file.card.origins, *origins}),
        data=file.card.data | {"threshold_of": file.version},
    )
    revised.held_out = file.held_out | examples
    return revised


def left_out_as_known(count: int) -> list[str]:
    caution = f"Left out {count} example(s) of people whom the model was fitted on."
    return [caution] if count else []


def _threshold_at_apcer(scores: Scores, apcer: float, cautions: list[str]) -> float:
    """Each species is held to it, and the threshold lies midway to the next higher score."""
    species, answered = np.array(scores.species), ~np.isnan(scores.values)
    refused, rare = -math.inf, []
    for name in sorted(set(species[answered]) - {""}):
        falling = -np.sort(-scores.values[answered & (species == name)])
        # The k-th highest of n lets k / (n + 1) of new attacks through, on average.
        if not (rank := int(apcer * (len(falling) + 1) + 1e-9)):
            rare.append(str(name))
        refused = max(refused, falling[max(rank, 1) - 1])
    if rare:
        cautions.append(
            f"{len(rare)} species have too few scores to show an APCER of {apcer:.2%}, which takes "
            f"{math.ceil(1 / apcer) - 1} of each. The threshold stops all of theirs: {some(rare)}."
        )
    higher = scores.values[scores.values > refused]
    middle = refused / 2 + (higher.min() if len(higher) else refused) / 2
    return float(max(middle, np.nextafter(refused, np.inf)))


def _auc(bona_fide: Floats, attacks: Floats) -> float | None:
    """The chance that a bona fide score is above an attack's, with ties as half."""
    if not len(attacks):
        return None
    ordered = np.sort(attacks)
    below = sum(np.searchsorted(ordered, bona_fide, side).mean() for side in ("left", "right"))
    return float(below / 2 / len(attacks))

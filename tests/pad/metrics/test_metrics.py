import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pad.metrics.curve import Curve, threshold_at_bpcer
from pad.metrics.rates import measure
from pad.metrics.scores import Scores

NAN = float("nan")


def table(rows):
    subjects, species, values = zip(*rows, strict=True)
    return Scores(subjects, subjects, species, np.array(values, float))


def by_species(**groups):
    named = [(name.replace("live", ""), v) for name, values in groups.items() for v in values]
    return table([(str(row), *cells) for row, cells in enumerate(named)])


def test_rates_match_a_count_by_hand():
    scores = by_species(live=[1, 5, 6, 7, NAN], latex=[0, 5], glue=[1, 2, 3, 9, NAN, NAN])
    result = measure(scores, 5)
    assert result["apcer_by_species"] == {"glue": 1 / 4, "latex": 1 / 2}
    assert (result["apcer"], result["worst_species"]) == (1 / 2, "latex")
    assert (result["apcer_pooled"], result["bpcer"], result["acer"]) == (2 / 6, 1 / 4, 3 / 8)
    assert (result["apnrr"], result["bpnrr"]) == (2 / 8, 1 / 5)
    assert result["counts"]["attacks"] == {"total": 8, "errors": 2, "no_response": 2}


ties = st.lists(st.integers(0, 12), min_size=1, max_size=45)


@given(ties, ties)
def test_operating_points_match_a_search_of_every_threshold(live, fake):
    points = [
        (sum(s >= t for s in fake) / len(fake), sum(s < t for s in live) / len(live))
        for t in range(14)
    ]
    result = measure(by_species(live=live, fake=fake))
    for key, limit in ("bpcer10", 0.1), ("bpcer20", 0.05), ("bpcer100", 0.01):
        assert result[key] == min(bpcer for apcer, bpcer in points if apcer <= limit)
    assert result["apcer_at_bpcer_0_2"] == min(apcer for apcer, bpcer in points if bpcer <= 0.002)
    closest = min(points, key=lambda rates: (round(abs(rates[0] - rates[1]), 9), sum(rates)))
    assert result["d_eer"] == pytest.approx(sum(closest) / 2)
    assert result["acer_pooled"] == pytest.approx(result["d_eer"])
    json.dumps(result, allow_nan=False)


@pytest.mark.parametrize("subjects", [0, 7, 900])
def test_row_order_changes_nothing(subjects):
    rng = np.random.default_rng(0)
    rows = [
        (str(row % subjects) if subjects else "", rng.choice(["", "a", "b"]), rng.integers(9))
        for row in range(1000)
    ]
    assert measure(table(rows)) == measure(table([rows[i] for i in rng.permutation(1000)]))


def test_errors_that_come_by_subject_widen_the_interval():
    values = [0] * 100 + [1] * 900
    spread = measure(table([(str(row % 10), "", v) for row, v in enumerate(values)]), 1)
    bunched = measure(table([(str(row // 100), "", v) for row, v in enumerate(values)]), 1)
    assert spread["bpcer"] == bunched["bpcer"] == 0.1
    assert bunched["intervals"]["bpcer"][0] == 0 < spread["intervals"]["bpcer"][0]
    assert spread["apcer"] is spread["d_eer"] is None


def test_no_errors_is_no_certainty():
    result = measure(by_species(live=range(10, 30), fake=range(10)), 10)
    assert result["apcer"] == 0
    assert result["intervals"]["apcer"] == pytest.approx([0, 0.28], abs=0.005)
    assert result["too_small"] == ["bpcer20", "bpcer100", "apcer_at_bpcer_0_2"]


def test_the_worst_species_interval_is_no_lower_than_any_species():
    intervals = measure(by_species(live=range(10, 30), rare=[20], fake=range(10)), 10)["intervals"]
    assert intervals["apcer"] == intervals["apcer_by_species"]["rare"]
    assert intervals["apcer"] == pytest.approx([0.21, 1], abs=0.005)
    assert intervals["acer"] == pytest.approx(
        [0.21 / 2, (1 + intervals["bpcer"][1]) / 2], abs=0.005
    )


def test_the_d_eer_interval_covers_the_truth_with_correlated_subjects():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(60), 10)
    species = np.where(subjects % 2, "fake", "")
    covered = 0
    for _ in range(40):
        noise = (rng.normal(size=60)[subjects] + rng.normal(size=600)) / np.sqrt(2)
        rows = zip(subjects.astype(str), species, noise - 2 * (subjects % 2), strict=True)
        low, high = measure(table(rows))["intervals"]["d_eer"]
        assert high - low < 0.25
        covered += low <= 0.1587 <= high
    assert covered >= 35


def test_a_threshold_from_the_same_scores_is_flagged_and_one_class_has_none():
    assert "flatters" in measure(by_species(live=[1], fake=[0]))["warnings"][0]
    with pytest.raises(ValueError, match="a threshold is needed"):
        measure(by_species(live=[1]))


def test_the_equal_error_threshold_lies_midway_in_a_gap():
    assert Curve.of(np.array([8.0, 9]), np.array([1.0, 2])).equal_error_threshold() == 5


@pytest.mark.parametrize("count", [30, 200, 1000])
def test_a_threshold_from_bona_fide_alone_rejects_about_its_target(count):
    rng = np.random.default_rng(0)
    thresholds = [threshold_at_bpcer(-rng.chisquare(4, count), 0.01) for _ in range(300)]
    rejected = np.searchsorted(np.sort(-rng.chisquare(4, 100_000)), thresholds) / 100_000
    assert 0.007 < rejected.mean() < 0.02


@pytest.mark.parametrize(("count", "bpcer"), [(80, 0.01), (400, 0.005), (220, 0.002)])
def test_a_heavy_tail_does_not_double_the_rejections(count, bpcer):
    rng = np.random.default_rng(0)
    thresholds = [threshold_at_bpcer(-rng.lognormal(size=count), bpcer) for _ in range(500)]
    rejected = np.searchsorted(np.sort(-rng.lognormal(size=200_000)), thresholds) / 200_000
    assert 0.9 < rejected.mean() / bpcer < 2


def test_one_mislabelled_attack_does_not_drag_the_threshold_down():
    scores = np.random.default_rng(0).normal(size=60)
    assert threshold_at_bpcer(np.append(scores, -1000), 0.01) > -5

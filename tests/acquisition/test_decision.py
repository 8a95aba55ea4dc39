"""Rule 7: each way to `undecided`."""

import math
import threading

import numpy as np
import pytest

from acquisition.scoring.decision import MAX_AT_ONCE, PendingVerdict, Scorer
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from pad.detector import Card, Detector
from pad.sample import NoAnswer, Sample
from simulators import SIMULATED_SKIN


def scorer(score, origin="hardware"):
    card = Card(kind="skin", settings={}, origins=[origin], threshold=0.5)
    detector = Detector(card, {})
    detector.model.needs = {"visible": 1}
    detector.model.score = lambda sample: score()
    return Scorer(detector)


def verdict(scorer, *, simulated=False, good=True, timeout_s=30, channel="visible"):
    sample = Sample.of({channel: np.zeros((1, 4, 4), np.float32)})
    return PendingVerdict(scorer, sample, simulated).verdict(good, timeout_s)


def raising(error):
    def score():
        raise error

    return score


@pytest.mark.parametrize(("score", "decision"), [(0.5, "bona_fide"), (0.4999, "attack")])
def test_a_score_at_the_threshold_is_accepted(score, decision):
    result = verdict(model := scorer(lambda: score))
    assert (result.decision, result.reason) == (decision, None)
    assert (result.score.version, result.score.threshold) == (model.detector.version, 0.5)


@pytest.mark.parametrize(
    ("model", "how", "reason"),
    [
        (None, {}, "no_model"),
        (scorer(raising(RuntimeError("broken"))), {}, "model_failed"),
        (scorer(lambda: "high"), {}, "model_failed"),
        (scorer(raising(NoAnswer("blank"))), {}, "no_answer"),
        (scorer(lambda: math.nan), {}, "no_answer"),
        (scorer(lambda: math.inf), {}, "no_answer"),
        (scorer(lambda: 1), {"channel": "swir_1200"}, "no_answer"),
        (scorer(lambda: 1), {"good": False}, "bad_capture"),
        (scorer(lambda: 1, "simulated"), {}, "simulated_model"),
    ],
)
def test_whatever_is_in_doubt_is_undecided(model, how, reason):
    result = verdict(model, **how)
    assert (result.decision, result.reason) == ("undecided", reason)


def test_a_simulated_model_decides_on_simulated_frames():
    assert verdict(scorer(lambda: 1, "simulated"), simulated=True).decision == "bona_fide"


def test_a_model_that_hangs_is_undecided_and_gets_only_so_many_threads():
    release, calls = threading.Event(), []
    model = scorer(lambda: calls.append(1) or release.wait())
    reasons = [verdict(model, timeout_s=0.02).reason for _ in range(MAX_AT_ONCE + 2)]
    assert reasons == ["model_slow"] * MAX_AT_ONCE + ["model_failed"] * 2
    assert len(calls) <= MAX_AT_ONCE
    release.set()


@pytest.mark.parametrize("damage", [lambda data: data[:-500], None])
def test_a_lost_or_damaged_model_file_leaves_no_model_deciding(tmp_path, damage):
    with Store(tmp_path, create=True) as store:
        models = Models(store)
        models.assign(models.install(SIMULATED_SKIN.read_bytes()).version, "deciding")
        assert Models(store).deciding
        (path,) = tmp_path.rglob("*.model")
        path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        assert Models(store).deciding is None

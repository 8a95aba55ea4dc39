"""Each way to `undecided`, with the model in its supervised process."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from acquisition.scoring.decision import PendingVerdict, Scorer
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from pad.modelfile import Card, ModelFile
from pad.sample import NoAnswer, Sample
from swirbox.errors import Refusal
from tests.acquisition import tiny
from tests.pad.conftest import toy_kinds, toy_site  # noqa: F401
from tests.pad.toys import Unruly
from tests.serving import until

pytestmark = pytest.mark.usefixtures("toy_kinds")


def unruly(origin="hardware", **card):
    return ModelFile(
        Card(**{"settings": {}} | card, kind="unruly", origins=[origin], threshold=0.5), {}
    )


@pytest.fixture(scope="module")
def scorer():
    return Scorer(unruly())


def verdict(scorer, act, *, simulated=False, failed=(), timeout_s=60):
    sample = act if isinstance(act, Sample) else Unruly.asked_to(act)
    return PendingVerdict(scorer, sample, simulated).verdict(failed, timeout_s)


def test_a_score_at_the_threshold_is_accepted_and_whatever_is_in_doubt_is_undecided(scorer):
    accepted, refused = verdict(scorer, 0.5), verdict(scorer, 0.4999)
    assert (accepted.decision, accepted.reason, refused.decision) == ("bona_fide", None, "attack")
    assert (accepted.score.version, accepted.score.threshold) == (scorer.version, 0.5)
    assert accepted.coverage.all()

    def broken_off(channel, count):
        raise NoAnswer("broken off")

    for result, reason, detail in [
        (verdict(scorer, "raise"), "model_failed", "ZeroDivisionError"),
        (verdict(scorer, "text"), "model_failed", "high"),
        (verdict(scorer, "exit"), "model_failed", "SystemExit"),
        (verdict(scorer, "blank"), "no_answer", "finger"),
        (verdict(scorer, "nan"), "no_answer", "nan"),
        (verdict(scorer, "inf"), "no_answer", "inf"),
        (verdict(scorer, Sample.of({"swir_1200": np.ones((1, 4, 4))})), "no_answer", "visible"),
        (verdict(scorer, Sample({"visible": 1}, broken_off)), "no_answer", "broken off"),
    ]:
        assert (result.decision, result.reason, result.score.score) == ("undecided", reason, None)
        assert detail in result.score.detail
    assert verdict(None, 1).reason == "no_model"
    assert verdict(scorer, 1, failed=["moved"]).reason == "bad_capture"
    assert verdict(scorer, 1, failed=["moved", "light_drift"]).reason == "light_drift"


def test_a_simulated_model_decides_on_simulated_frames_only():
    scorer = Scorer(unruly("simulated"))
    assert verdict(scorer, 1, simulated=True).decision == "bona_fide"
    assert verdict(scorer, 1).reason == "simulated_model"


def test_on_a_real_box_a_model_must_be_of_real_data_and_answer_a_stored_capture(tmp_path):
    with Store(tmp_path, create=True) as store:
        models = Models(store, load=False)
        real, simulated = (
            models.install(unruly(o).to_bytes()).version for o in ("hardware", "simulated")
        )
        with pytest.raises(Refusal, match=r"none to try.*Take a capture"):
            models.assign(real, "deciding")
        tiny.capture(store)
        with pytest.raises(Refusal, match="simulated data, and this box is real"):
            models.assign(simulated, "deciding")
        assert models.assign(real, "deciding").role == "deciding"


@pytest.mark.parametrize(
    ("act", "timeout_s", "reason", "detail"),
    [("crash", 60, "model_failed", "ended (Killed)"), ("hang", 0.3, "model_slow", "within 0.3 s")],
)
def test_a_model_that_crashes_or_hangs_costs_one_answer(scorer, act, timeout_s, reason, detail):
    pid = int(verdict(scorer, "pid").score.score)
    result = verdict(scorer, act, timeout_s=timeout_s)
    assert (result.decision, result.reason) == ("undecided", reason)
    assert detail in result.score.detail
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert verdict(scorer, 1).decision == "bona_fide"


HANGING = """
from pad.supervised import ModelFile, ModelProcess
from tests.pad.toys import Unruly
process = ModelProcess()
process.load(ModelFile(b'{"kind": "unruly", "settings": {}, "origins": [], "threshold": 0}', {}))
process.assess(Unruly.asked_to("hang"))
"""


def test_a_model_that_hangs_with_the_gil_ends_with_a_killed_service():
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", HANGING]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as service:
        assert service.stdout.readline() == b"hanging\n"
        service.kill()
        assert service.communicate(timeout=30)[0] == b""  # the model holds this pipe too


def test_a_deciding_model_that_does_not_load_says_why_until_it_does(tmp_path):
    data = unruly().to_bytes()
    with Store(tmp_path, create=True) as store:
        models = Models(store)
        with pytest.raises(Refusal, match="its process ended"):
            models.install(unruly(settings={"gain": -1}).to_bytes(), "idle")
        models.install(data, "deciding")
        os.kill(int(verdict(models.deciding, "pid").score.score), signal.SIGKILL)
        until(lambda: not models.deciding.running)
        until(lambda: models.refresh() or models.deciding.running)

        (path,) = tmp_path.rglob("*.model")
        for damaged, cause in [
            (data[:-30], "not a usable"),
            (unruly(notes=["x"]).to_bytes(), "changed"),
        ]:
            path.write_bytes(damaged)
            assert cause in Models(store).fault
        path.unlink()
        models = Models(store)
        assert "No such file" in models.fault and "Install its file again" in models.fault
        assert models.judge(Unruly.asked_to(1), False).verdict([], 60).reason == "model_failed"
        path.write_bytes(data)
        until(lambda: models.refresh() or not models.fault)
        assert models.judge(Unruly.asked_to(1), False).verdict([], 60).score.deciding

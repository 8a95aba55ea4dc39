from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from acquisition.capture.judging import Judging
from acquisition.capture.presence import record
from acquisition.scoring.decision import Verdict
from devices.profile import load_profile
from devices.sequence import load_plans, narrow
from simulators.direct import DirectBox
from simulators.scene import FleetBox, Presentation

PROFILE = load_profile()


@pytest.fixture(scope="module")
def recording():
    plan = narrow(load_plans(PROFILE)["default"], {"visible": 1}, PROFILE)
    return record(DirectBox(FleetBox(PROFILE, None), Presentation()), plan, PROFILE)


@pytest.mark.parametrize(
    ("said", "looked_at", "decision", "quality"),
    [
        ("bona_fide", 10, "bona_fide", []),
        ("bona_fide", 1, "undecided", ["poor_print"]),
        ("attack", 1, "attack", []),
    ],
)
def test_too_little_proven_skin_is_a_poor_print_but_excuses_no_attack(
    recording, said, looked_at, decision, quality
):
    verdict = Verdict(said, coverage=np.arange(10)[None] < looked_at)
    models = SimpleNamespace(judge=lambda *_: SimpleNamespace(verdict=lambda *_: verdict))
    with ThreadPoolExecutor(2) as pool:
        outcome = Judging(recording, PROFILE, models, True, pool).outcome([], None, 1)
    assert (outcome.verdict.decision, outcome.quality) == (decision, quality)

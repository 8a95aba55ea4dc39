"""Which stored captures a comparison and a new threshold rest on."""

from dataclasses import asdict
from datetime import date

import numpy as np
import pytest

from acquisition.collection.captures import Filter
from acquisition.scoring.comparison import compare, set_threshold
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from acquisition.storage.tables import Score, Subject
from pad.modelfile import Card, ModelFile, mark
from pad.thresholds import Aim
from swirbox.errors import Refusal
from tests.acquisition import tiny

FILES = candidate, deciding = [
    ModelFile(Card(kind="left", settings={}, origins=["hardware"], threshold=threshold), {})
    for threshold in (0.5, 0.2)
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    def capture(name, session=None, pai=None, scores=(0.3, 0.3), **row):
        store.ids[name] = id_ = tiny.capture(store, session, pai, **row).id
        with store.writing() as db:
            for file, score in zip(FILES, scores, strict=False):
                rest = {"model": "left", "threshold": 0, "deciding": False}
                rest["detail"] = None if score else "dark"
                db.add(Score(capture_id=id_, version=file.version, score=score, **rest))

    with Store(tmp_path_factory.mktemp("compared"), create=True) as store:
        store.ids = {}
        known, held, new, lapsed = (tiny.person(store, code) for code in "ABCD")
        copy = tiny.instrument(store, "OF-A", donor_id=known.subject_id)
        capture("fitted", known, excluded=True)
        capture("fitted too", known)
        capture("same person", known, scores=(0.9, 0.9))
        capture("same donor", new, copy, scores=(0.1, 0.1))
        capture("held out", held, scores=(0.8, 0.8))
        capture("rejected", new)
        capture("kiosk", scores=(None, 0.9))
        capture("attack", new, tiny.instrument(store, "WAX"), scores=(0.1, 0.2))
        capture("kiosk, agreed", scores=(0.5, 0.5))
        capture("dark", new, scores=(None, None))
        capture("simulated", new, origin="simulated")
        capture("lapsed", lapsed)
        capture("moved", quality=["moved"])
        capture("unscored", scores=[0.3])
        with store.writing() as db:
            db.get(Subject, lapsed.subject_id).consent_expires_on = date(2021, 1, 1)
        candidate.seen = frozenset(mark(store.ids[name]) for name in ("fitted", "fitted too"))
        candidate.held_out = frozenset([mark(store.ids["held out"])])
        yield store


def test_the_rates_rest_on_people_and_captures_that_are_new_to_both_models(store):
    found = compare(store, FILES, Filter())
    assert (found.captures, found.rated) == (8, 3)
    assert found.warnings[0] == f"left {candidate.version} has no answer for 1 capture(s): dark."
    assert asdict(found.not_rated) == {"unlabelled": 2, "same_people": 2, "set_threshold": 1}
    assert asdict(found.left_out) == {
        "fitted_on": 1,
        "consent_expired": 1,
        "failed_quality": 1,
        "simulated": 1,
        "unscored": 1,
        "not_kept": 0,
    }
    assert [(m.bpcer.rate, m.apcer["fakefinger/playdoh"].rate) for m in found.models] == [
        (1, 0),
        (0, 1),
    ]
    assert found.disagreement_count == 3
    assert [(one.id, one.decisions) for one in found.disagreements] == [
        (store.ids["attack"], ["attack", "bona_fide"]),
        (store.ids["kiosk"], ["undecided", "bona_fide"]),
        (store.ids["rejected"], ["attack", "bona_fide"]),
    ]


def test_a_person_is_known_by_captures_outside_the_choice(store):
    for name in "same person", "same donor":
        by_filter = compare(store, FILES, Filter(id=store.ids[name]))
        for found in by_filter, compare(store, FILES, Filter(), {store.ids[name]}):
            assert (found.captures, found.rated, found.not_rated.same_people) == (1, 0, 1)


def test_a_new_threshold_comes_from_people_whom_the_model_was_not_fitted_on(store):
    models = Models(store, load=False)
    validation = set_threshold(store, models, candidate, Aim(), Filter()).card["validation"]
    assert np.isclose(validation["threshold"], 0.2) and validation["counts"]["subjects"] == 2
    assert "Left out 3 example(s) of people" in validation["cautions"][-1]
    with pytest.raises(Refusal, match="of new people"):
        set_threshold(store, models, candidate, Aim(), Filter(), {store.ids["same person"]})

"""Following a plan, and moving captures to the right subject."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from acquisition.archive import erasure
from acquisition.collection import captures, plans, sessions, trail
from acquisition.collection.corrections import Correction, correct
from acquisition.collection.sessions import Move, Retake
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, CaptureSession, Change
from swirbox.errors import Refusal
from tests.acquisition import tiny


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


def done_by(store, session):
    with store.reading() as db:
        return [step.capture_id for step in plans.progress(db, session.id)]


def put_ahead(store, table):
    """What is stored so far was stored before the clock was set back an hour."""
    with store.writing() as db:
        for row in db.scalars(select(table)).all():
            row.created_at += timedelta(hours=1)


@pytest.mark.parametrize("knows_steps", [True, False], ids=["new", "upgraded"])
def test_retaking_an_earlier_round_leaves_the_later_one_alone(store, knows_steps):
    session = tiny.person(store, "S", plan={"fingers": [2], "rounds": 2})
    first = tiny.capture(store, session).id
    put_ahead(store, Capture)
    later = tiny.capture(store, session).id
    if not knows_steps:
        with store.writing() as db:
            db.execute(update(Capture).values(step=None))
    assert done_by(store, session) == [first, later]
    for _ in range(2):  # a double click
        sessions.retake(store, session.id, Retake(step=1), "test")
        assert done_by(store, session) == [None, later]
    again, spare = (tiny.capture(store, session).id for _ in range(2))
    assert done_by(store, session) == [again, later]
    for _ in range(2):
        sessions.retake(store, session.id, Retake(capture_id=later), "test")
        assert done_by(store, session) == [again, spare]


def test_sessions_and_the_trail_keep_their_order_when_the_clock_is_set_back(store):
    first = tiny.person(store, "S")
    capture = tiny.capture(store, first)
    correct(store, capture.id, Correction(finger=3), "test")
    put_ahead(store, Change)
    put_ahead(store, CaptureSession)
    second = tiny.person(store, "T")
    correct(store, capture.id, Correction(finger=4), "test")
    with store.reading() as db:
        assert [change.after for change in trail.of(db, capture)] == ["3", "4"]
        assert [row.id for row in sessions.page(db, None, None, None, 9)[0]] == [
            second.id,
            first.id,
        ]


def test_moved_captures_are_erased_with_the_right_subject_alone(store):
    wrong, right = tiny.person(store, "W", site="A"), tiny.person(store, "R", site="B")
    one, two, three = (tiny.capture(store, wrong).id for _ in range(3))
    to_right = Correction(subject_id=right.subject_id)
    homes = {correct(store, moved, to_right, "test").session_id for moved in (one, two)}
    assert len(homes) == 1 and homes.isdisjoint({wrong.id, right.id})
    assert (captures.get(store, one).site, captures.get(store, one).finger) == ("A", 2)

    sessions.move(store, wrong.id, Move(subject_id=right.subject_id, reason="mistyped"), "test")
    with store.reading() as db:
        (change,) = trail.of(db, captures.row(db, three))
    assert (change.before, change.after) == (wrong.subject_id, right.subject_id)
    assert erasure.erase(store, wrong.subject_id, "test").report["captures"] == 0
    assert erasure.erase(store, right.subject_id, "test").report["captures"] == 3


def test_a_kiosk_s_capture_cannot_be_given_a_subject(store):
    session, taken = tiny.person(store, "S"), tiny.capture(store, kiosk=True)
    for correction in Correction(session_id=session.id), Correction(subject_id=session.subject_id):
        with pytest.raises(Refusal, match="no consent"):
            correct(store, taken.id, correction, "test")

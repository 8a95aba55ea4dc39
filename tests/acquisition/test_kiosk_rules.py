import hashlib
from datetime import UTC, datetime, timedelta

import pytest

from acquisition.capture import lockouts
from acquisition.capture.answers import Repeats
from acquisition.capture.attempt import Call, Order
from acquisition.scoring.models import Models
from acquisition.storage import tokens
from acquisition.storage.store import Store
from acquisition.storage.tables import Token
from swirbox.errors import Refusal
from tests.acquisition import tiny

START = datetime(2026, 1, 1, tzinfo=UTC)


def attack(token, at_s):
    now = START + timedelta(seconds=at_s)
    lockouts.count_attack(token, now)
    return lockouts.wait_s(token, now)


def test_the_wait_doubles_to_a_quarter_of_an_hour_and_is_forgotten_after_an_hour():
    token, at_s, waits = Token(attacks_at=[], lockout_s=0), 0, []
    while len(waits) < 7:
        wait_s = attack(token, at_s)
        at_s += wait_s + 1
        waits += [wait_s] if wait_s else []
    assert waits == [30, 60, 120, 240, 480, 900, 900]
    assert [attack(token, at_s + 3600 + n) for n in range(3)] == [0, 0, 30]


def test_attacks_further_apart_than_five_minutes_lock_nothing():
    token = Token(attacks_at=[], lockout_s=0)
    assert [attack(token, at_s) for at_s in (0, 151, 302, 453, 454)] == [0, 0, 0, 0, 30]
    assert lockouts.wait_s(token, START - timedelta(days=1)) == 0  # the clock was set back


def test_a_request_that_the_first_release_answered_is_still_the_same_request():
    stored = (
        b'{"session_id":null,"finger":null,"condition":null,"label":null,"pai_id":null,'
        b'"sequence":"default","new_finger":false}'
    )
    assert Order().sha256 == hashlib.sha256(stored).hexdigest() != Order(nonce="n").sha256


def test_a_repeat_gets_no_print_without_a_model_and_no_other_station_s_signature(tmp_path):
    with Store(tmp_path, create=True) as store:
        store.station = "front door"  # as in a lab
        repeats, order = Repeats(store, Models(store)), Order(nonce="n", print="png")
        call = Call(order, tokens.create(store, "kiosk", "")[0].id, "visit")
        key = {"token_id": call.token_id, "idempotency_key": "visit"}
        first = tiny.capture(store, request_sha256=repeats.digest(order), **key)
        again = repeats.first_answer(call)
        assert (again.capture.id, again.capture.decision, again.print) == (
            first.id,
            "bona_fide",
            None,
        )
        store.station = "back door"
        with pytest.raises(Refusal, match="different request"):
            repeats.first_answer(call)

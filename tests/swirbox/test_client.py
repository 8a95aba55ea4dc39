"""The client against a real service, and its verifier against answers that must not open a door."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey

from acquisition.capture.signing import Signer
from swirbox.client import Client, NotVerified, Problem, verify
from tests.serving import swirbox

SIMULATED = {"origins": ["simulated"]}


@pytest.fixture
def kiosk(served):
    token = served.admin.post("/tokens", json={"role": "kiosk"}).json()["token"]
    with Client(served.url, token) as client:
        yield client


def test_a_door_follows_a_capture_and_verifies_its_print(served, kiosk):
    events = kiosk.events()
    assert next(events)[0] == "state"
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(lambda: next(data for name, data in events if name == "result"))
        answer = kiosk.capture("door-1", print="png")
    events.close()
    signed = verify(answer, kiosk.keys(), "door-1", **SIMULATED)
    assert (signed.id, signed.decision) == (result.result()["id"], "bona_fide")
    assert signed.print.startswith(b"\x89PNG")
    assert signed.model == served.admin.get("/models").json()["items"][0]["id"]

    with pytest.raises(NotVerified, match="origin is simulated"):
        verify(answer, kiosk.keys(), "door-1")
    for image in None, base64.b64encode(signed.print + b"x").decode():
        with pytest.raises(NotVerified, match="not the one that was signed"):
            verify(answer | {"print": image}, kiosk.keys(), "door-1", **SIMULATED)
    real = {"keys": Signer(served.data_dir, "hardware").public_keys()}
    with pytest.raises(NotVerified, match="not signed with one of these keys"):
        verify(answer, real, "door-1", **SIMULATED)


def test_a_refusal_has_its_code(served, kiosk):
    served.present("none")
    with pytest.raises(Problem, match="finger") as refused:
        kiosk.capture(timeout_s=0)
    assert refused.value.code == "no_finger"


def test_a_running_service_takes_up_a_rotated_key(served, kiosk):
    def rotate(*options):
        done = swirbox("key", "rotate", "--simulate", "--data-dir", served.data_dir, *options)
        return json.loads(done.stdout)

    first = kiosk.keys()
    second = rotate()
    assert kiosk.keys() == second == served.anyone.get("/keys").json()
    assert second["keys"][1:] == first["keys"][:1]
    answer = kiosk.capture("n")
    assert verify(answer, second, "n", **SIMULATED).id == answer["id"]
    for keys in first, rotate("--drop-old"):
        with pytest.raises(NotVerified, match="one of these keys"):
            verify(answer, keys, "n", **SIMULATED)


@pytest.fixture
def signer(tmp_path):
    return Signer(tmp_path, "hardware")


def claims(**changes):
    usual = {"id": "a", "nonce": "n", "decision": "attack", "origin": "hardware", "model": "m"}
    return usual | {"iat": int(time.time()), "print_sha256": None} | changes


@pytest.mark.parametrize(
    ("changes", "nonce", "cause"),
    [
        ({}, "m", "another nonce"),
        ({"nonce": None}, None, "another nonce"),
        ({"iat": 10**9}, "n", "s old"),
        ({"iat": 10**10}, "n", "clocks is wrong"),
        ({"origin": "replay"}, "n", "origin is replay"),
    ],
)
def test_a_well_signed_answer_is_refused_out_of_its_place(signer, changes, nonce, cause):
    with pytest.raises(NotVerified, match=cause):
        verify({"signed": signer.sign(claims(**changes))}, {"keys": signer.public_keys()}, nonce)


def test_only_what_was_signed_counts(signer):
    keys, signed = {"keys": signer.public_keys()}, signer.sign(claims())
    assert verify({"signed": signed, "decision": "bona_fide"}, keys, "n").decision == "attack"
    head, _, signature = signed.split(".")
    better = claims(decision="bona_fide")
    body = signer.sign(better).split(".")[1]
    header = {"alg": "HS256", "kid": keys["keys"][0]["kid"]}
    other_algorithm = jwt.encode(header, better, OctKey.import_key(keys["keys"][0]["x"]))
    for wrong in f"{head}.{body}.{signature}", f"{head}.{body}.", other_algorithm, "", None, 7:
        with pytest.raises(NotVerified, match="not signed"):
            verify({"signed": wrong}, keys, "n")


def test_the_key_is_the_owner_s_alone_and_the_station_outlasts_it(signer, tmp_path):
    def station(signer):
        return verify(
            {"signed": signer.sign(claims())}, {"keys": signer.public_keys()}, "n"
        ).station

    before = station(signer)
    signer.rotate()
    assert station(Signer(tmp_path, "hardware")) == before
    assert signer.path.stat().st_mode & 0o777 == 0o600
    assert ["d" in key for key in json.loads(signer.path.read_text())["keys"]] == [True, False]
    assert not any("d" in key for key in signer.public_keys())
    signer.path.chmod(0o644)
    with pytest.raises(ValueError, match="chmod 600"):
        Signer(tmp_path, "hardware")

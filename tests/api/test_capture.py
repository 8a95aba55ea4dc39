import base64
import io
import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import cv2
import h5py
import httpx
import numpy as np
import pytest

from acquisition.storage import tokens
from acquisition.storage.store import Store
from swirbox.client import NotVerified, verify
from tests.serving import command, until

SHAPES = {
    "visible": (1, 1026, 1282),
    "visible_dark": (1, 1026, 1282),
    "nir_940": (1, 1026, 1282),
    **{f"swir_{band}": (1, 256, 320) for band in (1200, 1300, 1450, 1550, "dark")},
    "laser_1310": (100, 256, 320),
}


def stored(served):
    return sorted(path.name for path in served.data_dir.rglob("*.h5"))


def in_phase(served, phase):
    until(lambda: served.admin.get("/capture").json().get("phase") == phase)


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_the_printed_curl_line_takes_a_capture(served, need):
    need("curl")
    (line,) = [line for line in served.welcome.splitlines() if "curl" in line]
    answer = json.loads(subprocess.check_output(f"{line} -s --noproxy '*'", shell=True))
    assert (answer["decision"], answer["origin"]) == ("bona_fide", "simulated")
    assert answer["timing"]["total_s"] > answer["timing"]["sequence_s"] == 1.0604
    (score,) = answer["scores"]
    assert score["score"] >= score["threshold"]
    assert score["version"] == served.admin.get("/models").json()["items"][0]["id"]


def test_plain_h5py_reads_the_file_and_the_pictures_agree(served):
    capture_id = served.capture()["id"]
    url = f"/captures/{capture_id}"
    with h5py.File(io.BytesIO(served.operator.get(f"{url}/file").content)) as file:
        channels = file["channels"]
        assert file.attrs["format_version"] == 2
        assert {name: c.shape for name, c in channels.items()} == SHAPES
        assert {c.dtype for c in channels.values()} == {np.dtype("uint16")}
        assert np.diff(channels["laser_1310"].attrs["timestamps_us"]) == pytest.approx(10_100)
        assert json.loads(file.attrs["devices"]).keys() == {"controller", "visible", "swir"}
        frame = channels["laser_1310"][7]
        level = {n: c[0, 100:150, 100:200].mean() for n, c in channels.items()}
    # Skin's spectrum: each frame had its own light.
    assert level["swir_1300"] > level["swir_1550"] > level["swir_1450"] > level["swir_dark"]

    def picture(query):
        png = served.operator.get(f"{url}/channels/{query}").content
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)

    assert np.array_equal(picture("laser_1310.png?frame=7&raw=true"), frame)
    assert picture("visible.png").shape == (400, 1200)
    assert picture("visible_dark.png").mean() < 10 < picture("swir_1450.png").mean()
    assert served.operator.get(f"{url}/channels/laser_1310.png?frame=100").status_code == 404
    assert served.operator.get(f"{url}/channels/uv.png").status_code == 404


def test_only_the_service_user_can_read_what_is_stored(served):
    assert stored(served) or served.capture(sequence="no_laser")
    for path in served.data_dir.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert command("verify", "--data-dir", served.data_dir).exit_code == 0


def test_a_kiosk_gets_a_signed_print_from_a_short_capture_that_is_not_stored(served):
    files, keys = stored(served), served.anyone.get("/keys").json()
    call = {"json": {"print": "png", "nonce": "door-1"}, "headers": {"Idempotency-Key": "visit"}}
    answer, again = (served.kiosk.post("/capture", **call).json() for _ in range(2))
    first, repeat = (verify(a, keys, "door-1", origins=["simulated"]) for a in (answer, again))
    assert first == repeat and (first.id, first.decision) == (answer["id"], "bona_fide")
    assert first.model == served.admin.get("/models").json()["items"][0]["id"]
    picture = cv2.imdecode(np.frombuffer(first.print, np.uint8), cv2.IMREAD_UNCHANGED)
    assert picture.ndim == 2 and picture.min() < 60 and picture.max() == 255
    with pytest.raises(NotVerified, match="origin is simulated"):
        verify(answer, keys, "door-1")
    call["json"]["nonce"] = "door-2"  # or an old finger would open the door again
    assert served.kiosk.post("/capture", **call).json()["code"] == "key_reused"

    row = served.operator.get(f"/captures/{first.id}").json()
    assert (stored(served), row["sha256"]) == (files, None)
    assert row["channels"]["laser_1310"] < 100 and row["timing"]["sequence_s"] < 0.4
    assert served.kiosk.post("/capture").json()["print"] is None


def test_three_attacks_lock_a_kiosk_out_until_an_operator_clears_it(served):
    kiosk, answers = served.new_client("kiosk"), []
    for kind in "fakefinger/playdoh", "overlay_opaque/silicone", "bona_fide", "fakefinger/playdoh":
        served.present(kind)
        answer = kiosk.post("/capture", json={"print": "iso"}).json()
        answers.append(
            (answer["decision"], answer["print"] and base64.b64decode(answer["print"])[:4])
        )
    assert answers == [
        ("attack", None),
        ("attack", None),
        ("bona_fide", b"FIR\0"),
        ("attack", None),
    ]
    refused = kiosk.post("/capture")
    assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 30
    assert "swirbox_kiosks_locked_out 1.0" in served.operator.get("/metrics").text
    (lockout,) = served.operator.get("/box").json()["lockouts"]
    served.present("none")
    assert served.kiosk.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"
    served.operator.delete(f"/tokens/{lockout['token_id']}/lockout").raise_for_status()
    assert kiosk.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"


def test_a_kiosk_cannot_choose_a_sequence_or_give_labels(served):
    for body in {"sequence": "no_laser"}, {"finger": 2}:
        assert served.kiosk.post("/capture", json=body).status_code == 403


@pytest.mark.parametrize(
    ("how", "code"),
    [
        ({"speed_mm_s": 2}, "moved"),
        ({"offset_mm": 6}, "off_centre"),
        ({"defocus_mm": 4}, "blurred"),
        ({"ambient": 0.05}, "light_leak"),
        ({"ambient": 0.7}, "saturated"),
    ],
)
def test_a_bad_capture_is_undecided_and_gets_advice(served, how, code):
    served.present(**how)
    answer = served.capture(sequence="default" if code == "moved" else "no_laser", print="png")
    assert (answer["decision"], answer["reason"]) == ("undecided", "bad_capture")
    assert answer["print"] is None
    assert code in [check["code"] for check in answer["quality"]]


def test_a_sequence_without_the_model_s_channels_is_undecided(served):
    answer = served.capture(sequence="no_laser")
    assert (answer["decision"], answer["reason"]) == ("undecided", "no_answer")
    assert "laser_1310" in answer["scores"][0]["detail"]


@pytest.mark.parametrize(
    ("how", "code"), [({"kind": "none"}, "no_finger"), ({"speed_mm_s": 60}, "not_still")]
)
def test_no_still_finger_is_no_verdict(served, how, code):
    before = stored(served)
    served.present(**how)
    tries = (served.kiosk.post("/capture", json={"timeout_s": 0}) for _ in range(4))
    answer = next(a for a in tries if a.is_error)  # a waving finger is still where it turns
    assert answer.headers["content-type"] == "application/problem+json"
    assert (answer.status_code, answer.json()["code"]) == (422, code)
    assert "decision" not in answer.json() and stored(served) == before


def test_it_waits_for_the_finger_and_turns_a_second_caller_away(served, pool):
    served.present("none")
    first = pool.submit(served.kiosk.post, "/capture", json={"timeout_s": 30})
    in_phase(served, "waiting")
    second = served.new_client("kiosk").post("/capture")
    assert (second.status_code, second.json()["code"]) == (409, "busy")
    assert served.anyone.get("/health").is_success
    served.present()
    assert first.result().json()["decision"] == "bona_fide"


def test_a_kiosk_yields_to_an_operator_and_takes_no_finger_during_a_collection(served, pool):
    def waiting(client, **body):
        call = pool.submit(client.post, "/capture", json={"timeout_s": 60} | body)
        in_phase(served, "waiting")
        return call

    served.present("none")
    failures = served.operator.get("/box").json()["counters"]["failures"]
    kiosk = waiting(served.kiosk)
    assert served.operator.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"
    assert kiosk.result().json()["code"] == "busy"
    served.kiosk.post("/capture", json={"timeout_s": 0})
    failures["no_finger"] = failures.get("no_finger", 0) + 1  # the operator's alone
    assert served.operator.get("/box").json()["counters"]["failures"] == failures

    subject = {"code": "S1", "consent": {"form": "v1", "given_on": "2020-01-02"}}
    subject_id = served.operator.post("/subjects", json=subject).json()["id"]
    kiosk = waiting(served.kiosk)
    session_id = served.operator.post("/sessions", json={"subject_id": subject_id}).json()["id"]
    assert "collection" in kiosk.result().json()["detail"]
    assert served.kiosk.post("/capture").json()["code"] == "busy"

    labelled = waiting(served.operator, session_id=session_id, label="bona_fide", nonce="n")
    assert served.operator.get("/capture").json()["session_id"] == session_id
    assert served.operator.delete("/capture?nonce=another").status_code == 404
    served.operator.post(f"/sessions/{session_id}/end").raise_for_status()
    served.present()
    assert labelled.result().json()["code"] == "session_ended"
    assert served.kiosk.post("/capture").is_success


@pytest.mark.parametrize(("kind", "phase"), [("none", "waiting"), ("bona_fide", "capturing")])
def test_a_call_whose_token_is_revoked_gets_no_finger_accepted(served, pool, kind, phase):
    client, before = served.new_client("operator"), stored(served)
    token_id = client.get("/tokens/me").json()["id"]
    served.present(kind)
    with Store(served.data_dir) as store:  # as the command does it, behind the service's back
        call = pool.submit(client.post, "/capture", json={"timeout_s": 600})
        in_phase(served, phase)
        tokens.revoke(store, token_id)
    assert (call.result().status_code, stored(served)) == (401, before)


@pytest.mark.parametrize(("kind", "phase"), [("none", "waiting"), ("bona_fide", "capturing")])
def test_a_cancelled_capture_leaves_nothing(served, pool, kind, phase):
    before = stored(served)
    served.present(kind)
    client = served.kiosk if phase == "waiting" else served.operator  # whose sequence is long
    call = pool.submit(client.post, "/capture", json={"timeout_s": 30})
    in_phase(served, phase)
    assert client.delete("/capture").status_code == 202
    assert call.result().json()["code"] == "cancelled"
    assert stored(served) == before
    assert served.admin.get("/simulator/state").json()["lights_on"] == []
    served.present()
    served.capture(sequence="no_laser")


def test_a_caller_who_hangs_up_does_not_get_the_next_person_s_finger(served):
    served.present("none")
    with pytest.raises(httpx.ReadTimeout):
        served.operator.post("/capture", json={"timeout_s": 600}, timeout=0.5)
    until(lambda: served.admin.get("/capture").status_code == 404)


def test_a_repeated_idempotency_key_returns_the_first_result(served):
    def call(client, **body):
        answer = client.post("/capture", json=body, headers={"Idempotency-Key": "k1"})
        return answer.json() | {"signed": None}  # no two signatures are alike

    first = call(served.operator, print="png")
    files = stored(served)
    served.present("none")
    assert first["print"] and (call(served.operator, print="png"), stored(served)) == (first, files)
    png, iso = (served.operator.get(f"/captures/{first['id']}/print.{x}") for x in ("png", "iso"))
    assert png.content == base64.b64decode(first["print"]) and iso.content[:4] == b"FIR\0"
    assert int(png.headers["Print-Quality"]) == iso.content[35] > 50
    assert call(served.operator, print="png", sequence="no_laser")["code"] == "key_reused"
    assert call(served.kiosk, timeout_s=0)["code"] == "no_finger"  # a key is its token's


def test_a_kiosk_sees_only_its_own_capture_and_no_scores(served, pool):
    other = served.new_client("kiosk")
    served.present("none")
    call = pool.submit(served.kiosk.post, "/capture", json={"timeout_s": 60})
    in_phase(served, "waiting")
    assert other.get("/capture").status_code == other.delete("/capture").status_code == 404
    served.present()
    answer = call.result().json()
    del answer["signed"], answer["print"]
    assert answer.keys() == {"id", "created_at", "decision", "reason", "origin", "timing"}
    url = f"/captures/{answer['id']}"
    assert served.kiosk.get(url).json() == answer
    assert other.get(url).status_code == 404
    for path in "/captures", f"{url}/file", f"{url}/channels/visible.png", "/models":
        assert served.kiosk.get(path).status_code == 403


def test_pages_hold_every_capture_once_newest_first(served):
    newest = [served.capture(sequence="no_laser")["id"] for _ in range(3)][::-1]
    ids, query = [], {"limit": 2}
    while query.get("after", True):
        page = served.operator.get("/captures", params=query).json()
        ids += [item["id"] for item in page["items"] if item["sha256"]]
        query["after"] = page["next"]
    assert ids[:3] == newest
    assert sorted(f"{name}.h5" for name in ids) == stored(served)


def test_a_print_s_ridges_reach_the_finger_photo(served):
    def photo():
        url = f"/captures/{served.capture(sequence='no_laser')['id']}/channels/visible.png"
        png = np.frombuffer(served.operator.get(url).content, np.uint8)
        return cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)[150:250, 250:450].astype(float)

    stripes = np.tile(127 + 120 * np.sin(np.arange(300) * 0.7), (400, 1)).astype(np.uint8)
    image = cv2.imencode(".png", stripes)[1].tobytes()
    served.operator.put("/simulator/presentation/ridges", content=image).raise_for_status()
    along, across = (np.abs(np.diff(photo()[::2, ::2], axis=a)).mean() for a in (1, 0))
    assert across > 2 * along
    refused = served.operator.put("/simulator/presentation/ridges", content=b"not a picture")
    assert refused.status_code == 422


@pytest.mark.parametrize(
    ("request_", "status", "code", "cause"),
    [
        ({"json": {"sequence": "nope"}}, 422, "unknown_sequence", "no_laser"),
        ({"json": {"timeout": 1}}, 422, "invalid_request", "timeout"),
        ({"json": {"timeout_s": -1}}, 422, "invalid_request", "timeout_s"),
        ({"data": {"timeout_s": 1}}, 422, "invalid_request", "application/json"),
        ({"json": {"sequence": "x" * (1 << 20)}}, 413, "too_large", "1 MiB"),
    ],
)
def test_a_bad_request_names_its_cause(served, request_, status, code, cause):
    answer = served.operator.post("/capture", **request_)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    assert cause in answer.json()["detail"]

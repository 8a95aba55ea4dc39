import io
import json
import tarfile
import time
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from acquisition.archive import replay
from acquisition.archive.exportfolder import ExportFolder
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from devices.profile import profile_of
from devices.sequence import Sequence, make_plan
from simulators import DEFAULT_MODEL
from simulators.player import Player
from swirbox.progress import untracked
from tests.acquisition import tiny
from tests.serving import Served, swirbox, until

SCENARIO = """
[[steps]]
kind = "fakefinger/playdoh"

[[steps]]
faults = [{ device = "swir", fault = "drop_frame", at_frame = 3 }]

[[steps]]
kind = "none"
times = 2
"""


def made(answer, status=201):
    assert answer.status_code == status, answer.text
    return answer.json()


def ended(client, url):
    return until(lambda: (job := client.get(url).json())["state"] != "running" and job, 100)


def start(served, path, **body):
    return f"{path}/{made(served.admin.post(path, json=body), 202)['id']}"


def enrol(served, code):
    subject = made(served.admin.post("/subjects", json={"code": code, "consent": tiny.CONSENT}))
    return made(served.admin.post("/sessions", json={"subject_id": subject["id"]}))


@pytest.fixture(scope="module")
def recorded(module_service):
    """A finger, an attack, and a finger that moved."""
    served = module_service.ready()
    session = enrol(served, "S001")
    captures = []
    for how in {}, {"kind": "fakefinger/playdoh"}, {"speed_mm_s": 2}:
        served.present(**how)
        captures.append(served.capture(session_id=session["id"]))
    served.admin.post(f"/sessions/{session['id']}/end").raise_for_status()  # or no kiosk may call
    decisions = [capture["decision"] for capture in captures]
    assert decisions == ["bona_fide", "attack", "undecided"]
    return SimpleNamespace(id=session["id"], captures=captures, decisions=decisions)


def test_a_session_comes_out_bit_for_bit_while_the_station_goes_on(served, recorded):
    counts = served.admin.get("/captures/counts").json()
    url = start(served, "/replays", session_id=recorded.id)
    served.present("fakefinger/playdoh")
    assert served.capture()["decision"] == "attack"
    result = ended(served.operator, url)
    assert (result["state"], result["done"], result["total"]) == ("done", 3, 3)
    for was, now in zip(recorded.captures, result["captures"], strict=True):
        assert (now["source_id"], now["frames_equal"]) == (was["id"], True)
        assert now["decision_before"] == now["decision_after"] == was["decision"]
        assert now["scores_after"] == now["scores_before"] == was["scores"]
        assert (now["captured_at"], now["label"]) == (was["created_at"], was["label"])
    assert served.admin.get("/captures/counts").json()["total"] == counts["total"] + 1


def test_an_export_downloads_whole_and_replays_under_today_s_models(served, recorded, tmp_path):
    url = start(served, "/exports", session_id=recorded.id, decision="bona_fide")
    export = ended(served.operator, url)
    with tarfile.open(fileobj=io.BytesIO(served.operator.get(f"{url}/archive").content)) as tar:
        for member in tar:
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(tar.extractfile(member).read())
    bundle = ExportFolder(tmp_path / export["id"])
    assert bundle.manifest.origins == ["simulated"] and len(bundle.captures()) == 1
    for name in bundle.sums:
        bundle.verify(name)

    job = made(served.admin.post("/imports", json={"export": export["id"]}), 202)
    assert ended(served.admin, f"/jobs/{job['id']}")["result"]["added"] == {}
    assert served.operator.get(f"/jobs/{job['id']}").status_code == 403

    model = f"/models/{recorded.captures[0]['scores'][0]['version']}"
    served.admin.put(model, json={"role": "shadow"})
    (now,) = ended(served.admin, start(served, "/replays", export=export["id"]))["captures"]
    served.admin.put(model, json={"role": "deciding"})
    assert (now["decision_before"], now["reason_after"]) == ("bona_fide", "no_model")
    assert [score["deciding"] for score in now["scores_after"]] == [False]
    assert [shadow["decision"] for shadow in now["shadows"]] == ["bona_fide"]
    role, _, line, _ = replay.side_by_side([now])
    assert role.startswith("shadow: ") and role.endswith(model.rpartition("/")[2])
    assert line.split()[-5:] == ["bona_fide", "undecided", "no_model", "bona_fide", "equal"]

    assert served.admin.delete(url).status_code == 204
    assert served.admin.get(f"{url}/archive").json()["code"] == "not_available"


@pytest.mark.parametrize("path", ["/imports", "/replays"])
@pytest.mark.parametrize(("name", "status"), [("../x", 422), ("/x", 422), ("..", 422), ("x", 404)])
def test_a_caller_names_no_path(served, path, name, status):
    assert served.admin.post(path, json={"export": name}).status_code == status


def test_a_recorded_session_meets_a_kiosk_capture_by_capture(served, recorded):
    counts, files = served.admin.get("/captures/counts").json(), set(served.data_dir.rglob("*.h5"))
    made(served.operator.put("/simulator/recording", json={"session_id": recorded.id}), 200)
    for was in recorded.captures:
        answer = made(served.kiosk.post("/capture"))
        assert (answer["origin"], answer["decision"]) == ("replay", was["decision"])
        now = served.admin.get(f"/captures/{answer['id']}").json()
        assert (now["scores"], now["simulated"]) == (was["scores"], True)
    assert served.kiosk.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"
    assert served.admin.get("/captures/counts").json() == counts
    assert set(served.data_dir.rglob("*.h5")) == files


def test_a_scenario_runs_the_same_way_again(served):
    for _ in range(2):
        made(served.operator.put("/simulator/scenario", content=SCENARIO), 200)
        answers = [served.kiosk.post("/capture", json={"timeout_s": 0}).json() for _ in range(4)]
        outcomes = [answer.get("code") or answer["decision"] for answer in answers]
        assert outcomes == ["attack", "frame_lost", "no_finger", "no_finger"]
    assert served.admin.get("/simulator/state").json()["scenario"]["taken"] == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[steps]]\nkind = 'bonafide'", "Did you mean bona_fide"),
        ("[[step]]", "Did you mean steps"),
        (
            "[[steps]]\n[[steps]]\nfaults = [{device = 'swir', fault = 'melt'}]",
            "step 2: the faults",
        ),
        ("[[steps]]\ncapture_id = 'x'", "no capture x"),
        ("[[steps]]\ncapture_id = 'x'\nseed = 2", "cannot be given seed"),
        ("steps = " + "[" * 5000, "TOML"),
    ],
    ids=range(6),
)
def test_a_bad_scenario_names_its_fault_and_changes_nothing(served, text, cause):
    assert cause in made(served.operator.put("/simulator/scenario", content=text), 422)["detail"]
    assert served.admin.get("/simulator/state").json()["presentation"]["kind"] == "bona_fide"


def test_rescoring_adds_scores_and_changes_no_decision(served):
    session = enrol(served, "S002")
    model = served.admin.get("/models").json()["items"][0]["id"]
    served.admin.put(f"/models/{model}", json={"role": "idle"})
    capture = served.capture(session_id=session["id"])
    served.admin.put(f"/models/{model}", json={"role": "deciding"})
    job = served.admin.post(f"/models/{model}/rescore", json={"session_id": session["id"]})
    result = ended(served.admin, f"/jobs/{made(job, 202)['id']}")["result"]
    assert result["decisions"] == {model: {"bona_fide": 1}}
    now = served.admin.get(f"/captures/{capture['id']}").json()
    assert (now["decision"], [s["version"] for s in now["scores"]]) == ("undecided", [model])


def test_an_erased_subject_s_replays_go_too(served):
    session = enrol(served, "S003")
    served.capture(session_id=session["id"], sequence="no_laser")
    export = start(served, "/exports", session_id=session["id"])
    url = start(served, "/replays", session_id=session["id"])
    made(
        served.admin.put("/simulator/recording", json={"session_id": session["id"], "loop": True}),
        200,
    )
    again = served.capture()
    labelled = served.operator.post("/capture", json={"session_id": session["id"]})
    assert labelled.status_code in (409, 422)
    assert ended(served.admin, url)["captures"] and ended(served.admin, export)["available"]
    served.admin.delete(f"/subjects/{session['subject_id']}").raise_for_status()
    for gone in url, f"/captures/{again['id']}":
        assert served.admin.get(gone).status_code == 404
    assert served.kiosk.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"
    assert served.admin.get(f"{export}/archive").json()["code"] == "holds_erased"


def test_a_replay_that_is_cancelled_or_cut_off_has_failed(tmp_path):
    with Store(tmp_path, create=True) as store:
        session = tiny.person(store, "S001")
        for _ in range(30):
            tiny.capture(store, session)
    with Served(tmp_path) as served:
        cancelled, cut_off = (
            start(served, "/replays", session_id=session.id, pace="recorded") for _ in range(2)
        )
        assert served.operator.delete(cancelled.replace("replays", "jobs")).status_code == 202
        result = ended(served.admin, cancelled)
        assert (result["state"], result["error"]) == ("failed", "cancelled")
        served.process.kill()
    with Served(tmp_path) as served:
        result = served.admin.get(cut_off).json()
        assert result["state"] == "failed" and "interrupted" in result["error"]


def test_another_box_s_captures_replay_but_no_simulated_model_decides_them(tmp_path):
    side = tiny.PROFILE.cameras["visible"].model_dump() | {"width": 402, "trigger_pin": 12}
    side |= {"range_nm": (400, 450), "sees": ()}
    violet = {"pin": 11, "camera": "side", "on_us": 1000, "max_on_us": 1000}
    changes = {"cameras": {"visible": False, "side": side}, "lights": {"violet_405": violet}}
    other = profile_of(changes)
    channels = {
        "violet_405": {"at_us": 0, "frames": 12, "period_us": 30_000},
        "side_dark": {"at_us": 400_000},
        "swir_dark": {"at_us": 0},
        "swir_1300": {"at_us": 20_000},
    }
    sequence = Sequence(exposure_us={"side": 5000, "swir": 4000}, channels=channels)
    plan = make_plan("gone", sequence, other)
    with Store(tmp_path, create=True) as store:
        with closing(Models(store)) as models:
            models.install(DEFAULT_MODEL.read_bytes(), "deciding")
        session = tiny.person(store, "S001")
        tiny.capture(store, session, plan=tiny.PLANS["default"])
        store.files.path(tiny.capture(store, session).id).write_bytes(b"rot")
        tiny.capture(store, session, plan=plan, profile=other)
    done = swirbox("replay", session.id, "--data-dir", tmp_path, "--json", check=False)
    found = [(c["frames_equal"], c["reason_after"]) for c in json.loads(done.stdout)["captures"]]
    assert found == [(True, "simulated_model"), (False, "bad_capture"), (True, "simulated_model")]
    assert done.returncode == 1 and ".h5 is damaged" in done.stdout


def test_one_wrong_bit_shows_and_the_recorded_pace_skips_a_long_pause(tmp_path, monkeypatch):
    class Faulty(Player):
        def play(self, header, footage):
            footage = footage | {"swir_1450": footage["swir_1450"].copy()}
            footage["swir_1450"][0, 47, 63] ^= 1
            return super().play(header, footage)

    monkeypatch.setattr(replay, "MAX_PAUSE_S", 0.5)
    with Store(tmp_path, create=True) as store, closing(Faulty(flat_out=False)) as player:
        session = tiny.person(store, "S001")
        tiny.capture(store, session), tiny.capture(store, session)
        originals = replay.stored(store, session.id)
        originals[1].capture.created_at += timedelta(hours=5)
        results = replay.replay(originals, player, Models(store), "recorded", untracked)
        (first, first_s), (_, second_s) = ((result, time.monotonic()) for result in results)
    assert not first.frames_equal and "swir_1450" in first.details["problem"]
    assert second_s - first_s >= 0.5

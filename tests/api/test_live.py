"""The preview, the events, the faults, the tokens, and what keeps a kiosk in bounds."""

import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import cv2
import httpx
import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from acquisition.storage.store import Store
from acquisition.storage.tables import InstalledModel
from api.streams import TOKEN_CHECK_S
from devices.profile import load_profile
from devices.sequence import load_plans
from tests.serving import Served, command, until

SHORT = {"sequence": "no_laser"}
BRIEF = {"sequence": "brief"}
FRONTEND = "https://door.example"
SETTINGS = f"""
simulate = true
sequences = "sequences"
allowed_origins = ["{FRONTEND}"]
kiosk_captures_per_minute = 2
kiosk_sequence = "brief"
kiosk_retention_hours = 1
"""


def write_sequence(path, laser_period_us):
    """The default sequence, with ten laser frames."""
    sequence = load_plans(load_profile())["default"].sequence
    lines = [f"exposure_us.{camera} = {us}" for camera, us in sequence.exposure_us.items()]
    lines += [f"channels.{name}.at_us = {c.at_us}" for name, c in sequence.channels.items()]
    lines += [
        f"channels.laser_1310.{key}" for key in ("frames = 10", f"period_us = {laser_period_us}")
    ]
    path.write_text("\n".join(lines))


@pytest.fixture(scope="module")
def module_service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    (folder / "sequences").mkdir()
    write_sequence(folder / "sequences/brief.toml", 10_100)
    write_sequence(folder / "sequences/at_the_limit.toml", 10_000)
    (folder / "station.toml").write_text(SETTINGS)
    with Served(folder / "data", "--config", folder / "station.toml") as service:
        yield service


def break_(served, device, fault):
    body = {"device": device, "fault": fault, "now": True}
    served.admin.post("/simulator/faults", json=body).raise_for_status()


def pictures(response):
    data = b""
    for chunk in response.iter_bytes():
        *parts, data = (data + chunk).split(b"\xff\xd9\r\n")
        for part in parts:
            jpeg = part.partition(b"\r\n\r\n")[2] + b"\xff\xd9"
            yield cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def events(response):
    for line in response.iter_lines():
        if line.startswith("data:"):
            yield json.loads(line[5:])


def states_until_result(stream):
    states = []
    while "state" in (event := next(stream)):
        states.append(event["state"])
    return states, event


def lights_seen(served, looks=150):
    states = (served.admin.get("/simulator/state").json() for _ in range(looks))
    return {light for state in states for light in state["lights_on"]}


def test_the_preview_shows_the_slot_and_lights_nothing_unwatched(served):
    with served.operator.stream("GET", "/preview") as response:
        assert response.headers["content-type"].startswith("multipart/x-mixed-replace")
        stream = pictures(response)
        finger = next(stream)
        assert until(lambda: lights_seen(served)) == {"swir_1300"}
        assert served.capture(**BRIEF)["decision"] == "bona_fide"
        served.present("none")
        until(lambda: next(stream).mean() < 5)
    assert finger.shape == (100, 300) and finger.mean() > 50
    until(lambda: not lights_seen(served, 300), timeout_s=10)


def test_viewers_that_read_nothing_hold_up_no_capture(served):
    host, port = served.url.removeprefix("http://").split(":")
    token = served.operator.headers["Authorization"]
    viewers = [socket.create_connection((host, int(port))) for _ in range(4)]
    for viewer, path in zip(viewers, ["/preview", "/events"] * 2, strict=True):
        viewer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        viewer.send(f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: {token}\r\n\r\n".encode())
    assert served.capture(**BRIEF)["decision"] == "bona_fide"
    for viewer in viewers:
        viewer.close()


def test_events_follow_a_capture_and_a_kiosk_gets_only_its_own(served):
    served.present("none")
    with (
        served.operator.stream("GET", "/events") as own,
        served.kiosk.stream("GET", "/events") as other,
        ThreadPoolExecutor() as pool,
    ):
        own, other = events(own), events(other)
        next(own), next(other)
        call = pool.submit(served.capture, timeout_s=30, **BRIEF)
        until(lambda: next(own) == {"state": "waiting"})
        served.present()
        states, result = states_until_result(own)
        assert "capturing" in states
        assert result == {"id": call.result()["id"], "decision": "bona_fide", "reason": None}

        break_(served, "controller", "interlock_open")
        seen = []
        until(lambda: seen.append(next(other)) or "device" in seen[-1])
    assert seen[-1] == {"state": "fault", "device": "controller", "code": "interlock_open"}
    assert {event.get("state") for event in seen} <= {"busy", "remove_finger", "ready", "fault"}


def test_a_token_is_needed_on_loopback_too(module_service):
    for client in module_service.anyone, module_service.client("swx_guess"):
        answer = client.post("/capture")
        assert (answer.status_code, answer.json()["code"]) == (401, "unauthorized")
        assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_the_sign_in_page_s_line_makes_a_token_that_is_never_stored(module_service):
    store = "--data-dir", module_service.data_dir
    shown = module_service.anyone.get("/sign-in").json()["command"]
    line = f"{shown} --role kiosk --name door"
    secret = subprocess.check_output(line, shell=True, text=True, cwd="/", env={}).strip()
    client = module_service.client(secret)
    assert client.get("/tokens/me").json()["role"] == "kiosk"
    for path in filter(lambda path: path.is_file(), module_service.data_dir.rglob("*")):
        assert secret.encode() not in path.read_bytes()
    listed = json.loads(command("token", "list", "--json", *store).stdout)
    command("token", "revoke", next(row["id"] for row in listed if row["name"] == "door"), *store)
    assert client.get("/tokens/me").status_code == 401


def test_a_caller_from_elsewhere_is_told_no_paths(module_service):
    answer = module_service.anyone.get("/sign-in", headers={"X-Forwarded-For": "192.0.2.1"})
    assert answer.json()["command"] == "swirbox token create --config FILE"


def test_streams_end_and_a_download_breaks_off_when_their_token_is_revoked(served):
    served.capture(**SHORT)
    export = f"/exports/{served.operator.post('/exports').json()['id']}"
    until(lambda: served.operator.get(export).json()["available"])
    client = served.new_client("operator")
    token_id = client.get("/tokens/me").json()["id"]
    with (
        client.stream("GET", f"{export}/archive") as download,
        client.stream("GET", "/preview") as preview,
        client.stream("GET", "/events") as news,
    ):
        lines = news.iter_lines()
        until(lambda: next(lines).startswith(":"))  # the heartbeat
        served.admin.delete(f"/tokens/{token_id}")
        assert len(list(islice(pictures(preview), 500))) < 500
        assert len(list(islice(lines, 100))) < 100
        time.sleep(2 * TOKEN_CHECK_S)
        with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
            download.read()


def test_many_previews_share_one_picture_and_cost_no_threads(served):
    service = psutil.Process(served.process.pid)
    with ExitStack() as viewers:

        def watch():
            stream = pictures(viewers.enter_context(served.operator.stream("GET", "/preview")))
            return next(stream), stream

        streams = [watch()]
        threads, resident = service.num_threads(), service.memory_info().rss
        streams += [watch() for _ in range(30)]
        assert service.num_threads() < threads + 10
        assert service.memory_info().rss < resident + 30e6


def test_a_dead_light_is_a_fault_with_its_remedy_until_it_is_mended(served):
    served.admin.post("/simulator/faults", json={"device": "swir_1450", "fault": "dead"})
    assert served.operator.post("/capture", json=SHORT).json()["code"] == "light_dead"
    health = served.anyone.get("/health")
    assert (health.status_code, health.json()["device"]) == (503, "swir_1450")
    (fault,) = served.operator.get("/box").json()["faults"]
    assert "Check its supply" in fault["message"] and "Check its supply" in health.json()["detail"]
    assert "swirbox_ready 0.0" in served.operator.get("/metrics").text
    served.present("none")
    served.admin.delete("/simulator/faults")
    served.ready()


def test_a_dim_light_is_named_and_sunlight_is_no_fault(served):
    served.present(ambient=0.9)
    served.operator.post("/capture", json=SHORT | {"timeout_s": 0})
    assert served.anyone.get("/health").is_success
    served.present()
    served.admin.post("/simulator/faults", json={"device": "swir_1450", "fault": "dim"})
    answer = served.capture(**SHORT)
    assert (answer["decision"], answer["reason"]) == ("undecided", "light_drift")
    assert "swir_1450" in answer["quality"][0]["advice"]
    assert served.anyone.get("/health").json()["device"] == "swir_1450"
    (fault,) = served.operator.get("/box").json()["faults"]
    assert re.match(r"it gives 7\d% of its calibrated level", fault["message"])
    metrics = served.operator.get("/metrics").text
    assert 'swirbox_light_level{light="swir_1450"} 0.7' in metrics
    assert "swirbox_calibration_due 1.0" in metrics


def test_a_camera_s_fault_is_not_taken_for_sunlight(served):
    break_(served, "visible", "watermark")  # which makes its dark bright
    assert served.operator.post("/capture", json=SHORT).json()["code"] == "watermark"
    assert served.anyone.get("/health").json()["code"] == "watermark"


@pytest.mark.parametrize(
    ("device", "fault", "code"),
    [("laser_1310", "dead", "light_dead"), ("swir", "low_clip", "clip_changed")],
)
def test_what_an_empty_slot_cannot_show_is_tested_only_when_covered(served, device, fault, code):
    served.admin.post("/simulator/faults", json={"device": device, "fault": fault})
    assert served.operator.post("/capture", json=BRIEF).json()["code"] == code
    served.present("none")
    served.admin.delete("/simulator/faults")
    time.sleep(2.5)  # two tests of the lights
    assert served.anyone.get("/health").json()["device"] == device
    served.present()
    served.ready()


def test_a_camera_that_keeps_losing_a_burst_s_frames_is_a_fault_until_it_stops(served):
    def fails():
        return served.operator.post("/capture", json={"sequence": "at_the_limit"}).json()["device"]

    break_(served, "controller", "fast_clock")
    assert fails() == "swir" and served.anyone.get("/health").is_success
    assert fails() == "swir" == served.anyone.get("/health").json()["device"]
    served.admin.delete("/simulator/faults")
    served.ready()


def test_a_deciding_model_that_does_not_load_is_a_fault_until_another_decides(served):
    (good,) = served.admin.get("/models").json()["items"]
    with Store(served.data_dir) as store, store.writing() as db:  # as if its file had been lost
        row = db.get(InstalledModel, good["id"])
        row.role = "idle"
        db.add(InstalledModel(version="0" * 12, role="deciding", card=row.card))
    until(lambda: served.anyone.get("/health").json().get("device") == "model")
    told = served.anyone.get("/health").json()["detail"]
    assert "Install its file again" in told and str(served.data_dir) not in told
    assert "Install its file again" in served.operator.get("/box").json()["faults"][0]["message"]
    assert served.capture(**SHORT)["decision"] == "undecided"
    served.admin.put(f"/models/{good['id']}", json={"role": "deciding"}).raise_for_status()
    assert served.anyone.get("/health").is_success


def test_a_disk_that_refuses_a_capture_is_a_fault_until_it_has_room(served):
    service, unlimited = psutil.Process(served.process.pid), psutil.RLIM_INFINITY
    service.rlimit(psutil.RLIMIT_FSIZE, (3 << 20, unlimited))  # as a quota, with space to spare
    try:
        assert served.operator.post("/capture").json()["code"] == "disk_full"
        assert "Free some space" in served.anyone.get("/health").json()["detail"]
        assert served.operator.get("/box").json()["faults"][0]["device"] == "disk"
    finally:
        service.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
    served.ready()


def test_one_finger_left_on_the_slot_is_one_attempt(served):
    served.capture(**SHORT)
    again = served.operator.post("/capture", json={"new_finger": True, "timeout_s": 0.2})
    assert again.json()["code"] == "no_finger"
    with ThreadPoolExecutor() as pool:
        call = pool.submit(served.capture, new_finger=True, timeout_s=30, **SHORT)
        for phase, kind in ("remove_finger", "none"), ("waiting", "bona_fide"):
            until(lambda p=phase: served.admin.get("/capture").json().get("phase") == p)
            served.present(kind)
        assert call.result()["id"]


def test_each_kiosk_token_has_only_so_many_attempts(served):
    kiosk, key = served.new_client("kiosk"), {"Idempotency-Key": "first"}
    served.present("none")
    for _ in range(3):  # waiting in vain is no attempt
        assert kiosk.post("/capture", json={"timeout_s": 0}).json()["code"] == "no_finger"
    served.present()
    assert kiosk.post("/capture", headers=key).is_success
    assert kiosk.post("/capture").is_success
    refused = kiosk.post("/capture")
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert kiosk.post("/capture", headers=key).is_success
    taken = served.new_client("kiosk").post("/capture").json()
    row = served.operator.get(f"/captures/{taken['id']}").json()
    assert row["sequence"] == "brief" and row["sha256"]  # as this station's settings say


@pytest.mark.parametrize(
    ("origin", "allowed"), [(FRONTEND, FRONTEND), ("https://evil.example", None)]
)
def test_only_listed_origins_may_call_from_a_browser(module_service, origin, allowed):
    asking = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type,idempotency-key",
    }
    answer = module_service.anyone.options("/capture", headers=asking)
    assert answer.headers.get("Access-Control-Allow-Origin") == allowed
    assert answer.is_success == bool(allowed)


def test_metrics_and_logs_tell_what_happened_and_name_nobody(served):
    subject = {"code": "SECRET-7", "consent": {"form": "v1", "given_on": "2020-01-02"}}
    subject_id = served.operator.post("/subjects", json=subject).json()["id"]
    session = served.operator.post("/sessions", json={"subject_id": subject_id}).json()
    capture = served.capture(session_id=session["id"], label="bona_fide", finger=2, **SHORT)
    served.admin.post("/simulator/faults", json={"device": "swir", "fault": "incomplete_frame"})
    served.operator.post("/capture", json=SHORT)

    families = text_string_to_metric_families(served.operator.get("/metrics").text)
    values = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    assert values["swirbox_capture_failures_total", "incomplete_frame", "swir"] == 1
    assert values["swirbox_bad_frames_total", "incomplete", "swir"] == 1
    counters = served.operator.get("/box").json()["counters"]
    assert values[("swirbox_capture_seconds_count",)] == sum(counters["captures"].values()) > 0
    assert 10 < values["swirbox_temperature_celsius", "swir"] < 30

    until(lambda: any("incomplete_frame" in line for line in served.log))
    assert capture["id"] in [json.loads(line).get("capture_id") for line in served.log]
    assert not any(word in "".join(served.log) for word in ("SECRET-7", subject_id, "swx_"))

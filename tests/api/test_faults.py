"""Each fault fails the capture by name, stores nothing, and mends by itself."""

import psutil
import pytest

from simulators.faults import LASTING, PICTURE_FAULTS
from tests.serving import Served, until


@pytest.mark.parametrize(
    ("device", "fault", "code"),
    [
        ("swir", "drop_frame", "frame_lost"),
        ("visible", "incomplete_frame", "incomplete_frame"),
        ("swir_1450", "dead", "light_dead"),
        ("nir_940", "dead", "light_dead"),
        ("swir", "watermark", "watermark"),
        ("swir", "changed_gain", "gain_changed"),
        ("visible", "flipped", "flipped"),
        ("swir", "swapped", "camera_swapped"),
        ("swir", "unplug", "device_lost"),
        ("visible", "unplug", "device_lost"),
        ("swir", "hang", "driver_hung"),
        ("visible", "crash", "driver_crashed"),
        ("controller", "garbled", "corrupt_reply"),
        ("controller", "reset", "reset"),
        ("controller", "unplug", "device_missing"),
        ("controller", "interlock_open", "interlock_open"),
    ],
)
def test_a_fault_is_named_and_the_box_recovers(served, device, fault, code):
    files = set(served.data_dir.rglob("*.h5"))
    body = {"device": device, "fault": fault, "at_frame": int(fault not in PICTURE_FAULTS)}
    served.operator.post("/simulator/faults", json=body).raise_for_status()
    answer = served.operator.post("/capture", json={"sequence": "no_laser"})
    problem = answer.json()
    assert (answer.status_code, problem["device"], problem["code"]) == (503, device, code)
    assert problem["detail"].startswith(f"{device}: ")
    until(lambda: not served.operator.get("/simulator/state").json()["lights_on"])
    assert set(served.data_dir.rglob("*.h5")) == files
    if fault in ("unplug", "interlock_open"):
        health = served.anyone.get("/health")
        assert (health.status_code, health.json()["device"]) == (503, device)
        assert served.kiosk.post("/capture").status_code == 503
    if fault in ("unplug", "interlock_open", "garbled", *LASTING):
        served.operator.delete("/simulator/faults")
    served.ready().capture(sequence="no_laser")


def test_a_laser_that_dies_in_its_burst_fails_the_capture(served):
    body = {"device": "laser_1310", "fault": "dead", "at_frame": 99}
    served.operator.post("/simulator/faults", json=body)
    assert served.operator.post("/capture").json()["device"] == "laser_1310"


def test_a_dead_presence_light_is_not_taken_for_an_empty_slot(served):
    body = {"device": "swir_1300", "fault": "dead", "now": True}
    served.operator.post("/simulator/faults", json=body)
    assert served.kiosk.post("/capture").json()["code"] == "light_dead"


def test_an_idle_box_notices_a_pulled_cable(served):
    body = {"device": "visible", "fault": "unplug", "now": True}
    served.operator.post("/simulator/faults", json=body)
    until(lambda: served.anyone.get("/health").json().get("device") == "visible")
    assert served.operator.get("/box").json()["faults"][0]["device"] == "visible"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"device": "swirr", "fault": "hang"}, "Did you mean swir"),
        ({"device": "controller", "fault": "dead"}, "interlock_open"),
        ({"device": "swir", "fault": "drop_frame", "now": True}, "cannot strike now"),
    ],
)
def test_an_impossible_fault_is_refused(module_service, body, cause):
    answer = module_service.operator.post("/simulator/faults", json=body)
    assert answer.status_code == 422 and cause in answer.json()["detail"]


def test_a_second_service_on_the_data_directory_is_refused(served):
    children = psutil.Process(served.process.pid).children()
    with pytest.raises(RuntimeError, match="another swirbox service is using"):
        Served(served.data_dir)
    assert psutil.Process(served.process.pid).children() == children
    served.capture(sequence="no_laser")

"""Checking and calibrating a box as users do: by command, over HTTP and in the console."""

import json
import subprocess
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from acquisition.capturefile import CaptureFile
from acquisition.storage.store import Store
from tests.browsing import CHROMIUM, chromium, sign_in, visitor
from tests.serving import SWIRBOX, Served, swirbox

OTHER_BOX = """
cameras.visible = false
lights.swir_1550 = false
lights.swir_1050 = { pin = 11, camera = "swir", on_us = 2000, max_on_us = 9000 }

[cameras.swir]
width = 200
height = 120
roi = { x = 10, y = 30, width = 180, height = 60 }
"""


def break_down(served, device, fault):
    body = {"device": device, "fault": fault, "now": True}
    served.admin.post("/simulator/faults", json=body).raise_for_status()


def test_a_box_with_other_lights_and_frames_is_calibrated_and_captures(tmp_path):
    (tmp_path / "box.toml").write_text(OTHER_BOX)
    (tmp_path / "station.toml").write_text('simulate = true\nprofile = "box.toml"\ndata_dir = "d"')
    options = "--config", tmp_path / "station.toml", "--box-seed", "5"
    made = json.loads(swirbox("calibrate", *options, "--json").stdout)
    lights = {"swir_1050", "swir_1200", "swir_1300", "swir_1450", "laser_1310"}
    assert set(made["followed"]) == lights and made["cameras"]["swir"]["clip"] < 65_535
    with Served(tmp_path / "d", *options) as served:
        capture = served.ready().capture()
        path = f"/captures/{capture['id']}"
        (tmp_path / "c.h5").write_bytes(served.admin.get(f"{path}/file").read())
        bands = served.admin.get(f"{path}/spectrum").json()["bands"]
        sheet = np.frombuffer(served.admin.get(f"{path}/channels.jpg").read(), np.uint8)
    assert (capture["calibration"], capture["quality"]) == (made["id"], [])
    assert [(band["nm"], band["illustrative"]) for band in bands[:2]] == [
        (1050, True),
        (1200, False),
    ]
    assert cv2.imdecode(sheet, 0).shape == (6 * 200, 600)
    stored = CaptureFile(tmp_path / "c.h5")
    assert {name: stored.header.channels[name].on_us for name in lights} == made["on_us"]
    assert stored.corrected("swir_1300")[0, 20:40, 80:120].mean() == pytest.approx(0.35, abs=0.05)


@pytest.mark.system
def test_a_tired_light_is_named_until_the_console_has_calibrated_the_box(served, need):
    need("chromium", CHROMIUM)
    assert served.capture()["decision"] == "bona_fide"
    break_down(served, "swir_1450", "dim")
    tired = served.capture()
    assert (tired["decision"], tired["reason"]) == ("undecided", "light_drift")
    assert "swir_1450 gives 75%" in str(tired)
    assert 'swirbox_light_level{light="swir_1450"} 0.7' in served.admin.get("/metrics").text

    served.present("target")
    with chromium() as browser, visitor(browser, tolerated="/health") as page:
        sign_in(page, served.admin, "/console#box")
        panel = page.get_by_role("region", name="Calibration")
        expect(panel.get_by_role("status")).to_contain_text("calibrate: swir_1450 is at 75%")
        expect(panel.get_by_role("img", name="100% on").first).to_be_visible()
        panel.get_by_role("button", name="Check against the target").click()
        page.get_by_role("dialog").get_by_role("button", name="Check").click()
        found = page.get_by_role("dialog", name="The calibration is off")
        expect(found.locator("tr", has=page.locator(".bad"))).to_contain_text(["1450 gives 75%"])
        page.keyboard.press("Escape")
        panel.get_by_role("button", name="Calibrate").click()
        page.get_by_role("dialog").get_by_role("button", name="Calibrate").click()
        expect(panel).to_contain_text("Calibration 0001-")

    served.present()
    mended = served.capture()
    assert (mended["decision"], mended["calibration"][:5]) == ("bona_fide", "0001-")
    assert served.admin.get("/calibration").json()["due"] is None


def test_a_damaged_or_swapped_file_gives_no_picture(served):
    first, second = (served.capture(sequence="no_laser")["id"] for _ in range(2))
    one, other = (next(served.data_dir.rglob(f"{key}.h5")) for key in (first, second))
    for spoiled in other.read_bytes(), one.read_bytes()[:-1] + b"?":
        one.write_bytes(spoiled)
        for picture in "channels.jpg", "heatmap.png", "spectrum":
            answer = served.admin.get(f"/captures/{first}/{picture}")
            assert answer.status_code == 409 and f"{first}.h5 is damaged" in answer.text
    one.unlink()
    assert served.admin.get(f"/captures/{first}/channels.jpg").status_code == 404


def test_features_are_listed_although_the_profiles_settings_are_wrong(tmp_path):
    (tmp_path / "box.toml").write_text("cameras.swir.settings = { NoSuchThing = 1 }")
    (tmp_path / "station.toml").write_text('simulate = true\nprofile = "box.toml"\ndata_dir = "d"')
    done = swirbox("features", "swir", "--config", tmp_path / "station.toml", "--json")
    assert json.loads(done.stdout)["TriggerInMode"] == "FreeRunning"


def test_a_box_that_a_service_holds_is_left_alone(tmp_path):
    with Store(tmp_path, create=True) as store, store.served():
        done = swirbox("doctor", "--simulate", "--data-dir", tmp_path, check=False)
    assert done.returncode == 1 and "holds the box. Stop it first" in done.stderr


def test_doctor_reports_everything_that_a_bare_computer_lacks(tmp_path, need):
    need("unshare")
    need("a network namespace", subprocess.run(["unshare", "-rn", "true"]).returncode == 0)
    (tmp_path / "box.toml").write_text(f'controller.port = "{tmp_path}/tty"')
    (tmp_path / "station.toml").write_text('profile = "box.toml"\ndata_dir = "d"')
    command = ["unshare", "-rn", SWIRBOX, "doctor", "--config", tmp_path / "station.toml", "--json"]
    command += ["--report", tmp_path / "report.json"]
    done = subprocess.run(command, capture_output=True)
    checks = json.loads(done.stdout)["checks"]
    failed = {(c["device"], c["check"]) for c in checks if c["status"] == "failed"}
    assert done.returncode == 1
    assert json.loads((tmp_path / "report.json").read_text())["checks"] == checks
    assert failed >= {("controller", "present"), ("visible", "present"), ("swir", "producer")}
    assert {c["status"] for c in checks if c["check"] == "light"} == {"skipped"}


def test_a_diagram_shows_every_pulse_in_its_place(tmp_path):
    done = swirbox("sequence", "no_laser", "--out", tmp_path / "s.svg", "--json")
    assert json.loads(done.stdout)["duration_s"] == 0.0904
    bars = ElementTree.parse(tmp_path / "s.svg").iterfind("{*}rect[@class='light']")
    *pulses, _key = ((float(bar.get("x")), float(bar.get("width"))) for bar in bars)
    per_ms = pulses[0][1] / 4
    times_ms = [round((x - pulses[2][0]) / per_ms) for x, _ in pulses]
    assert times_ms == [-10, 20, 0, 10, 25, 35]  # from the first band
    assert [round(width / per_ms) for _, width in pulses] == [4, 4, 2, 2, 3, 3]


@pytest.mark.parametrize(("name", "cause"), [("s.toml", "lacks a dark"), ("nolaser", "no_laser")])
def test_a_bad_sequence_is_refused_with_its_cause(tmp_path, name, cause):
    (tmp_path / "s.toml").write_text("exposure_us.swir = 4000\nchannels.swir_1200.at_us = 0")
    done = swirbox("sequence", name, cwd=tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr

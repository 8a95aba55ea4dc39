"""The bring-up commands, as users run them."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from acquisition.capturefile import CaptureFile
from acquisition.storage.store import Store
from tests.serving import SWIRBOX, Served, swirbox


def test_a_calibrated_box_names_its_calibration_and_still_decides_rightly(tmp_path):
    options = "--simulate", "--data-dir", tmp_path / "data"
    made = json.loads(swirbox("calibrate", *options, "--json").stdout)
    assert made["cameras"]["visible"]["roi"] == {"x": 41, "y": 313, "width": 1200, "height": 400}
    assert all(camera["bad_pixels"] for camera in made["cameras"].values())
    with Served(tmp_path / "data") as service:
        capture = service.ready().capture()
        (tmp_path / "c.h5").write_bytes(service.admin.get(f"/captures/{capture['id']}/file").read())
    shutil.rmtree(tmp_path / "data")
    assert (capture["decision"], capture["calibration"]) == ("bona_fide", made["id"])
    stored = CaptureFile(tmp_path / "c.h5")
    assert stored.header.calibration.id == made["id"]
    assert {name: stored.header.channels[name].on_us for name in made["on_us"]} == made["on_us"]
    assert stored.corrected("visible").shape == (1, 400, 1200)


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
    done = subprocess.run(command, capture_output=True)
    checks = json.loads(done.stdout)["checks"]
    failed = {(c["device"], c["check"]) for c in checks if c["status"] == "failed"}
    assert done.returncode == 1
    assert failed >= {("controller", "present"), ("visible", "present"), ("swir", "producer")}
    assert {c["status"] for c in checks if c["check"] == "light"} == {"skipped"}


def test_a_diagram_shows_every_pulse_in_its_place(tmp_path):
    done = swirbox("sequence", "no_laser", "--out", tmp_path / "s.svg", "--json")
    assert json.loads(done.stdout)["duration_s"] == 0.0904
    bars = ElementTree.parse(tmp_path / "s.svg").iterfind("{*}rect[@class='light']")
    *pulses, _key = ((float(bar.get("x")), float(bar.get("width"))) for bar in bars)
    per_ms = pulses[0][1] / 4
    times_ms = [round((x - pulses[2][0]) / per_ms) for x, _ in pulses]
    assert times_ms == [20, 50, 0, 10, 20, 30]  # from the first band
    assert [round(width / per_ms) for _, width in pulses] == [4, 4, 2, 2, 3, 3]


@pytest.mark.parametrize(("name", "cause"), [("s.toml", "lacks a dark"), ("nolaser", "no_laser")])
def test_a_bad_sequence_is_refused_with_its_cause(tmp_path, name, cause):
    (tmp_path / "s.toml").write_text("exposure_us.swir = 4000\nchannels.swir_1200.at_us = 0")
    done = swirbox("sequence", name, cwd=tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr

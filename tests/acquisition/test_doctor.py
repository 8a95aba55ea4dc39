"""Every check fails for real, on the simulated box. A run is slow, so each has several faults."""

import json
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import permutations

import pytest

from acquisition.bringup import doctor, findings, wiring
from acquisition.bringup.report import report
from acquisition.capture.illumination import in_turn, leds_of
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.storage import calibrations
from devices.profile import load_profile
from simulators import calibrated
from simulators.direct import render
from simulators.faults import Fault
from simulators.scene import FleetBox, Presentation
from simulators.simulator import Simulator


@pytest.fixture(scope="module")
def bench():
    with closing(Simulator(load_profile())) as simulator:
        yield simulator


@pytest.fixture
def examine(bench, tmp_path, monkeypatch):
    """The box stays wired as the paper's, whatever the profile says."""
    monkeypatch.setattr(doctor, "SETTLE_S", 0)
    monkeypatch.setattr(doctor, "STREAM_S", 0)
    bench.mend()
    bench.present(Presentation("target"))

    def examine(changes="", origin="simulated", **options):
        (tmp_path / "box.profile").write_text(changes)
        profile = load_profile(tmp_path / "box.profile")
        make_rig = partial(bench.make_rig.func, profile, *bench.make_rig.args[1:])
        found = {"passed": {}, "failed": {}, "skipped": {}}
        examination = doctor.examine(make_rig, profile, origin, tmp_path, **options)
        (tmp_path / "report").write_text(json.dumps(report(examination, profile, origin)))
        for f in examination.findings:
            found[f.status][f"{f.device} {f.check}"] = f.detail
        return found.values()

    return examine


def laser_frames(bench):
    return sum("laser_1310" in frame.lights for frame in bench.emitted()["swir"])


def test_a_sound_box_passes_and_its_laser_fires_when_asked_and_covered(examine, bench, tmp_path):
    calibrations.save(tmp_path, calibrated.calibrate(FleetBox(load_profile())))
    bench.present(Presentation())
    before = laser_frames(bench)
    passed, failed, skipped = examine(laser=True)
    assert not failed
    assert {f"{light} light" for light in load_profile().lights} <= passed.keys()
    unmade = "visible mtu", "swir mtu", "computer socket buffers"
    assert skipped.keys() == set(unmade)
    assert passed["swir_1450 light"] == "gives 100% of its calibrated light"
    assert laser_frames(bench) == before + 2
    saved = json.loads((tmp_path / "report").read_text())
    for camera in saved["cameras"].values():
        assert "PixelFormat" in camera["features"]
        assert camera["runs"][0][1]["timestamp_us"] > camera["runs"][0][0]["timestamp_us"]
    assert "<RegisterDescription" in saved["cameras"]["swir"]["xml"]
    assert {"python", "swirbox", "pypylon"} <= saved["versions"].keys()


def test_what_has_changed_since_the_calibration_is_named(examine, bench, tmp_path):
    calibrations.save(tmp_path, calibrated.calibrate(FleetBox(load_profile())))
    bench.present(Presentation())
    for fault in ("swir_1550", "dim"), ("swir_1200", "swapped_wires"), ("visible", "flipped"):
        bench.inject(Fault(*fault), now=True)
    _, failed, _ = examine()
    assert "swir_1550 gives 75%" in failed["swir_1550 light"]
    assert "swir_1200 looks like swir_1300, and swir_1300" in failed["swir light order"]
    assert "flipped" in failed["visible dark pattern"]


def test_a_watermark_is_met_whether_it_sets_in_late_or_is_there_already(
    examine, bench, monkeypatch
):
    monkeypatch.setattr(doctor, "STREAM_S", 0.1)
    compare = doctor.DarkPattern.in_dark

    def then_marked(*args):
        bench.inject(Fault("swir", "watermark"), now=True)
        monkeypatch.setattr(doctor, "STREAM_S", 20)
        return compare(*args)

    monkeypatch.setattr(doctor.DarkPattern, "in_dark", then_marked)
    _, failed, skipped = examine("cameras.visible = false")
    assert failed.keys() == {"swir watermark"} and "aravis" in failed["swir watermark"]
    assert "finger" in skipped["swir light order"]
    assert "drawn over" in list(examine("cameras.visible = false"))[1]["swir watermark"]


@pytest.mark.parametrize(
    ("camera", "swapped"),
    [
        ("swir", ()),
        ("swir", ("swir_1200", "swir_1300")),
        ("swir", ("swir_1450", "swir_1550")),
        ("visible", ("visible", "nir_940")),
    ],
)
def test_a_finger_tells_swapped_lights_apart_on_an_uncalibrated_box(camera, swapped):
    box = FleetBox(profile := load_profile(), 7)
    on_us = dict.fromkeys(leds_of(profile, camera), 700)
    plan, wires = in_turn(profile, camera, 4000, on_us, 2), dict(permutations(swapped, 2))
    recording = LiveRecording(Header.of(plan, profile, "simulated", {}))
    for slot, frame in render(plan, Presentation(seed=4), box):
        recording.add(replace(slot, channel=wires.get(slot.channel, slot.channel)), frame)
    status, detail = wiring.light_order(recording, profile)
    assert status == ("failed" if swapped else "passed")
    assert all(f"{name} looks like {other}" in detail for name, other in wires.items())


def test_a_missing_camera_hides_nothing_else_and_an_open_slot_gets_no_laser(
    examine, bench, tmp_path, monkeypatch
):
    bench.present(Presentation("none"))
    bench.inject(Fault("visible", "unplug"), now=True)
    bench.inject(Fault("swir_1450", "dead"), now=True)
    (tmp_path / "rmem_max").write_text("212992\n")
    monkeypatch.setattr(findings, "RMEM_MAX", tmp_path / "rmem_max")
    monkeypatch.setattr(findings, "MIN_FREE_BYTES", 10**18)
    (tmp_path / "bad.toml").write_text("exposure_us.swir = 4000\nchannels.swir_1200.at_us = 0")
    before = laser_frames(bench)
    passed, failed, skipped = examine(origin="hardware", sequences=tmp_path, laser=True)
    remedies = {
        "visible present": "power and network cable",
        "swir_1450 light": "D8",
        "laser_1310 light": "the slot is open",
        "computer socket buffers": "sysctl -w net.core.rmem_max",
        "computer disk": "Free 1 GB",
        "computer sequences": "add the channel swir_dark",
    }
    assert failed.keys() == remedies.keys()
    assert all(remedy in failed[check] for check, remedy in remedies.items())
    assert skipped["nir_940 light"] == skipped["visible triggers"] == "needs visible present"
    assert "swir_1550 light" in passed
    assert laser_frames(bench) == before


def test_wrong_settings_a_warm_sensor_and_a_light_leak(examine, bench):
    bench.present(Presentation("target", ambient=0.1))
    paper = load_profile().cameras["swir"].settings
    before = laser_frames(bench)
    _, failed, skipped = examine(
        'cameras.visible.settings = { TrigerMode = "On" }\n'
        'cameras.swir.temperature_feature = "CoolingPower"\n'  # which reads 38
        "[cameras.swir.settings]\nGevSCPSPacketSize = 576\n"
        + "\n".join(f'{k} = "{v}"' for k, v in paper.items() if k.isalpha())
    )
    checks = "visible features", "swir temperature", "swir packet size", "swir ambient"
    assert failed.keys() == set(checks)
    assert "Did you mean TriggerMode" in failed["visible features"]
    assert "leaks in" in skipped["swir_1200 light"]
    assert "--laser" in skipped["laser_1310 light"]
    assert laser_frames(bench) == before


def test_swapped_pins_are_named(examine):
    passed, failed, skipped = examine(
        "cameras.swir.trigger_pin = 11\nlights.visible.pin = 6\nlights.swir_1200.pin = 4"
    )
    assert failed.keys() == {"swir triggers", "visible light"}
    assert "D11" in failed["swir triggers"] and "D6" in failed["visible light"]
    assert skipped["swir_1200 light"] == "needs swir triggers"
    assert {"nir_940 light", "swir temperature"} <= passed.keys()


def test_cameras_are_still_examined_without_the_controller(examine, bench):
    bench.inject(Fault("controller", "interlock_open"), now=True)
    passed, failed, skipped = examine()
    assert failed.keys() == {"controller present"}
    assert "interlock" in failed["controller present"]
    assert {"visible features", "swir features", "swir temperature"} <= passed.keys()
    assert skipped["swir triggers"] == skipped["visible light"] == "needs the controller"


def test_a_drifting_sensor_has_not_settled():
    status, detail = findings.temperature(24.0, 23.2, {})
    assert status == "failed" and "from 24.0 to 23.2" in detail


@pytest.mark.parametrize(("size", "status"), [(1500, "passed"), (70_000, "failed")])
def test_packets_must_fit_the_link_to_the_camera(size, status):
    loopback = {"GevCurrentIPAddress": str(0x7F000001), "GevSCPSPacketSize": str(size)}
    assert findings.mtu("swir", loopback, "hardware")[0] == status


def test_a_data_directory_that_cannot_be_written_fails(tmp_path):
    (tmp_path / "file").touch()
    assert findings.disk(tmp_path / "file" / "data")[0] == "failed"

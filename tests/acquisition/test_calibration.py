"""Calibration on the scene's own frames, with no driver between."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquisition.bringup import findings, target
from acquisition.capturefile import CaptureFile, Writer
from acquisition.recording.calibration import CameraCalibration
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.storage import calibrations
from devices.profile import Region, load_profile
from devices.sequence import Sequence, load_plans, make_plan
from simulators.direct import render
from simulators.scene import Presentation
from simulators.scene.sensor import sensor
from swirbox.errors import Refusal

PROFILE = load_profile()
PLANS = load_plans(PROFILE)
BANDS = ["swir_1200", "swir_1300", "swir_1450", "swir_1550"]
SWIR = make_plan(
    "swir",
    Sequence(
        exposure_us={"swir": 4000},
        channels={name: {"at_us": 10_000 * n} for n, name in enumerate(["swir_dark", *BANDS])},
    ),
    PROFILE,
)


class Direct:
    def __init__(self, presentation, spoil=None):
        self.devices = {"swir": {"serial": "S1"}}
        self.presentation, self.spoil = presentation, spoil

    def run(self, plan):
        assert "laser_1310" not in plan.sequence.channels
        self.presentation = replace(self.presentation, seed=self.presentation.seed + 1)
        for slot, frame in render(plan, self.presentation):
            if self.spoil:
                self.spoil(slot, frame.pixels)
            yield slot, frame


def swir_only(on_us=None, **changes):
    """The small camera alone, which is quick. tests/api/test_bringup.py has the whole box."""
    lights = {name: PROFILE.lights[name] for name in BANDS}
    if on_us:
        lights = {name: light.model_copy(update={"on_us": on_us}) for name, light in lights.items()}
    cameras = {"swir": PROFILE.cameras["swir"].model_copy(update=changes)}
    return PROFILE.model_copy(update={"cameras": cameras, "lights": lights})


def measure(kind="target", profile=None, spoil=None, ambient=0, **options):
    box = Direct(Presentation(kind, ambient=ambient), spoil)
    return target.measure(box, profile or swir_only(), [SWIR], "simulated", **options)


def take(calibration, kind="target"):
    plan = calibration.plan(SWIR, PROFILE) if calibration else SWIR
    recording = LiveRecording(Header.of(plan, PROFILE, "simulated", {}, calibration))
    for arrival in render(plan, Presentation(kind, seed=99)):
        recording.add(*arrival)
    return recording


@pytest.fixture(scope="module")
def calibration():
    return measure()


@pytest.mark.parametrize("band", BANDS)
def test_the_target_comes_out_flat_at_the_same_scale(calibration, band):
    before, after = take(None).corrected(band), take(calibration).corrected(band)
    assert before.std() / before.mean() > 0.05
    assert after.std() / after.mean() < 0.006
    assert after.mean() == pytest.approx(before.mean(), rel=0.002)


def test_exactly_the_sensors_bad_pixels_are_found_and_repaired(calibration):
    truth = np.zeros((256, 320), bool)
    truth.flat[sensor("swir")._bad] = True
    truth = truth[PROFILE.cameras["swir"].roi.slices]
    assert truth.any()
    assert np.array_equal(calibration.cameras["swir"].response == 0, truth)
    assert not take(None).corrected("swir_1300")[0, truth].any()
    after = take(calibration).corrected("swir_1300")[0]
    assert after[truth] == pytest.approx(after.mean(), rel=0.02)


def test_a_flickering_pixel_is_bad():
    rng = np.random.default_rng(0)

    def flicker(slot, pixels):
        pixels[100, 100] += rng.choice([0, 1500]).astype(np.uint16)

    assert measure(spoil=flicker).cameras["swir"].response[100 - 78, 100 - 10] == 0


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 6)), max_size=8))
def test_repair_draws_on_good_pixels_only_even_in_clusters_and_corners(bad):
    response, frames = np.full((6, 7), 128, np.uint8), np.full((2, 6, 7), 0.5, np.float32)
    for y, x in bad:
        response[y, x], frames[:, y, x] = 0, 99
    CameraCalibration("", Region(x=0, y=0, width=7, height=6), 0, response).repair(frames)
    assert frames == pytest.approx(0.5)


def test_the_slot_and_on_times_are_found_from_a_profile_that_has_them_wrong(calibration):
    # 4000 us saturates two of the bands.
    found = measure(profile=swir_only(4000, roi=Region(x=0, y=0, width=280, height=90)))
    assert found.cameras["swir"].roi == Region(x=20, y=83, width=280, height=90)
    assert 0.19 < found.cameras["swir"].max_dark < 0.21
    for band in BANDS:
        assert found.lights[band].on_us == calibration.lights[band].on_us


def test_other_on_times_keep_the_scale_and_stay_within_the_exposure():
    brighter = measure(reflectance=0.75)
    assert [brighter.lights[band].on_us for band in BANDS] == [2900, 2900, 4000, 4000]
    before, after = take(None, "bona_fide"), take(brighter, "bona_fide")
    for band in BANDS:
        plain = after.corrected(band, flat=False).mean()
        assert plain == pytest.approx(before.corrected(band).mean(), rel=0.005)


def test_a_sequence_keeps_its_own_on_times_and_takes_what_it_has_room_for(calibration):
    channels = SWIR.sequence.model_dump()["channels"]
    channels["swir_1200"]["on_us"] = 500
    profile = swir_only(1000)
    short = make_plan("short", Sequence(exposure_us={"swir": 2500}, channels=channels), profile)
    on_us = [slot.on_us for slot in calibration.plan(short, profile).slots]
    assert on_us == [0, 500, calibration.lights["swir_1300"].on_us, 2500, 2500]


def smudge(slot, pixels):
    if slot.on_us:
        pixels[120:132, 150:162] -= 5000


@pytest.mark.parametrize(
    ("conditions", "code"),
    [
        ({"kind": "none"}, "no_target"),
        ({"kind": "bona_fide"}, "no_target"),
        ({"kind": "fakefinger/dental_material"}, "no_target"),
        ({"spoil": smudge}, "no_target"),
        ({"ambient": 0.1}, "light_leak"),
        # Even where the finger fills the region.
        (
            {"kind": "bona_fide", "profile": swir_only(roi=Region(x=0, y=0, width=120, height=40))},
            "no_target",
        ),
    ],
)
def test_anything_but_a_clean_target_in_the_dark_is_refused(conditions, code):
    with pytest.raises(Refusal) as caught:
        measure(**conditions)
    assert caught.value.code == code


def test_a_capture_file_is_raw_and_corrects_itself(calibration, tmp_path):
    live = take(calibration, "bona_fide")
    arrivals = list(render(calibration.plan(SWIR, PROFILE), Presentation(seed=99)))
    (tmp_path / "c.h5").touch()
    with Writer(tmp_path / "c.h5", live.header) as writer:
        for arrival in arrivals:
            writer.add(*arrival)
    stored = CaptureFile(tmp_path / "c.h5")
    assert stored.header == live.header
    for slot, frame in arrivals:
        assert np.array_equal(stored.raw(slot.channel)[0], frame.pixels)
        assert np.array_equal(stored.corrected(slot.channel), live.corrected(slot.channel))


def test_the_newest_calibration_of_these_very_cameras_is_used(calibration, tmp_path):
    first, second = (calibrations.save(tmp_path, calibration) for _ in range(2))
    other = {"swir": replace(calibration.cameras["swir"], serial="S2")}
    calibrations.save(tmp_path, replace(calibration, cameras=other))
    assert (first.id[:5], second.id[:5]) == ("0001-", "0002-")
    assert len(list((tmp_path / "calibrations").iterdir())) == 3

    found, passed_over = calibrations.newest(tmp_path, swir_only(serial="S1"), "simulated")
    assert found == second and "it is of camera S2" in passed_over[0]
    for profile, origin in [
        (swir_only(serial="S3"), "simulated"),
        (swir_only(serial="S1"), "hardware"),
        (swir_only(roi=Region(x=0, y=0, width=200, height=100)), "simulated"),
        (PROFILE, "simulated"),
    ]:
        (status, _), found = findings.calibration(tmp_path, profile, origin)
        assert (status, found) == ("failed", None)


def test_a_damaged_calibration_is_an_error_until_there_is_a_newer(calibration, tmp_path):
    calibrations.save(tmp_path, calibration)
    path = tmp_path / "calibrations" / f"{calibrations.save(tmp_path, calibration).id}.h5"
    data = bytearray(path.read_bytes())
    data[data.index(calibration.cameras["swir"].response[50].tobytes())] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="swirbox calibrate"):
        calibrations.newest(tmp_path, swir_only(), "simulated")
    newer = calibrations.save(tmp_path, calibration)
    assert calibrations.newest(tmp_path, swir_only(), "simulated") == (newer, [])

"""Calibration and inspection on the scene's own frames, with no driver between."""

from dataclasses import replace
from functools import cache
from itertools import permutations

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquisition.bringup import findings, target
from acquisition.capture import quality
from acquisition.capture.inspection import inspect, probe
from acquisition.capture.presence import record
from acquisition.capture.writer import Writer
from acquisition.capturefile import CaptureFile, Damaged
from acquisition.recording import drift
from acquisition.recording.calibration import CameraCalibration
from acquisition.storage import calibrations, files
from devices.camera import Frame
from devices.profile import Region, load_profile, profile_of
from devices.sequence import Sequence, load_plans, make_plan, narrow
from simulators import calibrated
from simulators.artefacts import spoil
from simulators.direct import DirectBox
from simulators.scene import FleetBox, Presentation
from swirbox.errors import Refusal

BANDS = ["swir_1200", "swir_1300", "swir_1450", "swir_1550"]
LASER = "laser_1310"
HOUR_S = 3600


def swir_only(on_us=None, **changes):
    """The small camera alone, which is quick."""
    lights = {name: {"on_us": on_us} for name in BANDS if on_us}
    return profile_of({"cameras": {"visible": False, "swir": changes}, "lights": lights})


PROFILE = swir_only()


@cache
def fleet(seed, whole=False):
    return FleetBox(load_profile() if whole else PROFILE, seed)


class Spoiled(DirectBox):
    def __init__(self, box, presentation, change=None, t_s=0):
        super().__init__(box, presentation, t_s)
        self.devices = {name: {"serial": "S1"} for name in self.devices}
        self.change, self.shone = change or (lambda slot, pixels: pixels), set()

    def run(self, plan):
        self.shone |= plan.lights.keys()
        for slot, frame in super().run(plan):
            yield slot, replace(frame, pixels=self.change(slot, frame.pixels))


def measure(kind="target", profile=PROFILE, change=None, ambient=0, **options):
    box = Spoiled(fleet(None), Presentation(kind, ambient=ambient), change)
    try:
        return target.measure(box, profile, load_plans(profile).values(), "simulated", **options)
    except Refusal:
        assert LASER not in box.shone
        raise


def take(calibration, kind="target", box=None, change=None, t_s=100, **presented):
    box = box or fleet(None)
    profile = calibration.profile(box.profile) if calibration else box.profile
    plan = narrow(load_plans(profile)["default"], dict.fromkeys(profile.lights, 8), profile)
    plan = calibration.plan(plan, profile) if calibration else plan
    direct = Spoiled(box, Presentation(kind, seed=99, **presented), change, t_s)
    return record(direct, plan, profile, calibration)


def inspected(box, *args, **options):
    calibration = calibrated.calibrate(box)
    return inspect(take(calibration, *args, box=box, **options), calibration.profile(box.profile))


@pytest.fixture(scope="module")
def calibration():
    return measure()


def test_the_target_comes_out_flat_at_its_reflectance(calibration):
    before, after = take(None), take(calibration)
    for band in BANDS:
        plain, evened = before.corrected(band), after.corrected(band)
        assert plain.std() / plain.mean() > 0.05
        assert evened.std() / evened.mean() < 0.006
        assert evened.mean() == pytest.approx(0.5, rel=0.003)
    assert after.corrected(LASER)[:, 40:60, 140:160].mean() == pytest.approx(0.48, rel=0.08)


def test_a_finger_reads_the_same_on_every_box_warm_or_cold():
    def reading(seed, t_s):
        recording = take(calibrated.calibrate(fleet(seed)), "bona_fide", fleet(seed), t_s=t_s)
        return [recording.corrected(name).mean() for name in [*BANDS, LASER]]

    *bands, laser = reading(None, 0)
    for seed, t_s in (1, 0), (2, HOUR_S), (3, 500 * HOUR_S):
        *own_bands, own_laser = reading(seed, t_s)
        assert own_bands == pytest.approx(bands, rel=0.01)
        assert own_laser == pytest.approx(laser, rel=0.05)


def test_a_model_of_an_earlier_correction_is_shown_that_one():
    brighter = measure(reflectance=0.75)
    assert [brighter.lights[band].on_us for band in BANDS] == [2900, 2900, 4000, 4000]
    before, after = take(None, "bona_fide").sample(), take(brighter, "bona_fide").sample()
    assert (before.correction, after.correction) == ("plain", "reflectance")
    assert after.channels == before.channels
    for name in *BANDS, LASER:
        plain = after.view("plain").read(name)
        assert plain.mean() == pytest.approx(before.read(name).mean(), rel=0.02)
    assert after.view("flat_field").read(LASER) == pytest.approx(plain, rel=0.1, abs=1e-3)


def test_exactly_the_sensors_bad_pixels_are_found_and_repaired(calibration):
    truth = np.zeros((256, 320), bool)
    truth.flat[fleet(None).sensors["swir"].bad] = True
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
        return pixels

    assert measure(change=flicker).cameras["swir"].response[100 - 78, 100 - 10] == 0


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 6)), max_size=8))
def test_repair_draws_on_good_pixels_only_even_in_clusters_and_corners(bad):
    response, frames = np.full((6, 7), 128, np.uint8), np.full((2, 6, 7), 0.5, np.float32)
    for y, x in bad:
        response[y, x], frames[:, y, x] = 0, 99
    CameraCalibration("", Region(x=0, y=0, width=7, height=6), 0, response).repair(frames)
    assert frames == pytest.approx(0.5)


def test_the_slot_and_on_times_are_found_from_a_profile_that_has_them_wrong(calibration):
    # 4000 us saturates two of the bands.
    found = measure(profile=swir_only(4000, roi={"x": 0, "y": 0, "width": 280, "height": 90}))
    assert found.cameras["swir"].roi == Region(x=20, y=83, width=280, height=90)
    assert 0.19 < found.cameras["swir"].max_dark < 0.21
    for band in BANDS:
        assert found.lights[band].on_us == calibration.lights[band].on_us


def test_a_low_clip_is_measured_kept_clear_of_and_reported(calibration):
    def clipped(slot, pixels):
        return pixels.clip(0, 35_300)

    low = measure(change=clipped)
    assert (low.cameras["swir"].clip, calibration.cameras["swir"].clip) == (35_300, 65_535)
    target_now = take(low, change=clipped)
    assert target_now.corrected("swir_1300").mean() == pytest.approx(0.5, rel=0.003)
    assert quality.of_frames(target_now, PROFILE) == []
    for unaware in calibration, None:
        assert quality.saturated(take(unaware, change=clipped), "swir_1300") > 0.98


def test_a_sequence_keeps_its_own_on_times_and_takes_what_it_has_room_for(calibration):
    channels = {name: {"at_us": 10_100 * n} for n, name in enumerate(["swir_dark", *BANDS, LASER])}
    channels["swir_1200"]["on_us"] = 500
    lights = {key: {"on_us": 1000} for key in [*BANDS, LASER]}
    profile = profile_of({"lights": lights})
    short = make_plan("short", Sequence(exposure_us={"swir": 2500}, channels=channels), profile)
    on_us = [slot.on_us for slot in calibration.plan(short, profile).slots]
    assert on_us == [0, 500, calibration.lights["swir_1300"].on_us, 2500, 2500, 1000]


def smudge(slot, pixels):
    pixels[120:132, 150:162] -= 5000 if slot.on_us else 0
    return pixels


@pytest.mark.parametrize(
    ("conditions", "code"),
    [
        ({"kind": "none"}, "no_target"),
        ({"kind": "bona_fide"}, "no_target"),
        ({"kind": "fakefinger/dental_material"}, "no_target"),
        ({"change": smudge}, "no_target"),
        ({"ambient": 0.1}, "light_leak"),
        # Even where the finger fills the region.
        (
            {"kind": "bona_fide", "profile": swir_only(roi={"width": 120, "height": 40})},
            "no_target",
        ),
    ],
)
def test_anything_but_a_clean_target_in_the_dark_is_refused_and_gets_no_laser(conditions, code):
    with pytest.raises(Refusal) as caught:
        measure(**conditions)
    assert caught.value.code == code


def dimmed(light, share, from_frame=0):
    darks = []

    def change(slot, pixels):
        darks.extend([] if slot.on_us else [pixels.astype(float)])
        dim = darks[0] + share * (pixels - darks[0])
        return (
            dim.round().astype(np.uint16)
            if slot.channel == light and slot.index >= from_frame
            else pixels
        )

    return change


def test_a_tired_light_is_corrected_and_past_the_limit_it_is_named(calibration):
    fresh = take(calibration, "bona_fide").corrected("swir_1450").mean()
    for share, failed, due in (0.95, [], 0), (0.87, [], 1), (0.75, ["light_drift"], 1):
        recording = take(calibration, "bona_fide", change=dimmed("swir_1450", share))
        found = inspect(recording, PROFILE)
        assert recording.corrected("swir_1450").mean() == pytest.approx(fresh, rel=0.005)
        assert found.light_levels["swir_1450"] == pytest.approx(share, abs=0.004)
        assert (found.quality, drift.due(found.light_levels)) == (failed, ["swir_1450"] * due)
    assert "swir_1450 gives 75%" in drift.advice(found.light_levels)


def test_a_laser_that_fades_during_its_burst_is_named_and_room_light_blames_no_light():
    faded = inspected(fleet(None), "bona_fide", change=dimmed(LASER, 0.75, from_frame=4))
    assert drift.past_limit(faded.light_levels) == [LASER]
    for ambient in 0.1, 0.7, 5:
        assert "light_drift" not in inspected(fleet(None), "bona_fide", ambient=ambient).quality
    blinded = inspected(fleet(None), "bona_fide", ambient=5)
    assert [(fault.device, fault.code) for fault in blinded.faults] == [("swir", "light_leak")]


def test_calibrating_a_tired_light_changes_none_of_a_finger_s_views(calibration, tmp_path):
    tired = dimmed("swir_1450", 0.75)
    calibrations.save(tmp_path, measure(change=tired).after(calibration))
    again, _ = calibrations.newest(tmp_path, PROFILE, "simulated")
    before, after = take(calibration, "bona_fide"), take(again, "bona_fide", change=tired)
    for correction in before.corrections:
        then, now = (r.corrected("swir_1450", correction=correction) for r in (before, after))
        assert now.mean() == pytest.approx(then.mean(), rel=0.01)


def test_nothing_on_the_slot_moves_the_reference():
    def glint(slot, pixels):
        pixels[72:78, 10:80] += 9000 if slot.on_us else 0
        return pixels

    for shown in (
        inspected(fleet(None), "none"),
        inspected(fleet(None), "target"),
        inspected(fleet(None), "bona_fide", offset_mm=6, defocus_mm=10),
        inspected(fleet(None), "bona_fide", change=glint),
    ):
        assert [shown.light_levels[band] for band in BANDS] == pytest.approx([1] * 4, abs=0.004)
        assert shown.light_levels[LASER] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("camera", ["swir", "visible"])
def test_each_dark_proves_its_camera(camera):
    box = fleet(1, whole=True)
    calibration, full_scale = calibrated.calibrate(box), box.sensors[camera].full_scale
    dark = take(calibration, "none", box).raw(f"{camera}_dark")[0]

    def faults(change, t_s=0, ambient=0):
        def own(slot, pixels):
            return change(pixels) if slot.camera == camera else pixels

        direct = Spoiled(box, Presentation("none", ambient=ambient), own, t_s)
        lights = {n: x for n, x in box.profile.lights.items() if x.camera == camera}
        profile = box.profile.model_copy(update={"lights": lights})
        return [(fault.device, fault.code) for fault in probe(direct, profile, calibration)]

    for fault, code in {
        "watermark": "watermark",
        "changed_gain": "gain_changed",
        "flipped": "flipped",
        "swapped": "camera_swapped",
    }.items():
        spoiled = faults(lambda p, fault=fault: spoil(p, {fault}, full_scale, lambda: dark))
        assert spoiled == [(camera, code)]
    assert faults(np.flipud) == [(camera, "flipped")]
    assert faults(np.copy, t_s=10 * HOUR_S) == faults(np.copy, ambient=0.1) == []
    if camera == "swir":
        assert faults(lambda p: p.clip(2000) - 2000) == [(camera, "dark_changed")]


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("changed_gain", "gain_changed"),
        ("flipped", "flipped"),
        ("swapped", "camera_swapped"),
        ("low_clip", "clip_changed"),
    ],
)
def test_a_camera_that_changes_after_its_dark_fails_the_capture(fault, code):
    dark = take(None, "none").raw("swir_dark")[0]

    def change(slot, pixels):
        return spoil(pixels, {fault}, 65_535, lambda: dark) if slot.on_us else pixels

    found = inspected(fleet(None), "bona_fide", change=change)
    assert [(fault.device, fault.code) for fault in found.faults] == [("swir", code)]


def test_lights_that_were_swapped_since_the_calibration_fail_the_capture(calibration):
    right, wires = take(calibration, "bona_fide"), dict(permutations(["swir_1450", "swir_1550"]))

    def change(slot, pixels):
        return right.raw(wires[slot.channel])[0] if slot.channel in wires else pixels

    (fault,) = inspect(take(calibration, "bona_fide", change=change), PROFILE).faults
    assert fault.code == "lights_swapped" and all(name in str(fault) for name in wires)


def test_noise_on_a_faint_rim_is_not_taken_for_drift():
    box = FleetBox(profile_of({"cameras": {"visible": False}, "lights": {LASER: {"on_us": 700}}}))
    levels = [inspected(box, "bona_fide", t_s=t_s).light_levels[LASER] for t_s in range(5)]
    assert levels == [1] * 5


def test_a_warm_box_passes_every_check():
    for seed in 1, 2, 3:
        found = inspected(fleet(seed), "bona_fide", t_s=10 * HOUR_S)
        assert (found.faults, found.quality, drift.due(found.light_levels)) == ([], [], [])


@pytest.fixture
def stored(calibration, tmp_path):
    live = take(calibration, "bona_fide")
    (path := tmp_path / f"{live.header.id}.h5").touch()
    with Writer(path, live.header) as writer:
        for slot in live.header.plan(PROFILE).slots:
            writer.add(slot, Frame(live.raw(slot.channel)[slot.index], 1, 0))
    return live, path


def test_a_capture_file_is_raw_and_corrects_itself(stored):
    live, path = stored
    file = CaptureFile(path, files.crc32(path))
    assert file.header == live.header
    for channel in live.header.channels:
        assert np.array_equal(file.raw(channel), live.raw(channel))
        assert np.array_equal(file.corrected(channel), live.corrected(channel))
    read_back = Spoiled(fleet(None), Presentation(), lambda slot, pixels: pixels[::-1])
    assert probe(read_back, PROFILE, file.header.calibration)[0].code == "flipped"


def test_a_damaged_or_swapped_capture_file_is_named(stored):
    _, path = stored
    whole, crc32 = path.read_bytes(), files.crc32(path)
    other = path.with_name(f"{'0' * 32}.h5")
    other.write_bytes(whole)
    with pytest.raises(Damaged, match=f"{other}.* holds capture {path.stem}"):
        CaptureFile(other)
    with h5py.File(path) as file:
        at = file["channels"][LASER].id.get_chunk_info(2).byte_offset + 900
    for spoiled in b"", whole[:5000], whole[:-9], whole[:at] + bytes(9) + whole[at + 9 :]:
        path.write_bytes(spoiled)
        with pytest.raises(Damaged, match=path.name):
            CaptureFile(path).raw(LASER)
    path.write_bytes(whole.replace(b"default", b"defaulx"))
    with pytest.raises(Damaged, match="checksum"):
        CaptureFile(path, crc32)
    file = CaptureFile(path)
    path.unlink()
    with pytest.raises(FileNotFoundError):
        file.raw(LASER)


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
        (swir_only(roi={"width": 200}), "simulated"),
        (swir_only(height=300), "simulated"),
        (load_profile(), "simulated"),
    ]:
        (status, _), found = findings.calibration(tmp_path, profile, origin)
        assert (status, found) == ("failed", None)
    assert calibrated.in_force(tmp_path, fleet(None)).id.startswith("0003-")
    assert calibrated.in_force(tmp_path, fleet(1)).id == "simulated-1"


def test_a_damaged_calibration_is_an_error_until_there_is_a_newer(calibration, tmp_path):
    calibrations.save(tmp_path, calibration)
    path = tmp_path / "calibrations" / f"{calibrations.save(tmp_path, calibration).id}.h5"
    data = bytearray(path.read_bytes())
    assert calibrations.problems(tmp_path) == []
    data[data.index(calibration.cameras["swir"].response[50].tobytes())] ^= 1
    for spoiled in data, data[:-100]:
        path.write_bytes(spoiled)
        with pytest.raises(ValueError, match="swirbox calibrate"):
            calibrations.newest(tmp_path, PROFILE, "simulated")
        assert [path.name in problem for problem in calibrations.problems(tmp_path)] == [True]
    newer = calibrations.save(tmp_path, calibration)
    assert calibrations.newest(tmp_path, PROFILE, "simulated") == (newer, [])

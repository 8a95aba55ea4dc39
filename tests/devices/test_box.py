"""The supervised rig on the simulated box, with every frame held against what the sensor sent."""

from contextlib import closing, contextmanager
from itertools import islice, pairwise

import numpy as np
import pytest
from isal.isal_zlib import crc32

from devices.box import Box
from devices.errors import DeviceError, FrameError
from devices.profile import profile_of
from devices.sequence import Sequence, load_plans, make_plan, narrow
from simulators import avr
from simulators.faults import Fault
from simulators.scene import FleetBox
from simulators.simulator import Simulator
from tests.serving import until

SMALL = {"width": 328, "height": 160, "roi": {"x": 14, "y": 30, "width": 300, "height": 100}}
PROFILE = profile_of({"cameras": {"visible": SMALL}})
PLANS = load_plans(PROFILE)


@contextmanager
def started(simulator):
    with closing(Box(simulator.make_rig)) as box:
        assert box.tried.wait(60)
        yield box


@pytest.fixture(scope="module")
def bench():
    with closing(Simulator(PROFILE)) as simulator, started(simulator) as box:
        assert not box.faults
        yield simulator, box


def assert_true_frames(simulator, box, plan):
    arrivals = list(box.run(plan))
    assert [slot for slot, _ in arrivals] == list(plan.slots)
    for camera, emitted in simulator.emitted().items():
        own = [(slot, frame) for slot, frame in arrivals if slot.camera == camera]
        assert [((s.channel,) if s.on_us else (), crc32(f.pixels)) for s, f in own] == [
            (truth.lights, truth.crc32) for truth in emitted[len(emitted) - len(own) :]
        ]
    return arrivals


def test_every_frame_is_the_one_that_its_light_made(bench):
    assert_true_frames(*bench, PLANS["default"])


def test_a_table_that_ends_early_is_not_followed_before_its_camera_is_free(bench, simulator):
    simulator.inject(Fault("controller", "fast_clock"), now=True)
    slow = PROFILE.cameras["swir"].model_copy(update={"min_period_us": 200_000})
    profile = PROFILE.model_copy(update={"cameras": PROFILE.cameras | {"swir": slow}})
    channels = {"swir_dark": {"at_us": 0, "frames": 2, "period_us": 202_000}}
    sequence = Sequence(exposure_us={"swir": 2000}, channels=channels)
    plan = make_plan("look", sequence, profile, ends_early=True)
    times_us = [f.timestamp_us for _ in range(2) for _, f in assert_true_frames(*bench, plan)]
    assert plan.duration_s == 0.2041 and min(np.diff(times_us)) >= 200_000


def test_frame_ids_may_wrap(bench):
    bench[0].inject(Fault("swir", "id_wrap"))
    arrivals = assert_true_frames(*bench, PLANS["no_laser"])
    assert (65535, 1) in pairwise(frame.id for slot, frame in arrivals if slot.camera == "swir")


@pytest.mark.parametrize("camera", ["swir", "visible"])
@pytest.mark.parametrize(
    ("faults", "code", "place"),
    [
        ({"drop_frame": 1}, "frame_lost", "frame 2 of"),
        # Where frames are evenly spaced, only the count tells that the first was lost.
        ({"drop_frame": 0}, {"swir": "frame_mistimed", "visible": "frame_missing"}, "frame 3 of"),
        ({"incomplete_frame": 1}, "incomplete_frame", "frame 2 of"),
        ({"stale_frame": 0}, "frame_mistimed", "frame 2 of"),
        ({"stale_frame": 2}, "frame_stale", "frame 3 of"),
        ({"extra_frame": 0}, "frame_mistimed", "frame 2 of"),
        ({"ignored_trigger": 1}, "frame_mistimed", "frame 2 of"),
        # The count is right and the ids are in order: only the time stamps tell.
        ({"extra_frame": 0, "ignored_trigger": 2}, "frame_mistimed", "frame 2 of"),
    ],
)
def test_a_frame_that_cannot_be_proven_fails_the_run_and_not_the_next(
    bench, camera, faults, code, place
):
    simulator, box = bench
    for fault, at_frame in faults.items():
        simulator.inject(Fault(camera, fault, at_frame))
    with pytest.raises(FrameError, match=f"^{camera}: {place}") as caught:
        list(box.run(PLANS["no_laser"]))
    assert caught.value.code == (code[camera] if isinstance(code, dict) else code)
    assert_true_frames(simulator, box, PLANS["no_laser"])
    assert box.restarts == 0


@pytest.fixture
def simulator(bench):
    yield bench[0]
    bench[0].mend()


def test_sequences_survive_a_fast_clock_and_one_at_the_limit_is_blamed(bench, simulator):
    simulator.inject(Fault("controller", "fast_clock"), now=True)
    assert_true_frames(*bench, PLANS["no_laser"])
    channels = {"swir_dark": {"at_us": 0, "frames": 3, "period_us": 10_000}}
    tight = make_plan("tight", Sequence(exposure_us={"swir": 4000}, channels=channels), PROFILE)
    with pytest.raises(FrameError, match=r"Space the frames out.*clock.*needs 10100"):
        list(bench[1].run(tight))


def test_runs_back_to_back_keep_to_a_light_s_duty(bench):
    simulator, box = bench
    light = PROFILE.lights["swir_1300"].model_copy(update={"max_duty": 0.01, "duty_window_s": 0.5})
    profile = PROFILE.model_copy(update={"lights": PROFILE.lights | {"swir_1300": light}})
    plan = narrow(PLANS["default"], {"swir_1300": 1}, profile)
    for _ in range(4):
        list(box.run(plan))
    shone = [(e.t_us, light.on_us) for e in simulator.emitted()["swir"][-8:] if e.lights]
    assert len(shone) == 4 and light.duty(shone) <= 0.01


def test_lasting_faults_change_the_picture_as_their_names_say(bench, simulator):
    def pictures(device=None, fault=None):
        simulator.mend()
        if device:
            simulator.inject(Fault(device, fault), now=True)
        plan = narrow(PLANS["default"], {"swir_1300": 1, "swir_1450": 1}, PROFILE)
        return [frame.pixels.astype(float) for _, frame in bench[1].run(plan)]

    def lit(dark, bright, _):
        return (bright - dark).mean()

    def likeness(one, other):
        return np.corrcoef(one.ravel(), other.ravel())[0, 1]

    dark, *_ = sound = pictures()
    assert lit(*pictures("swir_1300", "dim")) == pytest.approx(0.75 * lit(*sound), rel=0.02)
    assert lit(*pictures("swir_1300", "swapped_wires")) < 0.3 * lit(*sound)
    assert pictures("swir", "changed_gain")[0].mean() == pytest.approx(1.2 * dark.mean(), rel=0.01)
    assert likeness(pictures("swir", "flipped")[0], dark[:, ::-1]) > 0.99
    assert abs(likeness(pictures("swir", "swapped")[0], dark)) < 0.1
    assert pictures("swir", "low_clip")[1].max() == 35_300
    assert 0.001 < np.mean(pictures("swir", "watermark")[0] > dark + 9000) < 0.05


def test_breaking_off_a_run_turns_the_lights_off(bench):
    simulator, box = bench
    with closing(box.run(PLANS["default"])) as frames:
        list(islice(frames, 10))
    assert not any(simulator.state()["lights_on"] for _ in range(200))
    assert_true_frames(simulator, box, PLANS["no_laser"])


def test_the_lights_are_off_by_the_time_that_a_crash_is_reported(bench):
    simulator, box = bench
    simulator.inject(Fault("swir", "crash"))
    with pytest.raises(DeviceError, match="crashed"):
        list(box.run(PLANS["default"]))
    assert not any(simulator.state()["lights_on"] for _ in range(200))


def test_a_box_with_devices_missing_names_them_all_and_recovers():
    with closing(Simulator(PROFILE)) as simulator:
        for device in "controller", "visible", "swir":
            simulator.inject(Fault(device, "unplug"), now=True)
        with started(simulator) as box:
            assert {(fault.device, fault.code) for fault in box.faults} == {
                (device, "device_missing") for device in ("controller", "visible", "swir")
            }
            with pytest.raises(DeviceError, match="controller"):
                list(box.run(PLANS["no_laser"]))
            simulator.mend()
            until(lambda: not box.faults)
            assert_true_frames(simulator, box, PLANS["no_laser"])


def test_the_simulator_follows_a_box_with_other_lights_frames_and_serial_numbers():
    def camera(serial, width):
        roi = {"x": 8, "y": 10, "width": width - 16, "height": (width - 16) // 3}
        return {"serial": serial, "width": width, "height": 150, "roi": roi}

    added = {"pin": 10, "camera": "swir", "on_us": 5000, "max_on_us": 5000}
    profile = profile_of(
        {
            "cameras": {"visible": camera("21", 256), "swir": camera("22", 400)},
            "lights": {"laser_1310": False, "swir_1300": False, "nir_1020": added},
        }
    )
    with closing(Simulator(profile, box_seed=3)) as simulator, started(simulator) as box:
        arrivals = assert_true_frames(simulator, box, load_plans(profile)["default"])
        assert [box.devices[name]["serial"] for name in profile.cameras] == ["21", "22"]
    frames = {slot.channel: frame for slot, frame in arrivals}
    assert frames["nir_1020"].pixels.shape == (150, 400)
    assert frames["nir_1020"].pixels.mean() > frames["swir_dark"].pixels.mean() + 1000
    period_us = frames["swir_1200"].timestamp_us - frames["swir_dark"].timestamp_us
    assert period_us == pytest.approx(10_100 * FleetBox(profile, 3).clock_rate, abs=1) != 10_100


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"visible": {"driver": "aravis", "pixel_format": "Mono16"}}, "swir: it has one Bobcat"),
        ({"visible": {"pixel_format": "Mono12p"}}, "visible: its Basler has only Mono8"),
        ({"swir": {"width": 5000}}, "swir: its frames have at most 4096"),
    ],
)
def test_what_the_simulator_cannot_do_is_refused_at_the_start(changes, cause):
    with pytest.raises(ValueError, match=f"cannot stand in for cameras.{cause}"):
        Simulator(profile_of({"cameras": changes}))


def test_the_firmware_s_own_edges_take_a_whole_capture(need):
    need("simavr", avr.available())
    with (
        closing(Simulator(PROFILE, make_controller=avr.AvrController)) as simulator,
        started(simulator) as box,
    ):
        assert len(assert_true_frames(simulator, box, PLANS["default"])) == 108

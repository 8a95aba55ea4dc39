from itertools import accumulate

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from devices.profile import load_profile, profile_of
from devices.sequence import Sequence, cautions, load_plan, load_plans, make_plan, narrow
from devices.steps import GRID_US, MAX_STEP_US

PROFILE = load_profile()
PLANS = load_plans(PROFILE)
# The default sequence of the first release, as its users have copied it.
AT_THE_LIMIT = {
    "exposure_us": {"visible": 5000, "swir": 4000},
    "channels": {
        **{
            f"swir_{name}": {"at_us": 10_000 * n}
            for n, name in enumerate(["dark", 1200, 1300, 1450, 1550])
        },
        "laser_1310": {"at_us": 50_000, "frames": 100, "period_us": 10_000},
        "visible_dark": {"at_us": 0},
        "visible": {"at_us": 60_000},
        "nir_940": {"at_us": 124_500},
    },
}


def changed(exposure_us=(), **channels):
    base = AT_THE_LIMIT
    merged = {name: c for name, c in (base["channels"] | channels).items() if c is not None}
    sequence = Sequence(exposure_us=base["exposure_us"] | dict(exposure_us), channels=merged)
    return make_plan("test", sequence, PROFILE)


def pulses(plan, pin):
    """The (start, length) of each pulse on a pin, read back from the step table."""
    starts = [0, *accumulate(step.duration_us for step in plan.steps)]
    levels = [0, *(step.outputs >> pin & 1 for step in plan.steps)]
    edges = [starts[i] for i in range(len(plan.steps)) if levels[i] != levels[i + 1]]
    return [(rise, fall - rise) for rise, fall in zip(edges[::2], edges[1::2], strict=True)]


def test_the_built_in_sequences_have_their_channels_and_lengths():
    default, short = PLANS["default"], PLANS["no_laser"]
    assert default.sequence.channels.keys() == {*PROFILE.lights, "visible_dark", "swir_dark"}
    assert default.sequence.channels.keys() - short.sequence.channels.keys() == {"laser_1310"}
    assert short.duration_s < 0.1 < 1 < default.duration_s <= 1.2
    assert len(pulses(default, PROFILE.lights["laser_1310"].pin)) == 100


@given(
    st.sets(st.sampled_from(sorted(PROFILE.lights)), max_size=5),
    st.lists(st.tuples(st.integers(400, 1700), st.integers(1, 90)), max_size=2),
)
def test_the_built_in_sequences_follow_any_profile_and_leave_room_for_the_clock(removed, added):
    lights = dict.fromkeys(removed, False) | {
        f"led{n}_{nm}": {
            "pin": 11 + n,
            "camera": "visible" if nm < 1000 else "swir",
            "on_us": steps * GRID_US,
            "max_on_us": 10_000,
        }
        for n, (nm, steps) in enumerate(added)
    }
    profile = profile_of({"lights": lights})
    plans = load_plans(profile)
    assert plans["default"].lights == profile.lights
    assert plans["no_laser"].lights.keys() == profile.lights.keys() - {"laser_1310"}
    assert [cautions(plan, profile) for plan in plans.values()] == [[], []]


def test_the_built_in_burst_slows_to_the_laser_s_duty_or_is_refused():
    def default(max_duty):
        return load_plans(profile_of({"lights": {"laser_1310": {"max_duty": max_duty}}}))["default"]

    assert default(0.2).sequence.channels["laser_1310"].period_us == 20_000
    with pytest.raises(ValueError, match=r"laser_1310 is on for .* its max_duty is 5\.0%"):
        default(0.05)


def test_a_sequence_at_the_camera_s_limit_loads_as_written_with_a_caution():
    plan = changed()
    assert [slot.at_us for slot in plan.slots if slot.camera == "swir"][-1] == 1_040_000
    assert "0.5% fast, swir is over-triggered" in cautions(plan, PROFILE)[0]
    assert "needs 10100" in cautions(plan, PROFILE)[0]


def test_a_narrowed_plan_keeps_the_laser_s_timing_and_closes_up():
    burst = {"at_us": 200_000, "frames": 60, "period_us": 12_000, "on_us": 3000}
    whole = changed(laser_1310=burst)
    plan = narrow(whole, {"laser_1310": 3, "swir_1450": 5, "visible": 1, "uv": 1}, PROFILE)
    assert {(slot.channel, slot.at_us, slot.on_us) for slot in plan.slots} == {
        ("swir_dark", 0, 0),
        ("swir_1450", 10_100, 3000),
        *(("laser_1310", 20_200 + 12_000 * n, 3000) for n in range(3)),
        ("visible_dark", 0, 0),
        ("visible", 30_200, 4000),
    }
    assert narrow(whole, {"visible": 1}, PROFILE).sequence.exposure_us == {"visible": 5000}


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 40)), min_size=1, max_size=20))
def test_a_light_s_duty_is_that_of_its_fullest_window(rests_and_pulses_ms):
    light = PROFILE.lights["visible"].model_copy(update={"duty_window_s": 0.1})
    line, shone = [], []
    for rest, on in rests_and_pulses_ms:
        shone.append(((len(line) + rest) * 1000, on * 1000))
        line += [0] * rest + [1] * on
    assert light.duty(shone) == max(sum(line[at : at + 100]) for at in range(len(line))) / 100


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"swir_1300": {"at_us": 15_000}}, "swir is over-triggered: swir_1300 comes 5000 us after"),
        ({"swir_1550": {"at_us": 40_000, "frames": 2}}, "over-triggered"),
        ({"nir_940": {"at_us": 123_900}}, "swir would see nir_940 while it exposes laser_1310"),
        ({"nir_940": {"at_us": 126_100}}, "swir would see nir_940"),
        (
            {"exposure_us": {"swir": 6000}, "laser_1310": {"at_us": 90_000, "on_us": 6000}},
            "laser_1310 is on for 6000 us, and its limit is 5000",
        ),
        ({"swir_1200": {"at_us": 10_000, "on_us": 4100}}, "longer than its camera's exposure"),
        ({"swir_dark": None}, "swir lacks a dark"),
        ({"swir_dark": {"at_us": 0, "on_us": 100}}, "is a dark"),
        ({"swir_1201": {"at_us": 0}}, "Did you mean swir_1200"),
        ({"exposure_us": {"swir": 50_000}}, "cannot expose for 50000 us"),
        ({"exposure_us": {"uv": 100}}, "uv, which takes none"),
        ({"visible": None, "nir_940": None}, "visible takes a single frame"),
        ({"laser_1310": {"at_us": 50_000, "frames": 200, "period_us": 10_000}}, "holds 256"),
        (
            {
                "laser_1310": None,
                "swir_1550": {"at_us": 200_000, "frames": 90, "period_us": 10_100},
            },
            "swir_1550 is on for 27.0% of 1 s, and its max_duty is 25.0%",
        ),
    ],
)
def test_an_unsound_sequence_is_refused_with_the_reason(change, reason):
    with pytest.raises(ValueError, match=reason):
        changed(**change)


@pytest.mark.parametrize("at_us", [124_000, 126_000])
def test_a_shared_light_may_touch_the_other_camera_s_exposure(at_us):
    plan = changed(nir_940={"at_us": at_us})
    assert pulses(plan, PROFILE.lights["nir_940"].pin) == [(at_us, 4000)]


@given(
    st.permutations([*PROFILE.lights, "visible_dark", "swir_dark"]),
    st.lists(st.integers(0, 900), min_size=9, max_size=9),
    st.integers(1, 40),
)
def test_the_step_table_says_what_the_sequence_says(names, gaps, on_steps):
    starts = accumulate(10_000 + gap * GRID_US for gap in gaps)
    channels = {
        name: {"at_us": at_us, "on_us": None if "dark" in name else on_steps * GRID_US}
        for name, at_us in zip(names, starts, strict=True)
    }
    try:
        plan = changed(**channels)
    except ValueError as error:
        assert "visible is over-triggered" in str(error)
        assume(False)
    for name, light in PROFILE.lights.items():
        assert pulses(plan, light.pin) == [(channels[name]["at_us"], on_steps * GRID_US)]
    for name, camera in PROFILE.cameras.items():
        triggers = [start for start, _ in pulses(plan, camera.trigger_pin)]
        assert triggers == [slot.at_us for slot in plan.slots if slot.camera == name]
    assert all(0 < step.duration_us <= MAX_STEP_US for step in plan.steps)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[channels", "not UTF-8 TOML.*line 1|end of document"),
        ("[exposure_us]\nswir = 150\n[channels]\nswir_dark = {at_us = 0}", "swir.*multiple of 100"),
        ("[exposure_us]\n[channels]\nswir_dark = {At_us = 0}", "swir_dark.*Did you mean at_us"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ValueError, match=rf"mine\.toml.*({cause})"):
        load_plan(path, PROFILE)

"""On simulated fingers: this shows that the code works, not that a box detects attacks."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from devices.profile import load_profile
from devices.sequence import Channel, Sequence, load_plans, make_plan
from pad.detector import Detector
from pad.kinds.networks.planes import BANDS, LASER
from pad.kinds.speckle import contrast, standing_contrast
from pad.sample import Example, Sample
from pad.training import train
from simulators import SIMULATED_SKIN
from simulators.direct import render
from simulators.scene import Presentation

PROFILE = load_profile()
DEFAULT = load_plans(PROFILE)["default"].sequence.channels
CHANNELS = {name: DEFAULT[name] for name in (*BANDS, "swir_dark")}
CHANNELS[LASER] = Channel(at_us=50_500, frames=32, period_us=10_100)
PLAN = make_plan("test", Sequence(exposure_us={"swir": 4000}, channels=CHANNELS), PROFILE)


def channels(kind="bona_fide", seed=0, **more):
    recording = LiveRecording(Header.of(PLAN, PROFILE, "simulated", {}))
    for arrival in render(PLAN, Presentation(kind, seed, **more)):
        recording.add(*arrival)
    return {name: recording.corrected(name) for name in CHANNELS}


def accepts(detector, pixels):
    return detector.assess(Sample.of(pixels)).score >= detector.card.threshold


@pytest.fixture(scope="module")
def shipped():
    return Detector.from_bytes(SIMULATED_SKIN.read_bytes())


def test_it_learns_from_bona_fide_captures_alone():
    loads = [partial(Sample.of, channels(seed=seed)) for seed in range(20)]
    examples = [Example(f"{n}", f"{n}", None, "simulated", load) for n, load in enumerate(loads)]
    detector = train("skin", examples)
    assert sum(accepts(detector, channels(seed=seed)) for seed in range(100, 106)) >= 5
    assert not accepts(detector, channels("overlay_opaque/ecoflex"))


def test_the_shipped_model_suits_the_scene(shipped):
    assert shipped.card.origins == ["simulated"]
    assert sum(accepts(shipped, channels(seed=seed)) for seed in range(10)) >= 9


def test_play_doh_with_skin_s_spectrum_is_caught_by_its_speckle(shipped):
    fake = channels("fakefinger/playdoh", variation="orange")
    assert not accepts(shipped, channels() | {LASER: fake[LASER]})


def test_thin_clear_silicone_is_a_hard_case_here_too(shipped):
    fakes = (channels("overlay_transparent/silicone", seed) for seed in range(8))
    assert {accepts(shipped, fake) for fake in fakes} == {True, False}


@pytest.mark.parametrize("black", [False, True])
def test_a_small_overlay_shows_where_it_lies(shipped, black):
    pixels, overlay = channels(), channels("overlay_opaque/silicone", variation="flesh")
    assert accepts(shipped, pixels)
    for band in BANDS:
        pixels[band][:, 32:72, 72:112] = 0 if black else overlay[band][:, 32:72, 72:112]
    assert not accepts(shipped, pixels)
    heat = shipped.model.heatmap(Sample.of(pixels))
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert 3 <= row <= 9 and 8 <= column <= 14


def test_an_empty_slot_gets_no_score(shipped):
    assert "no finger" in shipped.assess(Sample.of(channels("none"))).reason


@given(st.integers(0, 2**32), st.sampled_from([1, 4, 16]))
def test_contrast_is_one_over_the_root_of_the_patterns_in_an_exposure(seed, patterns):
    frames = np.random.default_rng(seed).gamma(patterns, 0.2 / patterns, (16, 64, 64))
    frames = frames.astype(np.float32)
    assert contrast(frames, 16).mean() == pytest.approx(patterns**-0.5, rel=0.05)
    assert standing_contrast(frames, 16).mean() == pytest.approx(patterns**-0.5 / 4, rel=0.1)
    frozen = np.repeat(frames[:1], 16, axis=0)
    assert standing_contrast(frozen, 16) == pytest.approx(contrast(frozen, 16), rel=1e-3)

"""On simulated fingers: this shows that the code works, not that a box detects attacks."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pad.kinds.networks.planes import BANDS, LASER
from pad.kinds.speckle import contrast, moving_contrast, standing_contrast
from pad.sample import Example, Sample
from pad.training import train
from simulators.dataset import examples, recording
from simulators.scene import Presentation

SILICONE = "overlay_transparent/silicone"


@cache
def channels(kind="bona_fide", seed=100, **more):
    sample = recording(Presentation(kind, seed, **more)).sample()
    return {name: sample.read(name) for name in BANDS} | {LASER: sample.read(LASER, 8)}


def labelled_bona_fide(captures):
    loads = [partial(Sample.of, pixels) for pixels in captures]
    return [Example(f"e{n}", f"{n}", None, "simulated", load) for n, load in enumerate(loads)]


def accepts(detector, pixels):
    return detector.assess(Sample.of(pixels)).score >= detector.card.threshold


@pytest.fixture(scope="module")
def fingers():
    return labelled_bona_fide(channels(seed=seed) for seed in range(30))


@pytest.fixture(scope="module")
def skin(fingers):
    return train("skin", fingers)


def test_it_learns_from_bona_fide_captures_alone_and_stops_most_clear_silicone(skin):
    assert sum(accepts(skin, channels(seed=seed)) for seed in range(100, 106)) >= 5
    assert sum(accepts(skin, channels(SILICONE, seed)) for seed in range(8)) <= 3


def test_mislabelled_attacks_are_named_and_change_nothing(skin, fingers):
    attacks = labelled_bona_fide(channels("overlay_opaque/ecoflex", seed) for seed in range(2))
    attacks = [replace(e, id=f"wrong{e.id}", subject=f"wrong{e.id}") for e in attacks]
    spoilt = train("skin", fingers + attacks)
    assert "unlike the other fingers: wronge0, wronge1." in " ".join(spoilt.card.notes)
    fake = Sample.of(channels(SILICONE, 0))
    assert spoilt.assess(fake).score == pytest.approx(skin.assess(fake).score)
    assert spoilt.card.threshold == pytest.approx(skin.card.threshold, rel=0.25)


def test_it_takes_its_bands_and_its_laser_from_the_data(skin):
    def other_box(pixels):
        unused = {"nir_940": pixels["swir_1200"], "visible_dark": pixels["swir_1200"]}
        return {"swir_1650": pixels["swir_1550"], "swir_1100": pixels["swir_1300"], **unused}

    assert skin.model.needs == dict.fromkeys(BANDS, 1) | {LASER: 8}
    other = train("skin", labelled_bona_fide(other_box(channels(seed=n)) for n in range(30)))
    assert other.model.needs == {"swir_1100": 1, "swir_1650": 1}
    assert accepts(other, other_box(channels()))
    assert not accepts(other, other_box(channels("overlay_opaque/ecoflex", 0)))


def test_play_doh_with_skin_s_spectrum_is_caught_by_its_speckle(skin):
    fake = channels("fakefinger/playdoh", variation="orange")
    assert not accepts(skin, channels() | {LASER: fake[LASER]})


@pytest.mark.parametrize("black", [False, True])
def test_a_small_overlay_shows_where_it_lies(skin, black):
    pixels = {name: frames.copy() for name, frames in channels().items()}
    assert accepts(skin, pixels)
    overlay = channels("overlay_opaque/silicone", variation="flesh")
    for band in BANDS:
        pixels[band][:, 32:72, 72:112] = 0 if black else overlay[band][:, 32:72, 72:112]
    assert not accepts(skin, pixels)
    heat = skin.model.heatmap(Sample.of(pixels))
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert 3 <= row <= 9 and 8 <= column <= 14


def test_it_vouches_for_the_finger_and_an_empty_slot_gets_no_score(skin):
    covered = skin.model.coverage(Sample.of(channels()))
    finger = channels()["swir_1300"][0] > 0.05
    assert covered[finger].mean() > 0.85 and finger[covered].mean() > 0.98
    assert "no finger" in skin.assess(Sample.of(channels("none"))).reason


@given(st.integers(0, 2**32), st.sampled_from([1, 4, 16]))
def test_contrast_is_one_over_the_root_of_the_patterns_in_an_exposure(seed, patterns):
    frames = np.random.default_rng(seed).gamma(patterns, 0.2 / patterns, (16, 64, 64))
    frames = frames.astype(np.float32)
    assert contrast(frames, 16).mean() == pytest.approx(patterns**-0.5, rel=0.05)
    assert moving_contrast(frames, 16).mean() == pytest.approx(patterns**-0.5, rel=0.05)
    assert standing_contrast(frames, 16).mean() == pytest.approx(patterns**-0.5 / 4, rel=0.1)
    frozen = np.repeat(frames[:1], 16, axis=0)
    assert standing_contrast(frozen, 16) == pytest.approx(contrast(frozen, 16), rel=1e-3)
    assert not moving_contrast(frozen, 16).any()


def test_a_quieter_box_gives_a_finger_the_score_that_it_had_at_home():
    noisy, quiet = 100, None
    detector = train("skin", examples(20, 0, 1, noisy))
    home, away = (
        [detector.assess(example.load()).score for example in examples(6, 0, 2, box)]
        for box in (noisy, quiet)
    )
    assert np.mean(away) == pytest.approx(np.mean(home), rel=0.12)

from functools import partial

import numpy as np
import pytest

from pad.detector import Detector
from pad.kinds.patch.prints import Print, pooled
from pad.sample import Example, Sample
from pad.training import train
from simulators import DEFAULT_MODEL
from simulators.dataset import recording
from simulators.scene import Presentation
from tests.pad.kinds.networks import made_up


def fingerprint(seed, fake, platen=0.9):
    """Round, on a platen. Where `fake` is true, its ridges are grainy."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-80:80, -100:100]
    angle = rng.uniform(0, np.pi)
    ridges = 0.5 + 0.3 * np.sin(0.7 * (x * np.cos(angle) + y * np.sin(angle)))
    ridges += rng.normal(0, np.where(fake, 0.15, 0.02), x.shape)
    image = np.where(np.hypot(x, y) < 60, ridges, platen)
    return Sample.of({"visible": image.clip(0, 1).astype(np.float32)[None]})


def labelled(make, count):
    return [
        Example(f"e{n}", f"s{n}", "wax" if n % 2 else None, "imported", partial(make, n, n % 2))
        for n in range(count)
    ]


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    with made_up.one_thread():
        yield


def test_on_prints_it_learns_the_ridges_and_looks_at_nothing_else(tmp_path):
    settings = {"steps": 10, "pretrained": made_up.saved(made_up.resnet_weights(), tmp_path)}
    detector = train("patch", labelled(fingerprint, 20), settings)
    live, fake = (detector.assess(fingerprint(99, fake)).score for fake in (False, True))
    assert fake < detector.card.threshold < live
    assert detector.assess(fingerprint(99, False, 0.8)).score == pytest.approx(live, abs=0.1)
    covered = detector.model.coverage(fingerprint(99, False))
    assert covered[45:115, 65:135].all() and not covered[:, :25].any()
    heat = detector.model.heatmap(fingerprint(99, np.arange(200) > 100))
    seen = heat[len(heat) // 2][heat[len(heat) // 2] > 0]
    assert seen[-1] > seen[0] and not heat[0].any()
    assert "40 x 40 pixels" in detector.assess(Sample.of({"visible": np.ones((1, 99, 99))})).reason


def test_a_plainly_fake_part_of_a_print_is_not_averaged_away_but_a_smudge_is():
    evidence = np.full((10, 10), -2.5, np.float32)
    evidence[0] = np.nan
    evidence[2, 2] = 3
    assert pooled(evidence) < -2
    evidence[5:8, 5:8] = 3
    evidence[6, 6] = -1  # a scar or a dry place looks fake only in part
    assert pooled(evidence) == np.nanmean(evidence)
    evidence[6, 6] = 3
    assert pooled(evidence) > 0


def test_a_print_too_narrow_to_fill_a_patch_is_judged_where_it_fills_most():
    image = np.ones((1, 96, 96), np.float32)
    image[..., 40:70] = fingerprint(1, False).read("visible")[:, 32:128, 85:115]
    columns = np.nonzero(Print(Sample.of({"visible": image})).centres)[1]
    assert len(columns) >= 400 and abs(columns - 55).max() < 15


def test_on_another_box_it_takes_the_channels_that_the_data_has():
    def capture(seed, attack):
        sample = made_up.sample(seed, attack, frames=4)
        names = {"swir_1100": "swir_1200", "swir_1650": "swir_1450", "laser_850": "laser_1310"}
        return Sample.of({new: sample.read(old, sample.frames[old]) for new, old in names.items()})

    detector = train("patch", labelled(capture, 30), {"steps": 40})
    assert detector.model.needs == {"swir_1100": 1, "swir_1650": 1, "laser_850": 4}
    live, fake = (detector.assess(capture(99, attack)).score for attack in (False, True))
    assert fake < detector.card.threshold < live
    with pytest.raises(ValueError, match="it has no visible, only swir_1100"):
        train("patch", labelled(capture, 30), {"channels": ["visible"]})


@pytest.fixture(scope="module")
def shipped():
    return Detector.from_bytes(DEFAULT_MODEL.read_bytes())


def simulated(kind="bona_fide", seed=0, box_seed=None):
    return recording(Presentation(kind, seed), box_seed).sample()


def accepts(detector, sample):
    return detector.assess(sample).score >= detector.card.threshold


def test_the_shipped_model_is_small_and_quick_and_suits_the_scene(shipped):
    assert len(DEFAULT_MODEL.read_bytes()) < 5e6 and max(shipped.model.needs.values()) == 8
    assert shipped.card.origins == ["simulated"]
    assert all(accepts(shipped, simulated(seed=n, box_seed=n % 2 or None)) for n in range(8))
    fakes = (simulated("overlay_transparent/silicone", seed) for seed in range(8))
    assert sum(accepts(shipped, fake) for fake in fakes) <= 1
    assert "no finger" in shipped.assess(simulated("none")).reason


def test_it_sees_a_small_overlay_and_nothing_beside_the_finger(shipped):
    live, fake = simulated(), simulated("overlay_opaque/ecoflex")

    def pasted(rows, columns, brighter=1):
        def read(channel, count):
            frames = live.read(channel, count).copy()
            mm = frames.shape[2] / 45
            place = np.s_[:, *(slice(int(a * mm), int(b * mm)) for a, b in (rows, columns))]
            frames[place] = fake.read(channel, count)[place] * brighter
            return frames

        return Sample(live.frames, read, live.channels, live.correction)

    small = pasted((6, 9), (12, 15))
    assert not accepts(shipped, small)
    heat = shipped.model.heatmap(small)
    row, column = np.array(np.unravel_index(heat.argmax(), heat.shape)) * 0.6
    assert 4 <= row <= 11 and 10 <= column <= 17
    assert shipped.assess(pasted((0, 1), (0, 1), 20)).score == pytest.approx(
        shipped.assess(live).score
    )

from dataclasses import replace

import numpy as np
import pytest

from pad.detector import Detector
from pad.kinds.fusion import FusionSettings, settings_with_members
from pad.metrics.rates import measure
from pad.scoring import labelled, score_examples
from pad.training import train
from tests.pad import toys

pytestmark = pytest.mark.usefixtures("toy_kinds")


def fusion(examples, *pairs):
    settings = settings_with_members(["members=left,right", *pairs], ["fusion"])["fusion"]
    return train("fusion", examples, settings)


def test_the_papers_fusions_are_presets():
    swir = FusionSettings(preset="swir")
    assert (swir.members, swir.weights) == (["laser-vggface", "swir-mobilenetv2"], [0.16, 0.84])
    assert FusionSettings().members == ["sift-fv", "sift-vlad", "sift-bow"]


def test_a_fusion_beats_members_with_independent_errors_whatever_their_scales():
    detector = fusion(toys.examples(200, gaps=(2, 2)), "right.gain=1000")
    assert detector.model.parts[1].card.settings == {"gain": 1000}
    new = toys.examples(300, gaps=(2, 2), seed=1)
    fused, *alone = (
        measure(labelled(new, score_examples(each, new)), each.card.threshold)["acer_pooled"]
        for each in [detector, *detector.model.parts]
    )
    assert fused < 0.7 * min(alone)


def test_weights_are_fitted_away_from_a_useless_member_unless_fixed():
    examples = toys.examples(200, gaps=(4, 0))
    assert fusion(examples).model.weights["weights"][0] > 0.9
    assert fusion(examples, "weights=1,3").model.weights["weights"].tolist() == [0.25, 0.75]


def test_the_threshold_comes_from_scores_that_did_not_fit_the_weights():
    detector = fusion(toys.examples(40, 1, ["latex"], gaps=(2, 2)))
    held_out = toys.FITS[-1][1].validation
    own = labelled(held_out, score_examples(detector, held_out))
    fair = replace(own, values=detector.model.held_out_scores())
    truth = [example.bona_fide for example in held_out]
    assert np.mean((fair.values - truth) ** 2) > 1.1 * np.mean((own.values - truth) ** 2)
    assert detector.card.threshold == measure(fair)["threshold"] != measure(own)["threshold"]


def test_a_fusion_covers_what_any_member_with_a_say_looks_at(monkeypatch):
    monkeypatch.setattr(toys.Left, "coverage", lambda *_: np.array([[True, False]]))
    monkeypatch.setattr(toys.Right, "coverage", lambda *_: np.array([[0, 0, 0, 1]] * 2, bool))
    for weights, row in ("1,1", [1, 1, 0, 1]), ("1,0", [1, 0]):
        model = fusion(toys.examples(), f"weights={weights}").model
        assert model.coverage(toys.sample(0, 0))[-1].tolist() == row


def test_the_file_holds_its_members_who_can_be_assessed_first():
    trained = fusion(toys.examples())
    detector = Detector.from_bytes(trained.to_bytes())
    assert detector.model.needs == {"left": 1, "right": 1}
    sample = toys.sample(0, -1)
    for part in detector.model.parts:
        part.assess(sample)
    toys.SCORED.clear()
    answer = detector.assess(sample)
    assert not toys.SCORED
    assert answer == trained.assess(toys.sample(0, -1))


def test_a_member_with_no_answer_leaves_the_fusion_with_none():
    assert fusion(toys.examples()).assess(toys.sample(9, np.nan)).reason == "right: dark"


def test_a_trained_member_brings_its_origin_its_notes_and_what_it_was_fitted_on(tmp_path):
    train("left", toys.examples()).save(path := tmp_path / "left.model")
    real = [replace(example, origin="hardware") for example in toys.examples(seed=1)]
    detector = train("fusion", real, {"members": [str(path), "right"]})
    assert detector.card.origins == ["hardware", "simulated"]
    assert "left: a <toy>" in detector.card.notes
    known = [*toys.examples(), *real]
    assert detector.fitted_on([*known, *toys.examples(seed=2)]) == known


def test_a_member_is_never_calibrated_on_its_own_training_data(tmp_path):
    examples = toys.examples()
    train("left", examples).save(path := tmp_path / "left.model")
    settings = {"members": [str(path), "right"]}
    assert train("fusion", examples, settings).card.validation["d_eer"] < 0.1
    with pytest.raises(ValueError, match="held out to calibrate it"):
        train("fusion", examples, settings, seed=1)


@pytest.mark.parametrize("pair", ["weights=1", "weights=0,0", "weights=-1,2", "members=left,left"])
def test_senseless_settings_are_refused(pair):
    with pytest.raises(ValueError, match="the settings of fusion"):
        fusion(toys.examples(), pair)

import hashlib
import io
import re
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pad.detector import Detector
from pad.metrics.rates import measure
from pad.modelfile import ModelFile
from pad.sample import ChannelSetup, Sample
from pad.scoring import labelled, score_examples
from pad.settings import parse_settings
from pad.thresholds import Aim
from pad.training import set_threshold, train
from tests.pad import toys

pytestmark = pytest.mark.usefixtures("toy_kinds")


def test_the_threshold_comes_from_other_subjects_and_holds_on_new_data():
    detector = train("left", toys.examples(100, wearers=True))
    ((_, training),) = toys.FITS
    assert not {e.subject for e in training.examples} & {e.subject for e in training.validation}
    assert detector.card.validation["counts"]["subjects"] == 20
    new = toys.examples(200, seed=1)
    scores = labelled(new, score_examples(detector, new))
    assert measure(scores, detector.card.threshold)["acer_pooled"] < 0.05


def test_a_target_bpcer_moves_the_threshold():
    card = train("left", toys.examples(100), bpcer=0.25).card
    assert card.validation["bpcer"] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("attacks", [(), ("latex",)])
def test_a_one_class_model_sees_no_attacks_and_is_set_out_of_fold(attacks):
    card = train("usual", toys.examples(10, attacks=attacks)).card
    assert [len(training.examples) for _, training in toys.FITS] == [32] * 5 + [40]
    assert all(e.bona_fide for _, training in toys.FITS for e in training.examples)
    assert card.validation["method"] == "out-of-fold"
    assert card.validation["counts"]["attacks"]["total"] == 10 * len(attacks)
    assert 96 < card.threshold < 98.5


@pytest.mark.parametrize(
    ("examples", "options", "message"),
    [
        (toys.examples(attacks=()), {}, "the data has no attacks"),
        (toys.examples(1, wearers=True), {}, "at least two subjects"),
        (toys.examples(100, gaps=(0, 0)), {}, "no better than chance on the 80 bona fide"),
        (toys.examples(gaps=(-4, -4)), {}, "no better than chance"),
        (toys.examples(), {"settings": {"gain": 0}}, "every example the same score"),
        (toys.examples(), {"settings": {"gian": 2}}, "gian"),
        (toys.examples(), {"bpcer": 5}, "give a fraction"),
        (toys.examples(), {"folds": 5}, "cannot use folds"),
    ],
)
def test_what_cannot_be_trained_says_why(examples, options, message):
    with pytest.raises(ValueError, match=message):
        train("left", examples, **options)


def test_a_few_mislabelled_attacks_do_not_set_a_one_class_threshold():
    clean = toys.examples(100, attacks=())
    odd = [replace(e, load=partial(toys.sample, -30, 0)) for e in clean[:6]]
    card = train("usual", odd + clean[6:]).card
    assert card.threshold == pytest.approx(train("usual", clean).card.threshold, abs=0.5)
    assert any("6 bona fide example(s) score like" in line for line in card.validation["cautions"])


def test_a_new_threshold_comes_from_new_examples_and_needs_no_training():
    old = toys.examples(gaps=(2, 2))
    detector, later = train("left", old), toys.examples(500, gaps=(2, 2), seed=2)
    for aim, key in (Aim(bpcer=0.02), "bpcer"), (Aim(apcer=0.05), "apcer"):
        revised = set_threshold(detector, old + toys.examples(500, gaps=(2, 2), seed=1), aim)
        assert "Left out 288 example(s) of people" in revised.card.validation["cautions"][-1]
        loaded = Detector.from_bytes(revised.to_bytes())
        assert (loaded.card.data["threshold_of"], loaded.seen) == (detector.version, detector.seen)
        rates = measure(labelled(later, score_examples(loaded, later)), loaded.card.threshold)
        assert rates[key] == pytest.approx(aim.bpcer or aim.apcer, rel=0.4)
    assert len(toys.FITS) == 1

    few = set_threshold(detector, toys.examples(20, seed=3), Aim(apcer=0.01)).card.validation
    assert few["apcer"] == 0 and "too few scores to show an APCER of 1.00%" in few["cautions"][-1]
    with pytest.raises(ValueError, match="fitted on all of these"):
        set_threshold(detector, toys.FITS[0][1].examples, Aim())
    with pytest.raises(ValueError, match="fitted on all of these"):
        fitted = toys.FITS[0][1].examples
        set_threshold(detector, [replace(e, id="later") for e in fitted], Aim(), whole=old)
    useless = train("left", toys.examples(gaps=(-2, 0)), keep_useless=True)
    with pytest.raises(ValueError, match="no new threshold, as it is no better than chance"):
        set_threshold(useless, toys.examples(attacks=(), seed=1), Aim(bpcer=0.01))


def test_a_model_file_holds_its_history_and_knows_its_training_data():
    examples = toys.examples()
    detector = train("left", examples, {"gain": 2}, source="spring")
    loaded = Detector.from_bytes(detector.to_bytes())
    assert (loaded.version, loaded.card) == (detector.version, detector.card)
    card = loaded.card
    assert (card.origins, card.settings, card.notes) == (["simulated"], {"gain": 2}, ["a <toy>"])
    assert (card.data["source"], card.data["species"]) == ("spring", ["glue", "latex"])
    assert {e.id for e in loaded.fitted_on(examples)} == {e.id for e in toys.FITS[0][1].examples}


def test_a_damaged_file_or_one_with_a_pickle_is_refused():
    data = train("left", toys.examples()).to_bytes()
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    for bad in data[:-30], data.replace(b"left", b"lfet"), file.getvalue():
        with pytest.raises(ValueError, match="not a usable model file"):
            Detector.from_bytes(bad)


def repacked(data, method=zipfile.ZIP_DEFLATED, **changed):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, changed.get(name.split(".")[0]) or old.read(name))
    return file.getvalue()


def with_header_field(data, offset, value):
    """In each entry of the ZIP's directory."""
    entry = rb"(PK\x01\x02.{%d}).{%d}" % (offset - 4, len(value))
    return re.sub(entry, lambda found: found[1] + value, data, flags=re.DOTALL)


def test_a_file_that_would_cost_much_or_cannot_be_unpacked_is_refused_by_name():
    data = train("left", toys.examples()).to_bytes()
    bomb = repacked(data, seen=bytes(40 << 20))
    for bad, cause in [
        (bomb, "unpacks to 40 MiB"),
        (with_header_field(bomb, 24, (8).to_bytes(4, "little")), "Bad CRC"),  # it lies of its size
        (with_header_field(data, 8, b"\x01\x00"), "encrypted"),
        (with_header_field(data, 10, b"\x09\x00"), "deflate64"),
        (repacked(data, card=b'{"format_version": 3}'), "format 3, from a newer swirbox"),
        (repacked(data, card=b"[" * 100_000), "recursion"),
        (repacked(data, card=b'{"notes": [%s0]}' % (b"0," * 300_000)), "card is larger than"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ModelFile.from_bytes(bad)


def test_a_version_rests_on_the_stored_card_whatever_fields_swirbox_knows():
    detector = train("left", toys.examples(), source='a " b')
    compact = detector.card.model_dump_json(exclude={"notes"}).encode()
    spaced = detector.card.model_dump_json(exclude={"notes"}, indent=4).encode()
    one, other, edited = (
        ModelFile.from_bytes(repacked(detector.to_bytes(), card=card))
        for card in (compact, spaced, compact.replace(b'" b', b'"b'))
    )
    digest = hashlib.sha256(compact + b"offset" + detector.weights["offset"].tobytes())
    assert one.version == other.version == digest.hexdigest()[:12] != edited.version
    assert ModelFile.from_bytes(other.to_bytes()).version == one.version


def test_an_answer_is_worked_out_once_but_missing_frames_are_asked_for_again():
    detector = train("left", toys.examples())
    toys.SCORED.clear()
    frames = {}
    sample = Sample(frames, lambda channel, count: np.ones((1, 2, 2)))
    assert "needs 1 frame(s) of left" in detector.assess(sample).reason
    frames["left"] = 1
    assert detector.assess(sample).score == detector.assess(sample).score == 101
    assert toys.SCORED == ["left"]


def taken(load, corrections=(), box="", **changes):
    """Each correction adds 50 to the pixels. `changes` are to how the left channel was taken."""
    plain, laser = load(), ChannelSetup(1310, True, (4, 4), 4000, 10_000)
    channels = {"left": replace(laser, **changes), "right": ChannelSetup()}
    sample = None
    for level, correction in enumerate(["plain", *corrections]):
        read = partial(lambda level, *asked: plain.read(*asked) + 50 * level, level)
        sample = Sample(plain.frames, read, channels, correction, sample, box)
    return sample


def all_taken(examples, *corrections, **how):
    return [replace(e, load=partial(taken, e.load, corrections, **how)) for e in examples]


ONES = partial(toys.sample, 1, 1)
CALIBRATED = "flat_field", "reflectance"


def test_a_model_sees_the_best_correction_that_all_its_training_data_had():
    examples = toys.examples()
    calibrated = all_taken(examples, *CALIBRATED, box="A")
    new = taken(ONES, CALIBRATED, "A")

    mixed = train("left", all_taken(examples[:1], box="A") + calibrated[1:])
    assert all(e.load().read("left").max() < 10 for e in toys.FITS[0][1].examples)
    assert mixed.assess(new).score == 101
    assert "Of 180 captures, 1 are not calibrated" in mixed.card.notes[0]
    assert "another box" in mixed.assess(taken(ONES, CALIBRATED, "B")).reason

    assert train("left", all_taken(examples, "flat_field")).assess(new).score == 151

    best = Detector.from_bytes(train("left", calibrated).to_bytes())
    assert best.assess(new).score == best.assess(taken(ONES, CALIBRATED, "B")).score == 201
    assert "swirbox calibrate" in best.assess(new.simpler).reason


@pytest.mark.parametrize(
    ("change", "fitted", "found"),
    [
        ({"on_us": 500}, "on for 4000 us", "on for 500 us"),
        ({"period_us": 20_000}, "every 10000 us", "every 20000 us"),
        ({"size": (4, 6)}, "4 x 4 pixels", "6 x 4 pixels"),
        ({"wavelength_nm": 1550}, "at 1310 nm", "at 1550 nm"),
        ({"laser": False}, "from a laser", "from an LED"),
    ],
)
def test_a_capture_taken_otherwise_gets_no_answer_and_a_mixture_is_named(change, fitted, found):
    examples = toys.examples(10)
    detector = Detector.from_bytes(train("left", all_taken(examples)).to_bytes())
    assert detector.assess(taken(ONES, period_us=10_100)).score == 101
    assert re.search(f"left .*{fitted}, .*{found}", detector.assess(taken(ONES, **change)).reason)

    mixture = all_taken(examples[:1], **change) + all_taken(examples[1:])
    with pytest.raises(ValueError, match=rf"1 \(0-0-0\) have left .*{found}, .*{fitted}"):
        train("left", mixture)
    assert list(train("right", mixture).card.channels) == ["right"]


def test_a_kind_that_reads_a_channel_which_some_examples_lack_is_stopped_at_once(monkeypatch):
    examples = toys.examples(10)
    lacking = partial(Sample.of, {"right": np.zeros((1, 4, 4))})
    monkeypatch.setattr(toys.Left, "fit", lambda _, given: given.examples[0].load().read("left"))
    with pytest.raises(ValueError, match=r"1 \(0-9-5\) lack left"):
        train("left", [*examples[:-1], replace(examples[-1], load=lacking)])


def test_the_folds_of_a_quick_model_measure_each_example_once(monkeypatch):
    measured = []

    def fit(settings, training):
        found = training.map(lambda e: measured.append(e.id) or e.id, "Measuring", reuse=True)
        assert list(found) == [(example, example.id) for example in training.examples]
        return {"offset": np.array(0.0)}

    monkeypatch.setattr(toys.Usual, "fit", fit)
    train("usual", examples := toys.examples(10, attacks=()))
    assert sorted(measured) == sorted(example.id for example in examples)


def test_a_kinds_own_setting_beats_a_general_one_and_a_typo_is_named():
    settings = parse_settings(["right.gain=3", "gain = 0.5"], ["left", "right", "fusion"])
    assert settings == {"left": {"gain": 0.5}, "right": {"gain": 3}, "fusion": {}}
    with pytest.raises(ValueError, match="no setting 'gian': left has gain"):
        parse_settings(["gian=1"], ["left"])

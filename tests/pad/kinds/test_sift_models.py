"""The three SIFT models, and the LBP baseline where it shares their behaviour."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pytest

from benchmarks import vlfeat
from benchmarks.ridges import examples, ridges, sample_of
from pad.detector import Detector
from pad.kinds.sift import models
from pad.model import Training, model_class
from pad.modelfile import Card
from pad.sample import NoAnswer

SIFT = ["sift-bow", "sift-vlad", "sift-fv"]
KINDS = [*SIFT, "lbp"]
WHITE = np.ones((100, 100), np.float32)


def detector_for(kind, training, **settings):
    settings = ({"k": 40} if kind in SIFT else {}) | settings
    weights = model_class(kind).fit(model_class(kind).Settings(**settings), training)
    return Detector(Card(kind=kind, settings=settings, origins=["simulated"], threshold=0), weights)


def showing(example, image):
    return replace(example, load=lambda: sample_of(image))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return Training(examples(range(24), 128), [], tmp_path_factory.mktemp("work"))


@pytest.fixture(scope="module")
def detectors(training):
    return {kind: detector_for(kind, training) for kind in KINDS}


def test_the_default_k_is_the_papers_best():
    assert [model_class(kind).Settings().k for kind in SIFT] == [1024, 1024, 512]


@pytest.mark.parametrize("kind", SIFT)
@pytest.mark.parametrize("shape", [(64, 67), (150, 333)])
def test_the_encoding_and_score_agree_with_vlfeat(need, detectors, kind, shape):
    need("libvlfeat", vlfeat.PATH)
    model, image = detectors[kind].model, ridges(*shape, seed=50)
    peer = vlfeat.Pipeline(kind, model.weights)
    ours, theirs = model.features(sample_of(image)), peer.features(image)
    assert ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.9999
    assert model.score(sample_of(image)) == pytest.approx(peer.score(image), abs=0.005)


@pytest.mark.parametrize("kind", KINDS)
def test_unseen_bona_fide_prints_score_above_attacks(detectors, kind):
    scores = [detectors[kind].assess(each.load()).score for each in examples(range(100, 124), 160)]
    assert np.greater.outer(scores[0::2], scores[1::2]).mean() > 0.9  # of all pairs


@pytest.mark.parametrize("kind", KINDS)
def test_the_weights_repeat_with_the_kernels_on_one_thread(detectors, training, kind, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 1)
    assert detector_for(kind, training).version == detectors[kind].version


def test_pca_keeps_the_axes_of_most_variance(detectors):
    weights = detectors["sift-fv"].model.weights
    scales = models.phow(ridges(128, 128, seed=50), 0.005)
    centred = np.concatenate([scale.vectors for scale in scales]) - weights["pca_mean"]
    assert 0.95 < np.square(centred @ weights["pca_axes"]).sum() / np.square(centred).sum() < 1


def speck():
    image = np.ones((200, 200), np.float32)
    image[90:114, 90:114] = 0
    return image


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (WHITE, "blank"),
        (WHITE * 0, "blank"),
        (speck(), "blank"),
        (np.float32(np.random.default_rng(0).normal(0.5, 0.01, (200, 200))), "blank"),
        (ridges(63, 200, seed=0), "too small: 200 x 63"),
        (np.broadcast_to(np.float32(0), (4097, 4096)), "too large"),
        (np.where(speck(), ridges(200, 200, seed=0), np.nan), "not numbers"),
    ],
)
def test_an_unusable_image_is_a_named_non_response(detectors, kind, image, cause):
    assert cause in detectors[kind].assess(sample_of(image)).reason


@pytest.mark.parametrize("kind", KINDS)
def test_the_layout_of_an_image_in_memory_changes_nothing(detectors, kind):
    image = ridges(90, 120, seed=50)
    frozen = image.copy()
    frozen.flags.writeable = False
    layouts = [image, np.asfortranarray(image), np.repeat(image, 2, axis=1)[:, ::2], frozen]
    with ThreadPoolExecutor(4) as pool:
        scores = set(pool.map(detectors[kind].model.score, map(sample_of, layouts)))
    assert len(scores) == 1


def test_models_that_score_one_sample_share_its_descriptors(detectors, monkeypatch):
    calls, phow = [], models.phow
    monkeypatch.setattr(models, "phow", lambda *arguments: calls.append(1) or phow(*arguments))
    sample = sample_of(ridges(100, 100, seed=50))
    with ThreadPoolExecutor(3) as pool:
        scores = set(pool.map(lambda kind: detectors[kind].model.score(sample), SIFT))
    assert (len(scores), len(calls)) == (3, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_training_skips_and_notes_unusable_examples_and_shows_progress(training, kind):
    def unreadable():
        raise NoAnswer("the file is cut short")

    blank, small, broken, *good = training.examples[:9]
    bad = [showing(blank, WHITE), showing(small, WHITE[:9]), replace(broken, load=unreadable)]
    stages = []
    run = replace(
        training,
        examples=bad + good,
        notes=[],
        track=lambda items, label: stages.append(label) or items,
    )

    detector = detector_for(kind, run)

    for number, (note, cause) in enumerate(
        zip(run.notes, ["blank", "too small", "cut short"], strict=True)
    ):
        assert cause in note and note.endswith(f": {number}")
    assert stages[-2:] == ["Encoding", "SVM"]
    assert all((detector.model.score(each.load()) > 0) == each.bona_fide for each in good)


@pytest.mark.parametrize("kind", KINDS)
def test_training_says_when_a_class_or_everything_is_blank(training, kind):
    few = training.examples[:4]
    no_attacks = [each if each.bona_fide else showing(each, WHITE) for each in few]
    with pytest.raises(ValueError, match=r"2 bona fide and 0 attack.*blank"):
        detector_for(kind, replace(training, examples=no_attacks, notes=[]))
    with pytest.raises(ValueError, match="blank"):
        detector_for(kind, replace(training, examples=[showing(e, WHITE) for e in few], notes=[]))


def test_training_says_when_k_is_too_large_for_the_data(training):
    with pytest.raises(ValueError, match="too few for k = 4096"):
        detector_for("sift-bow", replace(training, examples=training.examples[:2]), k=4096)


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_array_is_refused_by_name(detectors, kind):
    card, weights = detectors[kind].card, detectors[kind].model.weights
    for name, array in weights.items():
        rest = {other: weights[other] for other in weights if other != name}
        for damage in [{}, {name: array[1:]}, {name: array * np.nan}, {name: array.astype(str)}]:
            with pytest.raises(ValueError, match=name):
                Detector(card, rest | damage)


SCORE_AFRESH = """
import sys
from pathlib import Path
from numba.core import event
from benchmarks.ridges import ridges, sample_of
from pad.detector import Detector

for path in sys.argv[1:]:
    detector = Detector.load(Path(path))
    with event.install_recorder("numba:compiler_lock") as compiled:
        print(detector.assess(sample_of(ridges(90, 120, seed=50))).score)
    assert not compiled.buffer, "the first score loaded or compiled a kernel"
assert not {"sklearn", "scipy.optimize", "torch", "matplotlib"} & set(sys.modules)
"""


def test_a_new_process_scores_alike_with_no_compiling_and_no_training_library(detectors, tmp_path):
    for kind, detector in detectors.items():
        detector.save(tmp_path / kind)
    command = [sys.executable, "-c", SCORE_AFRESH, *(tmp_path / kind for kind in KINDS)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output(command, text=True, env=environment).split()
    sample = sample_of(ridges(90, 120, seed=50))
    expected = [detectors[kind].assess(sample).score for kind in KINDS]
    assert list(map(float, printed)) == pytest.approx(expected, abs=1e-4)

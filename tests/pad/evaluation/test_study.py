import json
import re
import shutil
from collections import Counter

import numpy as np
import pytest

from pad.detector import Detector
from pad.evaluation.background import finger_masks
from pad.evaluation.grid import run_grid
from pad.evaluation.plan import SWIR_STUDY, lay_out, plan_rows
from pad.evaluation.study import run_study
from pad.metrics.rates import measure
from pad.metrics.scores import Scores
from pad.scoring import score_examples
from pad.training import Recipe
from swirbox.progress import untracked
from tests.pad import toys

pytestmark = pytest.mark.usefixtures("toy_kinds")

SPECIES = ["fakefinger/<wax>", "overlay_opaque/ecoflex", "overlay_transparent/$glue^$"]
EXAMPLES = toys.examples(20, 6, SPECIES, gaps=(2, 2))
FUSION = ["members=left,right"]


def plan(kinds, pairs=(), only=(), sweep=None):
    options = {"seed": 0, "unknown": [], "pool_attacks": False, "track": untracked}
    rows = plan_rows(SWIR_STUDY, kinds, pairs, sweep, Recipe(""))
    return rows, lay_out(SWIR_STUDY, EXAMPLES, None, only=only, **options)


def test_nothing_is_fitted_or_scored_twice(tmp_path):
    rows, layout = plan(["usual", "fusion"], FUSION)
    grid = run_grid(rows, layout.partitions, tmp_path)
    assert Counter(kind for kind, _ in toys.FITS) == {"usual": 2, "left": 5, "right": 5}
    assert toys.SCORED.count("left") == sum(
        len([*p.validation, *p.test]) for p in layout.partitions[:5]
    )
    assert grid["semi", "left"].reason == "the test has no attacks"

    test, fused = layout.partitions[1].test, grid["fakefinger", "fusion"]
    assert (
        Detector.load(fused.file).seen
        >= Detector.load(grid["fakefinger", "left"].file).seen
        > set()
    )
    served = [outcome.score for outcome in score_examples(Detector.load(fused.file), test)]
    np.testing.assert_allclose(fused.scores(test).values, served, rtol=1e-12)


def test_an_interrupted_study_resumes_and_a_changed_setting_trains_anew(tmp_path, monkeypatch):
    def interrupt(self, sample):
        raise KeyboardInterrupt

    rows, layout = plan(["left", "right"], only=["baseline"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys.Right, "score", interrupt)
        run_grid(rows, layout.partitions, tmp_path)
    toys.SCORED.clear()
    run_grid(rows, layout.partitions, tmp_path)
    assert ([kind for kind, _ in toys.FITS], set(toys.SCORED)) == (["left", "right"], {"right"})
    run_grid(plan(["left", "right"], ["left.gain=2"])[0], layout.partitions, tmp_path)
    assert [kind for kind, _ in toys.FITS] == ["left", "right", "left"]


def test_a_resumed_study_notices_new_weights(tmp_path, monkeypatch):
    (weights := tmp_path / "weights").write_text("old")
    monkeypatch.setattr(toys.Left, "files", lambda settings: [weights])
    rows, layout = plan(["left"], only=["baseline"])
    for content, fits in ("old", 1), ("old", 1), ("new", 2):
        weights.write_text(content)
        run_grid(rows, layout.partitions, tmp_path)
        assert len(toys.FITS) == fits


def test_a_sweep_makes_a_row_of_each_value():
    rows, _ = plan(["fusion"], FUSION, sweep="left.gain=1,2")
    assert [(row.name, row.members) for row in rows] == [
        ("left left.gain=1", ()),
        ("left left.gain=2", ()),
        ("right", ()),
        ("fusion left.gain=1", ("left left.gain=1", "right")),
        ("fusion left.gain=2", ("left left.gain=2", "right")),
    ]


def test_the_report_has_the_papers_tables_and_names_its_gaps(tmp_path):
    rows, layout = plan(["left", "right", "fusion"], ["members=left,broken"], ["baseline"])
    findings = run_study(SWIR_STUDY, rows, layout, tmp_path)
    assert json.loads((tmp_path / "report.json").read_text()) == findings
    (partition,) = findings["partitions"]
    models = partition["models"]
    assert models["fusion"]["gap"] == "its member broken is missing: its weights are missing"

    missed = []
    for model in models["left"], models["right"]:
        scores = Scores.load(tmp_path / model["score_file"])
        threshold = Detector.load(tmp_path / model["model_file"]).card.threshold
        assert measure(scores, threshold) == model["metrics"]
        bona_fide, attacks = scores.by_class()
        missed.append(attacks >= bona_fide.min())
        assert sum(model["missed_at_bpcer_0_2"].values()) == missed[-1].sum()
    assert partition["shared_errors"]["left"]["right"] == (missed[0] & missed[1]).sum() > 0

    page = (tmp_path / "report.html").read_text()
    for text in "Simulated data", "a &lt;toy&gt;", "fakefinger/&lt;wax&gt;", "weights are missing":
        assert text in page
    assert {"DET curves on baseline", "t-SNE of the features", "Heat map"} <= set(
        re.findall('alt="(.*?)"', page)
    )
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', page)) == {"data:", "#"}


@pytest.mark.parametrize("fake_platen", [0.9, 0.8])
def test_the_background_control_tells_a_model_that_reads_the_platen(
    tmp_path, pad_command, fake_platen
):
    data = toys.image_folder(tmp_path / "data", 20, fake_platen=fake_platen)
    options = ["--data", data, "--out", tmp_path / "out", "--models", "bright", "--no-pictures"]
    findings = json.loads(pad_command("evaluate", *options, "--json").stdout)
    controls = findings["partitions"][0]["models"]["bright"]["controls"]
    leaks = fake_platen != 0.9
    assert controls["finger_only"]["metrics"]["d_eer"] > 0.25
    assert (controls["background_only"]["metrics"]["d_eer"] == 0) == leaks
    assert any("finger masked out" in warning for warning in findings["warnings"]) == leaks
    assert "image/jpeg" not in (tmp_path / "out/report.html").read_text()


def test_the_masks_keep_clear_of_the_fingers_edge():
    finger, background = finger_masks(toys.ridges(np.random.default_rng(0)).astype(np.float32))
    radius = np.hypot(*np.mgrid[-48:48, -48:48])
    assert finger[radius < 10].all() and not finger[radius > 25].any()
    assert background[radius > 58].all() and not background[radius < 24].any()


def test_what_two_sensors_sets_share_is_reported_and_not_trained_on(tmp_path, pad_command):
    one, two = (
        toys.image_folder(tmp_path / "one", 6),
        toys.image_folder(tmp_path / "two", 6, seed=1),
    )
    shutil.copy(one / "Live/000_0.png", two / "Live/001_9.png")
    options = ["--data", one, "--test", two, "--out", tmp_path / "out", "--no-controls"]
    result = pad_command("evaluate", *options, "--protocol", "cross-sensor", "--models", "bright")
    assert "1 subject name(s) are in both" in result.stderr
    assert "were not trained on: Live/000_0.png" in result.stderr
    training = toys.FITS[0][1]
    assert len(training.examples) + len(training.validation) == 23
    assert re.search(r"\| bright +\| +\d+\.\d\d% \|", result.stdout)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--protocol", "cross-sensor"], "needs --test"),
        (["--protocol", "best"], "there is no protocol 'best'"),
        (["--partitions", "semi"], "there is no partition 'semi'; there are all-materials"),
        (["--unknown", "wax"], "the test data has no wax; it has latex, woodglue"),
        ([], "no model has a result; the first reason: its weights are missing"),
    ],
)
def test_a_study_that_cannot_run_says_why(tmp_path, pad_command, options, message):
    data = toys.image_folder(tmp_path / "data", 4)
    with pytest.raises(ValueError, match=message):
        pad_command(
            "evaluate", "--data", data, "--out", tmp_path / "out", "--models", "broken", *options
        )

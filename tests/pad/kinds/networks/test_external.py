import numpy as np
import onnx.parser
import pytest

from pad.detector import Detector
from pad.training import train
from tests.pad.kinds.networks.made_up import examples, sample

# `means` is each plane's mean, and `map` the mean of the planes.
GRAPH = """<ir_version: 8, opset_import: ["": 17]>
mine (float[{shape}] x) => (float[N, C] means, float[N, H, W] map) {{
    means = ReduceMean <axes = [{pixels}], keepdims = 0> (x)
    map = ReduceMean <axes = [{planes}], keepdims = 0> (x)
}}"""
NCHW = GRAPH.format(shape="N, 2, 16, 24", pixels="2, 3", planes=1)
NHWC = GRAPH.format(shape="N, 16, 24, 2", pixels="1, 2", planes=3)
MANIFEST = {"file": '"mine.onnx"', "channels": '["swir_1450", "swir_1200"]', "size": "[16, 24]"}


def trained(folder, graph=NCHW, keep_useless=False, **manifest):
    data = onnx.parser.parse_model(graph).SerializeToString() if isinstance(graph, str) else graph
    (folder / "mine.onnx").write_bytes(data)
    lines = [f"{key} = {value}" for key, value in (MANIFEST | manifest).items()]
    (folder / "mine.toml").write_text("\n".join(lines))
    settings = {"manifest": str(folder / "mine.toml")}
    return train("onnx", examples(20), settings, keep_useless=keep_useless)


def test_a_model_and_its_manifest_become_one_file_that_decides(tmp_path):
    detector = trained(tmp_path, attack=0, heatmap='"map"')
    (tmp_path / "mine.onnx").unlink()
    detector = Detector.from_bytes(detector.to_bytes())
    attack, finger = sample(90, True), sample(91, False)
    assert detector.assess(attack).score < detector.card.threshold <= detector.assess(finger).score
    assert "trained elsewhere" in detector.card.notes[0]
    heat = detector.model.heatmap(attack)
    assert heat.shape == (32, 48)
    assert heat[:, 26:].min() > heat[:, :22].max()


@pytest.mark.parametrize(("graph", "layout"), [(NCHW, '"NCHW"'), (NHWC, '"NHWC"')])
def test_planes_are_ordered_and_normalised_as_the_manifest_says(graph, layout, tmp_path):
    manifest = {"layout": layout, "mean": [0.1, 0.2], "std": [0.5, 4], "attack": 0, "bona_fide": 1}
    detector, finger = trained(tmp_path, graph, **manifest), sample(1, False)
    wet, dry = (finger.read(name).mean() for name in ("swir_1450", "swir_1200"))
    expected = (dry - 0.2) / 4 - (wet - 0.1) / 0.5
    assert detector.assess(finger).score == pytest.approx(expected, abs=1e-5)
    assert detector.model.heatmap(finger) is None


def test_a_graph_that_wants_0_to_255_is_refused_as_all_its_scores_tie(tmp_path):
    graph = NCHW.replace("means = ", "counts = Floor(x)\n means = ").replace(
        "(x)\n    map", "(counts)\n map"
    )
    with pytest.raises(ValueError, match=r"every example the same score.*from 0 to 1"):
        trained(tmp_path, graph, attack=0)


def test_frames_are_chosen_by_number(tmp_path):
    manifest = {"channels": '["laser_1310"]', "frames": "{ laser_1310 = [7, 2] }", "bona_fide": 0}
    detector, finger = trained(tmp_path, NCHW, True, **manifest), sample(1, False, size=(16, 24))
    assert detector.model.needs == {"laser_1310": 8}
    assert detector.assess(finger).score == pytest.approx(np.mean(finger.read("laser_1310", 8)[7]))


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({}, "say which output value means bona_fide"),
        ({"attack": 2}, "has 2 float32 value"),
        ({"attack": 0, "size": [32, 32]}, "any x 2 x 16 x 24, and this one is 1 x 2 x 32 x 32"),
        ({"attack": 0, "output": '"logits"'}, "no output logits, only means, map"),
        ({"attack": 0, "heatmap": '"means"'}, "not one map"),
        ({"attack": 0, "mean": [0, 0, 0]}, "one for each of 2 planes"),
        ({"attack": 0, "frames": "{ laser = [1] }"}, "only for those listed"),
        ({"attack": 0, "atack": 1}, "no setting 'atack'"),
        ({"attack": "0 0"}, "not UTF-8 TOML"),
        ({"attack": 0, "graph": b"no graph"}, "cannot load the graph"),
        ({"attack": 0, "channels": '["swir_1450", "thermal"]'}, "of thermal, and the sample has 0"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused_with_the_cause(manifest, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        trained(tmp_path, **manifest)

import math
import subprocess
import sys

import numpy as np
import pytest

from pad.kinds.networks.planes import Planes
from pad.model import kinds
from pad.sample import Sample
from pad.training import train
from tests.pad.kinds.networks.made_up import examples, sample, small_settings

WITHOUT_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "onnxscript", "safetensors", "huggingface_hub"]))
from pathlib import Path
import numpy as np
from pad.detector import Detector
from pad.model import kinds
from pad.sample import Sample
detector = Detector.load(Path(sys.argv[1]))
print(detector.assess(Sample.of({"laser_1310": np.load(sys.argv[2])})).score)
try:
    detector.model.fit(detector.model.settings, None)
except ValueError as error:
    print(error)
"""
IDLE = """
import sys, time
import numpy as np
from pad.kinds.networks import graph
graph.THREADS = 2
loaded = graph.Graph(np.load(sys.argv[1]))
time.sleep(0.3)  # OpenBLAS's threads spin for a while after it loads
idle = 0
for _ in range(20):
    loaded.warm((1, 3, 32, 48))
    start = time.process_time()
    time.sleep(0.01)
    idle += time.process_time() - start
print(idle)
"""


@pytest.fixture(scope="module")
def resnet():
    return train("laser-resnet", examples(60), {"epochs": 6, "batch": 4, "learning_rate": 0.01})


@pytest.fixture(scope="module")
def autoencoder():
    return train(
        "swir-ae", examples(60), {"epochs": 6, "batch": 4, "filters": 4, "learning_rate": 0.01}
    )


@pytest.mark.parametrize("name", ["resnet", "autoencoder"])
def test_an_attack_scores_lower_and_the_heat_map_shows_where_it_lies(name, request):
    detector = request.getfixturevalue(name)
    attack = sample(900, True)
    assert 0 < detector.assess(attack).score < detector.card.threshold
    assert detector.assess(attack).score < detector.assess(sample(901, False)).score < 1
    heat = detector.model.heatmap(attack)
    assert heat.shape == (32, 48)
    assert heat[:, 28:].mean() > heat[:, :20].mean() + 0.3


@pytest.mark.parametrize("kind", [kind for kind in kinds() if kind.startswith(("laser-", "swir-"))])
def test_each_architecture_trains_and_is_served_and_the_vggs_in_int8(kind, tmp_path):
    detector = train(kind, examples(20), small_settings(kind, tmp_path), keep_useless=True)
    assert 0 < detector.assess(sample(1, False)).score < 1
    heat = detector.model.heatmap(sample(1, False))
    assert heat is None if kind == "laser-lrcn" else heat.shape == (32, 48)
    rounded = b"QLinearConv" in detector.model.weights["graph"].tobytes()
    declined = any("Served in 32 bits" in note for note in detector.card.notes)
    assert rounded + declined == ("vgg" in kind)


def test_three_frame_models_need_only_the_start_of_the_burst(resnet):
    assert resnet.model.needs == {"laser_1310": 9}


def test_frames_of_another_size_or_with_nan_get_no_answer(resnet):
    other = resnet.assess(sample(1, False, size=(48, 32)))
    assert math.isnan(other.score)
    assert "3 x 32 x 48, and this one is 1 x 3 x 48 x 32" in other.reason
    broken = sample(1, False).read("laser_1310", 9).copy()
    broken[4, 0, 0] = np.nan
    assert "not numbers" in resnet.assess(Sample.of({"laser_1310": broken})).reason


def test_shrinking_keeps_the_speckle_and_averages_the_bands():
    whole = sample(1, False, size=(96, 96))
    laser, band = Planes({"laser_1310": [4], "swir_1200": [0]}, (32, 32)).read(whole)
    assert np.isin(laser, whole.read("laser_1310", 5)[4]).all()
    assert band.std() == pytest.approx(whole.read("swir_1200").std() / 3, rel=0.1)


def test_a_station_scores_without_the_train_extra_and_says_why_it_cannot_train(resnet, tmp_path):
    files = tmp_path / "resnet.model", tmp_path / "laser.npy"
    resnet.save(files[0])
    np.save(files[1], sample(1, False).read("laser_1310", 9))
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRA, *files], text=True)
    score, error = output.splitlines()
    assert float(score) == pytest.approx(resnet.assess(sample(1, False)).score)
    assert "pip install '.[train]'" in error


def test_a_graph_uses_no_processor_time_between_runs(resnet, tmp_path):
    np.save(file := tmp_path / "graph.npy", resnet.model.weights["graph"])
    assert float(subprocess.check_output([sys.executable, "-c", IDLE, file])) < 0.01

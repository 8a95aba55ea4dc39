import pytest

from acquisition.capturefile import CaptureFile
from pad.model import kinds
from pad.training import train
from tests.pad.kinds.networks.made_up import examples, one_thread, small_settings

NETWORKS = [kind for kind in kinds() if kind.startswith(("laser-", "swir-"))]


def assert_decides_as_on_the_stored_file(served, detector, folder):
    installed = served.admin.post("/models", content=detector.to_bytes()).raise_for_status().json()
    served.admin.put(f"/models/{installed['id']}", json={"role": "deciding"}).raise_for_status()
    capture = served.capture()
    (file := folder / "capture.h5").write_bytes(
        served.admin.get(f"/captures/{capture['id']}/file").content
    )
    expected = detector.assess(CaptureFile(file).sample()).score
    file.unlink()
    (score,) = capture["scores"]
    assert (score["model"], score["score"]) == (detector.card.kind, pytest.approx(expected))
    assert capture["decision"] == ("bona_fide" if expected >= score["threshold"] else "attack")


@pytest.mark.parametrize("kind", NETWORKS)
def test_each_architecture_trains_exports_and_decides_a_capture(kind, served, tmp_path):
    with one_thread():
        detector = train(kind, examples(20), small_settings(kind, tmp_path))
    assert_decides_as_on_the_stored_file(served, detector, tmp_path)
    heat = detector.model.heatmap(examples(1)[0].load())
    assert heat is None if kind == "laser-lrcn" else heat.shape == (32, 48)


def test_the_papers_fusion_decides_a_capture(served, tmp_path):
    members = {k: small_settings(k, tmp_path) for k in ("laser-vggface", "swir-mobilenetv2")}
    with one_thread():
        detector = train("fusion", examples(20), {"preset": "swir", "member_settings": members})
    assert_decides_as_on_the_stored_file(served, detector, tmp_path)

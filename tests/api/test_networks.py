import pytest

from acquisition.capturefile import CaptureFile
from pad.training import train
from tests.pad.kinds.networks.made_up import examples, one_thread, small_settings


def test_the_papers_fusion_decides_a_capture_as_it_scores_the_stored_file(served, tmp_path):
    members = {k: small_settings(k, tmp_path) for k in ("laser-vggface", "swir-mobilenetv2")}
    with one_thread():
        detector = train("fusion", examples(40), {"preset": "swir", "member_settings": members})
    installed = served.admin.post("/models", content=detector.to_bytes()).raise_for_status().json()
    served.admin.put(f"/models/{installed['id']}", json={"role": "deciding"}).raise_for_status()
    capture = served.capture()
    (file := tmp_path / "capture.h5").write_bytes(
        served.admin.get(f"/captures/{capture['id']}/file").content
    )
    expected = detector.assess(CaptureFile(file).sample()).score
    (score,) = capture["scores"]
    assert (score["model"], score["score"]) == ("fusion", pytest.approx(expected))
    assert capture["decision"] == ("bona_fide" if expected >= score["threshold"] else "attack")

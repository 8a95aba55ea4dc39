"""A capture with the paper's fusion deciding, at full size, beside one with the default model.

It is trained briefly, as time does not depend on the weights. VGG16's stand in for VGGFace's.
"""

import tempfile
from pathlib import Path

from acquisition.dataset import examples
from benchmarks.capture import latency
from pad.kinds.fusion import settings_with_members
from pad.training import train
from tests.serving import Served, swirbox

SETTINGS = "preset=swir", "epochs=1", "laser-vggface.stand_in=true"


def trained_fusion(folder: Path) -> bytes:
    data = folder / "collection"
    swirbox("simulate", "dataset", "--bona-fide", 60, "--attacks", 30, "--data-dir", data)
    settings = settings_with_members(SETTINGS, ["fusion"])["fusion"]
    fusion = train("fusion", examples(data), settings, keep_useless=True)
    # One epoch may leave it at chance, and a station lets no model decide whose card says so.
    return fusion.revised(validation={}).to_bytes()


def main(folder: Path) -> None:
    fusion = trained_fusion(folder)
    with Served(folder / "data") as served:
        print(f"the default model deciding: {latency(served.ready())}")
        model = served.admin.post("/models", content=fusion).raise_for_status().json()["id"]
        served.admin.put(f"/models/{model}", json={"role": "deciding"}).raise_for_status()
        print(f"the fusion deciding: {latency(served)}")
        capture = served.capture()
    # A model that gave up would be quick too.
    assert capture["decision"] != "undecided" and capture["scores"][0]["model"] == "fusion", capture


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

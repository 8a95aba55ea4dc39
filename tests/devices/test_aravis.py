"""The driver `aravis` against Aravis's own fake camera, on the wire, in network namespaces."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from acquisition.collection import captures
from benchmarks import soak
from benchmarks.ridges import ridges
from devices import libaravis
from devices.aravis import Aravis
from devices.profile import load_profile
from simulators.faults import Fault
from tests.devices.camera_bench import failure

HERE = Path(__file__).parent
ISOLATED = """
from simulators.namespace import isolate
isolate()
import os, sys, pytest
os._exit(pytest.main(sys.argv[1:]))  # Aravis's threads still call unplugged cameras
"""
# These are about pylon, or about our GenTL producer.
ELSEWHERE = "visible or pylon or producer or compiler or padded or short_frame or a_write_that"


@pytest.fixture
def aravis(need):
    need("libaravis-0.8-0", ctypes.util.find_library("aravis-0.8") is not None)
    need("unshare", subprocess.run(["unshare", "-rn", "true"]).returncode == 0)


def test_it_keeps_the_contract_of_a_camera(aravis, need):
    need("arv-fake-gv-camera-0.8")
    files = [*sorted(HERE.glob("test_camera_*.py")), HERE / "on_the_wire.py"]
    options = "-vx", "-p", "no:cacheprovider", "--tb=short", "-k", f"not ({ELSEWHERE})"
    # Sooner than this test's own limit, and even in a call that holds the GIL, a hang is named.
    options += "-o", "faulthandler_timeout=45", "-o", "faulthandler_exit_on_timeout=true"
    env = os.environ | {"SWIRBOX_TEST_ON_THE_WIRE": "1"}
    assert subprocess.call([sys.executable, "-u", "-c", ISOLATED, *options, *files], env=env) == 0


def test_a_whole_capture_comes_as_packets_and_on_a_lossy_link_fails_or_is_exact(aravis, tmp_path):
    whorl = (ridges(400, 300, seed=1) * 255).astype("u1")
    with soak.station(tmp_path, 'cameras.swir.driver = "aravis"', None) as (service, client):
        service.simulator.set_ridges(cv2.imencode(".png", whorl)[1].tobytes())
        answer = client.post("/capture")
        assert answer.status_code == 201, answer.text
        header = captures.recording(service.store, answer.json()["id"]).header
        assert header.devices["swir"]["library"].startswith("Aravis 0.8")
        assert header.channels["laser_1310"].shape == (100, 256, 320)
        assert soak.wrong_frames(service, header.id) == 0

        service.simulator.inject(Fault("swir", "lost_packets"), now=True)
        while (answer := client.post("/capture")).status_code == 201:  # one in ten does
            assert soak.wrong_frames(service, answer.json()["id"]) == 0
        assert answer.json()["code"] in ("incomplete_frame", "frame_lost")
        assert service.station.box.restarts == 0


def test_a_missing_library_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setattr(libaravis, "load", lambda: ctypes.CDLL("libaravis-absent.so"))
    camera = Aravis("swir", load_profile().cameras["swir"])
    assert "apt install libaravis-0.8-0" in failure("producer_missing", camera.open)

"""What only a real network shows. test_aravis.py runs this, in a network namespace."""

import socket
import subprocess
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pytest

from devices import gige
from devices.aravis import Aravis
from devices.basler import Basler
from devices.errors import FrameError
from devices.profile import load_profile
from simulators import namespace
from tests.devices import camera_bench
from tests.devices.camera_bench import failure, next_frames, same
from tests.serving import until

assert namespace.isolate.cache_info().currsize, "these tests broadcast"

bench, name = camera_bench.bench, camera_bench.name


@pytest.fixture
def ethernet():
    namespace.set_mtu(1500)
    yield
    namespace.set_mtu(65536)


def test_with_one_packet_in_a_thousand_lost_a_frame_fails_or_is_exact(ethernet, bench):
    box = bench(size={}).armed()
    assert box.camera.features()["GevSCPSPacketSize"] == "1500"
    failed = 0
    for n in range(1, 61):
        box.simulated.deliver(shot := replace(box.shot(n), lossy=True))
        try:
            assert same(box.camera.next_frame(5), shot)
        except FrameError as error:
            assert error.code == "incomplete_frame"
            failed += 1
    assert 0 < failed < 20


def test_a_camera_on_another_subnet_is_named_with_its_address_by_any_driver(bench, monkeypatch):
    box = bench()
    box.simulated.registers.write(0x24, socket.inet_aton("169.254.7.9"))
    monkeypatch.setenv("PYLON_CAMEMU", "1")
    emulated = box.camera.profile.model_copy(update={"transport": "BaslerCamEmu"})
    for camera in box.camera, Basler("visible", emulated, gige.discover):
        message = failure("wrong_subnet", camera.open)
        assert "from 169.254.7.9" in message and "ip address add 169.254.7.1/24" in message


def test_a_camera_that_has_nothing_of_ours_streams_through_the_wrap_of_its_ids():
    settings = {"AcquisitionMode": "Continuous", "AcquisitionFrameRate": 500}
    changes = {"serial": "GV01", "width": 64, "height": 48, "buffers": 500, "settings": settings}
    profile = load_profile().cameras["swir"].model_copy(update=changes)
    with subprocess.Popen(["arv-fake-gv-camera-0.8"], stdout=subprocess.DEVNULL) as fake:
        try:
            until(lambda: gige.answers("127.0.0.1"))
            with closing(Aravis("swir", profile)) as camera:
                assert camera.open()["vendor"] == "Aravis"
                assert camera.features()["TriggerMode"] == "Off"
                camera.arm(1000)
                frames = next_frames(camera, 150)
        finally:
            fake.kill()
    assert {(a.id, b.id) for a, b in pairwise(frames) if b.id != a.id + 1} == {(65535, 1)}
    assert all(a.timestamp_us < b.timestamp_us for a, b in pairwise(frames))

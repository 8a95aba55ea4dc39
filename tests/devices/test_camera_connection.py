import os
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import psutil
import pytest

from devices.basler import Basler
from devices.bobcat import Bobcat
from devices.profile import load_profile
from tests.devices import camera_bench
from tests.devices.camera_bench import ON_THE_WIRE, SIMULATED, failure, only_bobcat, same

bench, name = camera_bench.bench, camera_bench.name


def test_another_serial_number_is_not_taken_for_ours(bench, name):
    camera = bench().camera
    found, camera.profile = (
        camera.profile.serial,
        camera.profile.model_copy(update={"serial": "4711"}),
    )
    message = failure("device_missing", camera.open)
    assert "4711" in message and found in message and f"cameras.{name}.serial" in message


def test_no_serial_number_is_an_error_that_lists_the_cameras(bench, name):
    camera = bench().camera
    found, camera.profile = camera.profile.serial, camera.profile.model_copy(update={"serial": ""})
    message = failure("device_missing", camera.open)
    assert found in message and f"cameras.{name}.serial" in message


def test_a_closed_camera_says_so_and_opens_again(bench):
    box = bench().armed()
    box.camera.close()
    box.camera.close()
    failure("not_open", box.camera.arm, 100)
    failure("not_open", box.camera.check)
    shot = box.armed().send(1)
    assert same(box.camera.next_frame(5), shot)


def test_reopening_leaks_no_threads_or_files(bench):
    box, process = bench(), psutil.Process()
    box.armed().camera.close()
    threads, files = process.num_threads(), process.num_fds()
    for _ in range(5):
        box.armed().camera.close()
    assert process.num_threads() <= threads and process.num_fds() <= files


def test_a_camera_has_one_owner(bench):
    box = bench().armed()
    failure("in_use", box.simulated.adapter().open)
    shot = box.send(1)
    assert same(box.camera.next_frame(5), shot)


def test_a_camera_claimed_by_a_dead_process_is_in_use(bench):
    box = bench()
    box.simulated.break_down("claimed")
    assert "another program" in failure("in_use", box.camera.open)


def test_a_camera_unplugged_before_opening_is_missing(bench):
    box = bench()
    box.simulated.break_down("unplug")
    failure("device_missing", box.camera.open)
    failure("device_missing", box.camera.features)


@pytest.mark.parametrize("disarm", [True, False])
def test_an_unplugged_camera_is_lost_yet_stops_and_closes(bench, disarm):
    box = bench().armed()
    box.simulated.break_down("unplug")
    assert box.reports == [100, None]
    box.send(1)
    failure("device_lost", box.camera.next_frame, 0.01)
    failure("device_lost", box.camera.arm, 100)
    failure("device_lost", box.camera.check)
    failure("device_lost", box.camera.features)
    if disarm:
        box.camera.disarm()
        failure("device_lost", box.camera.arm, 100)
    box.camera.close()
    failure("device_missing", box.camera.open)


DOOMED = """
import threading
{prelude}
from devices.profile import load_profile
from {cls.__module__} import {cls.__name__} as Simulated
simulated = Simulated("{name}", load_profile().cameras["{name}"], lambda *_: None)
camera = simulated.adapter()
camera.open()
camera.arm(100)
simulated.break_down("{how}")
threading.Thread(target=lambda: print(input()), daemon=True).start()
print("armed")
camera.{call}
print("returned")
"""


def doomed(name, how, call, folder):
    prelude = "from simulators.namespace import isolate; isolate()" if ON_THE_WIRE else ""
    script = DOOMED.format(prelude=prelude, cls=SIMULATED[name], name=name, how=how, call=call)
    env = os.environ | {"TMPDIR": str(folder)}
    command = [sys.executable, "-u", "-c", script]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd=folder, env=env)


def test_a_crash_in_a_fetch_kills_the_process(name, tmp_path):
    with doomed(name, "crash", "next_frame(0)", tmp_path) as process:
        assert process.wait() == -signal.SIGSEGV
    assert not list(tmp_path.glob("core*"))


def test_a_stop_that_hangs_holds_the_gil(name, tmp_path):
    with doomed(name, "hang", "disarm()", tmp_path) as process:
        assert process.stdout.readline() == "armed\n"
        time.sleep(0.2)
        while psutil.Process(process.pid).status() == psutil.STATUS_RUNNING:
            time.sleep(0.05)
        print("echoed by another thread", file=process.stdin, flush=True)
        time.sleep(0.1)
        process.kill()
        assert process.stdout.read() == ""
        assert process.wait() == -signal.SIGKILL


def test_an_unknown_pylon_transport_is_named():
    profile = load_profile().cameras["visible"].model_copy(update={"transport": "Pigeon"})
    assert "cameras.visible.transport" in failure(
        "producer_missing", Basler("visible", profile).open
    )


@pytest.mark.parametrize("file", ["", "absent.cti", "text.cti"])
def test_a_missing_producer_is_an_error_that_lists_the_installed_ones(file, tmp_path, monkeypatch):
    (tmp_path / "text.cti").write_text("not a library")
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(tmp_path))
    changes = {"transport": file and str(tmp_path / file)}
    camera = Bobcat("swir", load_profile().cameras["swir"].model_copy(update=changes))
    message = failure("producer_missing", camera.open)
    assert f"found {tmp_path / 'text.cti'}" in message and "cameras.swir.transport" in message
    assert 'driver = "aravis"' in message


@only_bobcat
def test_opening_a_bobcat_leaves_ctrl_c_alone(bench):
    before = signal.getsignal(signal.SIGINT)
    bench().armed()
    assert signal.getsignal(signal.SIGINT) is before


@only_bobcat
def test_a_simulator_installed_without_a_compiler_says_so(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "simulators.bobcat._gentl", None)
    assert "C compiler" in failure("producer_missing", bench)

"""The driver against boards and cables that misbehave."""

import errno
import os
import random
import subprocess
import sys
import time
from contextlib import closing

import pytest

from devices import controller as driver
from devices.controller import Controller
from devices.profile import ControllerProfile
from devices.protocol import Command, Parser
from devices.steps import Step
from tests.devices.controller.bench import BLINK, LONG, Bench, failing, until


def test_a_board_that_resets_on_opening_is_waited_for(simulator):
    simulator.board.inject("reset_on_open")
    began = time.monotonic()
    controller = simulator.driver()
    assert time.monotonic() - began > 1.4
    simulator.assert_plays(controller, BLINK)


@pytest.mark.parametrize("habit", ["noise", "pieces", "reset"])
def test_harmless_habits_do_no_harm(simulator, habit):
    simulator.board.inject(habit)
    simulator.assert_plays(simulator.driver(), BLINK)


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("unplug", "device_missing"),
        ("silent", "no_reply"),
        ("trickle", "corrupt_reply"),
        ("garbled", "corrupt_reply"),
        ("wrong_version", "wrong_version"),
    ],
)
def test_opening_names_the_cause_and_works_once_it_is_gone(simulator, monkeypatch, fault, code):
    simulator.board.inject(fault)
    with monkeypatch.context() as patch, failing(code):
        patch.setattr(driver, "BOOT_S", 0.4)
        simulator.driver()
    simulator.board.mend()
    simulator.assert_plays(simulator.driver(), BLINK)


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("unplug", "device_missing"),
        ("silent", "no_reply"),
        ("trickle", "no_reply"),
        ("garbled", "corrupt_reply"),
    ],
)
def test_a_broken_line_in_mid_table_fails_the_run_in_the_dark(simulator, fault, code):
    controller = simulator.driver()
    with failing(code), controller.running(LONG):
        until(lambda: simulator.mask)
        simulator.board.inject(fault)
    until(lambda: not simulator.mask)
    assert len(simulator.edges) < len(LONG)
    controller.close()
    controller.close()
    simulator.board.mend()
    simulator.assert_plays(simulator.driver(), BLINK)


def test_check_blames_the_controller_from_inside_a_table(simulator):
    controller = simulator.driver()
    with pytest.raises(TimeoutError), controller.running(LONG):
        controller.check()
        simulator.board.inject("reset")
        with failing("reset"):
            controller.check()
        simulator.board.inject("unplug")
        raise TimeoutError  # and the failure to stop must not hide this


def test_a_line_that_comes_back_shows_the_lost_heartbeat(simulator):
    with failing("heartbeat_lost"), simulator.driver().running(LONG):
        until(lambda: simulator.mask)
        simulator.board.inject("silent")
        until(lambda: not simulator.mask)
        simulator.board.mend()


def test_a_table_that_outlasts_its_length_is_given_up():
    with Bench("simulator", speed=0.0001) as bench:
        controller = bench.driver()
        with failing("unfinished"), controller.running(BLINK):
            pass
        assert bench.mask == 0


def test_garbage_from_the_board_is_never_taken_for_an_answer(simulator):
    rng = random.Random(4)
    for _ in range(30):
        with closing(simulator.driver()) as controller, failing("interlock_open"):
            simulator.board._cable.write(rng.randbytes(rng.randrange(1, 200)) + b"\x01")
            simulator.board.inject("interlock_open")
            controller.check()
        simulator.board.mend()


@pytest.mark.parametrize("way", ["request", "answer"])
@pytest.mark.parametrize("command", ["LOAD", "ARM", "START", "STATUS"])
def test_a_damaged_message_is_repeated_and_the_table_runs_once(bench, monkeypatch, way, command):
    controller, struck = bench.driver(), []
    write, feed = controller._serial.write, controller._parser.feed

    def noisy_write(data):
        [frame] = Parser().feed(data)
        if frame.body[0] == Command[command] and not struck:
            struck.append(frame.tag)
            if way == "request":
                data = data[:2] + bytes([data[2] ^ 0x40]) + data[3:]
        write(data)

    def noisy_feed(data):
        return [None if frame and frame.tag in struck else frame for frame in feed(data)]

    monkeypatch.setattr(controller._serial, "write", noisy_write)
    monkeypatch.setattr(controller._parser, "feed", noisy_feed)
    bench.assert_plays(controller, BLINK)  # which has ended by the time that START is repeated
    controller.check()
    assert struck and len(bench.edges) == len(BLINK)


def test_a_port_that_the_sandbox_denies_is_not_called_missing(monkeypatch):
    def deny(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    with monkeypatch.context() as patch, failing("no_permission", "cdc_acm"):
        patch.setattr(os, "open", deny)
        driver.claim_port("/dev/swirbox-controller")


def test_a_second_process_is_refused_and_the_first_runs_on(simulator):
    intruder = (
        "import sys; from devices.controller import claim_port\n"
        "try: claim_port(sys.argv[1])\n"
        "except Exception as error: print(error.code)"
    )
    controller = simulator.driver()
    with controller.running([Step(0, 30_000)] * 15):
        with failing("in_use", "another program"):
            simulator.driver()
        code = subprocess.check_output([sys.executable, "-c", intruder, simulator.board.port])
    assert code == b"in_use\n"
    simulator.assert_plays(controller, BLINK)


def test_a_file_that_is_no_serial_port_is_named(simulator, tmp_path):
    (tmp_path / "notes").touch()
    port = ControllerProfile(port=str(tmp_path / "notes"))
    with failing("device_missing", "notes"):
        Controller(simulator.profile.model_copy(update={"controller": port})).open()

"""The driver of the board that switches the lights and triggers the cameras."""

import errno
import itertools
import select
import termios
import threading
import time
from collections import deque
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress

import serial

from devices import protocol
from devices.errors import DeviceError
from devices.profile import Profile
from devices.protocol import Command, Fault, Frame, Refusal, State, Status
from devices.steps import Step

BOOT_S = 3.0  # opening the port resets an Arduino, and its bootloader takes 1.4 s
PROBE_S = 0.05
REPLY_S = 1.0
MIN_TRIES = 3  # even if this process stalled for the whole of that time
HEARTBEAT_S = 0.03

REFLASH = "Flash it with `swirbox firmware`."
DAMAGED = "its replies arrive damaged. Check the USB cable and its shielding."
FAULT_MESSAGES = {
    Fault.RESET: "the board was reset. Check its power supply and USB cable.",
    Fault.INTERLOCK_OPEN: (
        "the interlock opened, so the lights are locked off. "
        "Close the box, and check the switch between A0 and GND."
    ),
    Fault.HEARTBEAT_LOST: (
        "the board heard nothing from this computer for "
        f"{protocol.HEARTBEAT_TIMEOUT_S * 1000:.0f} ms and switched the lights off. "
        "Check the USB cable and the computer's load."
    ),
}


def failure(code: str, message: str) -> DeviceError:
    return DeviceError("controller", code, message)


def claim_port(port: str) -> serial.Serial:
    """Open and lock `port`. pyserial locks first, so a refusal leaves the owner undisturbed."""
    try:
        return serial.Serial(port, protocol.BAUD, timeout=0, write_timeout=REPLY_S, exclusive=True)
    except (OSError, termios.error) as error:
        number = error.args[0]
        if number in (errno.EAGAIN, errno.EBUSY):
            raise failure(
                "in_use", f"another program is using {port}. Stop it, or the other swirbox."
            ) from error
        if number == errno.EPERM:
            raise failure(
                "no_permission",
                f"the service's sandbox denies it {port}, as when it starts before the driver "
                "cdc_acm has loaded. Restart it, and compare its unit with deploy/swirbox.service.",
            ) from error
        if number == errno.EACCES:
            raise failure(
                "no_permission", f"this user may not open {port}. Add it to the group dialout."
            ) from error
        raise failure(
            "device_missing",
            f"there is no serial port at {port}. "
            "Check the USB cable, and controller.port in the profile.",
        ) from error


class Controller:
    """Open, run tables, close. After a DeviceError, close it and open a new one.

    A request is repeated until its answer comes whole. That is safe for START as well: the board
    obeys it only while armed, and no ARM is sent once a START has been.
    """

    def __init__(self, profile: Profile) -> None:
        triggers = {c.trigger_pin: f"{name}'s trigger" for name, c in profile.cameras.items()}
        self._names = triggers | {light.pin: name for name, light in profile.lights.items()}
        self._caps_us = dict.fromkeys(triggers, protocol.HARD_CAP_US) | {
            light.pin: min(light.max_on_us, protocol.HARD_CAP_US)
            for light in profile.lights.values()
        }
        self._port = profile.controller.port
        self._serial = serial.Serial()  # closed
        self._parser = protocol.Parser()
        self._frames: deque[Frame | None] = deque()
        self._tags = itertools.cycle(range(1, 256))
        self._turn = threading.RLock()  # to read from the port
        self._beating = False
        self._writing = threading.Lock()  # a heartbeat, so that none follows a table's end
        self._state = State.IDLE
        self._resident: dict[tuple[Step, ...], bytes] = {}  # ARM's payload for each loaded table

    def open(self) -> dict[str, str]:
        """Shake hands, which stops any table and clears a fault whose cause has gone."""
        self._serial = claim_port(self._port)
        try:
            with suppress(ValueError):  # only FTDI bridges have the 16 ms delay that this ends
                self._serial.set_low_latency_mode(True)
            self._await_boot()
            status = self._ask(Command.HELLO, protocol.pack_caps(self._caps_us))
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._beat, args=[self._serial], daemon=True).start()
        return {
            "firmware": str(status.firmware),
            "protocol": str(protocol.VERSION),
            "port": self._port,
        }

    @contextmanager
    def running(self, steps: Sequence[Step]) -> Iterator[None]:
        """Run a table; the lights are off and the board disarmed when this ends, however it ends.

        A normal exit waits for the table's end, and raises unless it ran whole.
        """
        table = self._load(tuple(steps))
        try:
            with self._heartbeat():
                self._ask(Command.ARM, table, obeyed=(State.ARMED,))
                self._ask(Command.START, obeyed=(State.RUNNING, State.FINISHED))
                yield
                self._await_end(sum(step.duration_us for step in steps) / 1e6)
        except BaseException:
            self._stop()
            raise

    def check(self) -> None:
        """Raise if the board is silent, was reset, or has a fault."""
        self._ask(Command.STATUS)

    def close(self) -> None:
        if self._state == State.RUNNING:
            self._stop()
        with suppress(OSError, termios.error):
            self._serial.reset_output_buffer()  # or closing waits 30 s for a stuck device
        self._serial.close()
        self._resident.clear()

    def _await_boot(self) -> None:
        deadline = time.monotonic() + BOOT_S
        heard = False
        while time.monotonic() < deadline:
            # Asked again and again: a bootloader swallows whatever comes while it runs.
            self._write(protocol.request(protocol.UNASKED, Command.STATUS))
            for frame in self._receive(PROBE_S):
                if frame:
                    return
                heard = True
        if heard or self._parser.pending:
            raise failure(
                "corrupt_reply", f"the device at {self._port} answers with noise. {REFLASH}"
            )
        raise failure(
            "no_reply",
            f"the device at {self._port} did not answer within {BOOT_S:g} s. "
            f"Is it the controller? {REFLASH}",
        )

    def _load(self, steps: tuple[Step, ...]) -> bytes:
        if steps not in self._resident:
            data = protocol.pack_steps(steps)
            offset = sum(map(len, self._resident))
            if offset + len(steps) > protocol.MEMORY_STEPS:
                self._resident.clear()
                offset = 0
            size = protocol.STEP.size
            for first in range(0, len(steps), protocol.LOAD_STEPS):
                part = data[first * size : (first + protocol.LOAD_STEPS) * size]
                self._ask(Command.LOAD, protocol.OFFSET.pack(offset + first) + part)
            self._resident[steps] = protocol.TABLE.pack(offset, len(steps), protocol.checksum(data))
        return self._resident[steps]

    def _beat(self, port: serial.Serial) -> None:
        """One thread for as long as the port is open: starting one would delay each table."""
        while port.is_open:
            with self._writing, suppress(DeviceError):  # the next read meets the same broken port
                if self._beating:
                    self._write(protocol.request(protocol.UNASKED, Command.HEARTBEAT))
            time.sleep(HEARTBEAT_S)

    @contextmanager
    def _heartbeat(self) -> Iterator[None]:
        self._beating = True
        try:
            yield
        finally:
            with self._writing:
                self._beating = False

    def _await_end(self, table_s: float) -> None:
        deadline = time.monotonic() + table_s + REPLY_S
        while self._state == State.RUNNING:
            overdue = time.monotonic() > deadline
            with self._turn:
                for frame in filter(None, self._receive(PROBE_S)):  # the board announces the end
                    self._accept(self._status(frame))
                    if self._state != State.RUNNING:
                        break
                else:
                    self.check()
            if overdue:
                break
        if self._state != State.FINISHED:
            raise failure(
                "unfinished",
                f"the {table_s * 1000:.0f} ms step table did not run to its end. "
                f"Check that no other program writes to {self._port}.",
            )

    def _stop(self) -> None:
        # Without an answer, this waits until the board has missed the heartbeat.
        with suppress(DeviceError):
            self._exchange(Command.STOP, b"", protocol.HEARTBEAT_TIMEOUT_S + HEARTBEAT_S)
        self._state = State.IDLE

    def _ask(self, command: Command, payload: bytes = b"", obeyed: Container[State] = ()) -> Status:
        """If the first was heard, a repeat is out of turn, and the state one of `obeyed`."""
        status, repeated = self._exchange(command, payload, REPLY_S)
        self._accept(status)
        heard = repeated and status.refusal == Refusal.OUT_OF_TURN and status.state in obeyed
        if status.refusal and not heard:
            raise failure(
                "refused",
                f"the board refused a request ({status.refusal.name.lower()}). "
                f"Check that no other program writes to {self._port}.",
            )
        return status

    def _exchange(self, command: Command, payload: bytes, timeout_s: float) -> tuple[Status, bool]:
        """The answer, and whether it is to a repeat. Older news can go: faults are latched."""
        deadline = time.monotonic() + timeout_s
        tags: list[int] = []
        damaged = False
        with self._turn:
            while time.monotonic() < deadline or len(tags) < MIN_TRIES:
                tags.append(next(self._tags))
                self._write(protocol.request(tags[-1], command, payload))
                for frame in self._receive(PROBE_S):
                    damaged |= frame is None
                    if frame and (frame.tag in tags or frame.version != protocol.VERSION):
                        return self._status(frame), frame.tag != tags[0]
        raise failure("corrupt_reply", DAMAGED) if damaged else self._silence(timeout_s)

    def _status(self, frame: Frame) -> Status:
        if frame.version != protocol.VERSION:
            raise failure(
                "wrong_version",
                f"the firmware speaks protocol {frame.version}, not {protocol.VERSION}. {REFLASH}",
            )
        try:
            return Status.decode(frame.body)
        except ValueError:
            raise failure("corrupt_reply", DAMAGED) from None

    def _accept(self, status: Status) -> None:
        self._state = status.state
        if status.fault == Fault.ON_TIME_EXCEEDED:
            raise failure("on_time_exceeded", self._over_cap(status.pin))
        if status.fault:
            raise failure(status.fault.name.lower(), FAULT_MESSAGES[status.fault])

    def _over_cap(self, pin: int) -> str:
        if pin not in self._names:
            return f"the step table raises D{pin}, which is not in the profile. Add it there."
        return (
            f"the step table holds {self._names[pin]} (D{pin}) on for more than "
            f"{self._caps_us[pin]} us. Shorten it in the sequence."
        )

    def _silence(self, timeout_s: float) -> DeviceError:
        return failure(
            "no_reply",
            f"the board did not answer within {timeout_s:g} s. Check its power and USB cable.",
        )

    def _write(self, data: bytes) -> None:
        with self._plugged_in():
            self._serial.write(data)

    def _receive(self, timeout_s: float) -> Iterator[Frame | None]:
        """Frames as they come, until a deadline that a trickle of bytes cannot put off."""
        deadline = time.monotonic() + timeout_s
        left_s = timeout_s
        while True:
            while self._frames:
                yield self._frames.popleft()
            if left_s <= 0:
                return
            # The last look comes after the deadline, in case it was this process that stalled.
            left_s = deadline - time.monotonic()
            with self._plugged_in():
                if select.select([self._serial], [], [], max(left_s, 0))[0]:
                    self._frames += self._parser.feed(self._serial.read(4096))

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException as error:
            raise self._silence(REPLY_S) from error
        except (OSError, termios.error) as error:
            raise failure(
                "device_missing", f"{self._port} has gone. Check the USB cable."
            ) from error

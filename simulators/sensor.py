"""A camera's sensor: exposes on a trigger, and sends the frame down its cable."""

import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from isal import isal_zlib

from devices.camera import Pixels
from devices.profile import CameraProfile
from simulators.artefacts import LOW_CLIP, spoil
from simulators.camera import Shot

HEARTBEAT_S = 3.0  # how long a GigE camera stays with an owner that has died
LAST_ID = 65535
TRIAL_S = 20  # for how long a trial producer leaves a stream unmarked

Render = Callable[[str, float, Mapping[str, float], float], Pixels]


class Emitted(NamedTuple):
    """The truth about a frame, before any fault spoils it, to hold stored ones against."""

    lights: tuple[str, ...]
    t_us: int
    crc32: int


@dataclass
class Exposure:
    start_us: int
    length_us: float
    stream: int
    faults: set[str]
    on_us: Counter[str] = field(default_factory=Counter)


class Sensor:
    def __init__(self, name: str, profile: CameraProfile, render: Render) -> None:
        self.emitted: deque[Emitted] = deque(maxlen=1000)
        self.unplugged = False
        self._name = name
        self._profile = profile
        self._render = render
        self._cable: Connection | None = None
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self._exposure_us: float | None = None  # None while triggers are ignored
        self._delay_us = 0.0
        self._stream = 0  # grows when streaming stops: frames of an earlier one are not sent
        self._stream_began_s = 0.0
        self._open: Exposure | None = None
        self._busy_until_us = 0.0
        self._claimed_until_s = 0.0
        self._last: Shot | None = None
        self._id = 40_000  # a camera's count starts anywhere
        self._exposed: queue.SimpleQueue[Exposure] = queue.SimpleQueue()
        threading.Thread(target=self._read_out, daemon=True).start()

    def connect(self, cable: Connection) -> None:
        with self._reading, self._writing:
            if self._cable:
                self._cable.close()
            self._cable, self._exposure_us = cable, None
            self._stream += 1
        claimed = time.monotonic() < self._claimed_until_s
        self._send("unplug" if self.unplugged else "claimed" if claimed else None)

    def break_down(self, how: str) -> None:
        if how == "unplug":
            self.unplugged = True
        else:
            self._claimed_until_s = time.monotonic() + HEARTBEAT_S
        self._send(how)

    def trigger(self, t_us: int, faults: set[str]) -> None:
        self._read_reports()
        if self._exposure_us and t_us >= self._busy_until_us and "ignored_trigger" not in faults:
            t_us += round(self._delay_us)
            self._open = Exposure(t_us, self._exposure_us, self._stream, faults)
            self._busy_until_us = t_us + self._profile.busy_us(self._exposure_us)

    def shine(self, lights: Iterable[str], from_us: int, to_us: int) -> None:
        """Time has passed, under these lights."""
        if exposure := self._open:
            end_us = round(exposure.start_us + exposure.length_us)
            for light in lights:
                if light in self._profile.sees:
                    exposure.on_us[light] += max(
                        0, min(to_us, end_us) - max(from_us, exposure.start_us)
                    )
            if to_us >= end_us:
                self._exposed.put(exposure)
                self._open = None

    def _read_reports(self) -> None:
        # The host reports before it starts the controller, so no trigger can overtake a report.
        with self._reading, suppress(EOFError, OSError):
            while self._cable and self._cable.poll():
                was = self._exposure_us
                self._exposure_us, self._delay_us, at_s = self._cable.recv()
                self._stream += self._exposure_us is None
                if was is None:
                    self._stream_began_s = at_s

    def _read_out(self) -> None:
        while exposure := self._exposed.get():
            self._read_reports()
            if exposure.stream != self._stream:
                continue
            faults = exposure.faults
            for how in faults & {"unplug", "hang", "crash"}:
                self.break_down(how)
            if "id_wrap" in faults:  # no fault at a run's first frame: the count wraps in it
                self._id = LAST_ID - 1
            if "stale_frame" in faults:
                self._send(self._last or self._shoot(replace(exposure, start_us=0)))
            self._last = self._shoot(exposure)
            if "drop_frame" not in faults:
                self._send(replace(self._last, complete="incomplete_frame" not in faults))
            if "extra_frame" in faults:  # noise on the trigger line, with no light on
                stray_us = round(exposure.start_us + exposure.length_us)
                self._send(self._shoot(replace(exposure, start_us=stray_us, on_us=Counter())))

    def _shoot(self, exposure: Exposure) -> Shot:
        t_us = exposure.start_us
        pixels = self._render(self._name, exposure.length_us, exposure.on_us, t_us / 1e6)
        faults = exposure.faults
        if "trial_producer" in faults and time.monotonic() > self._stream_began_s + TRIAL_S:
            faults = faults | {"watermark"}
        dark = partial(self._render, self._name, exposure.length_us, {}, t_us / 1e6 + 1e-3)
        full_scale = 2**self._profile.bits - 1
        if "low_clip" in faults:  # a stuck pixel holds no picture, so clipping it spoils nothing
            level = round(LOW_CLIP * full_scale)
            pixels[dark() > level] = level
        self.emitted.append(Emitted(tuple(+exposure.on_us), t_us, isal_zlib.crc32(pixels)))
        pixels = spoil(pixels, faults, full_scale, dark)
        self._id = self._id % LAST_ID + 1
        return Shot(pixels, self._id, t_us, lossy="lost_packets" in faults)

    def _send(self, message: Shot | str | None) -> None:
        with self._writing, suppress(OSError):  # nobody is listening
            if self._cable:
                self._cable.send(message)

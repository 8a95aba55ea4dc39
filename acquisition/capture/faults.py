"""Everything that keeps a station from giving answers, each with its remedy, until it is over."""

import math
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from acquisition.capture.events import Fault
from acquisition.capture.inspection import Inspection, inspect
from acquisition.capture.presence import FingerDetector
from acquisition.capture.setup import Setup
from acquisition.recording import drift
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from acquisition.scoring.models import Models
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store, full_disk_named
from devices.errors import DeviceError, FrameError
from devices.sequence import narrow
from swirbox.errors import DiskFull

COVER = "It is tested again only while something covers the slot."


class Faults:
    """Some show only when the box is used. Those are remembered, and tested again."""

    def __init__(self, setup: Setup, store: Store, models: Models) -> None:
        self._box = setup.box
        self._store = store
        self._models = models
        channels = setup.header(setup.plan("default")).channels.values()
        self._capture_bytes = sum(2 * math.prod(info.shape) for info in channels)
        self._optical: dict[str, Fault] = {}  # of lights and cameras, by name
        self._failed_write: str | None = None  # a quota does not show in the free space
        self._testing = threading.Lock()

    def require_ready(self) -> None:
        """Raise unless a capture is worth trying. One may well show that a light is mended."""
        self._box.require_ready()
        self._store.outages.require()
        self._require_room()

    def current(self) -> Iterator[Fault]:
        for error in self._box.faults:
            yield Fault(*error.args)
        try:
            self._store.outages.require()
        except Unavailable as outage:
            yield Fault(outage.server, outage.code, outage.message)
        full = self._failed_write
        try:
            self._require_room()
        except DiskFull as error:
            full = error.message
        if full:
            yield Fault("disk", "disk_full", full)
        yield from self._optical.values()
        if why := self._models.fault:
            yield Fault("model", "bad_model", why)

    def inspected(self, header: Header, inspection: Inspection) -> None:
        """What a recording shows of its lights and cameras replaces what was known of them."""
        seen = {*header.channels, *(info.camera for info in header.channels.values())}
        found = {
            light: Fault(light, "light_drift", advice.replace(light, "it", 1))
            for light, level in inspection.light_levels.items()
            if (advice := drift.advice({light: level}))
        } | {error.device: Fault(*error.args) for error in inspection.faults}
        if laser := found.get(header.laser or ""):
            found[laser.device] = replace(laser, message=f"{laser.message} {COVER}")
        if "light_leak" in inspection.quality:  # to a dazzled camera, every light looks dead
            found = {name: fault for name, fault in found.items() if name in self._optical}
        self._optical = {name: f for name, f in self._optical.items() if name not in seen} | found

    def failed(self, error: Exception, setup: Setup) -> None:
        """A bad frame is a fault only if it happens again."""
        if isinstance(error, DiskFull):
            self._failed_write = error.message
        elif isinstance(error, FrameError) and error.device not in self._optical:
            self._test_optics(setup)

    def test_again(self, setup: Setup) -> None:
        if self._optical:
            self._test_optics(setup)
        if self._failed_write:
            pending = self._store.files.pending
            with suppress(DiskFull), full_disk_named(), tempfile.TemporaryFile(dir=pending) as file:
                os.posix_fallocate(file.fileno(), 0, self._capture_bytes)
                self._failed_write = None

    def _require_room(self) -> None:
        if (free := self._store.free_bytes()) < self._capture_bytes:
            raise DiskFull(f"{free / 1e6:.0f} MB are left")

    def _test_optics(self, setup: Setup) -> None:
        """A frame of each LED. A laser is fired only if it has failed, and the slot is covered."""
        lights = setup.profile.lights
        failed = self._optical.keys() & lights.keys()
        plan = max(setup.plans.values(), key=lambda p: len(failed & p.sequence.channels.keys()))
        tested = {name for name in plan.sequence.channels.keys() & lights if not lights[name].laser}
        with self._testing, suppress(DeviceError):  # then the box itself says what is wrong
            try:
                if failed - tested and FingerDetector(setup.box, setup.profile).snapshot().present:
                    tested |= failed
                if not tested:
                    return
                plan = narrow(plan, dict.fromkeys(tested, 1), setup.profile)
                recording = LiveRecording(setup.header(plan))
                for arrival in setup.box.run(plan):
                    recording.add(*arrival)
                self.inspected(recording.header, inspect(recording, setup.profile))
            except FrameError as error:
                self._optical = self._optical | {error.device: Fault(*error.args)}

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
from acquisition.capture.presence import FingerDetector, record
from acquisition.capture.setup import Setup
from acquisition.recording import drift
from acquisition.recording.header import Header
from acquisition.scoring.models import Models
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store, full_disk_named
from devices.errors import DeviceError, FrameError
from devices.profile import Profile
from devices.sequence import Channel, Plan, Sequence, dark_of, make_plan, narrow
from swirbox.errors import DiskFull

DRIFTED = "it gives {:.0%} of its calibrated level. Clean the slot's rim, then calibrate again."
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
        self._burst: Plan | None = None  # the pace at which a camera failed the latest capture
        self._lock = threading.Lock()  # to change `_optical`; held for the whole of a test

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
        """A capture got all its frames."""
        with self._lock:
            self._burst = None
            self._note(header, inspection, covered=True)

    def failed(self, error: Exception, setup: Setup, plan: Plan | None = None) -> None:
        """A bad frame is a fault only if a test shows one too."""
        if isinstance(error, DiskFull):
            self._failed_write = error.message
        elif isinstance(error, FrameError) and error.device not in self._optical:
            self._test_optics(setup)
            if plan:  # it takes as long as a capture, so only a second failure waits for it
                self._burst = _dark_burst(plan, error.device, setup.profile) or self._burst

    def test_again(self, setup: Setup) -> None:
        if self._optical:
            self._test_optics(setup)
        if self._failed_write:
            pending = self._store.files.pending
            with suppress(DiskFull), full_disk_named(), tempfile.TemporaryFile(dir=pending) as file:
                os.posix_fallocate(file.fileno(), 0, self._capture_bytes)
                self._failed_write = None

    def _note(self, header: Header, inspection: Inspection, covered: bool) -> None:
        """What a recording shows of its lights and cameras replaces what was known of them."""
        found = {fault.device: fault for fault in _optical_faults(header, inspection)}
        seen = {*header.channels, *(info.camera for info in header.channels.values())}
        if (
            "light_leak" in inspection.quality
        ):  # room light is no fault, and it misleads about the lights
            found = {
                name: fault
                for name, fault in found.items()
                if name in self._optical or not fault.code.startswith("light")
            }
        unseen = self._optical.keys() - seen | (set() if covered else self._needing_cover())
        self._optical = {name: f for name, f in self._optical.items() if name in unseen} | found

    def _require_room(self) -> None:
        if (free := self._store.free_bytes()) < self._capture_bytes:
            raise DiskFull(f"{free / 1e6:.0f} MB are left")

    def _needing_cover(self) -> set[str]:
        return {name for name, fault in self._optical.items() if fault.message.endswith(COVER)}

    def _test_optics(self, setup: Setup) -> None:
        with self._lock, suppress(DeviceError):  # then the box itself says what is wrong
            try:
                if self._burst:
                    record(setup.box, self._burst, setup.profile)
                detector = FingerDetector(setup.box, setup.profile)
                covered = bool(self._needing_cover()) and detector.snapshot().present
                if plan := self._test_plan(setup, covered):
                    recording = record(setup.box, plan, setup.profile, setup.calibration)
                    self._note(recording.header, inspect(recording, setup.profile), covered)
            except FrameError as error:
                self._optical = self._optical | {error.device: Fault(*error.args)}

    def _test_plan(self, setup: Setup, covered: bool) -> Plan | None:
        """A frame of each LED. A laser is fired only if it has failed, and the slot is covered."""
        failed = self._optical.keys()
        plan = max(
            setup.plans.values(),
            key=lambda plan: len(failed & {*plan.lights, *plan.sequence.exposure_us}),
        )
        tested = {
            name: 1
            for name, light in plan.lights.items()
            if not light.laser or (covered and name in failed)
        }
        return narrow(plan, tested, setup.profile) if tested else None


def _optical_faults(header: Header, inspection: Inspection) -> Iterator[Fault]:
    """An empty slot shows neither a laser, which stays off, nor where a camera's pixels clip."""
    levels = inspection.light_levels
    drifted = [
        Fault(light, "light_drift", DRIFTED.format(levels[light]))
        for light in drift.past_limit(levels)
    ]
    for fault in *drifted, *(Fault(*error.args) for error in inspection.faults):
        info = header.channels.get(fault.device)
        needs_cover = (info and info.laser) or fault.code == "clip_changed"
        yield replace(fault, message=f"{fault.message} {COVER}") if needs_cover else fault


def _dark_burst(plan: Plan, camera: str, profile: Profile) -> Plan | None:
    """Its longest burst with no light on. A link may carry a few frames, but not a hundred."""
    own = (plan.sequence.channels[slot.channel] for slot in plan.slots if slot.camera == camera)
    longest = max(own, key=lambda channel: channel.frames, default=None)
    if not longest or longest.frames == 1:
        return None
    darks = {dark_of(camera): Channel(at_us=0, frames=longest.frames, period_us=longest.period_us)}
    sequence = Sequence(exposure_us={camera: plan.sequence.exposure_us[camera]}, channels=darks)
    return make_plan(plan.name, sequence, profile)

"""Is there a finger on the slot, and is it still? A frame under one LED and a dark tell."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from acquisition.capture.illumination import require_lit
from acquisition.recording.calibration import Calibration
from acquisition.recording.frames import LiveRecording
from acquisition.recording.header import Header
from devices.camera import Frame
from devices.profile import Profile
from devices.sequence import Channel, Plan, Sequence, Slot, dark_of, make_plan
from pad.sample import Image

OUTLINE = 75, 25  # coarse enough to hide noise, fine enough to show a third of a millimetre

Frames = Iterable[tuple[Slot, Frame]]


@dataclass(frozen=True)
class Snapshot:
    picture: Image
    outline: Image
    present: bool
    still: bool  # it lies where an earlier snapshot showed it
    recording: LiveRecording


class Runner(Protocol):
    """A `Box`, or the part of one that is being examined."""

    devices: dict[str, dict[str, str]]

    def run(self, plan: Plan) -> Frames: ...


def record(
    box: Runner, plan: Plan, profile: Profile, calibration: Calibration | None = None
) -> LiveRecording:
    """Run a plan whose frames are only looked at, not kept."""
    return _recorded(Header.of(plan, profile, "hardware", box.devices, calibration), box.run(plan))


def _recorded(header: Header, frames: Frames) -> LiveRecording:
    recording = LiveRecording(header)
    for slot, frame in frames:
        recording.add(slot, frame)
    return recording


class FingerDetector:
    def __init__(self, box: Runner, profile: Profile) -> None:
        self._box = box
        self._profile = profile
        self._limits = profile.presence
        light = profile.lights[self._limits.light]
        period_us = profile.cameras[light.camera].period_us(light.on_us)
        channels = {
            self._limits.light: Channel(at_us=0),
            dark_of(light.camera): Channel(at_us=period_us),
        }
        sequence = Sequence(exposure_us={light.camera: light.on_us}, channels=channels)
        self._plan = make_plan("presence", sequence, profile, ends_early=True)

    def snapshot(self, since: Snapshot | None = None) -> Snapshot:
        return self.snapshot_of(self._plan, self._box.run(self._plan), since)

    def frames_needed(self, plan: Plan) -> int:
        """How many of a plan's first frames hold a snapshot. 0 if they would take in a laser's."""
        missing = set(self._plan.sequence.channels)
        for count, slot in enumerate(plan.slots, 1):
            if slot.on_us and plan.lights[slot.channel].laser:
                break
            if not (missing := missing - {slot.channel}):
                return count
        return 0

    def snapshot_of(self, plan: Plan, frames: Frames, since: Snapshot | None) -> Snapshot:
        own = [(s, f) for s, f in frames if s.channel in self._plan.sequence.channels]
        plan = replace(plan, slots=tuple(slot for slot, _ in own))
        recording = _recorded(Header.of(plan, self._profile, "hardware", {}), own)
        picture = recording.corrected(self._limits.light)[0]
        outline = np.asarray(cv2.resize(picture, OUTLINE, interpolation=cv2.INTER_AREA), np.float32)
        if np.mean(outline > self._limits.min_level) < self._limits.min_cover:
            require_lit(recording, self._profile)  # or a dead LED would pass for an empty slot
            return Snapshot(picture, outline, False, False, recording)
        still = (
            since and since.present and _change(since.outline, outline) <= self._limits.max_change
        )
        return Snapshot(picture, outline, True, bool(still), recording)


def _change(before: Image, after: Image) -> float:
    """Of shape alone: an LED's light is not quite in proportion to its pulse."""
    return float(np.abs(after / after.sum() - before / before.sum()).sum())

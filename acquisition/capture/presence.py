"""Is there a finger on the slot, and is it still? One LED and two or three frames tell."""

from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Snapshot:
    picture: Image
    outline: Image
    present: bool
    still: bool
    recording: LiveRecording


class Runner(Protocol):
    """A `Box`, or the part of one that is being examined."""

    devices: dict[str, dict[str, str]]

    def run(self, plan: Plan) -> Iterator[tuple[Slot, Frame]]: ...


def record(
    box: Runner, plan: Plan, profile: Profile, calibration: Calibration | None = None
) -> LiveRecording:
    """Run a plan whose frames are only looked at, not kept."""
    recording = LiveRecording(Header.of(plan, profile, "hardware", box.devices, calibration))
    for slot, frame in box.run(plan):
        recording.add(slot, frame)
    return recording


class FingerDetector:
    def __init__(self, box: Runner, profile: Profile) -> None:
        self._box = box
        self._profile = profile
        self._limits = profile.presence
        light = profile.lights[self._limits.light]
        period_us = profile.cameras[light.camera].period_us(light.on_us)
        dark = {dark_of(light.camera): Channel(at_us=period_us)}
        self._plans = {}
        for frames in 1, 2:
            lit = {self._limits.light: Channel(at_us=0, frames=frames, period_us=2 * period_us)}
            sequence = Sequence(exposure_us={light.camera: light.on_us}, channels=lit | dark)
            self._plans[frames] = make_plan("presence", sequence, profile)

    def snapshot(self, since: Snapshot | None = None) -> Snapshot:
        """With `since`, the finger is still only if it lies where it lay then."""
        recording = record(self._box, self._plans[1 if since else 2], self._profile)
        pictures = recording.corrected(self._limits.light)
        first, last = (
            np.asarray(cv2.resize(image, OUTLINE, interpolation=cv2.INTER_AREA), np.float32)
            for image in (pictures[0], pictures[-1])
        )
        present = np.mean(last > self._limits.min_level) >= self._limits.min_cover
        if not present:
            require_lit(recording, self._profile)  # or a dead LED would pass for an empty slot
        change = np.abs(last - (since.outline if since else first)).sum()
        still = change <= self._limits.max_change * last.sum()
        return Snapshot(pictures[-1], last, bool(present), bool(still), recording)

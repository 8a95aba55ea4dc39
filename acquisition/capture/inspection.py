"""What a capture's own frames show of the box: its cameras, its lights and their drift."""

from dataclasses import dataclass

from acquisition.capture import quality
from acquisition.capture.illumination import dead_lights, in_turn, leds_of
from acquisition.capture.presence import Runner, record
from acquisition.recording import drift
from acquisition.recording.calibration import Calibration
from acquisition.recording.frames import LiveRecording, Recording
from devices.errors import FrameError
from devices.profile import Profile
from devices.sequence import dark_of


@dataclass(frozen=True)
class Inspection:
    faults: list[FrameError]  # any of them fails the capture
    quality: list[str]
    light_levels: dict[str, float]


def inspect(recording: LiveRecording, profile: Profile) -> Inspection:
    """Reads the frames as they arrive. Started with the sequence, it ends just after it."""
    failed, levels = quality.of_frames(recording, profile), light_levels(recording)
    if drift.past_limit(levels):
        failed.append("light_drift")
    return Inspection(faults(recording, profile), failed, levels)


def faults(recording: LiveRecording, profile: Profile) -> list[FrameError]:
    changed = changed_cameras(recording, recording.header.calibration)
    return changed or dead_lights(recording, profile)


def light_levels(recording: Recording) -> dict[str, float]:
    levels = {name: recording.light_level(name) for name in recording.header.lit}
    return {name: round(level, 4) for name, level in levels.items() if level is not None}


def changed_cameras(recording: Recording, calibration: Calibration | None) -> list[FrameError]:
    """Each camera's last dark, held against the calibration's."""
    found = []
    for name, camera in calibration.cameras.items() if calibration else ():
        if (info := recording.header.channels.get(dark_of(name))) and camera.dark and camera.clip:
            dark = recording.raw(dark_of(name), slice(-1, None))[0]
            if fault := camera.dark.compare(dark, info.exposure_us, info.full_scale, camera.clip):
                found.append(FrameError(name, *fault))
    return found


def probe(box: Runner, profile: Profile, calibration: Calibration | None) -> list[FrameError]:
    """The faults that a dark and each LED show, whatever is on the slot. Never fires the laser."""
    found = []
    for name, camera in profile.cameras.items():
        if on_us := {light: profile.lights[light].on_us for light in leds_of(profile, name)}:
            plan = in_turn(profile, name, max(camera.exposure_us, *on_us.values()), on_us, 1)
            found += faults(record(box, plan, profile, calibration), profile)
    return found

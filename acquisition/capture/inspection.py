"""What a capture's own frames show of the box: its cameras, its lights and their drift."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from acquisition.capture import quality
from acquisition.capture.illumination import dead_lights, in_turn, leds_of
from acquisition.capture.presence import Runner, record
from acquisition.recording import drift
from acquisition.recording.calibration import Calibration
from acquisition.recording.dark import IF_MEANT
from acquisition.recording.frames import LiveRecording, Recording
from devices.errors import FrameError
from devices.profile import Profile
from devices.sequence import dark_of

MIN_PILE = 20  # pixels
CLEARLY = 2.5  # times worse a light's own fall must fit than another's, and than the noise


@dataclass(frozen=True)
class Inspection:
    faults: list[FrameError]  # any of them fails the capture
    quality: list[str]
    light_levels: dict[str, float]


def inspect(recording: LiveRecording, profile: Profile) -> Inspection:
    """Reads the frames as they arrive. Started with the sequence, it ends just after it."""
    failed = quality.of_frames(recording, profile)
    changed = changed_cameras(recording, recording.header.calibration) or _lowered_clips(recording)
    swapped, levels = _swapped_lights(recording), light_levels(recording)
    changed = changed or _changed_meanwhile(recording)
    # A changed camera spoils its own rim; a swapped light may shine into the other camera's dark.
    cameras = {fault.device for fault in changed}
    changed = [
        f for f in swapped if recording.header.lit[f.device].camera not in cameras
    ] or changed
    if changed or "light_leak" in failed:  # either would be blamed on the lights' age
        levels = {}
    if drift.past_limit(levels):
        failed.append("light_drift")
    return Inspection(changed or dead_lights(recording, profile), failed, levels)


def light_levels(recording: Recording) -> dict[str, float]:
    first = {name: recording.light_level(name) for name in recording.header.lit}
    levels = {name: level for name, level in first.items() if level is not None}
    for name in levels:
        if recording.header.lit[name].shape[0] > drift.FRAMES:  # it may fade during its burst
            last = recording.level_in(name, slice(-drift.FRAMES, None)) or 0
            levels[name] = last if drift.past_limit({name: last}) else levels[name]
    return {name: round(level, 4) for name, level in levels.items()}


def changed_cameras(recording: Recording, calibration: Calibration | None) -> list[FrameError]:
    """Each camera's last dark, held against the calibration's."""
    found = []
    for name, camera in calibration.cameras.items() if calibration else ():
        if (info := recording.header.channels.get(dark_of(name))) and camera.dark and camera.clip:
            dark = recording.raw(dark_of(name), slice(-1, None))[0]
            if fault := camera.dark.in_dark(dark, info.exposure_us, info.full_scale, camera.clip):
                found.append(FrameError(name, *fault))
    return found


def probe(box: Runner, profile: Profile, calibration: Calibration | None) -> list[FrameError]:
    """The faults that a dark and each LED show, whatever is on the slot. Never fires the laser."""
    found = []
    for name, camera in profile.cameras.items():
        if on_us := {light: profile.lights[light].on_us for light in leds_of(profile, name)}:
            plan = in_turn(profile, name, max(camera.exposure_us, *on_us.values()), on_us, 1)
            recording = record(box, plan, profile, calibration)
            found += changed_cameras(recording, calibration) or dead_lights(recording, profile)
    return found


def _changed_meanwhile(recording: Recording) -> list[FrameError]:
    """Each camera's last frame, where that comes after its dark."""
    header, found = recording.header, []
    ends_us = {
        n: c.at_us + (c.frames - 1) * c.period_us for n, c in header.sequence.channels.items()
    }
    last = {header.channels[name].camera: name for name in sorted(ends_us, key=ends_us.__getitem__)}
    for name, camera in header.calibration.cameras.items() if header.calibration else ():
        if (info := header.lit.get(last.get(name, ""))) and camera.dark and camera.slot:
            frame, rows = recording.raw(last[name], slice(-1, None))[0], drift.lit_rows(camera.slot)
            clip = quality.clip_of(header, last[name])
            if fault := camera.dark.in_lit(frame, rows, info.exposure_us, clip):
                found.append(FrameError(name, *fault))
    return found


def _lowered_clips(recording: Recording) -> list[FrameError]:
    """Pixels that pile up at one value, below the level at which they clipped when calibrated."""
    header, found = recording.header, {}
    for name, info in header.lit.items() if "reflectance" in recording.corrections else ():
        counts = np.bincount(recording.raw(name, slice(1), crop=True).ravel())
        values = np.flatnonzero(counts)
        # The highest value but for a few stuck pixels, and the next below it.
        *_, below, top = [0, 0, *values[counts[values][::-1].cumsum()[::-1] > MIN_PILE]]
        piled = counts[top] > max(MIN_PILE, 10 * counts[below]) and top - below < top / 50
        if piled and top < 0.98 * (clip := quality.clip_of(header, name)):
            message = f"its pixels clip at {top}, not at {clip}. Check its settings. {IF_MEANT}"
            found[info.camera] = FrameError(info.camera, "clip_changed", message)
    return list(found.values())


def _swapped_lights(recording: Recording) -> list[FrameError]:
    """Two lights of one camera, each of which falls along the rim as the other did."""
    header, lights = recording.header, {}
    for name, light in header.calibration.lights.items() if header.calibration else ():
        if name in header.lit and light.rim is not None and (rim := recording.rim(name)):
            lights[name] = rim, light.rim

    def looks_like(name: str, other: str) -> bool:
        rim, own = lights[name]
        return rim.misfit(own) > CLEARLY * max(rim.misfit(lights[other][1]), 1)

    remedy = "Exchange their wires, and check them with `swirbox doctor`."
    return [
        FrameError(one, "lights_swapped", f"it looks like {other}, and the reverse. {remedy}")
        for one, other in combinations(lights, 2)
        if header.lit[one].camera == header.lit[other].camera
        and looks_like(one, other)
        and looks_like(other, one)
    ]

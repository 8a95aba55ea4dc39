"""A frame that its light did not reach is not what its name says."""

from collections.abc import Mapping

import numpy as np

from acquisition.recording.frames import LiveRecording
from devices.errors import FrameError
from devices.profile import Profile
from devices.sequence import Channel, Plan, Sequence, dark_of, make_plan
from devices.steps import with_room


def leds_of(profile: Profile, camera: str) -> list[str]:
    return [n for n, light in profile.lights.items() if light.camera == camera and not light.laser]


def in_turn(
    profile: Profile, camera: str, exposure_us: int, on_us: Mapping[str, int], frames: int
) -> Plan:
    """The dark and then each light, `frames` times over, as fast as the limits allow."""
    names = [dark_of(camera), *on_us]
    rests_us = (us / profile.lights[name].max_duty / len(names) for name, us in on_us.items())
    gap_us = max([profile.cameras[camera].period_us(exposure_us), *map(with_room, rests_us)])
    channels = {
        name: Channel(
            at_us=turn * gap_us, on_us=on_us.get(name), frames=frames, period_us=len(names) * gap_us
        )
        for turn, name in enumerate(names)
    }
    sequence = Sequence(exposure_us={camera: exposure_us}, channels=channels)
    return make_plan(f"{camera}_in_turn", sequence, profile)


def dead_lights(recording: LiveRecording, profile: Profile) -> list[FrameError]:
    """Judged on the whole frame: whatever lies on the slot, its rim reflects something."""
    dead = {}
    for name, info in recording.header.lit.items():
        dark = recording.blocks(dark_of(info.camera))[0]
        brightest = (recording.blocks(name) - dark).max(axis=(1, 2))
        if brightest.min() >= profile.lights[name].min_signal * info.full_scale:
            continue
        if np.median(dark) > profile.cameras[info.camera].max_dark * info.full_scale:
            message = "room light blinds it. Shade the slot, and check the box's lid."
            dead[info.camera] = FrameError(info.camera, "light_leak", message)
        else:
            message = "its frame is no brighter than the dark. Check its supply and wiring."
            dead[name] = FrameError(name, "light_dead", message)
    return list(dead.values())


def require_lit(recording: LiveRecording, profile: Profile) -> None:
    for error in dead_lights(recording, profile):
        raise error

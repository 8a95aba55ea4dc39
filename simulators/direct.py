"""A plan's frames straight from the scene, with no driver and no waiting: for bulk data."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from acquisition.recording.frames import Recording
from acquisition.recording.header import Header
from devices.camera import Frame, Pixels
from devices.sequence import Plan, Slot
from simulators.scene import FleetBox, Presentation, Scene


class DirectBox:
    """Runs plans as a `Box` does. `t_s`, the time since it was switched on, may be set."""

    def __init__(self, box: FleetBox, presentation: Presentation, t_s: float = 0) -> None:
        self.t_s = t_s
        self.devices = {name: {"serial": c.serial} for name, c in box.profile.cameras.items()}
        self._scene = Scene(presentation, box)

    def run(self, plan: Plan) -> Iterator[tuple[Slot, Frame]]:
        start_s, self.t_s = self.t_s, self.t_s + plan.duration_s
        return _frames(self._scene, plan, start_s)


class DirectRecording(Recording):
    """A capture whose frames are drawn only when they are read."""

    def __init__(self, header: Header, plan: Plan, scene: Scene, t_s: float) -> None:
        self.header = header
        self._slots = {
            name: [slot for slot in plan.slots if slot.channel == name] for name in header.channels
        }
        self._expose = cache(lambda slot: _expose(scene, plan, slot, t_s))

    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        window = self.header.channels[channel].roi.slices if crop else ...
        return np.stack([self._expose(slot)[window] for slot in self._slots[channel][frames]])


def render(
    plan: Plan, presentation: Presentation, box: FleetBox | None = None, t_s: float = 0
) -> Iterator[tuple[Slot, Frame]]:
    return _frames(Scene(presentation, box), plan, t_s)


def _expose(scene: Scene, plan: Plan, slot: Slot, start_s: float) -> Pixels:
    rate = scene.box.clock_rate
    # A plan lets no other light into an exposure.
    on_us = {slot.channel: slot.on_us * rate} if slot.on_us else {}
    exposure_us = plan.sequence.exposure_us[slot.camera]
    return scene.expose(slot.camera, exposure_us, on_us, start_s + slot.at_us * rate / 1e6)


def _frames(scene: Scene, plan: Plan, start_s: float) -> Iterator[tuple[Slot, Frame]]:
    ids: Counter[str] = Counter()
    for slot in plan.slots:
        ids[slot.camera] += 1
        yield slot, Frame(_expose(scene, plan, slot, start_s), ids[slot.camera], slot.at_us)

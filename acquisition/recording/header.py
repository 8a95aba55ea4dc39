"""What a capture says of itself: its box, its sequence and its channels."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from acquisition.recording.calibration import Calibration
from devices.profile import Profile, Region
from devices.sequence import Plan, Sequence
from swirbox.origin import Origin


@dataclass(frozen=True)
class ChannelInfo:
    camera: str
    shape: tuple[int, int, int]  # frames, height, width
    roi: Region
    full_scale: int
    exposure_us: int
    on_us: int  # 0 for a dark
    gain: float  # makes up for an on-time other than the profile's


@dataclass(frozen=True)
class Header:
    origin: Origin
    sequence_name: str
    sequence: Sequence
    channels: dict[str, ChannelInfo]
    devices: dict[str, dict[str, str]]
    calibration: Calibration | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(
        cls,
        plan: Plan,
        profile: Profile,
        origin: Origin,
        devices: dict[str, dict[str, str]],
        calibration: Calibration | None = None,
    ) -> Self:
        frames = Counter(slot.channel for slot in plan.slots)
        channels = {}
        for slot in (slot for slot in plan.slots if slot.index == 0):
            camera = profile.cameras[slot.camera]
            channels[slot.channel] = ChannelInfo(
                camera=slot.camera,
                shape=(frames[slot.channel], camera.height, camera.width),
                roi=calibration.cameras[slot.camera].roi if calibration else camera.roi,
                full_scale=2**camera.bits - 1,
                exposure_us=plan.sequence.exposure_us[slot.camera],
                on_us=slot.on_us,
                gain=profile.lights[slot.channel].on_us / slot.on_us if slot.on_us else 1.0,
            )
        return cls(origin, plan.name, plan.sequence, channels, devices, calibration)

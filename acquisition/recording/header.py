"""What a capture says of itself: its box, its sequence and its channels."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from acquisition.recording.calibration import Calibration
from devices.profile import Profile, Region
from devices.sequence import Plan, Sequence, make_plan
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
    wavelength_nm: int  # 0 for a dark
    laser: bool


@dataclass(frozen=True)
class Header:
    origin: Origin
    sequence_name: str
    sequence: Sequence
    channels: dict[str, ChannelInfo]
    devices: dict[str, dict[str, str]]
    calibration: Calibration | None = None
    slot_mm: float = 45  # the length that each region spans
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
            measured = calibration and calibration.cameras.get(slot.camera)
            light = profile.lights[slot.channel] if slot.on_us else None
            channels[slot.channel] = ChannelInfo(
                camera=slot.camera,
                shape=(frames[slot.channel], camera.height, camera.width),
                roi=(measured or camera).roi,
                full_scale=2**camera.bits - 1,
                exposure_us=plan.sequence.exposure_us[slot.camera],
                on_us=slot.on_us,
                gain=light.on_us / slot.on_us if light else 1.0,
                wavelength_nm=light.wavelength_nm if light else 0,
                laser=bool(light and light.laser),
            )
        return cls(
            origin, plan.name, plan.sequence, channels, devices, calibration, profile.slot_mm
        )

    @property
    def lit(self) -> dict[str, ChannelInfo]:
        return {name: info for name, info in self.channels.items() if info.on_us}

    @property
    def photo(self) -> str | None:
        """The channel of the finger photo, which shows the ridges: the nearest to green."""
        leds = {name: info.wavelength_nm for name, info in self.lit.items() if not info.laser}
        visible = {name: abs(nm - 550) for name, nm in leds.items() if nm <= 750}
        return min(visible, key=lambda name: (name != "visible", visible[name]), default=None)

    @property
    def laser(self) -> str | None:
        return next((name for name, info in self.channels.items() if info.laser), None)

    def plan(self, profile: Profile) -> Plan:
        """Its sequence, with the on-times that its lights had then."""
        channels = {
            name: channel.model_copy(update={"on_us": self.channels[name].on_us or None})
            for name, channel in self.sequence.channels.items()
        }
        sequence = self.sequence.model_copy(update={"channels": channels})
        return make_plan(self.sequence_name, sequence, profile)

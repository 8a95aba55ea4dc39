"""The box with a calibration in force."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from acquisition.recording.calibration import Calibration
from acquisition.recording.header import Header
from devices.box import Box
from devices.profile import Profile
from devices.sequence import Plan
from swirbox.errors import Refusal
from swirbox.origin import Origin


@dataclass(frozen=True)
class Setup:
    box: Box
    origin: Origin
    profile: Profile
    plans: Mapping[str, Plan]
    calibration: Calibration | None = None

    def calibrated(self, calibration: Calibration | None) -> Self:
        if not calibration:
            return self
        profile = calibration.profile(self.profile)
        plans = {name: calibration.plan(plan, profile) for name, plan in self.plans.items()}
        return type(self)(self.box, self.origin, profile, plans, calibration)

    def plan(self, name: str) -> Plan:
        if name not in self.plans:
            message = f"there is no sequence {name!r:.100}; the box has {', '.join(self.plans)}"
            raise Refusal("unknown_sequence", message)
        return self.plans[name]

    def header(self, plan: Plan) -> Header:
        return Header.of(plan, self.profile, self.origin, self.box.devices, self.calibration)

"""Holds runs that come back to back to each light's limit on its duty cycle."""

import time
from collections.abc import Generator
from contextlib import closing

from devices.camera import Frame
from devices.sequence import Plan, Slot

POLL_S = 0.02

Frames = Generator[tuple[Slot, Frame], None, None]


class DutyLimiter:
    """Outlives the hardware process, as the heat in a light does."""

    def __init__(self) -> None:
        self._shone: dict[str, list[tuple[int, int]]] = {}

    def run(self, plan: Plan, frames: Frames) -> Frames:
        """Wait until the plan's pulses fit beside the earlier ones. `frames` runs it when asked."""
        while self._too_soon(plan):
            time.sleep(POLL_S)
        latest_starts = []  # no frame comes before its trigger
        try:
            with closing(frames):
                for slot, frame in frames:
                    latest_starts.append(_now_us() - slot.at_us)
                    yield slot, frame
        finally:
            end_us = _now_us()
            start_us = min(latest_starts, default=end_us - round(plan.duration_s * 1e6))
            for name, pulses in self._shone.items():
                pulses += [pulse for pulse in plan.pulses(name, start_us) if pulse[0] <= end_us]

    def _too_soon(self, plan: Plan) -> bool:
        now_us = _now_us()
        for name, light in plan.lights.items():
            oldest_us = now_us - light.duty_window_s * 1e6
            recent = self._shone[name] = [
                p for p in self._shone.get(name, ()) if sum(p) > oldest_us
            ]
            if recent and light.max_duty < min(light.duty(recent + plan.pulses(name, now_us)), 1):
                return True
        return False


def _now_us() -> int:
    return time.monotonic_ns() // 1000

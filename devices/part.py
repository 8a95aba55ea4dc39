"""The controller with one camera, for bring-up: what fails here hides nothing of the other."""

from collections.abc import Callable, Generator
from functools import partial

from devices.camera import Frame
from devices.duty import DutyLimiter
from devices.errors import DeviceError
from devices.proxy import SILENCE_S, START_S, ProcessProxy
from devices.rig import Rig
from devices.sequence import Plan, Slot


class Part:
    """In a process of its own. Unlike a `Box`, it opens nothing unasked and never starts again."""

    def __init__(self, make_rig: Callable[[], Rig], camera: str) -> None:
        self.camera = camera
        self.devices: dict[str, dict[str, str]] = {}
        self._duty = DutyLimiter()
        self._worker = ProcessProxy(partial(_rig_of, make_rig, camera))

    def open(self) -> list[DeviceError]:
        """The faults. A device that has none is open, whatever became of the other."""
        try:
            self.devices = self._worker.call("open", timeout_s=START_S)
        except ExceptionGroup as group:
            return [fault for fault in group.exceptions if isinstance(fault, DeviceError)]
        return []

    def features(self) -> dict[str, str]:
        """Needs no `open`, so no setting of the profile has to be right."""
        return self._worker.call("features", self.camera, timeout_s=START_S)

    def xml(self) -> str:
        """The camera's GenICam description. Needs no `open` either."""
        return self._worker.call("xml", self.camera, timeout_s=START_S)

    def temperature(self) -> float | None:
        return self._worker.call("temperature", self.camera)

    def run(self, plan: Plan) -> Generator[tuple[Slot, Frame], None, None]:
        frames = self._worker.stream("run", plan, timeout_s=SILENCE_S + plan.duration_s)
        return self._duty.run(plan, frames)

    def close(self) -> None:
        self._worker.close()


def _rig_of(make_rig: Callable[[], Rig], camera: str) -> Rig:
    rig = make_rig()
    rig.cameras = {camera: rig.cameras[camera]}
    return rig

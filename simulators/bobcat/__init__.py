"""A Xenics Bobcat behind a GenTL producer of our own. gige.py puts it on the wire instead."""

from devices.bobcat import Bobcat
from devices.camera import Camera
from devices.profile import CameraProfile
from simulators.bobcat.producer import Producer
from simulators.bobcat.registers import SERIAL, Registers
from simulators.bobcat.shim import find_shim, install
from simulators.camera import Breakdown, Report, Shot


class SimulatedBobcat:
    """A process has one producer, so the newest of these is the camera that it finds."""

    def __init__(self, name: str, profile: CameraProfile, report: Report) -> None:
        self._name = name
        self._profile = profile
        self._serial = profile.serial or SERIAL
        self._shim = find_shim(name)
        self.registers = Registers(profile, report)
        self.registers.power_on()
        self.producer = Producer(self.registers, self._serial)
        install(self._shim, self.producer)

    def adapter(self) -> Camera:
        changes = {"serial": self._serial, "transport": self._shim}
        return Bobcat(self._name, self._profile.model_copy(update=changes))

    def deliver(self, shot: Shot) -> None:
        self.producer.receive(shot)

    def break_down(self, how: Breakdown) -> None:
        self.producer.break_down(how)

    def close(self) -> None:
        """Nothing to free: the producer stays loaded, for an adapter that is closed later."""

"""The Bobcat on the wire: Aravis's own fake GigE Vision camera, with our features and frames."""

import ctypes
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from devices.aravis import Aravis, require_library
from devices.camera import Camera
from devices.errors import DeviceError
from devices.libaravis import SIGNATURES, Library
from devices.profile import CameraProfile
from devices.triggered import Buffer
from simulators.bobcat.description import TICK_HZ
from simulators.bobcat.registers import SERIAL, Registers
from simulators.breakdown import hang_or_crash
from simulators.camera import Breakdown, Report, Shot
from simulators.namespace import isolate

TRIGGER_MODE, TRIGGER_SOURCE, TRIGGER = 0x300, 0x304, 0x30C  # the fake's own registers
LOOKS_PER_S = 200  # at its trigger; by default only 25
LOST_SHARE = 0.001  # of the packets, on a lossy link
PATIENCE_S = 10

arv = Library(
    SIGNATURES
    | {
        "g_object_set": "-:psdp",
        "g_random_double": "d:",
        "g_random_set_seed": "-:i",
        "arv_buffer_get_data": "p:pp",
        "arv_buffer_set_frame_id": "-:pQ",
        "arv_buffer_set_timestamp": "-:pQ",
        "arv_fake_camera_read_memory": "i:piip",
        "arv_fake_camera_set_fill_pattern": "-:ppp",
        "arv_fake_camera_set_trigger_frequency": "-:pd",
        "arv_fake_camera_write_memory": "i:piis",
        "arv_fake_camera_write_register": "i:pii",
        "arv_gv_fake_camera_get_fake_camera": "p:p",
        "arv_gv_fake_camera_new_full": "p:sss",
        "arv_stream_get_statistics": "-:pppp",
    }
)


class FakeMemory(Registers):
    fake: int

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        arv.arv_fake_camera_read_memory(self.fake, address, size, data)
        return data.raw

    def write(self, address: int, data: bytes) -> None:
        arv.arv_fake_camera_write_memory(self.fake, address, len(data), data)


class GigeBobcat:
    """It listens on loopback, so a process can have one. The process leaves the network for it."""

    def __init__(self, name: str, profile: CameraProfile, report: Report) -> None:
        require_library(name)
        try:
            isolate()
        except OSError as error:
            raise DeviceError(
                name,
                "producer_missing",
                "the simulator runs the driver aravis only in a network namespace of its own, and "
                f'cannot make one ({error.strerror}). Allow that, or simulate the driver "bobcat".',
            ) from None
        self._name = name
        self._profile = profile.model_copy(update={"serial": profile.serial or SERIAL})
        self.registers = FakeMemory(profile, report)
        self.broken: set[Breakdown] = set()
        self.sending = threading.RLock()
        self._shot: Shot | None = None
        self._taken = threading.Event()
        with tempfile.NamedTemporaryFile(buffering=0) as xml:
            xml.write(self.registers.xml)
            names = "127.0.0.1", self._profile.serial, xml.name
            self._server = arv.arv_gv_fake_camera_new_full(*map(str.encode, names))
        self.registers.fake = fake = arv.arv_gv_fake_camera_get_fake_camera(self._server)
        self.registers.power_on()
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._fill)
        arv.arv_fake_camera_set_fill_pattern(fake, self._callback, None)
        arv.arv_fake_camera_set_trigger_frequency(fake, LOOKS_PER_S)
        for address in TRIGGER_MODE, TRIGGER_SOURCE:
            arv.arv_fake_camera_write_register(fake, address, 1)
        arv.g_random_set_seed(0)

    def adapter(self) -> Camera:
        return WatchedAravis(self._name, self._profile, self)

    def deliver(self, shot: Shot) -> None:
        with self.sending:
            if self._server and (sent := self.registers.process(shot)):
                self._shot = sent
                self._taken.clear()
                arv.arv_fake_camera_write_register(self.registers.fake, TRIGGER, 1)
                if not self._taken.wait(PATIENCE_S):
                    raise TimeoutError("Aravis's fake camera did not answer its trigger")

    def update(self) -> None:
        with self.sending:
            if self._server:
                self.registers.update()

    def break_down(self, how: Breakdown) -> None:
        self.broken.add(how)
        if how == "unplug":
            self.close()
        elif how == "claimed":
            self._owner = Aravis(self._name, self._profile)
            self._owner.open()

    def close(self) -> None:
        with self.sending:
            if self._server:
                self.registers.update(plugged_in=False)
                arv.g_object_unref(self._server)
                self._server = None

    def _fill(self, buffer: int) -> None:
        """Called by the fake's thread, which then cuts the buffer into packets."""
        shot = self._shot
        assert shot
        data = shot.pixels.astype("<u2").tobytes()
        size = 2 * int(self.registers["Width"] * self.registers["Height"])
        ctypes.memmove(arv.arv_buffer_get_data(buffer, None), data, min(len(data), size))
        arv.arv_buffer_set_frame_id(buffer, shot.id)
        arv.arv_buffer_set_timestamp(buffer, shot.t_us * TICK_HZ // 1_000_000)  # sent as it is
        arv.g_object_set(self._server, b"gvsp-lost-ratio", _lost_share(shot), None)
        self._taken.set()


def _lost_share(shot: Shot) -> float:
    if shot.complete:
        return LOST_SHARE * shot.lossy
    # The fake throws a die for each packet. Load it to keep the first, and to lose the second.
    for seed in count():
        arv.g_random_set_seed(seed)
        if arv.g_random_double() >= 0.5 > arv.g_random_double():
            break
    arv.g_random_set_seed(seed)
    return 0.5


class WatchedAravis(Aravis):
    """The production driver. The fake tells nobody what was written to it, so this does."""

    def __init__(self, name: str, profile: CameraProfile, simulated: GigeBobcat) -> None:
        super().__init__(name, profile)
        self._simulated = simulated

    def arm(self, exposure_us: int) -> None:
        try:
            super().arm(exposure_us)
        finally:
            self._simulated.update()

    def _stop(self) -> None:
        hang_or_crash(self._simulated.broken)
        with self._simulated.sending:
            super()._stop()
            self._simulated.update()

    @contextmanager
    def _borrow(self, timeout_s: float) -> Iterator[Buffer | None]:
        hang_or_crash(self._simulated.broken)
        with super()._borrow(timeout_s) as buffer:
            yield buffer

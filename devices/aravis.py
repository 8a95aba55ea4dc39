"""Any GigE Vision camera, through Aravis."""

import ctypes
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ctypes import byref, c_int, c_size_t
from pathlib import Path

from devices import gige, libaravis
from devices.errors import DeviceError
from devices.features import Features
from devices.libaravis import Held, Refused, Unreachable, arv
from devices.profile import Setting
from devices.triggered import PACKET_SIZE, Buffer, TriggeredCamera

# An enumeration is also an integer and a string to Aravis, so it is tried first.
KINDS = "enumeration", "boolean", "integer", "float", "string", "command"
HOLDS = {"boolean": (bool,), "integer": (int,), "float": (int, float)}
ENABLE = 1  # of a policy
NO_PACKET_SOCKET = 1  # which only root may open: every user gets the same path
IMAGE_PAYLOADS = 1, 5  # without chunks, and with
DAMAGE = {2: "packets were lost", 3: "packets were lost", 5: "its size is wrong"}
SOCKET_BYTES = 32 << 20


class AravisFeatures(Features):
    refusals = (Refused,)

    def __init__(self, device: int) -> None:
        self._device = device

    def names(self) -> list[str]:
        listed = re.findall(r"<pFeature>\s*(\w+)", self.xml())  # Aravis keeps no list
        listed.append(PACKET_SIZE)  # which it supplies where the XML does not
        return [n for n in dict.fromkeys(listed) if self._node(n)[1] not in (None, "command")]

    def has(self, name: str) -> bool:
        node, _ = self._node(name)
        with suppress(Refused):
            return bool(node and arv.arv_gc_feature_node_is_implemented(node))
        return False

    def read(self, name: str) -> Setting:
        node, kind = self._valued(name)
        value = getattr(arv, _accessor(kind, "get"))(node)
        if kind in HOLDS:
            return bool(value) if kind == "boolean" else value
        return (value or b"").decode(errors="replace")

    def write(self, name: str, value: Setting) -> None:
        node, kind = self._valued(name)
        if type(value) not in HOLDS.get(kind, (str,)):
            raise TypeError(value)
        if isinstance(value, int) and ctypes.c_int64(value).value != value:
            raise OverflowError(value)
        getattr(arv, _accessor(kind, "set"))(
            node, value.encode() if isinstance(value, str) else value
        )

    def execute(self, name: str) -> Callable[[], bool]:
        node, kind = self._node(name)
        if kind != "command":
            raise Refused(f"{name} is not a command")
        arv.arv_gc_command_execute(node)
        return lambda: True  # Aravis waits for the camera's acknowledgement, and can tell no more

    def choices(self, name: str) -> list[str]:
        node, kind = self._node(name)
        if kind != "enumeration":
            return []
        count = c_int()
        entries = arv.arv_gc_enumeration_dup_available_string_values(node, byref(count))
        found = [entries[n].decode() for n in range(count.value)]
        arv.g_free(entries)
        return found

    def xml(self) -> str:
        size = c_size_t()
        address = arv.arv_device_get_genicam_xml(self._device, byref(size))
        return ctypes.string_at(address, size.value).decode(errors="replace").rstrip("\0")

    def _node(self, name: str) -> tuple[int | None, str | None]:
        node = arv.arv_device_get_feature(self._device, name.encode())
        for kind in KINDS if node else ():
            if arv.g_type_check_instance_is_a(node, getattr(arv, f"arv_gc_{kind}_get_type")()):
                return node, kind
        return node, None

    def _valued(self, name: str) -> tuple[int | None, str]:
        node, kind = self._node(name)
        if kind is None or kind == "command":
            raise Refused(f"{name} holds no value")
        return node, kind


def _accessor(kind: str, verb: str) -> str:
    return f"arv_gc_{kind}_{verb}{'_string' if kind == 'enumeration' else ''}_value"


def require_library(camera: str) -> None:
    try:
        libaravis.load()
    except OSError as error:
        message = f"Aravis does not load ({error}). Run `sudo apt install libaravis-0.8-0`."
        raise DeviceError(camera, "producer_missing", message) from None


class Aravis(TriggeredCamera):
    failures = (Refused, Unreachable)

    def _connect(self, connection: ExitStack, to_capture: bool) -> Features:
        require_library(self.name)
        parts = (getattr(arv, f"arv_get_{part}_version")() for part in ("major", "minor", "micro"))
        self.library = f"Aravis {'.'.join(map(str, parts))}"
        self._ip, self._gone = self._find(), False
        with ExitStack() as addresses:
            ends = []
            for address in self._link_to(self._ip).address, self._ip:
                ends.append(arv.g_inet_address_new_from_string(address.encode()))
                addresses.callback(arv.g_object_unref, ends[-1])
            try:
                self._device = device = arv.arv_gv_device_new(*ends)
            except Held:
                raise self._in_use() from None
        connection.callback(self._release, device)
        if to_capture and not arv.arv_gv_device_is_controller(device):
            raise self._in_use()
        _mend_xenics(device)
        arv.arv_device_set_range_check_policy(device, ENABLE)
        arv.arv_device_set_access_check_policy(device, ENABLE)
        arv.arv_gv_device_set_stream_options(device, NO_PACKET_SOCKET)
        return AravisFeatures(device)

    def _find(self) -> str:
        found: dict[str, str] = {}
        for camera in gige.discover():
            found[camera.serial] = camera.address
            if camera.serial == self.profile.serial:
                break
        return [*found.values()][self._choose([*found])]

    def _address(self, features: Features) -> str:
        return self._ip

    def _tick_rate(self, features: Features, faults: list[str]) -> float:
        """Aravis gives nanoseconds, by the rate in the camera's standard register."""
        if not (stated_hz := arv.arv_gv_device_get_timestamp_tick_frequency(self._device)):
            faults.append(
                "The camera states no tick rate, so Aravis would stamp frames with this computer's "
                "clock, which proves nothing."
            )
            return 0
        given = self.profile.tick_hz
        return 1e9 if isinstance(given, str) else 1e9 * given / stated_hz

    def _ping(self) -> None:
        # Aravis retries for longer than the service waits for a sign of life.
        self._opened()
        if not self._answers():
            raise Unreachable(f"no reply from {self._ip}")
        if not arv.arv_gv_device_is_controller(self._device):
            raise Unreachable("it has restarted, or another program has taken it")

    def _answers(self) -> bool:
        self._gone = self._gone or not gige.answers(self._ip)
        return not self._gone

    def _release(self, handle: int) -> None:
        """Letting go tells the camera, and waits in vain for one that is gone."""
        if self._answers():
            arv.g_object_unref(handle)
        else:
            threading.Thread(target=arv.g_object_unref, args=(handle,), daemon=True).start()

    def _start(self) -> None:
        features = self._opened()
        size = int(features.read("PayloadSize"))
        with ExitStack() as undo:
            self._stream = stream = arv.arv_device_create_stream(self._device, None, None)
            undo.callback(self._release, stream)
            _widen_socket(arv.arv_gv_stream_get_port(stream))
            for _ in range(self.profile.buffers):
                arv.arv_stream_push_buffer(stream, arv.arv_buffer_new_allocate(size))
            features.apply({"TLParamsLocked?": 1})
            features.execute("AcquisitionStart")
            undo.pop_all()

    def _stop(self) -> None:
        try:
            if self._answers():
                self._opened().execute("AcquisitionStop")
                self._opened().apply({"TLParamsLocked?": 0})
        finally:
            self._release(self._stream)  # and with it the buffers, and any frame half received

    @contextmanager
    def _borrow(self, timeout_s: float) -> Iterator[Buffer | None]:
        if not (buffer := arv.arv_stream_timeout_pop_buffer(self._stream, int(timeout_s * 1e6))):
            yield None
            return
        try:
            yield _described(buffer)
        finally:
            arv.arv_stream_push_buffer(self._stream, buffer)


def _described(buffer: int) -> Buffer:
    if status := arv.arv_buffer_get_status(buffer):
        return Buffer(damage=DAMAGE.get(status, f"Aravis gave the status {status}"))
    if arv.arv_buffer_get_payload_type(buffer) not in IMAGE_PAYLOADS:
        return Buffer(damage="it holds no image")
    size, padding = c_size_t(), c_int()
    address = arv.arv_buffer_get_image_data(buffer, byref(size))  # as many bytes as came
    arv.arv_buffer_get_image_padding(buffer, byref(padding), None)
    data = memoryview((ctypes.c_ubyte * size.value).from_address(address))
    frame_id, ns = arv.arv_buffer_get_frame_id(buffer), arv.arv_buffer_get_timestamp(buffer)
    return Buffer(data, frame_id, ns, padding.value)


def _mend_xenics(device: int) -> None:
    """A Xenics Wildcat needs its registers read as under GenICam 1.0, which only later versions
    of Aravis know. It does no harm to a camera that would not need it."""
    description = arv.arv_dom_document_get_document_element(arv.arv_device_get_genicam(device))
    if (
        b"xenics"
        in (arv.arv_gc_register_description_node_get_vendor_name(description) or b"").lower()
    ):
        arv.arv_dom_element_set_attribute(description, b"SchemaMinorVersion", b"0")


def _widen_socket(port: int) -> None:
    """Aravis would do so only when the first packet has come, too late for the first frame."""
    for path in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # no socket
            line = socket.socket(fileno=int(path.name))
            try:
                udp = (line.family, line.type) == (socket.AF_INET, socket.SOCK_DGRAM)
                if udp and line.getsockname()[1] == port & 0xFFFF:
                    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BYTES)
            finally:
                line.detach()

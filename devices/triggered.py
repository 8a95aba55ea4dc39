"""A hardware-triggered GenICam camera: all that is the same whichever library talks to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_network

from devices import gige
from devices.camera import Frame
from devices.errors import DeviceError, FrameError
from devices.features import Features, reason
from devices.pixels import FORMATS, pixel_format
from devices.profile import CameraProfile, Setting, alternatives

IDENTITY = {
    "DeviceVendorName": "vendor",
    "DeviceModelName": "model",
    "DeviceVersion": "version",
    "DeviceFirmwareVersion": "firmware",
}
PACKET_SIZE = "GevSCPSPacketSize"
PACKET_SIZES = 8192, 4096, 1500, 1440, 1024, 576  # cameras differ in the steps that they allow
ETHERNET_MTU = 1500

Discover = Callable[[], Iterable[gige.Found]]


@dataclass(frozen=True)
class Buffer:
    """A frame in the library's own memory, which the next frame may overwrite once it is back."""

    data: memoryview = memoryview(b"")  # noqa: RUF009
    id: int = 0
    ticks: int = 0
    padding: int = 0  # bytes after each row
    damage: str = ""  # why it is incomplete


class TriggeredCamera(ABC):
    """A `Camera`. An adapter adds how its library connects, streams and lends a buffer."""

    library: str
    failures: tuple[type[Exception], ...]  # what the library raises

    def __init__(self, name: str, profile: CameraProfile, discover: Discover = tuple) -> None:
        """`discover` is asked only to explain why the camera did not open."""
        self.name = name
        self.profile = profile
        self._layout: dict[str, Setting] = {
            "Width": profile.width,
            "Height": profile.height,
            "PixelFormat": profile.pixel_format,
        }
        self._discover = discover
        self._held: dict[str, Setting] = {}  # the settings, by this camera's own names and values
        self._exposure = ""
        self._temperature: str | None = None
        self._connection = ExitStack()
        self._features: Features | None = None
        self._streaming = False
        self._tick_hz = 0.0

    @abstractmethod
    def _connect(self, connection: ExitStack, to_capture: bool) -> Features:
        """Find the camera and take it, leaving on `connection` all that must be undone."""

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _borrow(self, timeout_s: float) -> AbstractContextManager[Buffer | None]:
        """The oldest filled buffer, which goes back to the pool on leaving, whatever it holds."""

    def open(self) -> dict[str, str]:
        self.close()
        try:
            with self._talking():
                self._features = self._connect(self._connection, to_capture=True)
                self._configure(self._features)
                identity = self._features.values(list(IDENTITY))
        except BaseException as failure:
            self.close()
            if isinstance(failure, DeviceError) and failure.code in ("device_missing", "in_use"):
                for found in self._discover():
                    if found.serial == self.profile.serial:
                        self._link_to(found.address)
            raise
        return {IDENTITY[name]: value for name, value in identity.items()} | {
            "serial": self.profile.serial,
            "library": self.library,
        }

    def arm(self, exposure_us: int) -> None:
        features = self._opened()
        with self._talking():
            self._ping()
            _, faults = features.apply({self._exposure: exposure_us})
            self._refuse(faults + features.differences(self._held))
            if not self._streaming:
                self._start()
                self._streaming = True
            for _ in range(self.profile.buffers):  # bounded, as a free-running camera never ends
                with self._borrow(0) as leftover:
                    if leftover is None:
                        break

    def next_frame(self, timeout_s: float) -> Frame | None:
        if not self._streaming:
            return None
        with self._talking(), self._borrow(max(timeout_s, 0)) as buffer:
            if buffer:
                return self._frame(buffer)
            if timeout_s > 0:
                self._ping()  # to the stream, an unplugged camera is only a silent one
            return None

    def disarm(self) -> None:
        if self._streaming:
            self._streaming = False
            with suppress(*self.failures):  # an unplugged camera has stopped; `check` tells
                self._stop()

    def check(self) -> float | None:
        with self._talking():
            self._ping()
            name = self._temperature
            return float(self._opened().read(name)) if name else None

    def features(self) -> dict[str, str]:
        with self._looking() as features:
            values = features.values(features.names())
            features.read("Width")  # or a camera lost on the way would pass for one with few
            if address := self._address(features):
                values["GevCurrentIPAddress"] = str(int(IPv4Address(address)))
            return values

    def xml(self) -> str:
        with self._looking() as features:
            unreadable: tuple[type[Exception], ...] = ValueError, *features.refusals
            try:
                return features.xml()
            except unreadable as error:
                message = f"the camera's XML cannot be read ({reason(error)})."
                raise DeviceError(self.name, "no_xml", message) from None

    def close(self) -> None:
        self.disarm()
        self._features = None
        with suppress(*self.failures):  # every step is still taken
            self._connection.close()

    def _configure(self, features: Features) -> None:
        profile = self.profile
        named = [name for key in profile.settings for name in alternatives(key)]
        faults = [
            f"{name} does not belong in settings: the profile has a key for it."
            for name in named
            if name in self._layout or name in alternatives(profile.exposure_feature)
        ]
        try:
            pixel_format(profile.pixel_format, profile.bits)
        except ValueError as error:
            faults.append(f"{error}.")
        faults += features.apply(profile.startup)[1]
        self._held, refused = features.apply({**self._layout, **profile.settings})
        faults += refused + features.apply({profile.exposure_feature: profile.min_exposure_us})[1]
        self._exposure = features.find(profile.exposure_feature) or "Width"
        if PACKET_SIZE not in named:
            address = self._address(features)
            mtu = link.mtu if address and (link := gige.link_to(address)) else ETHERNET_MTU
            faults += features.apply({f"{PACKET_SIZE}?": [n for n in PACKET_SIZES if n <= mtu]})[1]
        key = profile.temperature_feature
        self._temperature = features.find(key) if key else None
        if key and (self._temperature or not key.endswith("?")):
            self._number(features, key, faults)
        self._tick_hz = self._tick_rate(features, faults)
        self._refuse(faults)

    def _address(self, features: Features) -> str | None:
        for number in features.values(["GevCurrentIPAddress"]).values():
            return str(IPv4Address(int(number) & 0xFFFFFFFF))
        return None

    def _tick_rate(self, features: Features, faults: list[str]) -> float:
        """Of the time stamps that the library gives."""
        if not isinstance(key := self.profile.tick_hz, str):
            return key
        if (tick_hz := self._number(features, key, faults)) is not None and not tick_hz > 0:
            faults.append(f"{key} is {tick_hz:g}: give tick_hz as a number.")
        return tick_hz or 0

    def _number(self, features: Features, key: str, faults: list[str]) -> float | None:
        with suppress(ValueError, *features.refusals):
            if name := features.find(key):
                return float(features.read(name))
        faults.append(features.explain(key, "gives no number"))
        return None

    def _frame(self, buffer: Buffer) -> Frame:
        width, height = self.profile.width, self.profile.height
        layout = FORMATS[self.profile.pixel_format]
        size = layout.size(width, height)
        if buffer.damage or buffer.data.nbytes < size:
            cause = buffer.damage or f"{buffer.data.nbytes} of {size} bytes"
            raise FrameError(
                self.name,
                "incomplete_frame",
                f"a frame arrived incomplete ({cause}). Check the network cable, then run "
                "`swirbox doctor` for the packet size and socket buffers.",
            )
        if buffer.padding:
            self._refuse([f"Rows arrive with {buffer.padding} bytes of padding: turn that off."])
        pixels = layout.decode(buffer.data, width, height)
        # In whole numbers, as a clock that has run for months has more digits than a float.
        ticks, seconds = self._tick_hz.as_integer_ratio()
        return Frame(pixels, buffer.id, buffer.ticks * seconds * 1_000_000 / ticks)

    def _opened(self) -> Features:
        if self._features is None:
            raise DeviceError(self.name, "not_open", "the camera is not open. Open it first.")
        return self._features

    def _ping(self) -> None:
        self._opened().read(self._exposure)

    def _refuse(self, faults: list[str]) -> None:
        if faults:
            self._opened().read("Width")  # a camera that is gone refuses everything
            raise DeviceError(
                self.name,
                "bad_setting",
                f"{' '.join(faults)} See what the camera has with `swirbox features`, and correct "
                f"cameras.{self.name} in the profile.",
            )

    def _choose(self, serials: list[str]) -> int:
        """Which of the cameras that were found is ours."""
        serial, key = self.profile.serial, f"cameras.{self.name}.serial"
        if serial and serial in serials:
            return serials.index(serial)
        found = f"found {', '.join(serials) or 'no camera'}"
        if serial:
            advice = f"Check its power and network cable, and {key} in the profile."
            message = f"no camera has the serial number {serial} ({found}). {advice}"
        else:
            message = f"no serial number is given ({found}). Set {key} in the profile."
        raise DeviceError(self.name, "device_missing", message)

    def _link_to(self, address: str) -> gige.Link:
        if link := gige.link_to(address):
            return link
        subnet = ip_network(f"{address}/24", strict=False)
        own = next(host for host in subnet.hosts() if str(host) != address)
        raise DeviceError(
            self.name,
            "wrong_subnet",
            f"camera {self.profile.serial} answers from {address}, and no interface of this "
            f"computer is in that subnet. Run `ip address add {own}/24 dev INTERFACE` for the port "
            "that it is plugged into, or give the camera an address in that port's subnet.",
        )

    def _in_use(self) -> DeviceError:
        return DeviceError(
            self.name,
            "in_use",
            f"camera {self.profile.serial} is held by another program. Close that program; if it "
            "has crashed, the camera frees itself within a few seconds.",
        )

    @contextmanager
    def _looking(self) -> Iterator[Features]:
        """The open camera's features, or those of a connection that changes nothing."""
        with self._talking(), ExitStack() as connection:
            if self._features:
                self._ping()
            yield self._features or self._connect(connection, to_capture=False)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except self.failures as error:
            raise DeviceError(
                self.name,
                "device_lost",
                f"the camera does not answer ({reason(error)}). Check its power and network cable.",
            ) from None

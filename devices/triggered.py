"""A hardware-triggered GenICam camera: all that is the same whichever library talks to it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass

from devices.camera import Frame
from devices.errors import DeviceError, FrameError
from devices.features import Features, reason
from devices.pixels import FORMATS, pixel_format
from devices.profile import CameraProfile, Setting

IDENTITY = {
    "DeviceVendorName": "vendor",
    "DeviceModelName": "model",
    "DeviceVersion": "version",
    "DeviceFirmwareVersion": "firmware",
}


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

    def __init__(self, name: str, profile: CameraProfile) -> None:
        self.name = name
        self.profile = profile
        self._layout: dict[str, Setting] = {
            "Width": profile.width,
            "Height": profile.height,
            "PixelFormat": profile.pixel_format,
        }
        self._settings = self._layout | profile.settings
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
        except BaseException:
            self.close()
            raise
        return {IDENTITY[name]: value for name, value in identity.items()} | {
            "serial": self.profile.serial,
            "library": self.library,
        }

    def arm(self, exposure_us: int) -> None:
        features = self._opened()
        with self._talking():
            exposure = {self.profile.exposure_feature: exposure_us}
            self._refuse(features.apply(exposure) + features.differences(self._settings))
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
            name = self.profile.temperature_feature
            return float(self._opened().read(name)) if name else None

    def features(self) -> dict[str, str]:
        with self._talking(), ExitStack() as connection:
            features = self._features or self._connect(connection, to_capture=False)
            values = features.values(features.names())
            features.read("Width")  # or a camera lost on the way would pass for one with few
            return values

    def xml(self) -> str:
        raise DeviceError(self.name, "no_xml", "its library does not give the camera's XML.")

    def close(self) -> None:
        self.disarm()
        self._features = None
        with suppress(*self.failures):  # every step is still taken
            self._connection.close()

    def _configure(self, features: Features) -> None:
        profile = self.profile
        faults = [
            f"{name} does not belong in settings: the profile has a key for it."
            for name in profile.settings
            if name in self._layout or name == profile.exposure_feature
        ]
        try:
            pixel_format(profile.pixel_format, profile.bits)
        except ValueError as error:
            faults.append(f"{error}.")
        faults += features.apply(
            self._settings | {profile.exposure_feature: profile.min_exposure_us}
        )

        def number(name: str) -> float | None:
            with suppress(ValueError, *features.refusals):
                return float(features.read(name))
            faults.append(features.explain(name, "gives no number"))
            return None

        tick_hz = number(profile.tick_hz) if isinstance(profile.tick_hz, str) else profile.tick_hz
        if tick_hz is not None and not tick_hz > 0:
            faults.append(f"{profile.tick_hz} is {tick_hz:g}: give tick_hz as a number.")
        if profile.temperature_feature:
            number(profile.temperature_feature)
        self._refuse(faults)
        self._tick_hz = tick_hz or 0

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
        self._opened().read(self.profile.exposure_feature)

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

    def _in_use(self) -> DeviceError:
        return DeviceError(
            self.name,
            "in_use",
            f"camera {self.profile.serial} is held by another program. Close that program; if it "
            "has crashed, the camera frees itself within a few seconds.",
        )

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

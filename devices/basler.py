"""A Basler camera, through pypylon."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from devices import gige
from devices.errors import DeviceError
from devices.features import Features
from devices.profile import CameraProfile, Setting
from devices.triggered import Buffer, Discover, TriggeredCamera

# Its import warns, and crashes the interpreter where warnings are errors.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from pypylon import genicam, pylon

VALUED = (
    genicam.intfIBoolean,
    genicam.intfIEnumeration,
    genicam.intfIFloat,
    genicam.intfIInteger,
    genicam.intfIString,
)


class PylonFeatures(Features):
    refusals = (genicam.GenericException, AttributeError)

    def __init__(self, camera: pylon.InstantCamera) -> None:
        self._camera = camera

    @property
    def _map(self) -> Any:
        return self._camera.GetNodeMap()  # which raises once pylon knows that the camera is gone

    def names(self) -> list[str]:
        nodes = (parameter.GetNode() for parameter in self._map.GetNodes())
        return [
            n.GetName() for n in nodes if n.IsFeature() and n.GetPrincipalInterfaceType() in VALUED
        ]

    def has(self, name: str) -> bool:
        parameter = self._map.GetNode(name)
        return parameter.IsValid() and parameter.GetAccessMode() != genicam.NI

    def read(self, name: str) -> Setting:
        parameter = self._map.GetNode(name)
        if isinstance(parameter, pylon.EnumParameter):
            return parameter.GetCurrentEntry(False, True).GetSymbolic()
        return parameter.GetValue(False, True)  # verify, ignore the cache

    def write(self, name: str, value: Setting) -> None:
        self._map.GetNode(name).SetValue(value)

    def execute(self, name: str) -> Callable[[], bool]:
        command = self._map.GetNode(name)
        command.Execute()
        return command.IsDone

    def xml(self) -> str:
        read = self._map.GetNode("Device").Read
        return gige.read_xml(
            read(gige.FIRST_URL, gige.URL_BYTES).partition(b"\0")[0].decode(), read
        )

    def choices(self, name: str) -> list[str]:
        parameter = self._map.GetNode(name)
        return list(parameter.Symbolics) if isinstance(parameter, pylon.EnumParameter) else []


class Basler(TriggeredCamera):
    library = f"pypylon {pylon.__version__}"
    failures = (genicam.GenericException,)

    def __init__(
        self,
        name: str,
        profile: CameraProfile,
        discover: Discover = tuple,
        instant_camera: Callable[[Any], pylon.InstantCamera] = pylon.InstantCamera,
    ) -> None:
        super().__init__(name, profile, discover)
        self._instant_camera = instant_camera

    def _connect(self, connection: ExitStack, to_capture: bool) -> Features:
        # The factory's own search would broadcast on every transport that pylon has.
        factory = pylon.TlFactory.GetInstance()
        transport = factory.CreateTl(self.profile.transport)
        if transport is None:
            raise DeviceError(
                self.name,
                "producer_missing",
                f"pylon has no transport {self.profile.transport!r}. Set "
                f"cameras.{self.name}.transport in the profile to BaslerGigE or BaslerUsb.",
            )
        connection.callback(factory.ReleaseTl, transport)
        found = transport.EnumerateDevices()
        info = found[self._choose([device.GetSerialNumber() for device in found])]
        self._camera = camera = self._instant_camera(transport.CreateDevice(info))
        connection.callback(camera.DestroyDevice)
        if not to_capture:
            # By default, opening turns every trigger off.
            camera.RegisterConfiguration(
                None, pylon.RegistrationMode_ReplaceAll, pylon.Cleanup_None
            )
        try:
            camera.Open()
        except genicam.GenericException as error:
            # pylon has no exception of its own for this: "controlled by another application".
            if "by another" in str(error):
                raise self._in_use() from None
            raise
        return PylonFeatures(camera)

    def _start(self) -> None:
        self._camera.MaxNumBuffer.Value = self.profile.buffers
        self._camera.StartGrabbing(pylon.GrabStrategy_OneByOne)

    def _stop(self) -> None:
        self._camera.StopGrabbing()

    @contextmanager
    def _borrow(self, timeout_s: float) -> Iterator[Buffer | None]:
        # RetrieveResult can ignore its timeout when the camera is removed, so wait apart from it.
        if not self._camera.GetGrabResultWaitObject().Wait(math.ceil(timeout_s * 1000)):
            yield None
            return
        if self._camera.IsCameraDeviceRemoved():
            self._ping()
        result = self._camera.RetrieveResult(0, pylon.TimeoutHandling_Return)
        try:
            if not result.IsValid():
                yield None
            elif result.GrabSucceeded():
                data = result.GetImageMemoryView()
                yield Buffer(data, result.BlockID, result.TimeStamp, result.PaddingX)
            else:
                yield Buffer(damage=result.ErrorDescription.rstrip(". ") or "pylon gave no cause")
        finally:
            result.Release()

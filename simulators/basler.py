"""A Basler ace: Basler's own emulator, shown one picture at a time, with a clock and a cable."""

import os
import tempfile
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from devices.basler import Basler, genicam, pylon
from devices.camera import Camera, Pixels
from devices.profile import CameraProfile
from devices.triggered import ETHERNET_MTU
from simulators.breakdown import hang_or_crash
from simulators.camera import Breakdown, Report, Shot

# PYLON_CAMEMU is how many cameras the emulator finds, and with none pylon has no such transport.
# So ours is the second, which can go missing.
SERIAL = "0815-0001"
TICK_HZ = 125_000_000  # as an ace's
PATIENCE_S = 10
NOT_EMULATED = {
    "BlackLevelRaw",
    "GainRaw",
    "LineDebouncerTimeAbs",
    "ShutterMode",
    "TriggerDelayAbs",
}
WIRED = {
    "TriggerSelector": "FrameStart",
    "TriggerMode": "On",
    "TriggerSource": "Line1",
    "TriggerActivation": "RisingEdge",
    "ExposureMode": "Timed",
}
# What a viewer leaves after focusing. The emulator holds these, but its UserSetLoad does nothing.
LEFT = {
    "Gamma": 0.5,
    "DigitalShift": 1,
    "BlackLevel": 16.0,
    "ReverseX": True,
    "OffsetX": 8,
    "TriggerDelay": 1500.0,
    "GevSCPSPacketSize": 8192,
}
PLAIN_PNG = [cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]


class SimulatedBasler:
    def __init__(self, name: str, profile: CameraProfile, report: Report) -> None:
        self._name = name
        self._profile = profile
        self._report = report
        self._exposure_us: float | None = None
        self._broken: set[Breakdown] = set()
        self._camera: Any = None  # the adapter's own handle, since another would be another camera
        self._under_way: deque[tuple[int, int]] = deque()  # id and time of each unfetched frame
        self._sending = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="basler-")
        # The emulator caches a single file, but reads a folder's files anew at each trigger.
        self._picture = Path(self._folder.name, "a.png")
        self._picture.touch()
        self._picture.with_name("b.png").hardlink_to(self._picture)
        self._show(np.zeros((2, 2), np.uint16))
        os.environ["PYLON_CAMEMU"] = "2"

    def adapter(self) -> Camera:
        profile = self._profile
        changes = {
            "serial": profile.serial or SERIAL,
            "transport": "BaslerCamEmu",
            "tick_hz": TICK_HZ
            if profile.tick_hz == "GevTimestampTickFrequency"
            else profile.tick_hz,
            "settings": {k: v for k, v in profile.settings.items() if k not in NOT_EMULATED},
        }
        emulated = profile.model_copy(update=changes)
        return RenamedBasler(
            self._name, emulated, instant_camera=lambda device: EmulatedAce(device, self)
        )

    def deliver(self, shot: Shot) -> None:
        with self._sending:
            camera, exposure_us = self._camera, self._exposure_us
            if exposure_us is None or "unplug" in self._broken:
                return
            if not (camera.IsGrabbing() and camera.NumQueuedBuffers.Value):
                return  # with no empty buffer the frame is lost, as on the wire
            self._show(self._process(shot.pixels))
            camera.WaitForFrameTriggerReady(PATIENCE_S * 1000)
            if not shot.complete or camera.GevSCPSPacketSize.Value > ETHERNET_MTU:
                camera.ForceFailedBufferCount.Value = 1
                camera.ForceFailedBuffer.Execute()
            self._under_way.append((shot.id, shot.t_us))
            camera.TriggerSoftware.Execute()
            time.sleep(exposure_us / 1e6)
            # The picture must stay until the emulator has read it.
            deadline = time.monotonic() + PATIENCE_S
            while len(self._under_way) > camera.NumReadyBuffers.Value:
                if time.monotonic() > deadline:
                    raise TimeoutError("Basler's emulator did not answer its trigger")
                time.sleep(0.002)

    def break_down(self, how: Breakdown) -> None:
        with self._sending:
            if how == "unplug" and how not in self._broken:
                os.environ["PYLON_CAMEMU"] = "1"
                if self._camera is not None:
                    self._camera.FirePnPCallback.Execute()
            self._broken.add(how)
        self._update()

    def close(self) -> None:
        with self._sending:
            self._exposure_us = None
            self._folder.cleanup()

    def _process(self, pixels: Pixels) -> Pixels:
        camera, full_scale = self._camera, 2**self._profile.bits - 1
        if all(getattr(camera, name).Value == value for name, value in camera.defaults.items()):
            return pixels
        moved = np.roll(pixels[:, :: -1 if camera.ReverseX.Value else 1], -camera.OffsetX.Value, 1)
        level = (moved + camera.BlackLevel.Value) * 2**camera.DigitalShift.Value / full_scale
        return (level.clip(0, 1) ** camera.Gamma.Value * full_scale).round().astype(np.uint16)

    def _show(self, pixels: Pixels) -> None:
        # The emulator scales a picture's full range down to the pixel format's.
        png = cv2.imencode(".png", pixels << (16 - self._profile.bits), PLAIN_PNG)[1]
        with self._picture.open("r+b") as file:  # in place: a truncated file is flushed to disk
            file.write(png.data)

    def _update(self, _node: object = None) -> None:
        camera = self._camera
        listening = (
            camera is not None
            and "unplug" not in self._broken
            and camera.IsGrabbing()
            and all(getattr(camera, name).Value == value for name, value in WIRED.items())
        )
        exposure_us = camera.ExposureTimeAbs.Value if listening else None
        if exposure_us != self._exposure_us:
            self._exposure_us = exposure_us
            self._report(exposure_us, camera.TriggerDelay.Value if listening else 0)


class RenamedBasler(Basler):
    """The emulator's serial number cannot be changed, so it answers to the profile's."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._serial = self.profile.serial

    def _choose(self, serials: list[str]) -> int:
        return super()._choose([self._serial if found == SERIAL else found for found in serials])


class EmulatedAce(pylon.InstantCamera):
    """Adds what the emulator lacks: frame ids, timestamps, and ways to fail."""

    def __init__(self, device: Any, simulated: SimulatedBasler) -> None:
        super().__init__(device)
        self.__dict__["simulated"] = simulated  # pylon takes a plain assignment for a feature

    def Open(self) -> None:
        if "claimed" in self.simulated._broken or self.simulated._camera is not None:
            raise genicam.RuntimeException("The device is controlled by another application.")
        super().Open()
        self.simulated._camera = self
        self.__dict__["defaults"] = {name: getattr(self, name).Value for name in LEFT}
        self._set(LEFT)
        user_set = {n: value for n, value in self.defaults.items() if n != "GevSCPSPacketSize"}
        genicam.Register(
            self.UserSetLoad.GetNode(), lambda _: self._set(user_set), genicam.cbPostOutsideLock
        )
        self.TestImageSelector.Value = "Off"
        self.ImageFileMode.Value = "On"
        self.ImageFilename.Value = self.simulated._folder.name
        for name in [*WIRED, "ExposureTimeAbs"]:
            node = getattr(self, name).GetNode()
            genicam.Register(node, self.simulated._update, genicam.cbPostOutsideLock)

    def _set(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            getattr(self, name).Value = value

    def StartGrabbing(self, strategy: int) -> None:
        super().StartGrabbing(strategy)
        self.simulated._update()

    def StopGrabbing(self) -> None:
        hang_or_crash(self.simulated._broken)
        with self.simulated._sending:
            super().StopGrabbing()
            self.simulated._under_way.clear()
        self.simulated._update()

    def DestroyDevice(self) -> None:
        with self.simulated._sending:
            if self.simulated._camera is self:
                self.simulated._camera = None
            super().DestroyDevice()

    def GetGrabResultWaitObject(self) -> Any:
        hang_or_crash(self.simulated._broken)
        return super().GetGrabResultWaitObject()

    def RetrieveResult(self, timeout_ms: int, handling: int) -> Any:
        result = super().RetrieveResult(timeout_ms, handling)
        if result.IsValid() and self.simulated._under_way:  # else it is running free
            return Stamped(result, *self.simulated._under_way.popleft())
        return result


class Stamped:
    """A grab result with the id and time that a real camera would have put on it."""

    def __init__(self, result: pylon.GrabResult, id: int, t_us: int) -> None:
        self._result = result
        self.BlockID = id
        self.TimeStamp = t_us * TICK_HZ // 1_000_000

    def __getattr__(self, name: str) -> Any:
        return getattr(self._result, name)

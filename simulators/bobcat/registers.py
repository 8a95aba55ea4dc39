"""The Bobcat's memory, and what each setting in it does to triggers and pictures."""

import struct
from dataclasses import replace

import numpy as np

from devices.profile import CameraProfile
from simulators.bobcat import description
from simulators.camera import Report, Shot

SERIAL = "SIM-320"
WIDTH, HEIGHT = 320, 256
OPTIMAL_DELAY_US = 6000  # until the free-running sensor's next frame
CORRECTION_EVERY = 50  # frames
WIRED = {
    "TriggerDirection": "TriggerInput",
    "TriggerInMode": "ExternalTriggered",
    "TriggerInSensitivity": "Edge",
    "TriggerInPolarity": "HighRising",
    "TriggerInEnable": "Enabled",
}


class Registers:
    """By address for the host, and by a feature's name for the camera."""

    def __init__(self, profile: CameraProfile, report: Report) -> None:
        self._features = description.features(
            max(profile.width, WIDTH), max(profile.height, HEIGHT)
        )
        self._addresses = description.addresses(self._features)
        self._memory = bytearray(0x10000)
        self._report = report
        self._triggers = 0
        self.xml = description.xml(self._features)
        self.exposing: tuple[float | None, float] = None, 0  # as last reported

    def power_on(self) -> None:
        for name, feature in self._features.items():
            self[name] = feature.left

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._memory[address : address + size])

    def write(self, address: int, data: bytes) -> None:
        self._memory[address : address + len(data)] = data

    def __getitem__(self, name: str) -> float:
        return struct.unpack(self._layout(name), self.read(self._addresses[name], 4))[0]

    def __setitem__(self, name: str, value: float | str) -> None:
        number = self._features[name].values[value] if isinstance(value, str) else value
        self.write(self._addresses[name], struct.pack(self._layout(name), number))

    def update(self, plugged_in: bool = True) -> None:
        """Take note of what the host has written."""
        self["DeviceTemperature"] = self["CoolingTargetTemperature"] + 0.1
        exposing: tuple[float | None, float] = None, 0
        if plugged_in and self["Acquiring"] and all(self._is(*pair) for pair in WIRED.items()):
            late_us = OPTIMAL_DELAY_US * self._is("TriggerInTiming", "Optimal")
            exposing = self["ExposureTimeAbs"], self["TriggerInDelay"] + late_us
        if exposing != self.exposing:
            self.exposing = exposing
            self._report(*exposing)

    def process(self, shot: Shot) -> Shot | None:
        """The frame as the camera sends it, if it does."""
        self._triggers += 1
        correcting = self["AutoCorrectionEnabled"] and self._triggers % CORRECTION_EVERY == 0
        if not self.exposing[0] or correcting or self._triggers % (self["TriggerInSkip"] + 1):
            return None
        offset, gain = self._is("OffsetControl", "Automatic"), self._is("GainControl", "Automatic")
        if not (offset or gain):
            return shot
        # They follow each frame, or stay where they happened to be when they were frozen.
        updating = self._is("AutoModeUpdate", "On")
        low, high = np.percentile(shot.pixels, [1, 99]) if updating else (8000, 50_000)
        pixels = (shot.pixels - float(low) * offset) * (65_535 / max(high - low, 1) if gain else 1)
        return replace(shot, pixels=pixels.clip(0, 65_535).astype(np.uint16))

    def _is(self, name: str, entry: str) -> bool:
        return self[name] == self._features[name].values[entry]

    def _layout(self, name: str) -> str:
        return ">f" if isinstance(self._features[name].left, float) else ">I"

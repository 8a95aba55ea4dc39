"""A capture's raw frames, and the one place where they are corrected and cropped."""

import threading
from abc import ABC, abstractmethod
from functools import cached_property, partial

import cv2
import numpy as np

from acquisition.recording import drift
from acquisition.recording.header import Header
from devices.camera import Frame, Pixels
from devices.sequence import Slot, dark_of
from pad.sample import CORRECTIONS, ChannelSetup, Correction, Image, NoAnswer, Sample

BLOCKS = 40, 32  # across and down a frame: large enough to average out noise and bad pixels


class Recording(ABC):
    header: Header

    @abstractmethod
    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        """Sensor counts as delivered, (frames, height, width)."""

    @property
    def corrections(self) -> list[Correction]:
        """Those that its calibration allows, from the least to the best."""
        if not (calibration := self.header.calibration):
            return ["plain"]
        return list(CORRECTIONS) if calibration.to_reflectance else ["plain", "flat_field"]

    def corrected(
        self, channel: str, frames: slice = slice(None), correction: Correction | None = None
    ) -> Image:
        """The region of interest less the mean dark, by default with the best correction.

        `plain` is in fractions of full scale. `flat_field` also evens out the LEDs and the sensor.
        `reflectance` is the same on every box. A calibration always repairs bad pixels and drift.
        """
        info, correction = self.header.channels[channel], correction or self.corrections[-1]
        image = self.raw(channel, frames, crop=True).astype(np.float32)
        scale = info.gain / info.full_scale
        if info.on_us:
            image -= self.raw(dark_of(info.camera), crop=True).mean(axis=0, dtype=np.float32)
        if (calibration := self.header.calibration) and info.camera in calibration.cameras:
            if info.on_us and correction != "plain":
                own_spot = info.laser and correction == "flat_field"
                image *= calibration.evening(info.camera, None if own_spot else channel)
            if (light := calibration.lights.get(channel)) and light.white:
                absolute = correction == "reflectance"
                scale = 1 / (light.white * info.on_us) if absolute else scale / light.strength
            scale /= max(self.light_level(channel) or 1, drift.MIN_CORRECTED)
            calibration.cameras[info.camera].repair(image)
        image *= scale
        return np.maximum(image, 0, out=image)

    def light_level(self, channel: str) -> float | None:
        """Its light in its first frames, against the calibration, if that has a reference."""
        if channel not in self._levels:
            self._levels[channel] = self.level_in(channel, slice(drift.FRAMES))
        return self._levels[channel]

    def level_in(self, channel: str, frames: slice) -> float | None:
        calibration = self.header.calibration
        light = calibration.lights.get(channel) if calibration else None
        if not light or light.rim is None or not (rim := self.rim(channel, frames)):
            return None
        return rim.level(light.rim)

    def rim(self, channel: str, frames: slice = slice(drift.FRAMES)) -> drift.Rim | None:
        info, calibration = self.header.channels[channel], self.header.calibration
        if not (calibration and (slot := calibration.cameras[info.camera].slot)):
            return None
        darks = self.raw(dark_of(info.camera))
        return drift.read_rim(self.raw(channel, frames), darks, slot, info.on_us)

    def sample(self) -> Sample:
        """With each lesser correction behind it, for a model that was fitted on that one."""
        header, sample = self.header, None
        frames = {name: info.shape[0] for name, info in header.channels.items()}
        channels = {name: self._described(name) for name in header.lit}
        box = " ".join(sorted(filter(None, (d.get("serial") for d in header.devices.values()))))
        for correction in self.corrections:
            read = partial(self._first_frames, correction)
            span = partial(self.corrected, correction=correction)
            sample = Sample(frames, read, channels, correction, sample, box, span)
        assert sample
        return sample

    @cached_property
    def _levels(self) -> dict[str, float | None]:
        return {}

    def _first_frames(self, correction: Correction, channel: str, count: int) -> Image:
        return self.corrected(channel, slice(count), correction)

    def _described(self, channel: str) -> ChannelSetup:
        info, period_us = self.header.lit[channel], self.header.sequence.channels[channel].period_us
        timing = (info.on_us, period_us or None) if info.laser else ()
        return ChannelSetup(
            info.wavelength_nm, info.laser, (info.roi.height, info.roi.width), *timing
        )

    def _window(self, channel: str, crop: bool) -> tuple[slice, slice]:
        return self.header.channels[channel].roi.slices if crop else (slice(None), slice(None))


class LiveRecording(Recording):
    """Reading waits for frames that are still to come, so a model can start with the sequence."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self._blocks: dict[str, list[Image]] = {name: [] for name in header.channels}
        self._frames: dict[str, list[Pixels]] = {name: [] for name in header.channels}
        self._changed = threading.Condition()
        self._ended = False

    def add(self, slot: Slot, frame: Frame) -> None:
        step = max(1, frame.pixels.shape[1] // (8 * BLOCKS[0]))
        means = cv2.resize(frame.pixels[::step, ::step], BLOCKS, interpolation=cv2.INTER_AREA)
        self._blocks[slot.channel].append(means.astype(np.float32))
        with self._changed:
            self._frames[slot.channel].append(frame.pixels)
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        wanted = range(self.header.channels[channel].shape[0])[frames]
        self._wait_for(channel, wanted[-1] + 1)
        return np.stack([self._frames[channel][i][self._window(channel, crop)] for i in wanted])

    def blocks(self, channel: str) -> Image:
        """Each whole frame's mean counts on a coarse grid."""
        self._wait_for(channel, self.header.channels[channel].shape[0])
        return np.array(self._blocks[channel])

    def _wait_for(self, channel: str, count: int) -> None:
        with self._changed:
            while len(self._frames[channel]) < count:
                if self._ended:
                    raise NoAnswer("the capture was broken off")
                self._changed.wait()

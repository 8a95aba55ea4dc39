"""A capture's raw frames, and the one place where they are corrected and cropped."""

import threading
from abc import ABC, abstractmethod

import cv2
import numpy as np

from acquisition.recording.header import Header
from devices.camera import Frame, Pixels
from devices.sequence import Slot, dark_of
from pad.sample import Image, NoAnswer, Sample

BLOCKS = 40, 32  # across and down a frame: large enough to average out noise and bad pixels


class Recording(ABC):
    header: Header

    @abstractmethod
    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        """Sensor counts as delivered, (frames, height, width)."""

    def corrected(self, channel: str, frames: slice = slice(None), flat: bool = True) -> Image:
        """The region of interest less the mean dark, as a fraction of full scale.

        A calibration repairs bad pixels and, with `flat`, evens out the light and the sensor.
        """
        info = self.header.channels[channel]
        image = self.raw(channel, frames, crop=True).astype(np.float32)
        if info.on_us:
            image -= self.raw(dark_of(info.camera), crop=True).mean(axis=0, dtype=np.float32)
        if calibration := self.header.calibration:
            if flat and info.on_us:
                image *= calibration.evening(info.camera, channel)
            calibration.cameras[info.camera].repair(image)
        image *= info.gain / info.full_scale
        return np.maximum(image, 0, out=image)

    def sample(self) -> Sample:
        sample = self._sample(flat=True)
        if self.header.calibration:  # for a model that was fitted without a flat field
            sample.plain = self._sample(flat=False)
        return sample

    def _sample(self, flat: bool) -> Sample:
        frames = {name: info.shape[0] for name, info in self.header.channels.items()}
        return Sample(frames, lambda channel, count: self.corrected(channel, slice(count), flat))

    def _window(self, channel: str, crop: bool) -> tuple[slice, slice]:
        return self.header.channels[channel].roi.slices if crop else (slice(None), slice(None))


class LiveRecording(Recording):
    """Reading waits for frames that are still to come, so a model can start with the sequence."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.blocks: dict[str, list[Image]] = {name: [] for name in header.channels}  # mean counts
        self._frames: dict[str, list[Pixels]] = {name: [] for name in header.channels}
        self._changed = threading.Condition()
        self._ended = False

    def add(self, slot: Slot, frame: Frame) -> None:
        step = max(1, frame.pixels.shape[1] // (8 * BLOCKS[0]))
        means = cv2.resize(frame.pixels[::step, ::step], BLOCKS, interpolation=cv2.INTER_AREA)
        self.blocks[slot.channel].append(means.astype(np.float32))
        with self._changed:
            self._frames[slot.channel].append(frame.pixels)
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def raw(self, channel: str, frames: slice = slice(None), crop: bool = False) -> Pixels:
        wanted = range(self.header.channels[channel].shape[0])[frames]
        have = self._frames[channel]
        with self._changed:
            while len(have) <= wanted[-1]:
                if self._ended:
                    raise NoAnswer("the capture was broken off")
                self._changed.wait()
        return np.stack([have[index][self._window(channel, crop)] for index in wanted])

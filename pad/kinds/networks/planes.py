"""From a sample to a network's input: the one path for training and serving."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pad.sample import ChannelSetup, Image, NoAnswer, Sample

LASER = "laser_1310"
BANDS = ("swir_1200", "swir_1300", "swir_1450", "swir_1550")


@dataclass(frozen=True)
class Planes:
    """Frames of some channels, stacked as (planes, height, width)."""

    frames: Mapping[str, Sequence[int]]  # which of each channel, counted from 0
    size: tuple[int, int] | None = None  # to resize them to

    @property
    def needs(self) -> dict[str, int]:
        return {channel: max(frames) + 1 for channel, frames in self.frames.items()}

    def read(self, sample: Sample) -> Image:
        planes = []
        for channel, count in self.needs.items():
            stack = sample.read(channel, count)
            laser = sample.channels.get(channel, ChannelSetup()).laser
            planes += [self._resized(stack[index], laser) for index in self.frames[channel]]
        if len({plane.shape for plane in planes}) > 1:
            raise NoAnswer(f"{', '.join(self.frames)} differ in size, and no size is set")
        stacked = np.stack(planes, dtype=np.float32)
        if not np.isfinite(stacked).all():  # a ReLU may turn NaN into a plausible 0
            raise NoAnswer("some pixels are not numbers")
        return stacked

    def spread(self, evidence: Image, sample: Sample) -> Image:
        """A coarse map, at the size of the sample's frames."""
        height, width = sample.read(*next(iter(self.needs.items()))).shape[1:]
        return np.asarray(cv2.resize(evidence, (width, height)), np.float32)

    def _resized(self, plane: Image, laser: bool) -> Image:
        if self.size in (None, plane.shape):
            return plane
        assert self.size
        # Averaging neighbours would wash out the speckle, which is what the laser is for.
        method = cv2.INTER_NEAREST_EXACT if laser else cv2.INTER_AREA
        return np.asarray(cv2.resize(plane, self.size[::-1], interpolation=method))

"""A print: its pixels, its quality, and the files that it is handed over as."""

import io
import math
import struct
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Picture

Map = NDArray[Any]  # float32, rows by columns

PPI = 500
PX_MM = PPI / 25.4
MIN_QUALITY = 25
GOOD_MM2 = 330  # this area of clear ridges, about a whole phalanx, has a quality of 76
BORDER_PX, FADE_PX = 16, 12
CONTACTLESS = 24  # ISO's impression type for a plain optical contactless print


@dataclass(frozen=True, eq=False)
class Print:
    """The last phalanx at 500 ppi, tip up, as it would print on glass."""

    ridges: Map  # crests near 1, valleys near -1
    clarity: Map  # 0 where nothing is shown, up to 1
    places: Map  # each pixel's x and y, as shares of the photo

    @classmethod
    def blank(cls) -> Self:
        nothing = np.zeros((512, 384), np.float32)
        return cls(nothing, nothing, np.dstack([nothing, nothing]))

    def within(self, coverage: NDArray[np.bool_] | None) -> "Print":
        """Only the skin inside a mask of any resolution that spans the photo. None is all."""
        if coverage is None:
            return self
        covered = sample(coverage.astype(np.float32), self.places, cv2.INTER_NEAREST)
        return Print(self.ridges, self.clarity * covered, self.places)

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """Dark ridges on white."""
        shown = np.pad(self.clarity > 0, BORDER_PX).astype(np.uint8)
        whole = cv2.morphologyEx(shown, cv2.MORPH_CLOSE, np.ones((31, 31)), borderValue=0)
        # Ridges fade out, as a matcher would take each one that stops at the edge for a minutia.
        fade = np.minimum(cv2.distanceTransform(whole, cv2.DIST_L2, 3) / FADE_PX, 1) ** 2
        ink = np.pad(np.clip(0.5 + 0.6 * self.ridges, 0, 1), BORDER_PX) * shown * fade
        return np.asarray(cv2.convertScaleAbs(1 - ink, alpha=255), np.uint8)

    @cached_property
    def quality(self) -> int:
        """From 0 to 100: the area of ridges, each place weighted by how clear it is."""
        return round(100 * math.tanh(float(self.clarity.sum()) / PX_MM**2 / GOOD_MM2))

    @property
    def usable(self) -> bool:
        return self.quality >= MIN_QUALITY

    def png(self) -> bytes:
        file = io.BytesIO()
        Picture.fromarray(self.pixels).save(file, "PNG", dpi=(PPI, PPI), compress_type=zlib.Z_RLE)
        return file.getvalue()

    def iso(self, taken_at: datetime, finger: int = 0) -> bytes:
        """An ISO/IEC 19794-4:2011 record, uncompressed. `finger` is ISO's position, 0 unknown."""
        at, (height, width) = taken_at.astimezone(UTC), self.pixels.shape
        representation = b"".join(
            [
                struct.pack(">H5BH", *at.timetuple()[:6], at.microsecond // 1000),
                struct.pack(">BHH", 0, 0, 0),  # the device's technology, vendor and type: unstated
                struct.pack(">BBHH", 1, self.quality, 0, 0),  # by no registered algorithm
                struct.pack(">BBB4H", finger, 0, 1, PPI, PPI, PPI, PPI),
                struct.pack(">BBBHHI", 8, 0, CONTACTLESS, width, height, self.pixels.size),
                self.pixels.tobytes(),
            ]
        )
        length = 4 + len(representation)
        return (
            struct.pack(">8sIHBBI", b"FIR\x00020\0", 16 + length, 1, 0, 1, length) + representation
        )


def sample(image: Map, places: Map, method: int = cv2.INTER_LINEAR) -> Map:
    """The image at each of the places, and 0 beyond its edges."""
    height, width = image.shape
    pixels = cv2.transform(places, np.array([[width, 0, -0.5], [0, height, -0.5]]))
    return np.asarray(cv2.remap(image, pixels, None, method))

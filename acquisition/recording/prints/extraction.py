"""From a photo of a finger to the print that it would leave on glass."""

import math

import cv2
import numpy as np

from acquisition.recording.prints.image import PX_MM, Map, Print, sample
from acquisition.recording.prints.outline import Outline, fit_outline, silhouette
from acquisition.recording.prints.ridges import blur, detail, enhance, period_px, without_glints

# Of a usual finger.
PERIOD_MM, HALF_WIDTH_MM = 0.46, 7.6
# In half-widths: what is flattened, and where the last joint's crease may be.
ALONG, ACROSS = (-0.4, 4.2), 1.3
CREASE, USUAL_CREASE, CREASE_DEPTH = (2.3, 4.0), 3.3, 0.015
HALF_WIDTHS_MM = 3, 20
STEP = 4  # the flattening is computed at every fourth pixel


def from_photo(photo: Map, px_mm: float | None = None) -> Print:
    """The tip is at the left, on a dark ground. Without `px_mm`, the ridges give the scale."""
    photo = photo / max(float(photo.max()), 1e-9)
    finger = silhouette(photo)
    if not (outline := fit_outline(finger, photo.shape[1])):
        return Print.blank()
    # The edge itself is shaded and blurred, and would pass for a ridge.
    trusted = cv2.erode(finger, np.ones((3, 3), np.uint8), borderValue=0).astype(np.float32)
    px_mm = px_mm or _scale(photo, trusted, outline)
    if not HALF_WIDTHS_MM[0] < outline.half_width / px_mm < HALF_WIDTHS_MM[1]:
        return Print.blank()
    skin, inside, places = _flatten(photo, trusted, outline, px_mm)
    end = _crease(skin, inside, outline.half_width / px_mm * PX_MM)
    if not inside[:end:4, ::4].any():
        return Print.blank()
    ridges, clarity = enhance(skin[:end], inside[:end])
    return Print(ridges, clarity, places[:end])


def _scale(photo: Map, trusted: Map, outline: Outline) -> float:
    """Pixels a millimetre, taking the ridges' spacing and the finger's width to be usual ones."""
    by_width = outline.half_width / HALF_WIDTH_MM
    skin, inside, _ = _flatten(photo, trusted, outline, by_width)
    end = _crease(skin, inside, HALF_WIDTH_MM * PX_MM)
    if not (period := period_px(skin[:end], inside[:end])):
        return by_width
    # Each is about a tenth out, so meet halfway; but where they are far apart, trust the ridges.
    apart = math.log(period / (PERIOD_MM * PX_MM))
    return by_width * math.exp(apart * (1 - 0.5 * math.exp(-((apart / 0.35) ** 4))))


def _flatten(photo: Map, trusted: Map, outline: Outline, px_mm: float) -> tuple[Map, Map, Map]:
    """The skin at 500 ppi, where it is seen, and each pixel's x and y as shares of the photo.

    Rows run along the finger, which turns the tip up and mirrors the skin in one step.
    """
    scale = px_mm / PX_MM
    half, step = outline.half_width, STEP * scale
    along = np.arange(ALONG[0] * half, ALONG[1] * half, step, dtype=np.float32)[:, None]
    across = np.arange(-ACROSS * half, ACROSS * half, step, dtype=np.float32)
    x, y = outline.project(along, across)
    places = np.dstack([(x + 0.5) / photo.shape[1], (y + 0.5) / photo.shape[0]])
    places = cv2.resize(places, None, fx=STEP, fy=STEP)
    seen = cv2.resize((x >= 0).astype(np.float32), None, fx=STEP, fy=STEP) > 0.999
    if scale > 1.5:  # or fine noise would alias into the ridges' band
        photo = cv2.resize(
            photo, None, fx=1.2 / scale, fy=1.2 / scale, interpolation=cv2.INTER_AREA
        )
    inside = seen & (sample(trusted, places) > 0.5)
    skin = sample(photo, places)
    return skin, without_glints(skin, inside.astype(np.float32)), places


def _crease(skin: Map, inside: Map, half_px: float) -> int:
    """The row at which the last phalanx ends: the deepest shadow that runs across the finger."""
    middle = slice(skin.shape[1] * 3 // 10, skin.shape[1] * 7 // 10)
    rows = detail(skin[:, middle], inside[:, middle], 1.2 * PX_MM).mean(axis=1, keepdims=True)
    depth = -blur(rows, 0.25 * PX_MM)[:, 0]
    place = np.arange(len(depth)) / half_px + ALONG[0]
    depth[(place < CREASE[0]) | (place > CREASE[1])] = 0
    if depth.max() < CREASE_DEPTH:
        return int(np.searchsorted(place, USUAL_CREASE))
    return int(depth.argmax())

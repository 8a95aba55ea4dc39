"""A real fingerprint image as a source of ridges."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageOps

from simulators.scene.fields import Map, blur, ramp
from simulators.scene.slot import SHEET, SHEET_PX_MM, SHEET_TIP

MAX_BYTES, MAX_SIDE, MIN_SIDE = 16 * 2**20, 4096, 64
FORMATS = ("PNG", "JPEG", "BMP", "TIFF")
PERIOD_MM = 0.46
PLAUSIBLE_MM = 0.3, 0.7  # between the ridges of any finger
USUAL_PPI = 250, 500, 1000
CENTRE_MM = 14.0  # from the fingertip


@lru_cache(maxsize=1)
def read_print(encoded: bytes) -> tuple[Map, Map]:
    """The print on the sheet, with ridges near 1 and valleys near -1, and where it is (0 to 1)."""
    grey, ppi = _decode(encoded)
    ink = -grey
    if not 0 < np.ptp(ink) < np.inf:
        raise ValueError("the ridge image is blank")
    ink = (ink - ink.mean()) / np.ptp(ink)
    period_px = _period_px(ink)
    scale = SHEET_PX_MM * 25.4 / _resolution(period_px, ppi)
    period_px *= scale
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    # Skin is the mirror image of the print that it leaves, and the tip lies to the left.
    ink = cv2.resize(ink.T, None, fx=scale, fy=scale, interpolation=method)
    waves = blur(ink, 0.5) - blur(ink, period_px / 2)
    strength = np.sqrt(blur(waves * waves, period_px))
    typical = float(strength[strength >= strength.mean()].mean())
    inked = ramp((strength / typical - 0.3) * 5)
    waves /= strength + 0.05 * typical
    middle = cv2.moments(inked)
    x, y = middle["m10"] / middle["m00"], middle["m01"] / middle["m00"]
    x -= CENTRE_MM * SHEET_PX_MM
    shift = np.array([[1, 0, round(SHEET_TIP[0] - x)], [0, 1, round(SHEET_TIP[1] - y)]])
    waves, inked = (cv2.warpAffine(m, shift.astype(float), SHEET[::-1]) for m in (waves, inked))
    return np.clip(waves, -1, 1), blur(cv2.erode(inked, np.ones((7, 7))), 2)


def _resolution(period_px: float, stated_ppi: float) -> float:
    """Many files state none, or a screen's. Then the ridges' spacing must tell."""
    if PLAUSIBLE_MM[0] * stated_ppi < 25.4 * period_px < PLAUSIBLE_MM[1] * stated_ppi:
        return stated_ppi
    ppi = 25.4 * period_px / PERIOD_MM
    return next((usual for usual in USUAL_PPI if abs(ppi / usual - 1) < 0.12), ppi)


def _decode(encoded: bytes) -> tuple[Map, float]:
    """The grey levels, and the pixels an inch that the file states, or 0."""
    if len(encoded) > MAX_BYTES:
        raise ValueError(f"the ridge image is over {MAX_BYTES // 2**20} MB")
    try:
        # Pillow, since it tells an image's size before it decodes it.
        with Image.open(io.BytesIO(encoded), formats=FORMATS) as image:
            if min(image.size) >= MIN_SIDE and max(image.size) <= MAX_SIDE:
                ppi = float(image.info.get("dpi", (0,))[0])
                step = 1 + max(image.size) // 1200
                grey = ImageOps.exif_transpose(image).convert("F")
                return np.asarray(grey.reduce(step)), ppi / step
            size = f"{image.width} x {image.height} pixels"
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        size = "too large"
    except (OSError, SyntaxError, ValueError):
        raise ValueError(f"the ridge image is not a whole {', '.join(FORMATS)} file") from None
    raise ValueError(f"the ridge image is {size}; a side must be {MIN_SIDE} to {MAX_SIDE} pixels")


def _period_px(ink: Map) -> float:
    """The distance between ridges: the strongest ring of the spectrum."""
    side = cv2.getOptimalDFTSize(max(ink.shape))
    window = cv2.createHanningWindow(ink.shape[::-1], cv2.CV_32F)
    power = np.abs(np.fft.rfft2(ink * window, (side, side))) ** 2
    ring = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side
    rings = np.bincount(np.rint(ring).astype(int).ravel(), power.ravel())
    # Weighted by frequency, or blotches of ink would outweigh the ridges.
    rings = np.convolve(rings * np.arange(rings.size), np.hanning(7), "same")
    counts = np.arange(8, min(side // 3, 150))  # ridges across the image
    return side / int(counts[rings[counts].argmax()])

"""What a faulty camera, or its producer, does to a picture that was right."""

from collections.abc import Callable, Container

import cv2
import numpy as np

from devices.camera import Pixels

GAIN = 1.2
LOW_CLIP = 35_300 / 65_535  # of full scale, as on one real Xenics camera


def spoil(
    pixels: Pixels, faults: Container[str], full_scale: int, dark: Callable[[], Pixels]
) -> Pixels:
    if "swapped" in faults:  # another sensor's fixed pattern under the same scene
        own = dark().astype(np.int32)
        pixels = (pixels - own + np.roll(own, (7, 11), (0, 1))).clip(0, full_scale).astype("u2")
    if "changed_gain" in faults:
        pixels = (pixels * np.float32(GAIN)).clip(0, full_scale).astype("u2")
    if "low_clip" in faults:
        pixels = pixels.clip(0, round(LOW_CLIP * full_scale))
    if "flipped" in faults:
        pixels = pixels[:, ::-1].copy()
    if "watermark" in faults:
        height, width = pixels.shape
        text = np.zeros(pixels.shape, np.uint8)
        cv2.putText(text, "TRIAL", (width // 8, height // 2), 0, width / 400, 255, 1 + width // 400)
        pixels = np.where(text > 127, np.uint16(full_scale), pixels)
    return pixels

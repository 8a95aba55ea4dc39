"""A contact print as a hand-held camera might see the finger. It shares no code with the scene."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
PX_MM = 500 / 25.4


def photograph(contact: Grey, seed: int, blur_mm: float = 0.06, noise: float = 0.02) -> Grey:
    """With the tip at the left: tilted, at some scale, unevenly lit, with glints and as a JPEG."""
    rng = np.random.default_rng(seed)
    px_mm, turn, half = rng.uniform(16, 36), rng.uniform(-0.4, 0.4), rng.uniform(7.3, 9)
    shape = round(42 * px_mm), round(50 * px_mm)

    def blotches(grain_mm: float) -> NDArray[np.float32]:
        coarse = rng.standard_normal((round(42 / grain_mm), round(50 / grain_mm)), np.float32)
        return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)

    y, x = np.indices(shape, np.float32) / np.float32(px_mm)
    x, y = x - 22, y - 21
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    along, across = cos * x + sin * y + 17, cos * y - sin * x
    # A blunt tip on a tapering cylinder of elliptical section.
    blunt = np.clip(1 - np.maximum(1 - along / (1.2 * half), 0) ** 2.4, 1e-6, 1) ** (1 / 2.4)
    side = across / (blunt * (half + 0.05 * (along - 10)))
    angle = np.linspace(-np.pi / 2, np.pi / 2, 201)
    arc = np.cumsum(np.hypot(np.cos(angle), rng.uniform(0.55, 0.9) * np.sin(angle))) * np.pi / 200
    flat = np.interp(side, np.sin(angle), arc - arc[100]) * blunt * (half + 0.05 * (along - 10))
    row, column = (along - 13) * PX_MM + len(contact) / 2, flat * PX_MM + contact.shape[1] / 2
    ink = contact.astype(np.float32)
    ink = cv2.GaussianBlur(ink, (0, 0), 5) - ink
    ink /= np.sqrt(cv2.GaussianBlur(ink * ink, (0, 0), 12)) + 3
    crests = cv2.remap(ink, column.astype(np.float32), row.astype(np.float32), cv2.INTER_LINEAR)

    skin = (1 + 0.05 * crests + 0.03 * blotches(2)) * (1 - 0.15 * np.exp(-((along - 27) ** 2) * 6))
    skin *= 0.3 + 0.7 * np.sqrt(np.maximum(1 - side**2, 0))
    light = np.exp(rng.normal(0, 0.02) * x + rng.normal(0, 0.04) * y + 0.1 * blotches(12))
    glints = np.maximum(blotches(1.2) - 1.8, 0) * np.exp(-8 * side**2) * 3
    photo = np.where(np.abs(side) < 1, 0.55 * skin * light + glints, 0.06 + 0.01 * blotches(3))
    photo = cv2.GaussianBlur(photo.astype(np.float32), (0, 0), blur_mm * px_mm)
    photo += noise * 0.55 * px_mm / PX_MM * rng.standard_normal(shape, np.float32)
    jpeg = cv2.imencode(".jpg", np.clip(photo * 255, 0, 255).astype(np.uint8))[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)

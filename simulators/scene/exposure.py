"""A presentation under the box's lights, frame by frame."""

import math
from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from simulators.scene.fields import Map, bell, blur, stream
from simulators.scene.optics import view
from simulators.scene.presentation import Presentation
from simulators.scene.sensor import sensor
from simulators.scene.slot import BOX, COARSE, FINE, LENGTH_MM, grid
from swirbox.errors import suggest

SHAPES = {"visible": FINE, "swir": COARSE}
# Of the usable range, for a reflectance of 1 and the light's usual on-time.
POWER = {"visible": 1.1, "nir_940": 1.1, "laser_1310": 0.65}
SWIR_POWER = 1.35
RIM = 0.05  # its reflectance
SPOT_MM = 3.8  # the laser beam's standard deviation
BLUR_PER_DEFOCUS = 0.06


class Scene:
    """Unchanged once made, so that any number of threads may expose it."""

    def __init__(self, presentation: Presentation) -> None:
        self.presentation = p = presentation
        images, self._speckle = view(p)
        self._images: dict[tuple[str, str], Map] = {}
        for camera, shape in SHAPES.items():
            sigma_px = BLUR_PER_DEFOCUS * abs(p.defocus_mm) * shape[1] / LENGTH_MM
            for light in BOX.cameras[camera].sees:
                image = cv2.resize(images[light], shape[::-1])
                self._images[camera, light] = blur(image, sigma_px) if sigma_px else image
                _illumination(camera, light)  # now, and not during a sequence

    def expose(
        self, camera: str, exposure_us: float, on_us: Mapping[str, float], t_s: float
    ) -> NDArray[np.uint16]:
        """One raw frame at the box's time `t_s`, in which each light shone for its `on_us`."""
        if camera not in SHAPES:
            raise ValueError(f"the scene has no camera {camera!r}.{suggest(camera, SHAPES)}")
        for light in on_us.keys() - BOX.lights.keys():
            raise ValueError(f"the scene has no light {light!r}.{suggest(light, BOX.lights)}")
        p, chip, t_s = self.presentation, sensor(camera), float(t_s)
        rim = chip.rim_px
        window = np.zeros([side + 2 * rim for side in SHAPES[camera]], np.float32)
        for light in BOX.cameras[camera].sees:
            shone_us = float(min(on_us.get(light, 0), exposure_us))
            if shone_us <= 0:
                continue
            image = self._images[camera, light]
            if BOX.lights[light].laser:
                image = image * self._speckle.pattern(shone_us, t_s, p.speed_mm_s)
            if p.speed_mm_s:
                image = _slide(image, p.speed_mm_s * t_s)
            image = cv2.copyMakeBorder(image, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=RIM)
            image *= _illumination(camera, light)
            cv2.scaleAdd(image, shone_us, window, dst=window)
        glow = p.ambient * chip.full_scale * exposure_us / 4000
        noise = stream("noise", p.kind, p.seed, p.person, p.finger, camera, t_s)
        return chip.read(noise, exposure_us, window, glow)


@cache
def _illumination(camera: str, light: str) -> Map:
    """Counts a microsecond from a reflectance of 1, over the slot and its rim."""
    chip, shape = sensor(camera), SHAPES[camera]
    x, y = grid(tuple(side + 2 * chip.rim_px for side in shape), shape[1] / LENGTH_MM)
    if BOX.lights[light].laser:
        # A round spot, and a halo of stray light that reaches the rim.
        falloff = 0.88 * bell(x / SPOT_MM) * bell(y / SPOT_MM) + 0.12 * bell(np.hypot(x, y) / 14)
    else:
        # No two sets of LEDs are aimed quite alike.
        aim_x, aim_y = map(float, stream("aim", light).normal(0, (1.5, 0.7)))
        falloff = bell((x - aim_x) / 36) * bell((y - aim_y) / 24)
    return falloff * (POWER.get(light, SWIR_POWER) * chip.usable / BOX.lights[light].on_us)


def _slide(image: Map, travelled_mm: float) -> Map:
    """The finger wanders about its place, mostly lengthwise, on a path that never repeats."""
    px_mm = image.shape[1] / LENGTH_MM
    x = 1.5 * math.sin(travelled_mm / 1.2) * px_mm
    y = 0.6 * math.sin(travelled_mm / math.sqrt(0.6)) * px_mm
    shift = np.array([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(image, shift, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)

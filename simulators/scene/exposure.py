"""A presentation under a box's lights, frame by frame."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from simulators.scene.box import FleetBox, nominal_box
from simulators.scene.fields import Map, blur, stream
from simulators.scene.optics import View
from simulators.scene.presentation import Presentation
from simulators.scene.slot import resample
from simulators.scene.speckle import Speckle
from swirbox.errors import suggest

RIM = 0.05  # its reflectance
GLARE = 0.003  # the lens spreads this share of the slot's mean light over the whole frame
BLUR_PER_DEFOCUS = 0.06
TREMOR_MM, TREMOR_HZ = 0.012, 9


class Scene:
    """Unchanged once made, so that any number of threads may expose it."""

    def __init__(self, presentation: Presentation, box: FleetBox | None = None) -> None:
        self.presentation = presentation
        self.box = box or nominal_box()
        self._view = View(presentation)
        self._drawn = {
            (camera, light): self._draw(camera, light)
            for camera, profile in self.box.profile.cameras.items()
            for light in profile.sees
        }

    def expose(
        self,
        camera: str,
        exposure_us: float,
        on_us: Mapping[str, float],
        t_s: float,
        output: Mapping[str, float] | None = None,
    ) -> NDArray[np.uint16]:
        """One raw frame at the box's time `t_s`, in which each light shone for its `on_us`.

        A light named in `output` gives only that share of its light.
        """
        p, box, t_s = self.presentation, self.box, float(t_s)
        cameras, lights = box.profile.cameras, box.profile.lights
        if camera not in cameras:
            raise ValueError(f"the scene has no camera {camera!r}.{suggest(camera, cameras)}")
        for light in on_us.keys() - lights.keys():
            raise ValueError(f"the scene has no light {light!r}.{suggest(light, lights)}")
        sensor = box.sensors[camera]
        rim, window = sensor.rim_px, None
        for light in cameras[camera].sees:
            shone_us = float(min(on_us.get(light, 0), exposure_us))
            if shone_us <= 0:
                continue
            image, speckle = self._drawn[camera, light]
            image = self._move(image, t_s, sensor.px_mm)
            if speckle:
                image = image * speckle.pattern(shone_us, t_s)
            image = cv2.copyMakeBorder(image, rim, rim, rim, rim, cv2.BORDER_CONSTANT, value=RIM)
            dose = shone_us * box.output(light, t_s) * (output or {}).get(light, 1)
            image = cv2.multiply(image, box.illumination(camera, light), image, dose)
            window = image if window is None else window + image
        glow = p.ambient * sensor.full_scale * exposure_us / 4000
        if window is not None:
            glow += GLARE * cv2.mean(window)[0]
        noise = stream("noise", p.kind, p.seed, p.person, p.finger, camera, t_s)
        return sensor.read(noise, exposure_us, window, glow, box.warmth(t_s))

    def _draw(self, camera: str, name: str) -> tuple[Map, Speckle | None]:
        sensor, light = self.box.sensors[camera], self.box.profile.lights[name]

        def seen(image: Map) -> Map:
            return resample(image, (sensor.slot.height, sensor.slot.width), sensor.px_mm)

        image = seen(self._view.image(light.wavelength_nm, light.laser))
        if defocus_mm := abs(self.presentation.defocus_mm):
            image = blur(image, BLUR_PER_DEFOCUS * defocus_mm * sensor.px_mm)
        return image, self._view.speckle(name, seen) if light.laser else None

    def _move(self, image: Map, t_s: float, px_mm: float) -> Map:
        """The hand trembles, and wanders about its place on a path that never repeats."""
        p = self.presentation
        if not (self._view.tremor or p.speed_mm_s):
            return image
        travelled_mm, shaken = p.speed_mm_s * t_s, 2 * math.pi * TREMOR_HZ * t_s
        tremor_mm = TREMOR_MM * self._view.tremor
        x = 1.5 * math.sin(travelled_mm / 1.2) + tremor_mm * math.sin(shaken)
        y = 0.6 * math.sin(travelled_mm / math.sqrt(0.6)) + tremor_mm * math.cos(1.17 * shaken)
        height, width = image.shape
        middle = (width - 1) / 2 - x * px_mm, (height - 1) / 2 - y * px_mm
        return cv2.getRectSubPix(image, (width, height), middle)

"""One box of a fleet: its lights, sensors and clock, and how they drift."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from devices.profile import Profile, load_profile
from simulators.scene.fields import Map, Spread, bell, grid, stream
from simulators.scene.sensor import Sensor

SPOT_MM = 3.8  # the laser beam's standard deviation
WARM_UP_S = 600


@dataclass(frozen=True)
class Ageing:
    """The shares of its output that a light loses."""

    when_warm: float
    per_1000_h: float


class FleetBox:
    """Without a seed it is the nominal box, which does not drift. Time runs from switching on."""

    def __init__(self, profile: Profile, seed: int | None = None) -> None:
        self.profile, self.seed = profile, seed
        # A ceramic resonator keeps the controller's time.
        self.clock_rate = Spread(seed, "clock").between(0.995, 1.005, 1)
        self.sensors = {name: Sensor(profile, name, seed) for name in profile.cameras}
        self._illumination = {
            (name, light): self._illuminate(name, light)
            for name, camera in profile.cameras.items()
            for light in camera.sees
        }
        self._ageing = {}
        for light in profile.lights:
            spread = Spread(seed, "ageing", light)
            self._ageing[light] = Ageing(spread.between(0.02, 0.08), spread.between(0.01, 0.06))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FleetBox) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.seed)

    def __reduce__(self) -> tuple[type, tuple[Profile, int | None]]:
        return FleetBox, (self.profile, self.seed)

    def warmth(self, t_s: float) -> float:
        """From 0 when it is switched on to 1."""
        return 0 if self.seed is None else -math.expm1(-max(t_s, 0) / WARM_UP_S)

    def output(self, light: str, t_s: float) -> float:
        """Against that light when it was new and cold."""
        ageing = self._ageing[light]
        return (1 - ageing.when_warm * self.warmth(t_s)) * (1 - ageing.per_1000_h) ** (t_s / 3.6e6)

    def illumination(self, camera: str, light: str) -> Map:
        """Counts a microsecond from a reflectance of 1, over the slot and its rim."""
        return self._illumination[camera, light]

    def _illuminate(self, camera: str, name: str) -> Map:
        sensor, light = self.sensors[camera], self.profile.lights[name]
        spread = Spread(self.seed, "light", name)
        x, y = grid(sensor.window_shape, sensor.px_mm)
        # Of the usable range, for a reflectance of 1 and the light's usual on-time.
        power = 0.65 if light.laser else 1.1 if light.wavelength_nm < 1150 else 1.35
        power *= spread.between(0.7, 1.3, 1)
        if light.laser:
            x, y = x - spread.between(-1, 1), y - spread.between(-0.6, 0.6)
            spot_mm = SPOT_MM * spread.between(0.9, 1.1, 1)
            # A round spot, and a halo of stray light that reaches the rim.
            fall = 0.88 * bell(x / spot_mm) * bell(y / spot_mm) + 0.12 * bell(np.hypot(x, y) / 14)
        else:
            # No two sets of LEDs are aimed quite alike.
            aim_x, aim_y = map(float, stream("aim", name).normal(0, (1.5, 0.7)))
            x, y = x - aim_x - spread.between(-4, 4), y - aim_y - spread.between(-2, 2)
            fall = bell(x / spread.between(28, 46, 36)) * bell(y / spread.between(16, 32, 24))
        # A profile that lengthens a built-in light's pulse gets more light, as on a real box.
        usual_us = nominal_profile().lights.get(name, light).on_us
        return fall * (power * sensor.white / usual_us)


nominal_profile = cache(load_profile)


@cache
def nominal_box() -> FleetBox:
    return FleetBox(nominal_profile())

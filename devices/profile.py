"""A box profile: what is wired where, what its features are called, and its limits."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from devices.steps import GRID_US
from swirbox.errors import suggest
from swirbox.strict import Strict, read_toml

PAPER_BOX = Path(__file__).with_name("profiles") / "paper.toml"

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
# D0 and D1 are the serial line, and the bootloader pulses D13.
Pin = Annotated[int, Field(ge=2, le=12)]
Setting = bool | int | float | str


class Region(Strict):
    x: NonNegativeInt
    y: NonNegativeInt
    width: PositiveInt
    height: PositiveInt

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class CameraProfile(Strict):
    driver: Literal["basler", "bobcat"]
    serial: str
    transport: str  # pylon's transport layer, or the path of a GenTL producer
    width: PositiveInt
    height: PositiveInt
    pixel_format: str
    bits: Annotated[int, Field(ge=8, le=16)]
    buffers: PositiveInt
    trigger_pin: Pin
    min_exposure_us: PositiveInt
    max_exposure_us: PositiveInt
    readout_us: PositiveInt
    min_period_us: PositiveInt
    timestamp_tolerance_us: PositiveInt
    tick_hz: PositiveInt | str  # the rate, or the feature that holds it
    exposure_feature: str
    temperature_feature: str | None = None
    max_dark: NonNegativeFloat  # of full scale; a brighter dark means a light leak
    sees: tuple[Name, ...]
    roi: Region
    settings: dict[str, Setting]  # written in this order, then read back

    @model_validator(mode="after")
    def _region_fits(self) -> Self:
        if self.roi.x + self.roi.width > self.width or self.roi.y + self.roi.height > self.height:
            raise ValueError(f"roi reaches outside the {self.width} x {self.height} frame")
        return self

    def busy_us(self, exposure_us: float) -> float:
        """How long after one trigger the camera ignores the next."""
        return max(exposure_us + self.readout_us, self.min_period_us)


class Light(Strict):
    pin: Pin
    camera: Name
    on_us: Annotated[int, Field(gt=0, multiple_of=GRID_US)]
    max_on_us: PositiveInt
    min_signal: NonNegativeFloat  # of full scale, above the dark; less means the light is dead
    laser: bool = False


class ControllerProfile(Strict):
    port: str


class Presence(Strict):
    """How a finger is told from an empty slot, and a still one from a moving one."""

    light: Name
    min_level: NonNegativeFloat
    min_cover: Annotated[float, Field(gt=0, le=1)]
    max_change: NonNegativeFloat


class Quality(Strict):
    """Limits past which a capture is a bad one."""

    max_off_centre: NonNegativeFloat  # of the slot's width
    min_ridge_contrast: NonNegativeFloat
    max_saturated: NonNegativeFloat  # of the region's pixels


class Profile(Strict):
    name: str
    controller: ControllerProfile
    cameras: dict[Name, CameraProfile]
    lights: dict[Name, Light]
    presence: Presence
    quality: Quality

    @model_validator(mode="after")
    def _wiring_is_sound(self) -> Self:
        owners: dict[int, str] = {}
        pins = [(f"cameras.{n}", c.trigger_pin) for n, c in self.cameras.items()]
        for owner, pin in pins + [(f"lights.{n}", light.pin) for n, light in self.lights.items()]:
            if owners.setdefault(pin, owner) != owner:
                raise ValueError(f"{owners[pin]} and {owner} are both on pin {pin}")
        for name in [self.presence.light, *(n for c in self.cameras.values() for n in c.sees)]:
            if name not in self.lights:
                raise ValueError(f"there is no light {name!r}.{suggest(name, self.lights)}")
        for name, light in self.lights.items():
            if light.camera not in self.cameras or name not in self.cameras[light.camera].sees:
                raise ValueError(f"lights.{name}.camera must be a camera that sees {name}")
        if self.lights[self.presence.light].laser:
            raise ValueError("presence.light must not be the laser: it shines on an empty slot")
        return self


def load_profile(path: Path | None = None) -> Profile:
    """The paper's box, with the file at `path` laid over it."""
    data = read_toml(PAPER_BOX)
    if path:
        data = _overlay(data, read_toml(path))
    return Profile.checked(data, path or PAPER_BOX)


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key in base.keys() & changes.keys():
        # A camera's settings are replaced whole, or a feature that it lacks could not be dropped.
        if key != "settings" and isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _overlay(base[key], changes[key])
    return merged

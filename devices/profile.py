"""A box profile: what is wired where, what its features are called, and its limits."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from devices.steps import GRID_US, with_room
from swirbox.errors import suggest
from swirbox.strict import Strict, read_toml

PAPER_BOX = Path(__file__).with_name("profiles") / "paper.toml"

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
# D0 and D1 are the serial line, and the bootloader pulses D13.
Pin = Annotated[int, Field(ge=2, le=12)]
Duration = Annotated[int, Field(gt=0, multiple_of=GRID_US)]
Setting = bool | int | float | str
# A key "A|B" means whichever the camera has, and "A?" one that it may lack. Of a list of values,
# the first that the camera takes is used.
Settings = Mapping[str, Setting | list[Setting]]


def alternatives(key: str) -> list[str]:
    return key.removesuffix("?").split("|")


class Region(Strict):
    x: NonNegativeInt
    y: NonNegativeInt
    width: PositiveInt
    height: PositiveInt

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class CameraProfile(Strict):
    driver: Literal["aravis", "basler", "bobcat"]
    serial: str
    transport: str = ""  # pylon's transport layer, or the path of a GenTL producer
    width: PositiveInt
    height: PositiveInt
    pixel_format: str
    bits: Annotated[int, Field(ge=8, le=16)]
    buffers: PositiveInt
    trigger_pin: Pin
    exposure_us: Duration = GRID_US  # in the built-in sequences, unless a light needs longer
    min_exposure_us: PositiveInt
    max_exposure_us: PositiveInt
    readout_us: PositiveInt
    min_period_us: PositiveInt
    timestamp_tolerance_us: PositiveInt
    tick_hz: PositiveInt | str  # the rate, or the feature that holds it
    exposure_feature: str
    temperature_feature: str | None = None
    max_dark: NonNegativeFloat  # of full scale; a brighter dark means a light leak
    range_nm: tuple[PositiveInt, PositiveInt] = (400, 1700)
    sees: tuple[Name, ...] = ()  # the lights within its range, unless given
    roi: Region
    startup: Settings = Field({})  # written first, to undo what another program left
    settings: Settings  # written in this order, and read back before every sequence

    @model_validator(mode="after")
    def _region_fits(self) -> Self:
        if self.roi.x + self.roi.width > self.width or self.roi.y + self.roi.height > self.height:
            raise ValueError(
                f"roi reaches outside the {self.width} x {self.height} frame: "
                "give the slot's place in a frame of this size"
            )
        return self

    def busy_us(self, exposure_us: float) -> float:
        """How long after one trigger the camera ignores the next."""
        return max(exposure_us + self.readout_us, self.min_period_us)

    def period_us(self, exposure_us: float) -> int:
        """The shortest time between triggers that holds even if the controller's clock is fast."""
        return with_room(self.busy_us(exposure_us))


class Light(Strict):
    pin: Pin
    camera: Name
    wavelength_nm: Annotated[int, Field(ge=400, le=1700)]
    on_us: Duration
    max_on_us: PositiveInt
    max_duty: Annotated[float, Field(gt=0, le=1)] = 0.25  # its share of any duty_window_s
    duty_window_s: Annotated[float, Field(ge=0.1, le=60)] = 1.0
    min_signal: NonNegativeFloat = 0.003  # of full scale above the dark; less is a dead light
    laser: bool = False

    def duty(self, pulses: Iterable[tuple[int, int]]) -> float:
        """The share of the fullest window that these pulses, each (at_us, on_us), take up."""
        starts, lengths = zip(*sorted(pulses), strict=True)
        before = [0, *accumulate(lengths)]
        window_us = round(self.duty_window_s * 1e6)

        def on_until(t_us: int) -> int:
            last = bisect_left(starts, t_us) - 1
            return before[last] + min(lengths[last], t_us - starts[last])

        return max(on_until(at + window_us) - before[n] for n, at in enumerate(starts)) / window_us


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
    slot_mm: PositiveFloat  # the length that each camera's roi spans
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
                raise ValueError(
                    f"lights.{name}.camera must be a camera that sees {name}, "
                    f"at {light.wavelength_nm} nm"
                )
        if self.lights[self.presence.light].laser:
            raise ValueError("presence.light must not be the laser: it shines on an empty slot")
        return self


def load_profile(path: Path | None = None) -> Profile:
    """The paper's box, with the file at `path` laid over it."""
    return profile_of(read_toml(path), path) if path else profile_of({})


def profile_of(changes: Mapping[str, Any], source: object = "the profile") -> Profile:
    """The paper's box with these changes. `source` says in an error whose they are."""
    paper = read_toml(PAPER_BOX)
    data = _overlay(paper, changes)
    cameras, lights = (_remaining(data, paper, kind, source) for kind in ("cameras", "lights"))
    removed = paper["cameras"].keys() - cameras.keys()
    for name, light in list(lights.items()):
        if name in paper["lights"] and str(light["camera"]) in removed:
            del lights[name]
        elif number := re.search(r"\d{3,4}$", name):
            lights[name] = {"wavelength_nm": int(number[0])} | light
    parts = _Parts.checked({"cameras": cameras, "lights": lights}, source)
    for name, camera in parts.cameras.items():
        low, high = camera.range_nm
        seen = [n for n, light in parts.lights.items() if low <= light.wavelength_nm <= high]
        given = [n for n in camera.sees if n in lights or n not in paper["lights"]]
        cameras[name] = cameras[name] | {"sees": given or seen}
    usual = paper["presence"]["light"]
    if usual not in lights and (presence := data["presence"]) and isinstance(presence, dict):
        usual_nm = paper["lights"][usual]["wavelength_nm"]
        leds = {n: abs(x.wavelength_nm - usual_nm) for n, x in parts.lights.items() if not x.laser}
        if presence["light"] == usual and leds:
            data["presence"] = presence | {"light": min(leds, key=leds.__getitem__)}
    return Profile.checked(data | {"cameras": cameras, "lights": lights}, source)


class _Parts(Strict):
    cameras: dict[Name, CameraProfile]
    lights: dict[Name, Light]


def _remaining(
    data: Mapping[str, Any], paper: Mapping[str, Any], kind: str, source: object
) -> dict[str, dict[str, Any]]:
    """The cameras or the lights, without the built-in ones that are set to false."""
    if not isinstance(data[kind], dict):
        raise ValueError(f"{source}: {kind} must be a table")
    for name, part in data[kind].items():
        if not isinstance(part, dict) and (part is not False or name not in paper[kind]):
            hint = "" if name in paper[kind] else suggest(name, paper[kind])
            raise ValueError(
                f"{source}: {kind}.{name} must be a table, or false to remove a built-in one.{hint}"
            )
    return {name: part for name, part in data[kind].items() if part is not False}


def _overlay(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**base, **changes}
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            lay = _replace_settings if key in ("startup", "settings") else _overlay
            merged[key] = lay(base[key], changes[key])
    return merged


def _replace_settings(base: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a camera must have go, or one with other names could not be described."""
    named = {name for key in changes for name in alternatives(key)}
    kept = (key for key in base if key.endswith("?") and named.isdisjoint(alternatives(key)))
    return {**changes, **{key: base[key] for key in kept}}

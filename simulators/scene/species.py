"""The attack species and their variations, read from species.toml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from swirbox.strict import read_toml


@dataclass(frozen=True)
class Material:
    """One variation of one species; species.toml explains the fields."""

    reflectance: Sequence[float]
    absorption: Sequence[float]
    scatter: float
    thickness_mm: Sequence[float]
    visible: float
    passes_940: float
    relief: float
    ink: float
    weave: float
    gloss: float
    bubbles: float
    speckle: float
    partial: float


def _read() -> dict[str, dict[str, Material]]:
    data = read_toml(Path(__file__).with_name("species.toml"))
    materials = {}
    for species, variations in data["species"].items():
        group, material = species.split("/")
        common = data["default"] | data["materials"][material] | data["groups"][group]
        materials[species] = {name: Material(**common | own) for name, own in variations.items()}
    return materials


MATERIALS = _read()
VARIATIONS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {species: tuple(variations) for species, variations in MATERIALS.items()}
)

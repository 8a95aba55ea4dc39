"""What lies on the simulated box's slot, and what its cameras make of it."""

from typing import TYPE_CHECKING

from simulators.scene.presentation import Presentation
from simulators.scene.species import VARIATIONS

if TYPE_CHECKING:
    from simulators.scene.box import FleetBox
    from simulators.scene.exposure import Scene

__all__ = ["VARIATIONS", "FleetBox", "Presentation", "Scene"]


def __getattr__(name: str) -> type:
    # Naming a presentation should not load numpy and OpenCV.
    if name not in ("FleetBox", "Scene"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from simulators.scene import exposure

    return getattr(exposure, name)

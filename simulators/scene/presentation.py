"""What is put on the slot, and how."""

from dataclasses import dataclass, field

from simulators.scene.species import VARIATIONS
from swirbox.errors import suggest

KINDS = ("bona_fide", "none", "target", *VARIATIONS)
LIMITS = {
    "speed_mm_s": (0, 1000),
    "tremor": (0, 10),
    "offset_mm": (-50, 50),
    "defocus_mm": (-50, 50),
    "ambient": (0, 100),
}


@dataclass(frozen=True)
class Presentation:
    kind: str = "bona_fide"  # or "none", "target" (flat, of reflectance 0.5), or a species
    seed: int = 1  # decides whatever the other fields leave open
    person: int | None = None  # fixes the skin's reflectance, blood flow and size
    finger: int | None = None  # with person, fixes ridges and veins
    variation: str | None = None
    ridges: bytes | None = field(default=None, repr=False)  # an image file of a print, tip up
    speed_mm_s: float = 0
    tremor: float = 1  # against an ordinary hand's
    offset_mm: float = 0  # across the slot
    defocus_mm: float = 0
    ambient: float = 0  # room light, of full scale per 4 ms

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(
                f"there is no kind of presentation {self.kind!r}.{suggest(self.kind, KINDS)}"
            )
        known = VARIATIONS.get(self.kind, ())
        if self.variation is not None and self.variation not in known:
            hint = suggest(self.variation, known) or f" It has {', '.join(known) or 'none'}."
            raise ValueError(f"{self.kind} has no variation {self.variation!r}.{hint}")
        for name, (least, most) in LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise ValueError(f"{name} must be {least} to {most}, not {getattr(self, name)}")
        if self.ridges is not None:
            from simulators.scene.prints import read_print

            read_print(self.ridges)

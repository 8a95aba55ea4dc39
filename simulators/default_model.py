"""Makes the simulated box's default model again: `python -m simulators.default_model`."""

from functools import partial
from pathlib import Path

import numpy as np

from pad.sample import Example, Sample
from pad.training import train
from simulators import DEFAULT_MODEL
from simulators.dataset import recording
from simulators.scene import VARIATIONS, Presentation
from swirbox.workers import Workers

HARDEST = "overlay_transparent/silicone"
KINDS = ["bona_fide"] * 1100 + [*VARIATIONS, *[HARDEST] * 9] * 16
FIRST_SEED = 15 * 10**11  # far from any that a test or a user would choose


def capture(kind: str, seed: int) -> Sample:
    """Some are a little out of focus, or creep along the slot. Neither makes an attack."""
    rng = np.random.default_rng(seed)
    defocus, speed = map(float, 2 * rng.random(2) * (rng.random(2) < 0.2))
    return recording(Presentation(kind, seed, defocus_mm=defocus, speed_mm_s=speed)).sample()


def main() -> None:
    data = []
    for seed, kind in enumerate(KINDS, FIRST_SEED):  # each is another person
        species = None if kind == "bona_fide" else kind
        data.append(
            Example(f"{seed}", f"{seed}", species, "simulated", partial(capture, kind, seed))
        )
    with Workers.open() as workers:
        detector = train("patch", data, {"steps": 2000}, bpcer=0.002, workers=workers)
    detector.save(Path(str(DEFAULT_MODEL)))


if __name__ == "__main__":
    main()

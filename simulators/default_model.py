"""Makes the simulated box's default model again: `python -m simulators.default_model`."""

from pathlib import Path

from pad.training import train
from simulators import DEFAULT_MODEL
from simulators.dataset import examples
from simulators.scene import VARIATIONS
from swirbox.workers import Workers

HARDEST = "overlay_transparent/silicone"
STEPS = 1500


def main() -> None:
    # Many people, as they differ by more than a thin film does. No test uses this seed.
    data = examples(1200, 640, seed=1500, species=[*VARIATIONS, *[HARDEST] * 9])
    with Workers.open() as workers:
        detector = train("patch", data, {"steps": STEPS}, bpcer=0.005, workers=workers)
    detector.save(Path(str(DEFAULT_MODEL)))


if __name__ == "__main__":
    main()

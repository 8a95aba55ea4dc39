"""What the default model and `skin` let through, on simulated people that neither has seen."""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.study import TEST_SEED, TRAINING_SEED, kept_examples
from pad.detector import Detector
from pad.sample import Example
from pad.training import train
from simulators import DEFAULT_MODEL
from simulators.dataset import examples
from simulators.default_model import HARDEST
from simulators.scene import VARIATIONS
from swirbox.workers import Workers

BPCER, MAX_APCER = 0.01, 0.05


def scores(detectors: list[Detector], example: Example) -> list[float]:
    sample = example.load()
    return [detector.assess(sample).score for detector in detectors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/study"))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    species = [*VARIATIONS, *[HARDEST] * 9]
    with Workers.open(count=options.workers) as workers:
        kept = partial(kept_examples, options.out.absolute(), workers)
        test = kept(examples(1000, 20 * len(species), TEST_SEED, species=species))
        skin = train("skin", kept(examples(400, 0, TRAINING_SEED)), workers=workers)
        plain = {name: array for name, array in skin.model.weights.items() if "edge" not in name}
        detectors = {
            "default model": Detector.from_bytes(DEFAULT_MODEL.read_bytes()),
            "skin": skin,
            "skin without its edge test": Detector(skin.card, plain),
        }
        columns = np.array(list(workers.map(partial(scores, [*detectors.values()]), test))).T
    kinds = np.array([example.species or "" for example in test])
    worst = {}
    for (name, detector), column in zip(
        detectors.items(), np.nan_to_num(columns, nan=-np.inf), strict=True
    ):
        bona_fide = np.sort(column[kinds == ""])
        thresholds = bona_fide[int(BPCER * len(bona_fide))], detector.card.threshold
        for where, threshold in zip(
            [f"BPCER {BPCER:.0%}", "its threshold"], thresholds, strict=True
        ):
            apcer = {kind: np.mean(column[kinds == kind] >= threshold) for kind in VARIATIONS}
            worst.setdefault(name, max(apcer.values()))
            passed = ", ".join(f"{kind} {rate:.1%}" for kind, rate in apcer.items() if rate)
            print(f"{name} at {where} rejects {np.mean(bona_fide < threshold):.1%} of bona fide")
            print(f"  and accepts {passed or 'no attack'} (simulated)")
    halved = worst["skin"] <= worst["skin without its edge test"] / 2
    sys.exit(0 if halved and worst["default model"] <= MAX_APCER else "a goal is missed")


if __name__ == "__main__":
    main()

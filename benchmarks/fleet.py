"""`skin` fitted on one simulated box, and the default model, on 20 other boxes of the fleet.

Each box is calibrated when it is switched on, and then drifts through a working day. All are shown
the same new fingers and attacks. A capture that gets no answer counts as rejected.
"""

import argparse
import sys
from functools import partial

import numpy as np

from pad.detector import Detector
from pad.sample import Example
from pad.training import train
from simulators import DEFAULT_MODEL
from simulators.dataset import examples
from swirbox.workers import Workers

HOME = 100  # the box that `skin` is fitted on; the default model's is the nominal one
FITTED_ON, BPCER = 600, 0.005
TRAINING_SEED, TEST_SEED = 1301, 1302
MAX_REJECTED, MAX_MORE_ACCEPTED = 0.02, 0.02


def accepted(detectors: list[Detector], example: Example) -> list[bool]:
    sample = example.load()
    return [detector.assess(sample).score >= detector.card.threshold for detector in detectors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in ("boxes", 20), ("bona-fide", 200), ("attacks", 180), ("workers", 2):
        parser.add_argument(f"--{name}", type=int, default=usual)
    options = parser.parse_args()
    others = range(1, options.boxes + 1)
    with Workers.open(count=options.workers) as workers:
        fingers = examples(FITTED_ON, 0, TRAINING_SEED, HOME)
        skin = train("skin", fingers, bpcer=BPCER, workers=workers)
        judge = partial(accepted, [skin, Detector.from_bytes(DEFAULT_MODEL.read_bytes())])
        print("     box    skin: rejected  accepted   default: rejected  accepted")
        rates = {}
        for box in HOME, None, *others:
            shown = examples(options.bona_fide, options.attacks, TEST_SEED, box)
            passed = np.array(list(workers.map(judge, shown)))
            real = np.array([example.bona_fide for example in shown])
            rates[box] = np.column_stack([(~passed[real]).mean(0), passed[~real].mean(0)])
            cells = map("{:>{}.1%}".format, rates[box].flat, (18, 10, 20, 10))
            print(f"{box or 'nominal':>8}{''.join(cells)}", flush=True)
    met = True
    for model, (name, home) in enumerate([("skin", HOME), ("default", None)]):
        rejected, let_in = np.max([rates[box][model] for box in others], axis=0)
        rejected_home, let_in_home = rates[home][model]
        met &= rejected <= MAX_REJECTED and let_in <= let_in_home + MAX_MORE_ACCEPTED
        print(
            f"{name}, simulated, worst of {len(others)} other boxes: rejects {rejected:.1%} "
            f"(home {rejected_home:.1%}), accepts {let_in:.1%} (home {let_in_home:.1%})"
        )
    sys.exit(0 if met else "the goal is missed")


if __name__ == "__main__":
    main()

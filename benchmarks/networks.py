"""Each network as a station runs it, beside eager PyTorch on as many threads, and their fusion.

All are at full size, on simulated presentations; both sides include the preprocessing. Only the
fusion's members are trained, briefly, as time does not depend on the weights. VGG16's weights
(550 MB, fetched once) stand in for VGG19's and VGGFace's.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from pad.kinds.fusion import PRESETS
from pad.kinds.networks import graph
from pad.kinds.networks.export import export, in_int8
from pad.kinds.networks.learning import Learner, untrained
from pad.kinds.networks.models import Network
from pad.metrics.curve import Curve
from pad.model import Training, kinds, model_class
from pad.sample import Example, Sample
from simulators.dataset import examples

Scorer = Callable[[Sample], float]
FUSION = dict(zip(PRESETS["swir"]["members"], PRESETS["swir"]["weights"], strict=True))
TESTED = 100


def simulated(count: int, seed: int) -> list[Example]:
    """Half are attacks. Each keeps the frames that have been read, so no drawing is timed."""
    return [replace(e, load=cache(e.load)) for e in examples(count // 2, count // 2, seed)]


def eager_and_served(name: str, kind: type[Network]) -> tuple[Scorer, Scorer]:
    stand_in = {"stand_in": True} if "stand_in" in kind.Settings.model_fields else {}
    settings = kind.Settings.model_validate({"epochs": 2, "batch": 4, **stand_in})
    planes = kind.planes(settings)
    with tempfile.TemporaryDirectory() as folder:
        data = simulated(48 if name in FUSION else 4, 1)
        training = Training(data, simulated(8, 2), Path(folder))
        if name in FUSION:
            net = Learner(kind.architecture, planes, settings, training).run()
        else:
            net = untrained(kind.architecture, planes, settings, training)[0].eval()
    inputs = [planes.read(example.load()) for example in data[::2]]
    exact = export(net, inputs[:1])
    served = kind(settings, {"graph": in_int8(exact, inputs) if "vgg" in name else exact})

    @torch.inference_mode()
    def eager(sample: Sample) -> float:
        return kind.score_of(net(torch.from_numpy(planes.read(sample))[None]).numpy())

    return eager, served.score


def compare(name: str, scorers: tuple[Scorer, Scorer], samples: list[Sample]) -> np.ndarray:
    """Times the two in turn, so that a busy machine slows both, and gives their scores."""
    seconds, scores = np.zeros((2, 2, len(samples)))
    for column, sample in enumerate(samples):
        for row, scorer in enumerate(scorers):
            start = time.perf_counter()
            scores[row, column] = scorer(sample)
            seconds[row, column] = time.perf_counter() - start
    eager, served = np.median(seconds, axis=1) * 1000
    print(f"{name:18}{eager:12.1f}{served:12.1f}{eager / served:8.2f}", flush=True)
    return scores


def main() -> None:
    torch.set_num_threads(graph.THREADS)
    print(f"{f'{graph.THREADS} thread(s)':18}{'PyTorch, ms':>12}{'served, ms':>12}{'ratio':>8}")
    members = {}
    for name in kinds():
        if issubclass(kind := model_class(name), Network):
            scorers = eager_and_served(name, kind)
            compare(name, scorers, [simulated(2, 3)[0].load()] * 9)
            if name in FUSION:
                members[name] = scorers

    def fused(side: int, sample: Sample) -> float:
        return sum(weight * members[name][side](sample) for name, weight in FUSION.items())

    test = simulated(TESTED, 3)
    samples = [example.load() for example in test]
    for sample in samples:
        fused(1, sample)  # renders its frames
    eager, served = compare("fusion", (partial(fused, 0), partial(fused, 1)), samples)
    bona_fide = np.array([example.bona_fide for example in test])
    accepted = []
    for name, scores in ("PyTorch", eager), ("Served", served):
        curve = Curve.of(scores[bona_fide], scores[~bona_fide])
        accepted.append(scores >= curve.equal_error_threshold())
        print(
            f"{name}: {(accepted[-1] != bona_fide).sum()} errors in {TESTED} at its own threshold"
        )
    print(f"The same decision on {np.equal(*accepted).sum()} of {TESTED} (simulated)")


if __name__ == "__main__":
    main()

"""Each network as a station runs it, beside eager PyTorch on as many threads, and their fusion.

All are at full size, on simulated presentations; both sides include the preprocessing. Only the
fusion's members are trained, briefly, as time does not depend on the weights. VGG16's weights
(550 MB, fetched once) stand in for VGG19's and VGGFace's.
"""

import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from pad.kinds.fusion import PRESETS
from pad.kinds.networks import graph
from pad.kinds.networks.export import export, in_int8
from pad.kinds.networks.learning import Learner, untrained
from pad.kinds.networks.models import Network
from pad.kinds.networks.planes import BANDS, LASER
from pad.metrics.curve import Curve
from pad.model import Training, kinds, model_class
from pad.sample import Example, Image, Sample
from simulators.scene import VARIATIONS, Presentation, Scene

Scorer = Callable[[Sample], float]
FUSION = dict(zip(PRESETS["swir"]["members"], PRESETS["swir"]["weights"], strict=True))
SLOT = np.s_[78:178, 10:310]
TESTED = 60


def simulated(number: int) -> Example:
    species = list(VARIATIONS)[number * 5 % len(VARIATIONS)] if number % 2 else None
    expose = partial(Scene(Presentation(species or "bona_fide", seed=number)).expose, "swir", 4000)

    @cache
    def read(channel: str, count: int) -> Image:
        lit = np.stack([expose({channel: 3000}, frame / 100)[SLOT] for frame in range(count)])
        return (lit.astype(np.float32) - expose({}, 0)[SLOT]).clip(0) / 65535

    frames = dict.fromkeys(BANDS, 1) | {LASER: 100}
    return Example(str(number), str(number), species, "simulated", partial(Sample, frames, read))


def eager_and_served(name: str, kind: type[Network]) -> tuple[Scorer, Scorer]:
    stand_in = {"stand_in": True} if "stand_in" in kind.Settings.model_fields else {}
    settings = kind.Settings.model_validate({"epochs": 2, "batch": 4, **stand_in})
    planes = kind.planes(settings)
    with tempfile.TemporaryDirectory() as folder:
        examples = [simulated(number) for number in range(20 if name in FUSION else 5)]
        training = Training(examples[4:], examples[:4], Path(folder))
        if name in FUSION:
            net = Learner(kind.architecture, planes, settings, training).run()
        else:
            net = untrained(kind.architecture, planes, settings, training)[0].eval()
    inputs = [planes.read(example.load()) for example in examples]
    data = export(net, inputs[:1])
    served = kind(settings, {"graph": in_int8(data, inputs) if "vgg" in name else data})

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
            compare(name, scorers, [simulated(100).load()] * 5)
            if name in FUSION:
                members[name] = scorers

    def fused(side: int, sample: Sample) -> float:
        return sum(weight * members[name][side](sample) for name, weight in FUSION.items())

    test = [simulated(number) for number in range(100, 100 + TESTED)]
    samples = [example.load() for example in test]
    for sample in samples:
        fused(1, sample)  # renders its frames
    eager, served = compare("fusion", (partial(fused, 0), partial(fused, 1)), samples)
    bona_fide = np.array([example.bona_fide for example in test])
    threshold = Curve.of(eager[bona_fide], eager[~bona_fide]).equal_error_threshold()
    same = ((eager >= threshold) == (served >= threshold)).sum()
    print(
        f"The same decision on {same} of {TESTED}; scores differ by {abs(eager - served).max():.0e}"
    )


if __name__ == "__main__":
    main()

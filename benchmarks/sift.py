"""Image to score, against the same pipelines on VLFeat with as many threads.

python -m benchmarks.sift [IMAGE ...]    synthetic ridges of four sizes, or these images
python -m benchmarks.sift --train 2000   the time and memory of training on 500 x 500 images
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import vlfeat
from benchmarks.ridges import examples, ridges, sample_of
from pad.data.images import read_image
from pad.kinds.texture import TextureModel
from pad.model import Training, model_class
from pad.sample import Example, Image
from pad.training import train

KINDS = ("sift-fv", "sift-vlad", "sift-bow")
SHAPES = ((256, 256), (500, 500), (400, 1200), (1026, 1282))
COMPARISONS = 15  # the fewest that VLFeat's examples allow their k-d tree


def best_ms(score: Callable[[Image], float], image: Image, seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        score(image)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def scorer(model: TextureModel) -> Callable[[Image], float]:
    return lambda image: model.score(sample_of(image))  # a new sample has nothing remembered


def look_alikes(images: Iterable[Image]) -> list[Example]:
    """Mirrored and turned: prints of the same kind, with none of the same descriptors."""
    views = [view for image in images for view in (image.T, image[::-1], image[:, ::-1])]
    return [
        Example(f"{n}", f"{n}", "attack" if n % 2 else None, "imported", partial(sample_of, view))
        for n, view in enumerate(map(np.ascontiguousarray, views))
    ]


def fitted(kind: str, data: Sequence[Example]) -> TextureModel:
    model = model_class(kind)
    assert issubclass(model, TextureModel)
    with tempfile.TemporaryDirectory() as folder:
        weights = model.fit(model.Settings(), Training(data, [], Path(folder)))
    return model(model.Settings(), weights)


def race(models: dict[str, TextureModel], images: dict[str, Image], threads: int) -> None:
    vars(numba.config)["NUMBA_NUM_THREADS"] = threads
    vlfeat.call("vl_set_num_threads", threads)
    print(f"\n{threads} thread(s){'':23} ours ms  VLFeat ms   ratio")
    for kind, model in models.items():
        peer = vlfeat.Pipeline(kind, model.weights, COMPARISONS)
        for name, image in images.items():
            ours = best_ms(scorer(model), image, 0.4)
            with threadpool_limits(threads):
                theirs = best_ms(peer.score, image, 0.6)
            print(f"{kind:10} {name:22} {ours:8.1f} {theirs:10.1f} {theirs / ours:7.1f}")


def agreement(models: dict[str, TextureModel], name: str, image: Image) -> None:
    print(f"\nCosine with VLFeat's exact encoding of {name}")
    for kind, model in models.items():
        exact = vlfeat.Pipeline(kind, model.weights).features(image)
        vectors = {"ours": model.features(sample_of(image))}
        if "words" in model.weights:
            tree = vlfeat.Pipeline(kind, model.weights, COMPARISONS)
            vectors["the k-d tree timed above"] = tree.features(image)
        for label, vector in vectors.items():
            cosine = exact @ vector / (np.linalg.norm(exact) * np.linalg.norm(vector))
            print(f"{kind:10} {cosine:.6f}  {label}")


def training(count: int) -> None:
    for kind in (*KINDS, "lbp"):
        wall, cpu = time.perf_counter(), time.process_time()
        train(kind, examples(range(count), 500))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{kind:10} {wall:5.0f} s, {cpu:5.0f} s of CPU, peak so far {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("images", nargs="*", type=Path)
    parser.add_argument("--train", type=int, metavar="COUNT")
    arguments = parser.parse_args()
    if arguments.train:
        return training(arguments.train)
    if not vlfeat.PATH:
        parser.error("VLFeat is not installed; on Debian, install libvlfeat-dev")
    images = {path.name: read_image(path) for path in arguments.images} or {
        f"{width} x {height}": ridges(height, width, seed=100) for height, width in SHAPES
    }
    data = look_alikes(images.values()) if arguments.images else examples(range(8), 256)
    models = {kind: fitted(kind, data) for kind in KINDS}
    for threads in sorted({1, vars(numba.config)["NUMBA_NUM_THREADS"]}):
        race(models, images, threads)
    agreement(models, *next(iter(images.items())))


if __name__ == "__main__":
    main()

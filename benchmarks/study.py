"""Each group of attacks left out in turn, on simulated captures: ours against the paper's fusion.

It is `swirbox pad evaluate` with a test set of its own people, and with only the frames that the
models read kept on disk, 3 MB a capture. Run it again to resume.
"""

import argparse
import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pad.data.splits import hold_out
from pad.evaluation.plan import SWIR_STUDY, Layout, plan_rows
from pad.evaluation.protocols import GROUPS, Partition
from pad.evaluation.study import run_study, summary
from pad.sample import Example, Image, Sample
from pad.training import Recipe
from simulators.dataset import examples
from swirbox.files import write_whole
from swirbox.workers import Workers

TRAINING_SEED, TEST_SEED = 1501, 1502
LASER_FRAMES = 16
SETTINGS = {
    "skin": [],
    "patch": ["patch.steps=600"],
    "fusion": [
        "laser-vggface.stand_in=true",
        "laser-vggface.size=48,144",
        "laser-vggface.epochs=5",
        "swir-mobilenetv2.epochs=12",
    ],
}


def kept_examples(folder: Path, workers: Workers, made: list[Example]) -> list[Example]:
    """Each is drawn once, as that takes longer than any model takes to score it."""
    channels = made[0].load().channels
    frames = {name: LASER_FRAMES if channel.laser else 1 for name, channel in channels.items()}

    def file(example: Example) -> Path:
        return Path(folder, "frames", f"{example.id}.npz")

    def draw(example: Example) -> None:
        sample, content = example.load(), io.BytesIO()
        np.savez(content, **{name: np.float16(sample.read(name, n)) for name, n in frames.items()})
        write_whole(file(example), content.getvalue())

    def load(example: Example) -> Sample:
        return Sample(frames, partial(_read, file(example)), channels, "reflectance")

    list(workers.map(draw, [example for example in made if not file(example).exists()]))
    return [replace(example, load=partial(load, example)) for example in made]


def _read(file: Path, channel: str, count: int) -> Image:
    with np.load(file) as frames:
        return frames[channel][:count].astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/study"))
    parser.add_argument("--models", nargs="+", default=list(SETTINGS))
    parser.add_argument("--set", action="append", default=[], help="as `pad evaluate` takes it")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with Workers.open(count=options.workers) as workers:
        print(summary(study(options.out.absolute(), options.models, options.set, workers)))


def study(out: Path, models: list[str], settings: list[str], workers: Workers) -> dict[str, Any]:
    given = kept_examples(out, workers, examples(400, 400, TRAINING_SEED))
    test = kept_examples(out, workers, examples(1000, 600, TEST_SEED))
    partitions = []
    for name, groups in GROUPS.items():
        unknown = {e.id for e in given + test if (e.species or "").split("/")[0] in groups}
        known = ([e for e in part if e.id not in unknown] for part in hold_out(given, 0))
        tested = [e for e in test if e.bona_fide or e.id in unknown]
        partitions.append(
            Partition(name, f"Only the test has {', '.join(groups)}.", *known, tested)
        )
    data = {"origins": ["simulated"], "test_source": None, "examples": len(given + test)}
    layout = Layout(partitions, data | {"unusable": {}, "duplicates": [], "warnings": []})
    pairs = [pair for kind in models for pair in SETTINGS.get(kind, [])] + settings
    rows = plan_rows(SWIR_STUDY, models, pairs, None, Recipe(""), given)
    return run_study(SWIR_STUDY, rows, layout, out, say=partial(print, flush=True), workers=workers)


if __name__ == "__main__":
    main()

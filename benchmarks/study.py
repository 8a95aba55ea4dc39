"""Each group of attacks left out in turn, on simulated captures: ours against the paper's fusion.

It is `swirbox pad evaluate` with a test set of its own people, and with only the frames that the
models read kept on disk, 3 MB a capture. Run it again to resume.
"""

import argparse
import io
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pad.data.splits import hold_out
from pad.evaluation.plan import SWIR_STUDY, Layout, plan_rows
from pad.evaluation.protocols import GROUPS, Partition
from pad.evaluation.study import run_study, summary
from pad.sample import ChannelSetup, Example, Image, Sample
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


def drawn_once(folder: Path, channels: Mapping[str, ChannelSetup], example: Example) -> Sample:
    kept = {name: LASER_FRAMES if channel.laser else 1 for name, channel in channels.items()}

    def read(channel: str, count: int) -> Image:
        if not (file := folder / f"{example.id}.npz").exists():
            sample = example.load()
            frames = {name: sample.read(name, n).astype(np.float16) for name, n in kept.items()}
            np.savez(content := io.BytesIO(), **frames)
            write_whole(file, content.getvalue())
        with np.load(file) as frames:
            return frames[channel][:count].astype(np.float32)

    return Sample(kept, read, channels, "reflectance")


def kept_examples(
    out: Path, bona_fide: int, attacks: int, seed: int, species: list[str] | None = None
) -> list[Example]:
    made = examples(bona_fide, attacks, seed, species=species)
    load = partial(drawn_once, out / "frames", made[0].load().channels)
    return [replace(example, load=partial(load, example)) for example in made]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/study"))
    parser.add_argument("--models", nargs="+", default=list(SETTINGS))
    parser.add_argument("--set", action="append", default=[], help="as `pad evaluate` takes it")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    given = kept_examples(options.out, 400, 400, TRAINING_SEED)
    test = kept_examples(options.out, 1000, 600, TEST_SEED)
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
    pairs = [pair for kind in options.models for pair in SETTINGS.get(kind, [])] + options.set
    rows = plan_rows(SWIR_STUDY, options.models, pairs, None, Recipe(""), given)
    with Workers.open(count=options.workers) as workers:
        say = partial(print, flush=True)
        print(summary(run_study(SWIR_STUDY, rows, layout, options.out, say=say, workers=workers)))


if __name__ == "__main__":
    main()

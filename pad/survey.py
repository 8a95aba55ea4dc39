"""How a model's training data was taken, and where it was not all taken alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from pad.sample import CORRECTIONS, ChannelSetup, Correction, Example, Image, Sample
from swirbox.errors import some
from swirbox.workers import Workers


@dataclass(frozen=True)
class Survey:
    frames: dict[str, int]  # the fewest that any example with the channel has
    channels: dict[str, ChannelSetup]  # as most examples have them
    correction: Correction  # the best that all have
    boxes: list[str]
    mixtures: dict[str, str]  # by channel, how the examples differ in it
    notes: list[str]

    @classmethod
    def of(cls, examples: Sequence[Example], workers: Workers) -> Self:
        each = list(workers.map(_survey_one, examples))
        frames: dict[str, int] = {}
        for one in each:
            frames |= {name: min(n, frames.get(name, n)) for name, n in one.frames.items()}
        channels, mixtures = {}, {}
        for name in dict.fromkeys(name for one in each for name in one.channels):
            found = [one.channels.get(name) for one in each]
            channels[name] = usual = Counter(filter(None, found)).most_common(1)[0][0]
            if mixture := _mixture(name, usual, zip(examples, found, strict=True)):
                mixtures[name] = mixture
        counts = Counter(one.correction for one in each)
        correction: Correction = next((name for name in CORRECTIONS if counts[name]), "plain")
        notes = [
            f"Of {len(each)} captures, {counts[correction]} are {CORRECTIONS[correction]}, so the "
            "model sees all as if they were. Leave those out for a model that suits any box."
        ]
        boxes = sorted({box for one in each for box in one.boxes})
        return cls(frames, channels, correction, boxes, mixtures, notes * (len(counts) > 1))

    def require_alike(self, channels: Iterable[str]) -> None:
        for name in channels:
            if name in self.mixtures:
                raise ValueError(self.mixtures[name])

    def view(self, examples: Sequence[Example]) -> list[Example]:
        """All with one correction, or a model could learn which captures were calibrated."""
        return [replace(example, load=partial(self._load, example)) for example in examples]

    def _load(self, example: Example) -> Sample:
        sample = example.load().view(self.correction)
        if not self.mixtures:
            return sample

        def read(channel: str, count: int) -> Image:
            self.require_alike([channel])
            return sample.read(channel, count)

        # A mixture is no fault until the kind turns out to read that channel.
        frames = {**self.frames, **sample.frames}
        return Sample(frames, read, self.channels, sample.correction, sample.simpler, sample.box)


def _survey_one(example: Example) -> Survey:
    sample = example.load()
    boxes = [sample.box] if sample.box else []
    return Survey(dict(sample.frames), dict(sample.channels), sample.correction, boxes, {}, [])


def _mixture(
    name: str, usual: ChannelSetup, found: Iterable[tuple[Example, ChannelSetup | None]]
) -> str:
    odd = defaultdict(list)
    for example, channel in found:
        if not channel:
            odd[f"lack {name}, which the others have"].append(example.id)
        elif difference := usual.difference(channel):
            odd[f"have {name} {difference[1]}, and most have it {difference[0]}"].append(example.id)
    named = "; ".join(f"{len(ids)} ({some(ids, 3)}) {how}" for how, ids in odd.items())
    return named and (
        f"the examples were not all taken alike: {named}. Choose one set with --where, as in "
        "--where sequence=default"
    )

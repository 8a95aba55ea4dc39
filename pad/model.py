"""The plug-in interface. A kind of model is a `Model` in the entry point group `swirbox.models`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from pad.modelfile import Weights as Weights
from pad.sample import ChannelSetup, Correction, Example, Image, Mask, NoAnswer, Sample
from swirbox.progress import Track, untracked
from swirbox.strict import Strict
from swirbox.workers import HERE, Workers

T = TypeVar("T")


class ModelSettings(Strict):
    """A kind's settings, as `--set` takes them."""


@dataclass(frozen=True)
class Training:
    """What `fit` may use. The threshold is set afterwards, on `validation`."""

    examples: Sequence[Example]
    validation: Sequence[Example]  # other subjects: for early stopping, never for fitting
    workdir: Path  # for caches and checkpoints; an interrupted run gets the same one again
    seed: int = 0
    track: Track = untracked
    notes: list[str] = field(default_factory=list)  # what the model file and reports must say
    workers: Workers = HERE
    kept: dict[tuple[str, str], Any] | None = None  # what the fits of a cross-validation share
    frames: Mapping[str, int] = field(default_factory=dict)  # of each channel, in every example
    channels: Mapping[str, ChannelSetup] = field(default_factory=dict)  # the lit ones
    correction: Correction = "plain"
    seen: set[bytes] = field(default_factory=set)  # marks of any other examples that it learns from

    def map(
        self, work: Callable[[Example], T], label: str, reuse: bool = False
    ) -> Iterator[tuple[Example, T | NoAnswer]]:
        """Each example with what `work` made of it on some worker, or the `NoAnswer` it raised.

        With `reuse`, results are small and owe nothing to the other examples, so the next fit of
        a cross-validation is given them again.
        """
        kept = self.kept if reuse else None
        new = [example for example in self.examples if (label, example.id) not in (kept or {})]
        results = self.workers.map(partial(_attempt, work), new)
        for example in self.track(self.examples, label):
            if kept is None:
                yield example, next(results)
                continue
            if (label, example.id) not in kept:
                kept[label, example.id] = next(results)
            yield example, kept[label, example.id]


def _attempt(work: Callable[[Example], T], example: Example) -> T | NoAnswer:
    try:
        return work(example)
    except NoAnswer as error:
        return NoAnswer(str(error))  # without the traceback, which holds the pixels


class Model(ABC):
    """Always built from settings and weights, so that what was validated is what is served."""

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    one_class: ClassVar[bool] = False  # fitted on bona fide examples alone
    quick: ClassVar[bool] = False  # fits in seconds with no `validation`: may be cross-validated
    needs: Mapping[str, int]  # frames of each channel; scoring starts as soon as they are in

    def __init__(self, settings: Any, weights: Weights) -> None:
        self.settings = settings
        self.weights = weights

    @classmethod
    @abstractmethod
    def fit(cls, settings: Any, training: Training) -> Weights:
        """Learn the arrays that the model file will hold."""

    @classmethod
    def files(cls, settings: Any) -> list[Path]:
        """Those that `fit` reads besides the data. When one changes, saved work is stale."""
        return []

    @abstractmethod
    def score(self, sample: Sample) -> float:
        """Higher means bona fide. Raises `NoAnswer` if it cannot tell. Called from any thread."""

    def heatmap(self, sample: Sample) -> Image | None:
        """Where on the finger it sees an attack (higher is worse), if it can tell."""
        return None

    def coverage(self, sample: Sample) -> Mask:
        """The part of the region that the score vouches for, at any resolution."""
        return np.ones((1, 1), bool)

    def features(self, sample: Sample) -> NDArray[Any] | None:
        """The vector that it classifies, if it has one, for the report's t-SNE."""
        return None


def kinds() -> list[str]:
    return sorted(entry_points(group="swirbox.models").names)


@cache
def model_class(kind: str) -> type[Model]:
    for entry in entry_points(group="swirbox.models", name=kind):
        return entry.load()
    raise ValueError(f"there is no kind of model {kind!r}; installed are {', '.join(kinds())}")

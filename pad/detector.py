"""A model file's model, built and ready to score."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pad.metrics.curve import Floats
from pad.model import Model, model_class
from pad.modelfile import ModelFile
from pad.sample import NoAnswer, Sample


@dataclass(frozen=True)
class Answer:
    score: float  # nan when there is none
    reason: str | None = None  # why there is none


class Ensemble(Model):
    """A model that is made of other detectors."""

    parts: Sequence["Detector"]  # each may be assessed earlier, and takes its own view

    @abstractmethod
    def held_out_scores(self) -> Floats:
        """Of `Training.validation`, each from a combination that was fitted without it."""


class Detector(ModelFile):
    def __init__(self, *contents: Any) -> None:
        super().__init__(*contents)
        kind = model_class(self.card.kind)
        settings = kind.Settings.checked(self.card.settings, "its settings")
        self.model = kind(settings, self.weights)
        self.parts = self.model.parts if isinstance(self.model, Ensemble) else ()

    def view(self, sample: Sample) -> Sample:
        return sample if self.parts else self.card.view(sample)

    def assess(self, sample: Sample) -> Answer:
        """Worked out once for each sample, however many ask and from whichever threads."""
        try:
            sample = self.view(sample)
            sample.require(self.model.needs)
        except NoAnswer as error:  # not remembered: the frames may yet arrive
            return Answer(math.nan, str(error))
        return sample.shared(("answer", self.version), lambda: self._answer(sample))

    def _answer(self, sample: Sample) -> Answer:
        try:
            score = float(self.model.score(sample))
        except NoAnswer as error:
            return Answer(math.nan, str(error))
        return Answer(score) if math.isfinite(score) else Answer(math.nan, f"the score is {score}")

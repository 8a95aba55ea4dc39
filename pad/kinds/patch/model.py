"""`patch`: one network for a box's captures, and one for lone images of prints."""

from pathlib import Path

import numpy as np
from pydantic import Field

from pad.kinds.networks.graph import Graph
from pad.kinds.networks.models import require_train_extra
from pad.kinds.networks.published import is_file
from pad.kinds.patch import captures, prints
from pad.model import Model, ModelSettings, Training, Weights
from pad.sample import Image, Mask, NoAnswer, Sample


class PatchSettings(ModelSettings):
    channels: list[str] = Field([], description="Those to look at; else all that the data has.")
    laser_frames: int = Field(8, ge=2, le=256, description="At most so many of each laser.")
    steps: int = Field(1000, ge=10, le=20_000)
    pretrained: str | None = Field(None, description="ResNet-18's weights, for prints.")


class Patch(Model):
    """A small network that judges each patch of the finger. The score is in log odds."""

    Settings = PatchSettings

    def __init__(self, settings: PatchSettings, weights: Weights) -> None:
        super().__init__(settings, weights)
        self._layout = None
        if "layout" in weights:
            self._layout = captures.Layout.model_validate_json(weights["layout"].tobytes())
        self.needs = self._layout.needs if self._layout else {"visible": 1}
        self._graph = Graph(weights["graph"])
        self._graph.warm(tuple(n or 1 for n in self._graph.shape))

    @classmethod
    def files(cls, settings: PatchSettings) -> list[Path]:
        # Not the hub's: only the data tells whether they are needed at all.
        source = settings.pretrained
        return [Path(source)] if source and is_file(source) else []

    @classmethod
    def fit(cls, settings: PatchSettings, training: Training) -> Weights:
        require_train_extra()
        from pad.kinds.patch.learning import learn_captures, learn_prints

        names = settings.channels or list(training.channels)
        if lacking := [name for name in names if name not in training.channels]:
            raise NoAnswer(f"it has no {lacking[0]}, only {', '.join(training.channels)}")
        if names == ["visible"]:
            return {"graph": learn_prints(settings, training)}
        layout = captures.Layout.of(
            training.examples[0].load(),
            {name: training.channels[name] for name in names},
            {name: min(training.frames[name], settings.laser_frames) for name in names},
        )
        return {
            "graph": learn_captures(layout, settings, training),
            "layout": np.frombuffer(layout.model_dump_json().encode(), np.uint8),
        }

    def score(self, sample: Sample) -> float:
        return -(captures if self._layout else prints).pooled(self._look(sample)[0])

    def heatmap(self, sample: Sample) -> Image:
        """The probability of an attack; 0 off the finger."""
        return np.nan_to_num((1 + np.tanh(self._look(sample)[0] / 2)) / 2)

    def coverage(self, sample: Sample) -> Mask:
        return self._look(sample)[1]

    def _look(self, sample: Sample) -> tuple[Image, Mask]:
        """The evidence of an attack, which is nan off the finger; and the finger."""

        def look() -> tuple[Image, Mask]:
            if not self._layout:
                found = prints.Print(sample)
                return found.evidence(self._graph), found.finger
            planes = self._layout.planes(sample)
            return captures.evidence(self._graph, planes), planes[0] > 0

        return sample.shared(self._graph, look)

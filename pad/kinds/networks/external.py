"""Somebody else's ONNX model, described by a manifest. Training only sets its threshold."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from pad.kinds.networks.graph import Graph
from pad.kinds.networks.planes import Planes
from pad.kinds.networks.settings import FrameIndex, Side
from pad.model import Model, ModelSettings, Training, Weights
from pad.sample import Image, NoAnswer, Sample
from swirbox.strict import Strict


class OnnxManifest(Strict):
    file: Path
    channels: list[str] = Field(min_length=1)  # in the order of the input's planes
    frames: dict[str, Annotated[list[FrameIndex], Field(min_length=1)]] = Field({})  # else [0]
    size: tuple[Side, Side]
    mean: list[float] = Field([0], min_length=1)  # one for all planes, or one each
    std: list[PositiveFloat] = Field([1], min_length=1)
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    output: str | None = None  # else the first
    # Which of the output's values speaks for each class. The score is their difference.
    bona_fide: NonNegativeInt | None = None
    attack: NonNegativeInt | None = None
    heatmap: str | None = None  # an output that is higher where it sees an attack

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bona_fide == self.attack:
            raise ValueError("say which output value means bona_fide, or which attack, or both")
        if len(set(self.channels)) < len(self.channels) or set(self.frames) - set(self.channels):
            raise ValueError("list each channel once, and give frames only for those listed")
        if {len(self.mean), len(self.std)} - {1, self.count}:
            raise ValueError(f"mean and std need one value, or one for each of {self.count} planes")
        return self

    @property
    def planes(self) -> Planes:
        return Planes({name: self.frames.get(name, [0]) for name in self.channels}, self.size)

    @property
    def count(self) -> int:
        return sum(map(len, self.planes.frames.values()))


class OnnxSettings(ModelSettings):
    manifest: str


class ExternalOnnx(Model):
    """Your own ONNX model, described by a manifest."""

    Settings = OnnxSettings

    def __init__(self, settings: OnnxSettings, weights: Weights) -> None:
        super().__init__(settings, weights)
        self._manifest = manifest = OnnxManifest.model_validate_json(weights["manifest"].tobytes())
        self.needs = manifest.planes.needs
        self._graph = graph = Graph(weights["graph"])
        self._output = manifest.output or graph.outputs[0]
        if unknown := {self._output, manifest.heatmap} - {None, *graph.outputs}:
            raise ValueError(f"there is no output {unknown.pop()}, only {', '.join(graph.outputs)}")
        blank = np.zeros((manifest.count, *manifest.size), np.float32)
        outputs = graph.warm(self._batch(blank).shape)
        values = np.asarray(outputs[self._output])
        if values.dtype.kind != "f" or values.size <= max(self._signs()):
            raise ValueError(
                f"the output {self._output} has {values.size} {values.dtype} value(s), "
                f"and the manifest wants a floating-point one at index {max(self._signs())}"
            )
        if manifest.heatmap and np.squeeze(outputs[manifest.heatmap]).ndim != 2:
            raise ValueError(f"the output {manifest.heatmap} is not one map of height by width")

    @classmethod
    def files(cls, settings: OnnxSettings) -> list[Path]:
        path = Path(settings.manifest)
        return [path, path.parent / OnnxManifest.read(path).file]

    @classmethod
    def fit(cls, settings: OnnxSettings, training: Training) -> Weights:
        path, graph = cls.files(settings)
        manifest = OnnxManifest.read(path)
        training.notes.append(
            f"{manifest.file.name} was trained elsewhere, on data of unknown origin. If it saw "
            "these subjects or species, the threshold and the figures are too hopeful."
        )
        return {
            "graph": np.frombuffer(graph.read_bytes(), np.uint8),
            "manifest": np.frombuffer(manifest.model_dump_json().encode(), np.uint8),
        }

    def score(self, sample: Sample) -> float:
        values = self._run(sample)[self._output].ravel()
        if values.size <= max(self._signs()):
            raise NoAnswer(f"the output {self._output} has only {values.size} value(s)")
        return sum(sign * float(values[index]) for index, sign in self._signs().items())

    def heatmap(self, sample: Sample) -> Image | None:
        if not self._manifest.heatmap:
            return None
        evidence = self._run(sample)[self._manifest.heatmap].squeeze().astype(np.float32)
        return self._manifest.planes.spread(evidence, sample)

    def _signs(self) -> dict[int, int]:
        signs = {self._manifest.bona_fide: 1, self._manifest.attack: -1}
        return {index: sign for index, sign in signs.items() if index is not None}

    def _batch(self, planes: Image) -> Image:
        manifest = self._manifest
        pixels = ((planes.transpose(1, 2, 0) - manifest.mean) / manifest.std)[None]
        ordered = pixels if manifest.layout == "NHWC" else pixels.transpose(0, 3, 1, 2)
        return np.ascontiguousarray(ordered, np.float32)

    def _run(self, sample: Sample) -> dict[str, NDArray[Any]]:
        return self._graph.run(self._batch(self._manifest.planes.read(sample)))

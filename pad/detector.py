"""A trained model with its threshold and history, and the one file that holds it."""

import hashlib
import io
import math
import os
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, FiniteFloat

from pad.model import Weights, model_class
from pad.sample import Example, NoAnswer, Sample
from swirbox.origin import Origin

MAX_UNPACKED_BYTES = 1 << 30
MARK_BYTES = 8


class Card(BaseModel):
    format_version: Literal[1] = 1
    kind: str
    settings: dict[str, Any]
    origins: list[Origin]  # of all the data that it was fitted on
    threshold: FiniteFloat  # a score at or above it is bona fide
    flat_field: bool = False  # whether it was fitted on flat-fielded captures
    data: dict[str, Any] = {}  # where the data came from, and how much there was
    validation: dict[str, Any] = {}
    notes: list[str] = []


@dataclass(frozen=True)
class Answer:
    score: float  # nan when there is none
    reason: str | None = None  # why there is none


def mark(stamp: str) -> bytes:
    """A short hash by which a model file knows a training example again, without naming it."""
    return hashlib.sha256(stamp.encode()).digest()[:MARK_BYTES]


def marks(examples: Iterable[Example]) -> frozenset[bytes]:
    return frozenset(mark(e.stamp or f"{e.subject}/{e.id}") for e in examples)


class Detector:
    def __init__(self, card: Card, weights: Weights, seen: frozenset[bytes] = frozenset()) -> None:
        kind = model_class(card.kind)
        self.card = card
        self.seen = seen  # the marks of the examples that it was fitted on
        self.model = kind(kind.Settings.model_validate(card.settings), weights)
        digest = hashlib.sha256(card.model_dump_json().encode())
        for name in sorted(weights):
            digest.update(name.encode() + weights[name].tobytes())
        self.version = digest.hexdigest()[:12]

    def view(self, sample: Sample) -> Sample:
        """A model has learnt how the light falls, so it must see frames as it saw them then."""
        if self.model.parts:  # each takes its own view
            return sample
        if not self.card.flat_field:
            return sample.plain or sample
        if not sample.plain:
            raise NoAnswer("it was fitted on calibrated captures: run `swirbox calibrate`")
        return sample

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

    def fitted_on(self, examples: Iterable[Example]) -> list[Example]:
        """Those of the examples on which a score of this model would prove nothing."""
        return [example for example in examples if marks([example]) <= self.seen]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds the model afresh: a runtime's session cannot be pickled."""
        return type(self), (self.card, dict(self.model.weights), self.seen)

    def to_bytes(self) -> bytes:
        """NumPy's .npz, with the card as JSON beside the arrays."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("card.json"), self.card.model_dump_json(indent=1))
            archive.writestr(zipfile.ZipInfo("seen.bin"), b"".join(sorted(self.seen)))
            for name, array in self.model.weights.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.filelist) > MAX_UNPACKED_BYTES:
                    raise ValueError("it unpacks to more than 1 GiB")
                card = Card.model_validate_json(archive.read("card.json"))
                seen = np.frombuffer(archive.read("seen.bin"), f"V{MARK_BYTES}").tolist()
                weights = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
            return cls(card, weights, frozenset(seen))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, MemoryError) as error:
            raise ValueError(f"not a usable model file: {error}") from error

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_bytes(path.read_bytes())

    def save(self, path: Path) -> None:
        write_whole(path, self.to_bytes())


def write_whole(path: Path, data: bytes) -> None:
    """An interruption leaves the old file or the new one, never a part."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which is not ours to replace
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)

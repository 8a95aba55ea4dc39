"""The one file that holds a trained model. Reading it runs none of the model's code."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, FailFast, FiniteFloat, ValidationError, model_validator

from pad.sample import CORRECTIONS, ChannelSetup, Correction, Example, NoAnswer, Sample
from swirbox.errors import some
from swirbox.files import write_whole
from swirbox.origin import Origin
from swirbox.strict import faults

FORMAT_VERSION = 2
MARK_BYTES = 8
MAX_UNPACKED_BYTES = 1 << 30
MAX_RECORD_BYTES = 16 << 20  # of each member that is not an array
MAX_CARD_BYTES = 512 << 10  # parsing one takes a hundred times its size
MAX_PACKING = 20  # weights hardly compress, so a file that unpacks further is no model
_SPACE_OUTSIDE_STRINGS = re.compile(rb'("(?:[^"\\]++|\\.)*+")|\s+')

Weights = Mapping[str, NDArray[Any]]
Marks = frozenset[bytes]


class Card(BaseModel):
    format_version: Literal[1, 2] = 2
    kind: str
    settings: dict[str, Any]
    origins: Annotated[list[Origin], FailFast()]  # of all the data that it was fitted on
    threshold: FiniteFloat  # a score at or above it is bona fide
    correction: Correction = "plain"  # that of the frames which it was fitted on
    channels: dict[str, ChannelSetup] = {}  # those that it reads, as they were taken
    boxes: Annotated[list[str], FailFast()] = []  # the only ones that it suits, if any are named
    data: dict[str, Any] = {}  # where the data came from, and how much there was
    validation: dict[str, Any] = {}
    notes: Annotated[list[str], FailFast()] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        flat_field = isinstance(fields, dict) and fields.get("flat_field")
        return fields | {"correction": "flat_field"} if flat_field else fields

    def view(self, sample: Sample) -> Sample:
        """The sample as the model saw its training data; or `NoAnswer`, with the difference."""
        for name, fitted in self.channels.items():
            if difference := fitted.difference(sample.channels.get(name, fitted)):
                raise NoAnswer(
                    f"the model was fitted on {name} {difference[0]}, and this capture has it "
                    f"{difference[1]}"
                )
        if self.boxes and sample.box and sample.box not in self.boxes:
            raise NoAnswer(
                f"the model was fitted on another box's captures ({some(self.boxes)}), which were "
                f"{CORRECTIONS[self.correction]}: train one on captures from a calibrated box"
            )
        return sample.view(self.correction)

    @classmethod
    def read(cls, text: bytes) -> Self:
        if len(text) > MAX_CARD_BYTES:
            raise ValueError(f"its card is larger than {MAX_CARD_BYTES >> 10} KiB")
        if not isinstance(fields := json.loads(text), dict):
            raise ValueError("its card is no JSON object")
        if isinstance(version := fields.get("format_version"), int) and version > FORMAT_VERSION:
            raise ValueError(
                f"it has format {version}, from a newer swirbox; this one reads {FORMAT_VERSION}"
            )
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise ValueError(f"its card: {faults(error.errors())}") from None


def mark(stamp: str) -> bytes:
    """A short hash by which a model file knows an example again, without naming it."""
    return hashlib.sha256(stamp.encode()).digest()[:MARK_BYTES]


def marks(examples: Iterable[Example]) -> Marks:
    return frozenset(mark(e.stamp or f"{e.subject}/{e.id}") for e in examples)


class ModelFile:
    """NumPy's .npz, with the card as JSON beside the arrays."""

    def __init__(
        self,
        card: Card | bytes,
        weights: Weights,
        seen: Marks = frozenset(),
        held_out: Marks = frozenset(),
    ) -> None:
        """A card that was read from a file is given as its bytes, on which the version rests."""
        self.weights = weights
        self.seen = seen  # the examples that it was fitted on
        self.held_out = held_out  # the others, which set its threshold
        self._set_card(card)

    def _set_card(self, card: Card | bytes) -> None:
        text = card if isinstance(card, bytes) else card.model_dump_json(indent=1).encode()
        self.card_json, self.card = text, Card.read(text)
        digest = hashlib.sha256(_SPACE_OUTSIDE_STRINGS.sub(rb"\1", text))
        for name in sorted(self.weights):
            digest.update(name.encode() + self.weights[name].tobytes())
        self.version = digest.hexdigest()[:12]

    def revised(self, **changes: Any) -> Self:
        """The same model with these fields of its card changed, and so of a new version."""
        revised = object.__new__(type(self))
        vars(revised).update(vars(self))  # not `copy`, which would build the model again
        fields = self.card.model_dump() | changes | {"format_version": FORMAT_VERSION}
        revised._set_card(Card.model_validate(fields))
        return revised

    def knows(self, capture_id: str) -> bool:
        """Whether it was fitted on that capture."""
        return mark(capture_id) in self.seen

    def fitted_on(self, examples: Iterable[Example]) -> list[Example]:
        """Those of the examples on which a score of this model would prove nothing."""
        return [example for example in examples if marks([example]) <= self.seen]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds the model afresh: a runtime's session cannot be pickled."""
        return type(self), (self.card_json, dict(self.weights), self.seen, self.held_out)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("card.json"), self.card_json)
            for name, examples in ("seen.bin", self.seen), ("held_out.bin", self.held_out):
                archive.writestr(zipfile.ZipInfo(name), b"".join(sorted(examples)))
            for name, array in self.weights.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                _require_modest(archive, len(data))
                Card.read(card := _record(archive, "card.json"))  # first: a newer format is named
                weights = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
                seen, held_out = _marks(archive, "seen.bin"), _marks(archive, "held_out.bin")
            return cls(card, weights, seen, held_out)
        except Exception as error:  # three parsers and a plug-in, with no narrower base in common
            raise ValueError(f"not a usable model file: {error}") from error

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.from_bytes(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is {error}") from error

    def save(self, path: Path) -> None:
        write_whole(path, self.to_bytes())


def _require_modest(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    for member in archive.filelist:
        if member.flag_bits & 1:
            raise ValueError("it is encrypted")
        # Only these two can be unpacked a bounded piece at a time.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
            raise ValueError(f"it is packed with {method}; use plain deflate, or no compression")
    limit = min(MAX_UNPACKED_BYTES, MAX_RECORD_BYTES + MAX_PACKING * packed_bytes)
    if (size := sum(member.file_size for member in archive.filelist)) > limit:
        raise ValueError(f"it unpacks to {size >> 20} MiB, and the limit is {limit >> 20} MiB")


def _record(archive: zipfile.ZipFile, name: str) -> bytes:
    if (size := archive.getinfo(name).file_size) > MAX_RECORD_BYTES:
        raise ValueError(f"its {name} is larger than {MAX_RECORD_BYTES >> 20} MiB")
    with archive.open(name) as member:
        return member.read(size)  # without a size, zipfile unpacks all before it looks


def _marks(archive: zipfile.ZipFile, name: str) -> Marks:
    data = _record(archive, name) if name in archive.namelist() else b""  # format 1 has only one
    return frozenset(np.frombuffer(data, f"V{MARK_BYTES}").tolist())

"""The one file that holds a trained model. Reading it runs none of the model's code."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat, ValidationError

from pad.sample import Example
from swirbox.files import write_whole
from swirbox.origin import Origin
from swirbox.strict import faults

FORMAT_VERSION = 1
MARK_BYTES = 8
MAX_UNPACKED_BYTES = 1 << 30
MAX_RECORD_BYTES = 16 << 20  # of each member that is not an array
MAX_PACKING = 20  # weights hardly compress, so a file that unpacks further is no model
_SPACE_OUTSIDE_STRINGS = re.compile(rb'("(?:[^"\\]++|\\.)*+")|\s+')

Weights = Mapping[str, NDArray[Any]]
Marks = frozenset[bytes]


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

    @classmethod
    def read(cls, text: bytes) -> Self:
        fields = json.loads(text)
        if (version := fields.get("format_version", 1)) > FORMAT_VERSION:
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

    def __init__(self, card: Card | bytes, weights: Weights, seen: Marks = frozenset()) -> None:
        """A card that was read from a file is given as its bytes, on which the version rests."""
        self.card_json = (
            card if isinstance(card, bytes) else card.model_dump_json(indent=1).encode()
        )
        self.card = Card.read(self.card_json)
        self.weights = weights
        self.seen = seen  # the examples that it was fitted on
        digest = hashlib.sha256(_SPACE_OUTSIDE_STRINGS.sub(rb"\1", self.card_json))
        for name in sorted(weights):
            digest.update(name.encode() + weights[name].tobytes())
        self.version = digest.hexdigest()[:12]

    def knows(self, capture_id: str) -> bool:
        """Whether it was fitted on that capture."""
        return mark(capture_id) in self.seen

    def fitted_on(self, examples: Iterable[Example]) -> list[Example]:
        """Those of the examples on which a score of this model would prove nothing."""
        return [example for example in examples if marks([example]) <= self.seen]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process builds the model afresh: a runtime's session cannot be pickled."""
        return type(self), (self.card_json, dict(self.weights), self.seen)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("card.json"), self.card_json)
            archive.writestr(zipfile.ZipInfo("seen.bin"), b"".join(sorted(self.seen)))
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
                return cls(card, weights, _marks(archive, "seen.bin"))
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
    return frozenset(np.frombuffer(_record(archive, name), f"V{MARK_BYTES}").tolist())

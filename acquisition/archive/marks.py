"""Knowing a subject or a capture again, from a record that must outlast their erasure."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from acquisition.storage.tables import Erasure
from pad.modelfile import ModelFile, mark


def subject_mark(subject_id: str) -> str:
    return hashlib.sha256(subject_id.encode()).hexdigest()


def capture_mark(capture_id: str) -> str:
    """The one by which a model file knows it."""
    return mark(capture_id).hex()


class Erased:
    """What the store's receipts, its own and those from other sites, say has to be gone."""

    def __init__(self, db: Session) -> None:
        rows = db.scalars(select(Erasure)).all()
        self._subjects = {row.subject_sha256 for row in rows}
        self._captures = {each for row in rows for each in row.capture_marks}
        # A receipt of format 1 has no marks of captures.
        self._models = {m["id"] for row in rows for m in row.report["models"] if m["captures"]}

    def subject(self, subject_id: str | None) -> bool:
        return bool(subject_id and subject_mark(subject_id) in self._subjects)

    def capture(self, capture_id: str) -> bool:
        return capture_mark(capture_id) in self._captures

    def model(self, model: ModelFile) -> bool:
        """Whether it was fitted on any of that."""
        seen = map(bytes.hex, model.seen)
        return model.version in self._models or not self._captures.isdisjoint(seen)


def pack_numbers(numbers: Iterable[int]) -> bytes:
    """A bit for each capture's number, deflated: a backup of millions takes a few kilobytes."""
    return zlib.compress(np.packbits(np.bincount(np.fromiter(numbers, int))).tobytes())


def count_among(packed: bytes, numbers: Sequence[int]) -> int:
    bits = zlib.decompress(packed)
    return sum(n // 8 < len(bits) and bits[n // 8] >> (7 - n % 8) & 1 for n in numbers)

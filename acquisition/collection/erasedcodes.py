"""Knowing an erased subject's code again, from a receipt that does not give it away."""

import hmac
import secrets
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Change, Erasure, Subject
from swirbox.codes import code_key

KEY_BYTES = 32


def erasure_key(store: Store) -> bytes:
    """Without a key, a short code could be found by hashing every candidate."""
    if not (keys := store.files.erasure_keys()):
        keys = [secrets.token_bytes(KEY_BYTES)]
        store.files.keep_erasure_key(keys[0])
    return keys[0]


def code_marks(db: Session, subject_id: str, key: bytes) -> list[str]:
    """Of the subject's code and of those that they had before, which an old list may still hold."""
    former = db.scalars(select(Change.before).filter_by(subject_id=subject_id, field="code"))
    codes = [row_of(db, Subject, subject_id).code, *filter(None, former)]
    return sorted({_mark(code, key) for code in codes})


class ErasedCodes:
    def __init__(self, store: Store) -> None:
        with store.reading() as db:
            rows = db.execute(select(Erasure.code_marks, Erasure.created_at).order_by("created_at"))
            self._days = {mark: time.astimezone().date() for marks, time in rows for mark in marks}
        self._keys = store.files.erasure_keys() if self._days else []

    def objection(self, code: str, consented: date | None) -> str | None:
        """Why this may be a person who has withdrawn, unless they have consented since."""
        marks = self._days.keys() & {_mark(code, key) for key in self._keys}
        day = max(map(self._days.__getitem__, marks), default=None)
        if day and not (consented and consented > day):
            return f"the subject {code} was erased on {day}"
        return None


def _mark(code: str, key: bytes) -> str:
    return hmac.digest(key, code_key(code).encode(), "sha256").hex()

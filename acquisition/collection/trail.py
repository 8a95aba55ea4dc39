"""The audit trail: who changed what, when and why."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from acquisition.storage.tables import Capture, Change, Pai, Subject

Audited = Capture | Subject | Pai
REFERENCE = {Capture: "capture_id", Subject: "subject_id", Pai: "pai_id"}


def apply(
    db: Session, row: Audited, values: Mapping[str, Any], who: str, reason: str | None = None
) -> bool:
    """Set these columns, and record each that differs. False if none does."""
    changed = {field: after for field, after in values.items() if getattr(row, field) != after}
    entry = _entry(db, row, who, reason) if changed else {}
    for field, after in changed.items():
        db.add(Change(field=field, before=_text(getattr(row, field)), after=_text(after), **entry))
        setattr(row, field, after)
    return bool(changed)


def note(db: Session, row: Audited, who: str, reason: str) -> None:
    db.add(Change(field="note", **_entry(db, row, who, reason)))


def of(db: Session, row: Audited) -> Sequence[Change]:
    """Oldest first, whatever the clock did."""
    query = select(Change).filter_by(**{REFERENCE[type(row)]: row.id})
    return db.scalars(query.order_by(Change.number, Change.field)).all()


def codes(db: Session, ids: Iterable[str | None]) -> dict[str | None, str]:
    """Of the subjects and instruments among these ids."""
    wanted = set(filter(None, ids))
    queries = (select(t.id, t.code).where(t.id.in_(wanted)) for t in (Subject, Pai) if wanted)
    return {key: code for query in queries for key, code in db.execute(query)}


def _entry(db: Session, row: Audited, who: str, reason: str | None) -> dict[str, Any]:
    about = {REFERENCE[type(row)]: row.id}
    last = db.scalar(select(func.max(Change.number)).filter_by(**about))
    return about | {"number": (last or 0) + 1, "who": who, "reason": reason}


def _text(value: object) -> str | None:
    if isinstance(value, bool | dict):
        return json.dumps(value, ensure_ascii=False)
    return None if value is None else str(value)

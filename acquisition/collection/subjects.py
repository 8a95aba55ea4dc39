"""The people whose fingers are captured, each known by a pseudonymous code."""

import hashlib
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from pydantic import Field, field_validator
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from acquisition.collection import trail
from acquisition.collection.attributes import Attributes
from acquisition.collection.fields import Text
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, Change, Pai, Subject
from swirbox.codes import code_key
from swirbox.errors import Conflict
from swirbox.strict import Strict

COLUMNS = "code", "consent_form", "consent_given_on"


class Consent(Strict):
    form: Text = Field(description="Which form was signed.")
    given_on: date

    @field_validator("given_on")
    @classmethod
    def _has_happened(cls, day: date) -> date:
        if day > date.today() + timedelta(days=1):  # it may be tomorrow where it was signed
            raise ValueError(f"{day} is in the future")
        return day


class SubjectChanges(Strict):
    code: Text | None = None
    consent: Consent | None = None
    attributes: Attributes = Field(default={})

    def columns(self) -> dict[str, Any]:
        """Of the fields that were given."""
        columns: dict[str, Any] = {"code": self.code} if self.code else {}
        if "consent" in self.model_fields_set:
            columns["consent_form"] = self.consent and self.consent.form
            columns["consent_given_on"] = self.consent and self.consent.given_on
        if "attributes" in self.model_fields_set:
            columns["attributes"] = self.attributes
        return columns


class NewSubject(SubjectChanges):
    code: Text


def enrol(store: Store, new: NewSubject, subject_id: str | None = None) -> Subject:
    with store.writing() as db:
        require_free(db, Subject, new.code)
        db.add(subject := Subject(id=subject_id, **new.columns()))
    return subject


def change(store: Store, subject_id: str, changes: SubjectChanges, who: str) -> Subject:
    with store.writing() as db:
        subject = row_of(db, Subject, subject_id)
        if changes.code:
            require_free(db, Subject, changes.code, but=subject_id)
        trail.apply(db, subject, changes.columns(), who)
        if not subject.consent_given_on and db.scalar(
            select(Capture.id).where(captures_of(subject_id)).limit(1)
        ):
            raise Conflict("has_captures", "captures need consent: to withdraw it, erase them")
    return subject


def captures_of(subject_id: str) -> Any:
    """The test for a capture that shows this person's finger, or an instrument made from it."""
    donated = select(Pai.id).filter_by(donor_id=subject_id)
    return (Capture.subject_id == subject_id) | Capture.pai_id.in_(donated)


def captures_of_any(test: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same, for all the subjects who pass `test`. It is never NULL, so it can be negated."""
    people = select(Subject.id).where(test).correlate(None)
    donated = select(Pai.id).where(Pai.donor_id.in_(people)).correlate(None)
    shown = Capture.subject_id.is_not(None) & Capture.subject_id.in_(people)
    return shown | Capture.pai_id.is_not(None) & Capture.pai_id.in_(donated)


def consent_expired() -> ColumnElement[bool]:
    return Subject.consent_expires_on.is_not(None) & (Subject.consent_expires_on < date.today())


def sharing_refused() -> ColumnElement[bool]:
    return Subject.consent_may_share.is_(False)


def code_mark(code: str) -> str:
    """What an erasure's receipt keeps of a code."""
    return hashlib.sha256(f"code {code_key(code)}".encode()).hexdigest()[:32]


def code_marks(db: Session, subject_id: str) -> list[str]:
    """Of the subject's code and of those that they had before, which an old list may still hold."""
    former = db.scalars(select(Change.before).filter_by(subject_id=subject_id, field="code"))
    codes = [row_of(db, Subject, subject_id).code, *filter(None, former)]
    return sorted(set(map(code_mark, codes)))


def require_free(db: Session, table: type[Subject | Pai], code: str, but: str = "") -> None:
    """S001 and s001 are one code to the person who reads it off a label."""
    same = func.lower(table.code) == func.lower(code)
    if taken := db.scalar(select(table.code).where(same, table.id != but)):
        raise Conflict("code_taken", f"the code {taken} is in use")


def page_by_code(
    db: Session, table: Any, search: str | None, after: str | None, limit: int, **equal: str | None
) -> tuple[Sequence[Any], str | None]:
    """Subjects or instruments in the order of their codes, and the `after` of the next page."""
    query = select(table).filter_by(**{name: value for name, value in equal.items() if value})
    if search:
        query = query.where(table.code.icontains(search, autoescape=True))
    if after:
        query = query.where(table.code > after)
    rows = db.scalars(query.order_by(table.code).limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1].code if len(rows) > limit else None

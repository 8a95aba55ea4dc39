"""The people whose fingers are captured, each known by a pseudonymous code."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from acquisition.collection import trail
from acquisition.collection.attributes import Attributes
from acquisition.collection.consent import Consent, ConsentChanges, columns_of, require_whole
from acquisition.collection.erasedcodes import ErasedCodes
from acquisition.collection.fields import Code
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, Pai, Subject
from swirbox.codes import code_key
from swirbox.errors import Conflict
from swirbox.strict import Strict


class SubjectChanges(Strict):
    code: Code | None = None
    consent: ConsentChanges | None = None
    attributes: Attributes = Field(default={})

    def columns(self) -> dict[str, Any]:
        """Of the fields that were given."""
        columns: dict[str, Any] = {"code": self.code} if self.code else {}
        if "consent" in self.model_fields_set:
            columns |= columns_of(self.consent)
        if "attributes" in self.model_fields_set:
            columns["attributes"] = self.attributes
        return columns


class NewSubject(SubjectChanges):
    code: Code
    consent: Consent | None = None


def enrol(
    store: Store, new: NewSubject, subject_id: str | None = None, reuse_code: bool = False
) -> Subject:
    erased = ErasedCodes(store).objection(new.code, new.consent.given_on if new.consent else None)
    with store.writing() as db:
        require_free(db, Subject, new.code)
        if erased and not reuse_code:
            advice = "Record a newer consent, or say reuse_code=true."
            raise Conflict("code_erased", f"{erased}. {advice}")
        db.add(subject := Subject(id=subject_id, **new.columns()))
    return subject


def change(store: Store, subject_id: str, changes: SubjectChanges, who: str) -> Subject:
    with store.writing() as db:
        subject = row_of(db, Subject, subject_id)
        if changes.code:
            require_free(db, Subject, changes.code, but=subject_id)
        trail.apply(db, subject, changes.columns(), who)
        if changes.consent:
            require_whole(subject)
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


def require_free(db: Session, table: type[Subject | Pai], code: str, but: str = "") -> None:
    same = select(table.code).where(table.code_key == code_key(code), table.id != but)
    if taken := db.scalar(same):
        raise Conflict("code_taken", f"the code {taken} is in use")


def page_by_code(
    db: Session,
    table: Any,
    code: str | None,
    search: str | None,
    after: str | None,
    limit: int,
    **equal: str | None,
) -> tuple[Sequence[Any], str | None]:
    """Subjects or instruments in the order of their codes, and the `after` of the next page."""
    query = select(table).filter_by(**{name: value for name, value in equal.items() if value})
    if code:
        query = query.filter_by(code_key=code_key(code))
    if search:
        query = query.where(table.code_key.contains(code_key(search), autoescape=True))
    if after:
        query = query.where(table.code_key > code_key(after))
    rows = db.scalars(query.order_by(table.code_key).limit(limit + 1)).all()
    return rows[:limit], rows[limit - 1].code if len(rows) > limit else None

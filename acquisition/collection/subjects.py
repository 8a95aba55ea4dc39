"""The people whose fingers are captured, each known by a pseudonymous code."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from acquisition.collection import trail
from acquisition.collection.fields import Text
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, Pai, Subject
from swirbox.errors import Conflict
from swirbox.strict import Strict

# As a list's heading is read, and not one of a list's own columns.
AttributeName = Annotated[str, StringConstraints(pattern=r"^[^\W_]+(_[^\W_]+)*$", max_length=50)]
COLUMNS = "code", "consent_form", "consent_given_on"
IDENTIFYING = {
    "name",
    "first_name",
    "last_name",
    "full_name",
    "surname",
    "email",
    "phone",
    "address",
}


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
    attributes: dict[AttributeName, Text | int | bool] = Field(default={}, max_length=50)

    @field_validator("attributes")
    @classmethod
    def _fit_a_list(cls, attributes: dict[str, Any]) -> dict[str, Any]:
        for name in attributes:
            if name in IDENTIFYING:
                raise ValueError(f"{name} would identify the person: keep it outside swirbox")
            if name == "code" or "consent" in name or name != name.lower():
                raise ValueError(f"{name} must be in lower case, and not the code or the consent")
        return attributes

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

"""Enrolling subjects."""

from datetime import date, datetime
from typing import Any, Self

from fastapi import APIRouter, Response

from acquisition.collection import subjects
from acquisition.collection.consent import has_expired, terms_of
from acquisition.collection.fields import Text
from acquisition.collection.subjects import NewSubject, SubjectChanges
from acquisition.storage.tables import Subject
from api.access import OPERATOR, Operator, TheService
from api.views import ChangeView, Limit, Page, View, changes_of

router = APIRouter(tags=["subjects"], dependencies=[OPERATOR])


class ConsentView(View):
    form: str | None
    given_on: date
    expires_on: date | None
    expired: bool
    may_share: bool | None


class SubjectView(View):
    id: str
    code: str
    consent: ConsentView | None
    attributes: dict[str, Any]
    created_at: datetime

    @classmethod
    def of(cls, row: Subject) -> Self:
        consent = None
        if row.consent_given_on:
            consent = ConsentView(expired=has_expired(row), **terms_of(row))
        return cls(
            id=row.id,
            code=row.code,
            consent=consent,
            attributes=row.attributes,
            created_at=row.created_at,
        )


@router.post("/subjects", status_code=201)
def enrol_subject(
    service: TheService, body: NewSubject, response: Response, reuse_code: bool = False
) -> SubjectView:
    """An erased subject's code needs a consent given since, or `reuse_code`."""
    subject = subjects.enrol(service.store, body, reuse_code=reuse_code)
    response.headers["Location"] = f"/subjects/{subject.id}"
    return SubjectView.of(subject)


@router.get("/subjects")
def list_subjects(
    service: TheService,
    code: Text | None = None,
    search: Text | None = None,
    after: Text | None = None,
    limit: Limit = 50,
) -> Page[SubjectView]:
    """In the order of their codes. `search` is any part of a code."""
    with service.store.reading() as db:
        rows, last = subjects.page_by_code(db, Subject, code, search, after, limit)
    return Page(items=[SubjectView.of(row) for row in rows], next=last)


@router.get("/subjects/{subject_id}")
def read_subject(service: TheService, subject_id: Text) -> SubjectView:
    """One subject, with their consent."""
    return SubjectView.of(service.store.get(Subject, subject_id))


@router.patch("/subjects/{subject_id}")
def change_subject(
    service: TheService, caller: Operator, subject_id: Text, body: SubjectChanges
) -> SubjectView:
    """A field that is left out stays as it is, and so does each term of the consent."""
    return SubjectView.of(subjects.change(service.store, subject_id, body, caller.who))


@router.get("/subjects/{subject_id}/changes")
def subject_changes(service: TheService, subject_id: Text) -> Page[ChangeView]:
    """The audit trail, oldest first."""
    return changes_of(service.store, service.store.get(Subject, subject_id))

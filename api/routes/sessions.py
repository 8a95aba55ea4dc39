"""Sessions, and following their plans."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from acquisition.collection import sessions
from acquisition.collection.fields import Note, Text
from acquisition.collection.labels import Labels
from acquisition.collection.sessions import NewSession, StepState
from acquisition.storage.store import row_of
from acquisition.storage.tables import CaptureSession
from api.access import OPERATOR, Operator, TheService
from api.views import Limit, Page, View
from swirbox.strict import Strict

router = APIRouter(prefix="/sessions", tags=["sessions"], dependencies=[OPERATOR])

StepNumber = Annotated[int, Field(ge=1)]


class SessionSummary(View):
    id: str
    subject_id: str
    operator: str | None
    site: str | None
    created_at: datetime
    ended_at: datetime | None


class Next(View):
    step: int
    round: int
    capture: Labels = Field(description="The body for POST /capture.")


class SessionView(SessionSummary):
    next: Next | None  # none when there is no plan, or nothing is left of it
    steps: list[StepState]


class Skip(Strict):
    step: StepNumber | None = Field(default=None, description="By default, the next.")


class Retake(Strict):
    step: StepNumber | None = Field(default=None, description="By default, the latest capture.")
    reason: Note = "retaken"


@router.post("", status_code=201)
def start_session(
    service: TheService, caller: Operator, body: NewSession, response: Response
) -> SessionView:
    known = {"operator": body.operator or caller.who, "site": body.site or service.settings.site}
    session = sessions.start(service.store, body.model_copy(update=known))
    response.headers["Location"] = f"/sessions/{session.id}"
    return read_session(service, session.id)


@router.get("")
def list_sessions(
    service: TheService,
    subject_id: Text | None = None,
    ended: bool | None = None,
    after: Text | None = None,
    limit: Limit = 50,
) -> Page[SessionSummary]:
    """Newest first. `ended=false` finds those to resume."""
    with service.store.reading() as db:
        rows, last = sessions.page(db, subject_id, ended, after, limit)
    return Page(items=[SessionSummary.model_validate(row) for row in rows], next=last)


@router.get("/{session_id}")
def read_session(service: TheService, session_id: Text) -> SessionView:
    with service.store.reading() as db:
        summary = SessionSummary.model_validate(row_of(db, CaptureSession, session_id))
        steps = sessions.progress(db, session_id)
    view = SessionView(**dict(summary), next=None, steps=steps)
    if not summary.ended_at and (step := sessions.next_step(steps)):
        body = Labels(
            session_id=session_id, finger=step.finger, label=step.label, pai_id=step.pai_id
        )
        view.next = Next(step=step.number, round=step.round, capture=body)
    return view


@router.post("/{session_id}/skip")
def skip(service: TheService, session_id: Text, body: Skip | None = None) -> SessionView:
    sessions.skip(service.store, session_id, body.step if body else None)
    return read_session(service, session_id)


@router.post("/{session_id}/retake")
def retake(
    service: TheService, caller: Operator, session_id: Text, body: Retake | None = None
) -> SessionView:
    """Exclude a capture, or take back a skip, so that its step is to do again."""
    body = body or Retake()
    sessions.retake(service.store, session_id, body.step, caller.who, body.reason)
    return read_session(service, session_id)


@router.post("/{session_id}/end")
def end_session(service: TheService, session_id: Text) -> SessionView:
    """It takes no more captures, so the next person's cannot land in it."""
    sessions.end(service.store, session_id)
    return read_session(service, session_id)

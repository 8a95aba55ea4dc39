"""Sessions, and following their plans."""

from collections.abc import Sequence
from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import Field
from sqlalchemy.orm import Session

from acquisition.collection import plans, sessions, trail
from acquisition.collection.fields import StepNumber, Text
from acquisition.collection.labels import Shown
from acquisition.collection.plans import StepState
from acquisition.collection.sessions import Move, NewSession, Retake
from acquisition.storage.store import row_of
from acquisition.storage.tables import CaptureSession
from api.access import OPERATOR, Operator, TheService
from api.views import Limit, Page, View
from swirbox.strict import Strict

router = APIRouter(prefix="/sessions", tags=["sessions"], dependencies=[OPERATOR])


class SessionSummary(View):
    id: str
    subject_id: str
    subject_code: str
    operator: str | None
    site: str | None
    created_at: datetime
    ended_at: datetime | None
    captures: int = Field(description="Without the excluded.")
    steps_planned: int
    steps_left: int


class Next(View):
    step: int
    round: int
    capture: Shown = Field(description="The body for POST /capture.")


class SessionView(SessionSummary):
    next: Next | None  # none when there is no plan, or nothing is left of it
    steps: list[StepState]


class Skip(Strict):
    step: StepNumber | None = Field(default=None, description="By default, the next.")


class Unskip(Strict):
    step: StepNumber


@router.post("", status_code=201)
def start_session(
    service: TheService, caller: Operator, body: NewSession, response: Response
) -> SessionView:
    """Start a subject's sitting, with or without a plan."""
    known = {"operator": body.operator or caller.who, "site": body.site or service.settings.site}
    session = sessions.start(service.store, body.model_copy(update=known))
    service.station.collecting(session.id)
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
        steps = plans.progress_of(db, [row.id for row in rows])
        return Page(items=_summaries(db, rows, steps), next=last)


@router.get("/{session_id}")
def read_session(service: TheService, session_id: Text) -> SessionView:
    """Each step's state, and what to capture next."""
    with service.store.reading() as db:
        row, steps = row_of(db, CaptureSession, session_id), plans.progress(db, session_id)
        (summary,) = _summaries(db, [row], {session_id: steps})
    view = SessionView(**dict(summary), next=None, steps=steps)
    if not summary.ended_at and (step := plans.next_step(steps)):
        body = Shown(
            session_id=session_id, finger=step.finger, label=step.label, pai_id=step.pai_id
        )
        view.next = Next(step=step.number, round=step.round, capture=body)
    return view


@router.patch("/{session_id}")
def move_session(
    service: TheService, caller: Operator, session_id: Text, body: Move
) -> SessionView:
    """Give it, with all its captures, to the right subject."""
    sessions.move(service.store, session_id, body, caller.who)
    return read_session(service, session_id)


@router.post("/{session_id}/skip")
def skip_step(service: TheService, session_id: Text, body: Skip | None = None) -> SessionView:
    """Pass over a step. Name it, and a repeated call skips no other."""
    sessions.skip(service.store, session_id, body.step if body else None)
    return read_session(service, session_id)


@router.post("/{session_id}/unskip")
def unskip_step(service: TheService, session_id: Text, body: Unskip) -> SessionView:
    """Take back a skip."""
    sessions.skip(service.store, session_id, body.step, skipped=False)
    return read_session(service, session_id)


@router.post("/{session_id}/retake")
def retake_step(
    service: TheService, caller: Operator, session_id: Text, body: Retake | None = None
) -> SessionView:
    """Exclude a capture, so that its step is to do again."""
    sessions.retake(service.store, session_id, body or Retake(), caller.who)
    return read_session(service, session_id)


@router.post("/{session_id}/end")
def end_session(service: TheService, session_id: Text) -> SessionView:
    """It takes no more fingers, even for a call that is waiting for one."""
    sessions.end(service.store, session_id)
    return read_session(service, session_id)


def _summaries(
    db: Session, rows: Sequence[CaptureSession], steps: dict[str, list[StepState]]
) -> list[SessionSummary]:
    codes = trail.codes(db, (row.subject_id for row in rows))
    counts = sessions.capture_counts(db, list(steps))
    return [
        SessionSummary(
            **{
                name: getattr(row, name)
                for name in SessionSummary.model_fields
                if hasattr(row, name)
            },
            subject_code=codes[row.subject_id],
            captures=counts.get(row.id, 0),
            steps_planned=len(steps[row.id]),
            steps_left=sum(step.state == "to_do" for step in steps[row.id]),
        )
        for row in rows
    ]

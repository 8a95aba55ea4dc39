"""A subject's sitting at the box, and the plan that it may follow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from acquisition.collection import trail
from acquisition.collection.fields import Finger, Text
from acquisition.collection.labels import Label
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, CaptureSession, Change, Pai, SessionStep, Subject
from swirbox.errors import Conflict, NotFound, Refusal
from swirbox.strict import Strict


class SessionPlan(Strict):
    """Each round is every finger, bona fide, and then every instrument."""

    fingers: list[Finger] = Field(default=[], max_length=20)
    pai_ids: list[Text] = Field(default=[], max_length=200)
    rounds: int = Field(default=1, ge=1, le=20)

    @model_validator(mode="after")
    def _has_a_step(self) -> Self:
        if not (self.fingers or self.pai_ids):
            raise ValueError("a plan needs fingers or pai_ids")
        return self

    def steps(self, session_id: str) -> Iterator[SessionStep]:
        each = [{"finger": f} for f in self.fingers] + [{"pai_id": p} for p in self.pai_ids]
        for index, what in enumerate(each * self.rounds):
            yield SessionStep(
                session_id=session_id, number=index + 1, round=index // len(each) + 1, **what
            )


class NewSession(Strict):
    subject_id: Text
    operator: Text | None = Field(
        default=None, description="By default, the name of the caller's token."
    )
    site: Text | None = Field(default=None, description="By default, the station's.")
    plan: SessionPlan | None = None


@dataclass
class StepState:
    number: int
    round: int
    label: Label
    finger: int | None
    pai_id: str | None
    state: Literal["to_do", "done", "skipped"]
    capture_id: str | None = None


def start(store: Store, new: NewSession, session_id: str | None = None) -> CaptureSession:
    with store.writing() as db:
        row_of(db, Subject, new.subject_id)
        db.add(session := CaptureSession(id=session_id, **new.model_dump(exclude={"plan"})))
        db.flush()
        if new.plan:
            for pai_id in new.plan.pai_ids:
                row_of(db, Pai, pai_id)
            db.add_all(new.plan.steps(session.id))
    return session


def progress(db: Session, session_id: str) -> list[StepState]:
    """Worked out from the captures, so it is right after a restart, a retake or a correction.

    A capture does the first open step that asks for what it shows, until it is excluded.
    """
    planned = select(SessionStep).filter_by(session_id=session_id).order_by(SessionStep.number)
    steps = [
        StepState(
            step.number,
            step.round,
            "attack" if step.pai_id else "bona_fide",
            step.finger,
            step.pai_id,
            "skipped" if step.skipped else "to_do",
        )
        for step in db.scalars(planned)
    ]
    asking: dict[object, list[StepState]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: step.state == "skipped"):
        asking[step.pai_id or step.finger].append(step)
    spares: dict[object, list[str]] = defaultdict(list)
    for _, excluded, capture_id, shown in _history(db, session_id):
        if not excluded:
            spares[shown].append(capture_id)
        elif capture_id in spares[shown]:
            spares[shown].remove(capture_id)
        for step in asking[shown]:
            if step.capture_id == capture_id:
                step.capture_id = None
            if not step.capture_id and spares[shown]:
                step.capture_id = spares[shown].pop(0)
    return [replace(step, state="done") if step.capture_id else step for step in steps]


def _history(db: Session, session_id: str) -> list[tuple[datetime, bool, str, object]]:
    """In order: each labelled capture was taken (False), and perhaps excluded (True)."""
    exclusion = select(func.max(Change.created_at)).filter_by(
        capture_id=Capture.id, field="excluded"
    )
    query = select(Capture, exclusion.scalar_subquery()).filter_by(session_id=session_id)
    events: list[tuple[datetime, bool, str, object]] = []
    for capture, excluded_at in db.execute(query.where(Capture.label.is_not(None))):
        taken_at, shown = capture.created_at, capture.pai_id or capture.finger
        events.append((taken_at, False, capture.id, shown))
        if capture.excluded:
            events.append((max(taken_at, excluded_at or taken_at), True, capture.id, shown))
    return sorted(events)


def next_step(steps: Sequence[StepState]) -> StepState | None:
    return next((step for step in steps if step.state == "to_do"), None)


def skip(store: Store, session_id: str, number: int | None) -> None:
    """Pass over this step, or the next."""
    with store.writing() as db:
        _require_open(db, session_id)
        steps = progress(db, session_id)
        if not (step := _numbered(steps, number) if number else next_step(steps)):
            raise Conflict("nothing_to_skip", "the session has no step left to do")
        if step.state == "done":
            raise Conflict("nothing_to_skip", f"step {number} is done")
        db.get_one(SessionStep, (session_id, step.number)).skipped = True


def retake(store: Store, session_id: str, number: int | None, who: str, reason: str) -> None:
    """Open this step again, excluding its capture; with no step, exclude the latest capture."""
    with store.writing() as db:
        _require_open(db, session_id)
        latest = select(Capture).filter_by(session_id=session_id).order_by(Capture.number.desc())
        if number:
            latest = latest.filter_by(id=_numbered(progress(db, session_id), number).capture_id)
            db.get_one(SessionStep, (session_id, number)).skipped = False
        # A second call finds the same capture, so a double click costs no good one.
        if capture := db.scalar(latest.limit(1)):
            trail.apply(db, capture, {"excluded": True}, who, reason)
        elif not number:
            raise Refusal("nothing_to_retake", "the session has no capture yet")


def end(store: Store, session_id: str) -> None:
    with store.writing() as db:
        session = row_of(db, CaptureSession, session_id)
        session.ended_at = session.ended_at or datetime.now(UTC)


def page(
    db: Session, subject_id: str | None, ended: bool | None, after: str | None, limit: int
) -> tuple[Sequence[CaptureSession], str | None]:
    """Newest first, and the `after` of the next page if there is one."""
    table = CaptureSession
    query = select(table).order_by(table.created_at.desc(), table.id.desc()).limit(limit + 1)
    if subject_id:
        query = query.filter_by(subject_id=subject_id)
    if ended is not None:
        query = query.where(table.ended_at.is_not(None) == ended)
    if after:
        last = row_of(db, table, after)
        query = query.where(tuple_(table.created_at, table.id) < (last.created_at, last.id))
    rows = db.scalars(query).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None


def _numbered(steps: Sequence[StepState], number: int) -> StepState:
    for step in steps:
        if step.number == number:
            return step
    raise NotFound("step", number)


def _require_open(db: Session, session_id: str) -> None:
    if row_of(db, CaptureSession, session_id).ended_at:
        raise Conflict("session_ended", "this session has ended; start another")

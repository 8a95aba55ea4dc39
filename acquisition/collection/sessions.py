"""A subject's sitting at the box."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import Field
from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from acquisition.collection import plans, trail
from acquisition.collection.consent import require_consent
from acquisition.collection.fields import Note, StepNumber, Text
from acquisition.collection.labels import require_open
from acquisition.collection.plans import SessionPlan
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, CaptureSession, Pai, SessionStep, Subject
from swirbox.errors import Conflict, Refusal
from swirbox.strict import Strict


class NewSession(Strict):
    subject_id: Text
    operator: Text | None = Field(
        default=None, description="By default, the name of the caller's token."
    )
    site: Text | None = Field(default=None, description="By default, the station's.")
    plan: SessionPlan | None = None


class Retake(Strict):
    """With neither a step nor a capture, it is the session's latest capture."""

    step: StepNumber | None = None
    capture_id: Text | None = None
    reason: Note = "retaken"


class Move(Strict):
    subject_id: Text = Field(description="Whose fingers they really were.")
    reason: Note | None = Field(default=None, description="For the audit trail.")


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


def skip(store: Store, session_id: str, number: int | None, skipped: bool = True) -> None:
    """Pass over this step, or the next; or take that back."""
    with store.writing() as db:
        require_open(db, session_id)
        steps = plans.progress(db, session_id)
        if not (step := plans.numbered(steps, number) if number else plans.next_step(steps)):
            raise Conflict("nothing_to_skip", "the session has no step left to do")
        if skipped and step.state == "done":
            raise Conflict("nothing_to_skip", f"step {number} is done")
        db.get_one(SessionStep, (session_id, step.number)).skipped = skipped


def retake(store: Store, session_id: str, which: Retake, who: str) -> None:
    """Exclude a capture, and open its step again."""
    with store.writing() as db:
        require_open(db, session_id)
        steps, number = plans.settle(db, session_id), which.step
        latest = select(Capture).filter_by(session_id=session_id).order_by(Capture.number.desc())
        if number:
            latest = latest.filter_by(id=plans.numbered(steps, number).capture_id)
        if which.capture_id:
            latest = latest.filter_by(id=which.capture_id)
        # A second call finds the same capture, so a double click costs no good one.
        if capture := db.scalar(latest.limit(1)):
            trail.apply(db, capture, {"excluded": True}, who, which.reason)
            number = next((step.number for step in steps if step.capture_id == capture.id), None)
        elif not number:
            raise Refusal("nothing_to_retake", "the session has no such capture")
        if number:
            db.get_one(SessionStep, (session_id, number)).skipped = False


def end(store: Store, session_id: str) -> None:
    with store.writing() as db:
        session = row_of(db, CaptureSession, session_id)
        session.ended_at = session.ended_at or datetime.now(UTC)


def move(store: Store, session_id: str, to: Move, who: str) -> None:
    """Give a session, with all its captures, to the subject who really sat at the box."""
    with store.writing() as db:
        session = row_of(db, CaptureSession, session_id)
        require_consent(row_of(db, Subject, to.subject_id), "subject")
        session.subject_id = to.subject_id
        for capture in db.scalars(select(Capture).filter_by(session_id=session_id)).all():
            trail.apply(db, capture, {"subject_id": to.subject_id}, who, to.reason)


def adopting(db: Session, subject_id: str, capture: Capture) -> CaptureSession:
    """The subject's session of that day and site for a capture that was theirs, made if need be."""
    row_of(db, Subject, subject_id)
    was = db.get(CaptureSession, capture.session_id or "")
    if was and was.subject_id == subject_id:
        return was
    theirs = select(CaptureSession).filter_by(subject_id=subject_id, site=capture.site)
    for session in db.scalars(theirs.order_by(CaptureSession.number.desc())).all():
        if session.created_at.date() == capture.created_at.date():
            return session
    session = CaptureSession(
        subject_id=subject_id,
        site=capture.site,
        operator=was and was.operator,
        created_at=capture.created_at,
        ended_at=capture.created_at,
    )
    db.add(session)
    db.flush()
    return session


def page(
    db: Session, subject_id: str | None, ended: bool | None, after: str | None, limit: int
) -> tuple[Sequence[CaptureSession], str | None]:
    """Newest first, and the `after` of the next page if there is one."""
    table = CaptureSession
    query = select(table).order_by(table.number.desc(), table.id.desc()).limit(limit + 1)
    if subject_id:
        query = query.filter_by(subject_id=subject_id)
    if ended is not None:
        query = query.where(table.ended_at.is_not(None) == ended)
    if after:
        last = row_of(db, table, after)
        query = query.where(tuple_(table.number, table.id) < (last.number, last.id))
    rows = db.scalars(query).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None


def capture_counts(db: Session, session_ids: Sequence[str]) -> dict[str | None, int]:
    """Without the excluded."""
    counts = select(Capture.session_id, func.count()).where(Capture.session_id.in_(session_ids))
    return dict(db.execute(counts.where(~Capture.excluded).group_by(Capture.session_id)).all())

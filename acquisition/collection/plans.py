"""What a session is to capture, and how far it has got."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from acquisition.collection.fields import Finger, Text
from acquisition.storage.tables import Capture, SessionStep
from swirbox.errors import NotFound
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


@dataclass
class StepState:
    number: int
    round: int
    label: Literal["bona_fide", "attack"]
    finger: int | None
    pai_id: str | None
    state: Literal["to_do", "done", "skipped"]
    capture_id: str | None = None

    def asks_for(self, finger: int | None, pai_id: str | None) -> bool:
        return (self.pai_id or self.finger) == (pai_id or finger)


def progress(db: Session, session_id: str) -> list[StepState]:
    return progress_of(db, [session_id])[session_id]


def progress_of(db: Session, session_ids: Collection[str]) -> dict[str, list[StepState]]:
    """Worked out from the captures, so it is right after a restart, a retake or a correction.

    A capture does the step that it was taken for. The others, in their order of arrival, each do
    the first open step that asks for what they show.
    """
    plans: dict[str, list[StepState]] = {session_id: [] for session_id in session_ids}
    planned = select(*SessionStep.__table__.c).where(SessionStep.session_id.in_(session_ids))
    for row in db.execute(planned.order_by(SessionStep.number)):
        label: Literal["bona_fide", "attack"] = "attack" if row.pai_id else "bona_fide"
        step = StepState(row.number, row.round, label, row.finger, row.pai_id, "to_do")
        if row.skipped:
            step.state = "skipped"
        plans[row.session_id].append(step)

    shown = Capture.id, Capture.session_id, Capture.step, Capture.finger, Capture.pai_id
    samples = select(*shown).where(Capture.label.is_not(None), ~Capture.excluded)
    taken = defaultdict(list)
    for row in db.execute(samples.where(Capture.session_id.in_(plans)).order_by(Capture.number)):
        taken[row.session_id].append(row)

    for session_id, steps in plans.items():
        by_number, others = {step.number: step for step in steps}, []
        for capture in taken[session_id]:
            own = by_number.get(capture.step)
            if own and not own.capture_id and own.asks_for(capture.finger, capture.pai_id):
                own.state, own.capture_id = "done", capture.id
            else:
                others.append(capture)
        for capture in others:
            if free := first_open(steps, capture.finger, capture.pai_id):
                free.state, free.capture_id = "done", capture.id
    return plans


def settle(db: Session, session_id: str) -> list[StepState]:
    """Tie each capture to the step that it does, so that it stays there when another goes."""
    steps = progress(db, session_id)
    tied = select(Capture.id, Capture.step).filter_by(session_id=session_id)
    known = set(map(tuple, db.execute(tied)))
    for step in steps:
        if step.capture_id and (step.capture_id, step.number) not in known:
            db.execute(update(Capture).filter_by(id=step.capture_id).values(step=step.number))
    return steps


def first_open(
    steps: Sequence[StepState], finger: int | None, pai_id: str | None
) -> StepState | None:
    """A step that was skipped comes after those that are still to do."""
    free = (step for step in steps if not step.capture_id and step.asks_for(finger, pai_id))
    return min(free, key=lambda step: step.state == "skipped", default=None)


def next_step(steps: Sequence[StepState]) -> StepState | None:
    return next((step for step in steps if step.state == "to_do"), None)


def numbered(steps: Sequence[StepState], number: int) -> StepState:
    for step in steps:
        if step.number == number:
            return step
    raise NotFound("step", number)

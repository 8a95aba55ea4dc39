"""What the API shows of a capture, and to whom."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from acquisition.collection import trail
from acquisition.collection.labels import Condition, Label
from acquisition.collection.trail import Audited
from acquisition.outcomes import ADVICE, Decision, Reason
from acquisition.recording import drift
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.origin import Origin

T = TypeVar("T")
Limit = Annotated[int, Query(ge=1, le=500)]


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(View, Generic[T]):
    items: list[T]
    next: str | None = None  # the `after` of the next page


class Timing(View):
    sequence_s: float
    total_s: float


class ScoreView(View):
    model: str
    version: str
    score: float | None
    threshold: float
    deciding: bool
    detail: str | None


class Advice(View):
    code: str
    advice: str


class ChangeView(View):
    number: int = Field(description="Counts the record's edits. One edit may change many fields.")
    created_at: datetime
    who: str
    field: str
    before: str | None
    after: str | None
    reason: str | None
    before_code: str | None = Field(default=None, description="If it is a record's id.")
    after_code: str | None = None


class KioskView(View):
    """Listed field by field, so that nothing added to a capture reaches a kiosk unasked."""

    id: str
    created_at: datetime
    decision: Decision
    reason: Reason | None
    origin: Origin
    timing: Timing


class CaptureView(KioskView):
    simulated: bool
    sequence: str
    channels: dict[str, int]
    calibration: str | None
    sha256: str | None  # none when its frames are not kept
    size_bytes: int
    kiosk: bool
    session_id: str | None
    subject_id: str | None
    subject_code: str | None = None
    site: str | None
    step: int | None
    finger: int | None
    condition: Condition | None
    label: Label | None
    pai_id: str | None
    pai_code: str | None = None
    species: str | None
    excluded: bool
    reviewed: bool
    contradicts: bool  # the decision is the opposite of the label
    quality: list[Advice]
    scores: list[ScoreView]


V = TypeVar("V", bound=KioskView)


def capture_views(store: Store, captures: Sequence[Capture]) -> list[CaptureView]:
    with store.reading() as db:
        codes = trail.codes(db, (key for c in captures for key in (c.subject_id, c.pai_id)))
    return [
        view(c, CaptureView, subject_code=codes.get(c.subject_id), pai_code=codes.get(c.pai_id))
        for c in captures
    ]


def view(capture: Capture, kind: type[V], **more: object) -> V:
    more["timing"] = Timing.model_validate(capture)
    advice = ADVICE | {"light_drift": drift.advice(capture.light_levels) or ADVICE["light_drift"]}
    more["quality"] = [Advice(code=code, advice=advice[code]) for code in capture.quality]
    stored = {name: getattr(capture, name) for name in kind.model_fields if hasattr(capture, name)}
    return kind.model_validate(stored | more)


def changes_of(store: Store, row: Audited) -> Page[ChangeView]:
    with store.reading() as db:
        items = [ChangeView.model_validate(change) for change in trail.of(db, row)]
        codes = trail.codes(db, (key for c in items for key in (c.before, c.after)))
    for item in items:
        item.before_code, item.after_code = codes.get(item.before), codes.get(item.after)
    return Page(items=items)

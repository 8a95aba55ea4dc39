"""What the API shows of a capture, and to whom."""

from datetime import datetime
from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict

from acquisition.collection.labels import Condition, Label
from acquisition.outcomes import ADVICE, Decision, Reason
from acquisition.storage.tables import Capture, Token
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
    created_at: datetime
    who: str
    field: str
    before: str | None
    after: str | None
    reason: str | None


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
    site: str | None
    finger: int | None
    condition: Condition | None
    label: Label | None
    pai_id: str | None
    species: str | None
    excluded: bool
    contradicts: bool  # the decision is the opposite of the label
    quality: list[Advice]
    scores: list[ScoreView]


V = TypeVar("V", bound=KioskView)


def view_for(caller: Token, capture: Capture) -> CaptureView | KioskView:
    return view(capture, KioskView if caller.role == "kiosk" else CaptureView)


def view(capture: Capture, kind: type[V]) -> V:
    derived = {
        "timing": Timing.model_validate(capture),
        "quality": [Advice(code=code, advice=ADVICE[code]) for code in capture.quality],
    }
    return kind.model_validate(
        {
            name: derived[name] if name in derived else getattr(capture, name)
            for name in kind.model_fields
        }
    )

"""What an export's manifest and tables hold.

It is written down apart from the database's tables, so that those can change and old exports
still be read. A field that a later format adds has a default, for the earlier ones.
"""

from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

from acquisition.collection.labels import Condition, Label
from acquisition.outcomes import ADVICE, Decision, Reason
from acquisition.storage import tables
from swirbox.origin import Origin

VERSION = 2

Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Mark = Annotated[str, Field(pattern="^[0-9a-f]{16,64}$")]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Code = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=250)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Finger = Annotated[int, Field(ge=0, le=10)]
Time = Annotated[
    AwareDatetime, Field(gt=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


class Manifest(BaseModel):
    format_version: Annotated[int, Field(ge=1)] = VERSION
    id: str
    created_at: datetime
    selection: dict[str, Any]  # empty: the whole store
    captures: int
    origins: list[Origin]  # simulated pixels are `simulated`, however they came
    damaged: list[str]  # captures whose files were not whole, and are left out
    damaged_models: list[str] = []
    withheld: dict[str, int] = {}  # how many captures matched and are left out, by reason
    withheld_subjects: int = 0  # from a backup, as their consent has expired
    withheld_models: list[str] = []  # fitted on what has been erased


class ExportHeld(BaseModel):
    id: str
    path: str
    created_at: datetime
    captures: int
    deleted: bool = False  # its folder is, but a copy may have been passed on


class ModelHeld(BaseModel):
    id: str
    kind: str
    captures: int | None  # none: the model's file cannot be read, so it may have held any


class Extent(BaseModel):
    """What goes in an erasure. Exports and models do not go: they are named for you to redo."""

    sessions: int
    captures: int
    donated_captures: int  # of those, by other people with this subject's instruments
    pais: int
    scores: int
    replays: int
    replay_results: int
    reports: list[str]  # in the data directory: they hold scores and pictures, and go whole
    exports: list[ExportHeld]
    models: list[ModelHeld]


class Erasure(BaseModel):
    id: Id
    created_at: Time
    who: Text
    subject_sha256: Sha256 | None
    code_marks: list[Mark] = []
    capture_marks: list[Mark] = []
    report: Extent
    scrubbed: bool


class Species(BaseModel):
    name: Code
    description: Text | None


class Subject(BaseModel):
    id: Id
    code: Code
    consent_form: Text | None
    consent_given_on: date | None
    consent_expires_on: date | None = None
    consent_may_share: bool | None = None
    attributes: dict[Text, Text | bool | int]
    created_at: Time


class Pai(BaseModel):
    id: Id
    code: Code
    species: Code
    variation: Text | None
    recipe: Text | None
    donor_id: Text | None
    created_at: Time


class Session(BaseModel):
    id: Id
    subject_id: Text
    operator: Text | None
    site: Text | None
    created_at: Time
    ended_at: Time | None


class Step(BaseModel):
    session_id: Text
    number: Count
    round: Count
    finger: Finger | None
    pai_id: Text | None
    skipped: bool


class Capture(BaseModel):
    id: Id
    created_at: Time
    origin: Origin
    simulated: bool
    sequence: Text
    channels: dict[Text, Count]
    calibration: Text | None
    light_levels: dict[Text, FiniteFloat] | None = None
    sha256: Sha256 | None
    crc32: Annotated[int, Field(ge=0, lt=2**32)] | None
    size_bytes: Count
    session_id: Text | None
    subject_id: Text | None
    site: Text | None
    finger: Finger | None
    condition: Condition | None
    label: Label | None
    pai_id: Text | None
    species: Code | None
    step: Count | None = None
    excluded: bool
    reviewed: bool = False
    quality: list[Literal[*ADVICE]]  # type: ignore[valid-type]
    decision: Decision
    reason: Reason | None
    sequence_s: FiniteFloat
    total_s: FiniteFloat


class Score(BaseModel):
    capture_id: Text
    version: Code
    model: Text
    score: FiniteFloat | None
    threshold: FiniteFloat
    detail: Text | None
    deciding: bool


class Change(BaseModel):
    id: Id
    created_at: Time
    who: Text
    capture_id: Text | None
    subject_id: Text | None
    pai_id: Text | None
    number: Count = 0
    field: Text
    before: Text | None
    after: Text | None
    reason: Text | None


# Each after those that it refers to.
TABLES: dict[type[tables.Row], type[BaseModel]] = {
    tables.Erasure: Erasure,
    tables.LabSpecies: Species,
    tables.Subject: Subject,
    tables.Pai: Pai,
    tables.CaptureSession: Session,
    tables.SessionStep: Step,
    tables.Capture: Capture,
    tables.Score: Score,
    tables.Change: Change,
}


def columns(table: type[tables.Row]) -> list[Any]:
    return [getattr(table, name) for name in TABLES[table].model_fields]

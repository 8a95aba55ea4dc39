"""The database's tables. A change here needs a migration in migrations/versions."""

import uuid
from datetime import UTC, date, datetime
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Computed,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    MappedColumn,
    mapped_column,
    relationship,
    validates,
)

from swirbox.codes import code_key

Id = Annotated[str, mapped_column(primary_key=True, default=lambda: uuid.uuid4().hex)]
Created = Annotated[datetime, mapped_column(default=lambda: datetime.now(UTC))]


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Words(TypeDecorator[list[str]]):
    """A list as text, which any database can index and search."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> str:
        return " ".join(value or [])

    def process_result_value(self, value: str | None, dialect: Dialect) -> list[str]:
        return (value or "").split()


def _part_of(owner: str, **options: Any) -> MappedColumn[Any]:
    """A reference whose row goes when its owner does."""
    return mapped_column(ForeignKey(owner, ondelete="CASCADE"), **options)


class Row(DeclarativeBase):
    # Named constraints, or a migration could not change them in SQLite.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        datetime: UtcTime,
        dict[str, Any]: JSON,
    }


class Coded:
    """Known to people by a code. No two may have codes that read the same."""

    code: Mapped[str] = mapped_column(unique=True)
    code_key: Mapped[str] = mapped_column(
        index=True, unique=True, default=lambda row: code_key(row.get_current_parameters()["code"])
    )

    @validates("code")
    def _keep_the_key(self, _: str, code: str) -> str:
        self.code_key = code_key(code)
        return code


class Token(Row):
    __tablename__ = "tokens"

    id: Mapped[Id]
    name: Mapped[str]
    role: Mapped[str]
    sha256: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[Created]
    revoked_at: Mapped[datetime | None]
    locked_until: Mapped[datetime | None]
    lockout_s: Mapped[int] = mapped_column(default=0)  # how long its last lock-out was
    attacks_at: Mapped[list[float]] = mapped_column(JSON, default=list)  # its latest, in Unix time

    @property
    def who(self) -> str:
        """How a record of who did what names the holder."""
        return f"{self.name or self.role} ({self.id[:8]})"


class InstalledModel(Row):
    __tablename__ = "models"

    version: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    card: Mapped[dict[str, Any]]
    created_at: Mapped[Created]


class Subject(Coded, Row):
    __tablename__ = "subjects"

    id: Mapped[Id]
    consent_form: Mapped[str | None]
    consent_given_on: Mapped[date | None]
    consent_expires_on: Mapped[date | None]  # its last valid day
    consent_may_share: Mapped[bool | None]  # none: the form does not say
    attributes: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[Created]


class LabSpecies(Row):
    """One that a lab has added to the built-in catalogue."""

    __tablename__ = "species"

    name: Mapped[str] = mapped_column(primary_key=True)
    description: Mapped[str | None]


class Pai(Coded, Row):
    __tablename__ = "pais"

    id: Mapped[Id]
    species: Mapped[str]
    variation: Mapped[str | None]
    recipe: Mapped[str | None]
    donor_id: Mapped[str | None] = mapped_column(ForeignKey("subjects.id"), index=True)
    created_at: Mapped[Created]


class CaptureSession(Row):
    __tablename__ = "sessions"
    __mapper_args__ = {"eager_defaults": True}  # noqa: RUF012

    id: Mapped[Id]
    number: Mapped[int] = mapped_column(  # their order, whatever the clock did
        index=True, default=text("(SELECT coalesce(max(number), 0) + 1 FROM sessions)")
    )
    subject_id: Mapped[str] = mapped_column(ForeignKey("subjects.id"), index=True)
    operator: Mapped[str | None]
    site: Mapped[str | None]
    created_at: Mapped[Created]
    ended_at: Mapped[datetime | None]


class SessionStep(Row):
    """One presentation in a session's plan. Whether it is done follows from the captures."""

    __tablename__ = "steps"

    session_id: Mapped[str] = _part_of("sessions.id", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    round: Mapped[int]
    finger: Mapped[int | None]
    pai_id: Mapped[str | None] = _part_of("pais.id", index=True)  # none: bona fide
    skipped: Mapped[bool] = mapped_column(default=False)


# The site is last, as it alone may hold the | that joins them.
FACETS = (
    *("simulated", "label", "species", "finger", "excluded", "reviewed"),
    *("decision", "condition", "quality", "origin", "kiosk", "site"),
)
_JOINED = " || '|' || ".join(f"coalesce(CAST({name} AS TEXT), '')" for name in FACETS)


class Capture(Row):
    __tablename__ = "captures"
    __table_args__ = (
        UniqueConstraint("token_id", "idempotency_key"),
        Index("ix_captures_facets", "facets", "number", "created_at"),
        Index("ix_captures_times", "facets", "created_at"),
        Index("ix_captures_expiry", "kiosk_frames_since"),
        {"sqlite_autoincrement": True},  # an erased capture's number is not given out again
    )

    number: Mapped[int] = mapped_column(primary_key=True)  # the order of arrival, for paging
    id: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime]
    origin: Mapped[str]
    simulated: Mapped[bool]  # whether its pixels are, which an import or a replay must not hide
    sequence: Mapped[str]
    channels: Mapped[dict[str, Any]]  # the number of frames of each
    calibration: Mapped[str | None]
    light_levels: Mapped[dict[str, float] | None] = mapped_column(JSON(none_as_null=True))
    source_id: Mapped[str | None] = _part_of("captures.id", index=True)  # of origin `replay`
    sha256: Mapped[str | None]  # none, and a size of 0, when its frames are not kept
    crc32: Mapped[int | None] = mapped_column(BigInteger)  # spares an export the SHA-256
    size_bytes: Mapped[int]
    kiosk: Mapped[bool] = mapped_column(default=False)  # of a member of the public
    kiosk_frames_since: Mapped[datetime | None]  # set while retention has frames to remove
    kiosk_frames_until: Mapped[datetime | None]  # by the setting of the station that took it

    session_id: Mapped[str | None] = mapped_column(ForeignKey("sessions.id"), index=True)
    subject_id: Mapped[str | None] = mapped_column(ForeignKey("subjects.id"), index=True)
    site: Mapped[str | None]  # the session's, as is the subject
    finger: Mapped[int | None]
    condition: Mapped[str | None]
    label: Mapped[str | None]
    pai_id: Mapped[str | None] = mapped_column(ForeignKey("pais.id"), index=True)
    species: Mapped[str | None]  # the instrument's
    step: Mapped[int | None]  # of the session's plan, for which it was taken
    excluded: Mapped[bool] = mapped_column(default=False)
    reviewed: Mapped[bool] = mapped_column(default=False)
    facets: Mapped[str | None] = mapped_column(Computed(_JOINED, persisted=True), deferred=True)

    quality: Mapped[list[str]] = mapped_column(Words)  # the codes of the checks that it failed
    decision: Mapped[str]
    reason: Mapped[str | None]
    scores: Mapped[list["Score"]] = relationship(lazy="selectin", cascade="all, delete-orphan")
    sequence_s: Mapped[float]
    total_s: Mapped[float]

    token_id: Mapped[str | None] = mapped_column(ForeignKey("tokens.id"))
    idempotency_key: Mapped[str | None]
    request_sha256: Mapped[str | None]

    @hybrid_property
    def contradicts(self) -> bool:
        """Whether the decision is the opposite of the label. Also an expression for a query."""
        accepted = (self.label == "attack") & (self.decision == "bona_fide")
        return accepted | (self.label == "bona_fide") & (self.decision == "attack")


class FacetCount(Row):
    """How many captures have each mix of the values that filters test. Triggers keep it."""

    __tablename__ = "facet_counts"

    facets: Mapped[str] = mapped_column(primary_key=True)
    captures: Mapped[int]
    simulated: Mapped[bool]
    label: Mapped[str | None]
    species: Mapped[str | None]
    finger: Mapped[int | None]
    excluded: Mapped[bool]
    reviewed: Mapped[bool]
    decision: Mapped[str]
    condition: Mapped[str | None]
    quality: Mapped[list[str]] = mapped_column(Words)
    origin: Mapped[str]
    kiosk: Mapped[bool]
    site: Mapped[str | None]


class FacetMonth(Row):
    """The same counts, for each month in UTC."""

    __tablename__ = "facet_months"
    __table_args__ = {"sqlite_with_rowid": False}  # noqa: RUF012

    facets: Mapped[str] = mapped_column(primary_key=True)
    month: Mapped[date] = mapped_column(primary_key=True)  # its first day
    captures: Mapped[int]


class CaptureDay(Row):
    """Between which numbers a day's captures lie, whatever the clock did. A trigger keeps it."""

    __tablename__ = "capture_days"

    day: Mapped[date] = mapped_column(primary_key=True)
    lowest: Mapped[int]
    highest: Mapped[int]


class LooseFile(Row):
    """An object that may lie in a lab's bucket without a capture: see `bucketfiles`."""

    __tablename__ = "loose_files"

    capture_id: Mapped[str] = mapped_column(primary_key=True)
    claim: Mapped[int | None] = mapped_column(BigInteger)  # the lock that its uploader holds
    watch_until: Mapped[datetime | None]


class Score(Row):
    __tablename__ = "scores"

    capture_id: Mapped[str] = _part_of("captures.id", primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str]  # its kind
    score: Mapped[float | None]
    threshold: Mapped[float]
    detail: Mapped[str | None]  # why there is no score
    deciding: Mapped[bool]


class Change(Row):
    """The audit trail: one field of a capture, a subject or an instrument was changed."""

    __tablename__ = "changes"

    id: Mapped[Id]
    created_at: Mapped[Created]
    who: Mapped[str]
    capture_id: Mapped[str | None] = _part_of("captures.id", index=True)
    subject_id: Mapped[str | None] = _part_of("subjects.id", index=True)
    pai_id: Mapped[str | None] = _part_of("pais.id", index=True)
    number: Mapped[int] = mapped_column(default=0)  # its place among the changes of its record
    field: Mapped[str] = mapped_column(index=True)
    before: Mapped[str | None]
    after: Mapped[str | None]
    reason: Mapped[str | None]


class Erasure(Row):
    """The receipt for an erased subject or capture. It keeps hashes, to know them again."""

    __tablename__ = "erasures"

    id: Mapped[Id]
    created_at: Mapped[Created]
    who: Mapped[str]
    subject_sha256: Mapped[str | None]  # of their id; none for a single capture
    code_marks: Mapped[list[str]] = mapped_column(Words, default=list)
    capture_marks: Mapped[list[str]] = mapped_column(Words, default=list)
    report: Mapped[dict[str, Any]]
    scrubbed: Mapped[bool] = mapped_column(default=False)  # from the database's files too


class Job(Row):
    __tablename__ = "jobs"
    __mapper_args__ = {"polymorphic_on": "kind"}  # noqa: RUF012

    id: Mapped[Id]
    kind: Mapped[str]
    created_at: Mapped[Created]
    who: Mapped[str | None]
    station: Mapped[str] = mapped_column(default="")  # where it runs, if several share the store
    state: Mapped[str] = mapped_column(default="running")
    stage: Mapped[str | None]  # what `done` and `total` count
    total: Mapped[int] = mapped_column(default=0)
    done: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    code: Mapped[str | None]
    stop: Mapped[str | None]  # why it has been asked to
    result: Mapped[Any] = mapped_column(JSON(none_as_null=True), nullable=True)


class Import(Job):
    __mapper_args__ = {"polymorphic_identity": "import"}  # noqa: RUF012


class Rescoring(Job):
    __mapper_args__ = {"polymorphic_identity": "rescore"}  # noqa: RUF012


class Export(Job):
    __tablename__ = "exports"
    __mapper_args__ = {"polymorphic_identity": "export"}  # noqa: RUF012

    id: Mapped[str] = _part_of("jobs.id", primary_key=True)
    path: Mapped[str]
    backup: Mapped[bool] = mapped_column(default=False)
    size_bytes: Mapped[int] = mapped_column(BigInteger, default=0)
    holds_erased: Mapped[bool] = mapped_column(default=False)
    deleted_at: Mapped[datetime | None]
    # What went out, as `archive.marks` packs it, so that an erasure can name this export.
    captures: Mapped[bytes | None] = mapped_column(deferred=True)
    subjects: Mapped[bytes | None] = mapped_column(deferred=True)


class Replay(Job):
    __tablename__ = "replays"
    __mapper_args__ = {"polymorphic_identity": "replay"}  # noqa: RUF012

    id: Mapped[str] = _part_of("jobs.id", primary_key=True)
    session_id: Mapped[str | None] = _part_of("sessions.id", index=True)
    export: Mapped[str | None]  # the folder's name, if the captures were read from one


class ReplayResult(Row):
    """A replay stores no capture, so it can never count as a sample."""

    __tablename__ = "replay_results"

    replay_id: Mapped[str] = _part_of("replays.id", primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    source_id: Mapped[str] = mapped_column(index=True)
    capture_id: Mapped[str | None] = _part_of("captures.id", index=True)  # the source, if stored
    frames_equal: Mapped[bool]
    decision_before: Mapped[str]
    decision_after: Mapped[str]
    details: Mapped[dict[str, Any]]

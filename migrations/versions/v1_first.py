"""The first tables, as release 0.1.0 made them."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Date, DateTime, Double, Integer, String

revision = "1"
down_revision = None

NAMES = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
}
FILTERED = (
    *("simulated", "label", "species", "finger", "site", "excluded"),
    *("decision", "condition", "quality", "origin", "kiosk", "created_at"),
)


def required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def refers(name: str, owner: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, String, sa.ForeignKey(f"{owner}.id"), **options)


def part_of(name: str, owner: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, String, sa.ForeignKey(f"{owner}.id", ondelete="CASCADE"), **options)


def upgrade() -> None:
    tables = sa.MetaData(naming_convention=NAMES)

    def table(name: str, *parts: Any, key: str = "id", **options: Any) -> None:
        sa.Table(name, tables, *parts, sa.PrimaryKeyConstraint(*key.split()), **options)

    table(
        "erasures",
        *required(id=String, created_at=DateTime, who=String, subject_sha256=String),
        *required(report=JSON, scrubbed=Boolean),
    )
    table(
        "exports",
        *required(id=String, created_at=DateTime, path=String, station=String, who=String),
        *required(state=String, total=Integer, done=Integer),
        *optional(error=String),
        *required(size_bytes=BigInteger),
    )
    table(
        "models",
        *required(version=String, role=String, card=JSON, created_at=DateTime),
        key="version",
    )
    table("species", *required(name=String), *optional(description=String), key="name")
    table(
        "subjects",
        *required(id=String, code=String),
        *optional(consent_form=String, consent_given_on=Date),
        *required(attributes=JSON, created_at=DateTime),
        sa.UniqueConstraint("code"),
    )
    table(
        "tokens",
        *required(id=String, name=String, role=String, sha256=String, created_at=DateTime),
        *optional(revoked_at=DateTime),
        sa.UniqueConstraint("sha256"),
    )
    table(
        "pais",
        *required(id=String, code=String, species=String),
        *optional(variation=String, recipe=String),
        refers("donor_id", "subjects", index=True),
        *required(created_at=DateTime),
        sa.UniqueConstraint("code"),
    )
    table(
        "sessions",
        *required(id=String),
        refers("subject_id", "subjects", index=True, nullable=False),
        *optional(operator=String, site=String),
        *required(created_at=DateTime),
        *optional(ended_at=DateTime),
    )
    table(
        "captures",
        *required(number=Integer, id=String, created_at=DateTime, origin=String),
        *required(simulated=Boolean, sequence=String, channels=JSON),
        *optional(calibration=String),
        part_of("source_id", "captures", index=True),
        *optional(sha256=String, crc32=BigInteger),
        *required(size_bytes=Integer, kiosk=Boolean),
        *optional(kiosk_frames_since=DateTime, kiosk_frames_until=DateTime),
        refers("session_id", "sessions", index=True),
        refers("subject_id", "subjects", index=True),
        *optional(site=String, finger=Integer, condition=String, label=String),
        refers("pai_id", "pais", index=True),
        *optional(species=String),
        *required(excluded=Boolean, quality=String, decision=String),
        *optional(reason=String),
        *required(sequence_s=Double, total_s=Double),
        refers("token_id", "tokens"),
        *optional(idempotency_key=String, request_sha256=String),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("token_id", "idempotency_key"),
        sa.Index("ix_captures_counting", *FILTERED),
        sa.Index("ix_captures_paging", "number", *FILTERED),
        sa.Index("ix_captures_expiry", "kiosk_frames_since"),
        key="number",
        sqlite_autoincrement=True,
    )
    table(
        "replays",
        *required(id=String),
        part_of("session_id", "sessions", index=True),
        *required(state=String, created_at=DateTime, total=Integer, done=Integer),
        *optional(error=String, export=String),
        *required(station=String),
    )
    table(
        "steps",
        part_of("session_id", "sessions"),
        *required(number=Integer, round=Integer),
        *optional(finger=Integer),
        part_of("pai_id", "pais", index=True),
        *required(skipped=Boolean),
        key="session_id number",
    )
    table(
        "changes",
        *required(id=String, created_at=DateTime, who=String),
        part_of("capture_id", "captures", index=True),
        part_of("subject_id", "subjects", index=True),
        part_of("pai_id", "pais", index=True),
        *required(field=String),
        *optional(before=String, after=String, reason=String),
    )
    table(
        "exported_captures",
        part_of("export_id", "exports"),
        part_of("capture_id", "captures", index=True),
        key="export_id capture_id",
    )
    table(
        "replay_results",
        part_of("replay_id", "replays"),
        *required(position=Integer, source_id=String),
        part_of("capture_id", "captures", index=True),
        *required(frames_equal=Boolean, decision_before=String, decision_after=String),
        *required(details=JSON),
        key="replay_id position",
    )
    table(
        "loose_files",
        *required(capture_id=String),
        *optional(claim=BigInteger, watch_until=DateTime),
        key="capture_id",
    )
    table(
        "scores",
        part_of("capture_id", "captures"),
        *required(version=String, model=String),
        *optional(score=Double),
        *required(threshold=Double),
        *optional(detail=String),
        *required(deciding=Boolean),
        key="capture_id version",
    )
    tables.create_all(op.get_bind())

"""Consent terms, one key for each code, counters in place of the clock, and one table of jobs."""

import hashlib
import logging
import zlib
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from swirbox.codes import code_key, free_code

revision = "2"
down_revision = "1"

FACETS = (
    *("simulated", "label", "species", "finger", "excluded", "reviewed"),
    *("decision", "condition", "quality", "origin", "kiosk", "site"),
)
PROGRESS = "created_at", "station", "state", "total", "done", "error"

log = logging.getLogger("swirbox.migration")


def upgrade() -> None:
    _add("tokens", "locked_until", sa.DateTime)
    _add("tokens", "lockout_s", sa.Integer, "0")
    _add("tokens", "attacks_at", sa.JSON, "[]")
    _add("subjects", "consent_expires_on", sa.Date)
    _add("subjects", "consent_may_share", sa.Boolean)
    _add("captures", "step", sa.Integer)
    _add("captures", "reviewed", sa.Boolean, sa.false())
    _add("captures", "light_levels", sa.JSON)
    _add("erasures", "code_marks", sa.String, "")
    _add("erasures", "capture_marks", sa.String, "")
    with op.batch_alter_table("erasures") as erasures:
        erasures.alter_column("subject_sha256", nullable=True)
    _number("sessions", "ORDER BY created_at, id")
    op.create_index("ix_sessions_number", "sessions", ["number"])
    _number("changes", "PARTITION BY capture_id, subject_id, pai_id ORDER BY created_at, field")
    op.create_index("ix_changes_field", "changes", ["field"])
    op.create_index("ix_replay_results_source_id", "replay_results", ["source_id"])
    _key_codes("subjects", "subject_id")
    _key_codes("pais", "pai_id")
    _join_facets()
    _pack_exported_captures()
    _gather_jobs()


def _add(table: str, name: str, kind: Any, default: Any = None) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=default is None, server_default=default))


def _sql(statement: str, **values: object) -> Any:
    typed: Any = (sa.bindparam(name, value) for name, value in values.items())
    return op.get_bind().execute(sa.text(statement).bindparams(*typed))


def _number(table: str, order: str) -> None:
    _add(table, "number", sa.Integer, "0")
    ranks = f"SELECT id, row_number() OVER ({order}) AS place FROM {table}"
    _sql(f"UPDATE {table} SET number = place FROM ({ranks}) AS r WHERE r.id = {table}.id")


def _key_codes(table: str, reference: str) -> None:
    """Of two whose codes read the same, the younger gets a number after it. Nobody is merged."""
    _add(table, "code_key", sa.String, "")
    rows = _sql(f"SELECT id, code FROM {table} ORDER BY created_at, id").all()
    taken, seen, keyed = {code_key(code) for _, code in rows}, set(), []
    for row_id, code in rows:
        if code_key(before := code) in seen:
            log.warning("%s: the code of %s read as another's, and has got a number", table, row_id)
            taken.add(code_key(code := free_code(before, taken)))
            _sql(
                f"""INSERT INTO changes
                (id, created_at, who, {reference}, field, before, after, reason, number)
                SELECT :id, :now, 'upgrade', :row_id, 'code', :before, :code, :reason, count(*) + 1
                FROM changes WHERE {reference} = :row_id""",
                id=hashlib.sha256(f"twin {row_id}".encode()).hexdigest()[:32],  # as an import's
                now=datetime.now(UTC).replace(tzinfo=None),
                row_id=row_id,
                before=before,
                code=code,
                reason="its code read the same as another's",
            )
        seen.add(code_key(code))
        keyed.append({"id": row_id, "code": code, "key": code_key(code)})
    if keyed:
        update = f"UPDATE {table} SET code = :code, code_key = :key WHERE id = :id"
        op.get_bind().execute(sa.text(update), keyed)
    op.create_index(f"ix_{table}_code_key", table, ["code_key"], unique=True)


def _join_facets() -> None:
    on_postgres = op.get_bind().dialect.name == "postgresql"
    op.drop_index("ix_captures_paging")
    op.drop_index("ix_captures_counting")
    joined = " || '|' || ".join(f"coalesce(CAST({name} AS TEXT), '')" for name in FACETS)
    op.add_column("captures", sa.Column("facets", sa.String, sa.Computed(joined, on_postgres)))
    op.create_index("ix_captures_facets", "captures", ["facets", "number", "created_at"])
    op.create_index("ix_captures_times", "captures", ["facets", "created_at"])


def _pack_exported_captures() -> None:
    """Format 1 did not note an export's subjects, nor whether it was a backup: that is inferred."""
    _add("exports", "backup", sa.Boolean, sa.false())
    _add("exports", "holds_erased", sa.Boolean, sa.false())
    _add("exports", "deleted_at", sa.DateTime)
    _add("exports", "captures", sa.LargeBinary)
    _add("exports", "subjects", sa.LargeBinary)
    listed = "SELECT capture_id FROM exported_captures WHERE export_id = :id"
    held = f"FROM captures WHERE id IN ({listed})"
    earlier = "created_at <= (SELECT created_at FROM exports WHERE id = :id)"
    last = f"SELECT max(number) FROM captures WHERE {earlier} AND origin <> 'imported'"
    exportable = f"FROM captures WHERE NOT kiosk AND origin <> 'replay' AND number <= ({last})"
    planned = f"SELECT pai_id FROM steps WHERE session_id IN (SELECT session_id {held})"
    pais = f"SELECT pai_id {held} UNION {planned}"
    referred = f"SELECT subject_id {held} UNION SELECT donor_id FROM pais WHERE id IN ({pais})"
    for export_id, total in _sql("SELECT id, total FROM exports").all():
        numbers = _sql(f"SELECT number {held}", id=export_id).scalars().all()
        backup = set(_sql(f"SELECT number {exportable}", id=export_id).scalars()) <= set(numbers)
        people = f"SELECT id FROM subjects WHERE {earlier}" if backup else referred
        subjects = filter(None, _sql(people, id=export_id).scalars())
        _sql(
            """UPDATE exports SET backup = :backup, holds_erased = :holds_erased,
            captures = :captures, subjects = :subjects WHERE id = :id""",
            id=export_id,
            backup=backup,
            holds_erased=len(numbers) < total,
            captures=zlib.compress(np.packbits(np.bincount(np.array(numbers, int))).tobytes()),
            subjects=b"".join(hashlib.sha256(key.encode()).digest()[:8] for key in subjects),
        )
    op.drop_table("exported_captures")


def _gather_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.String, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("kind", "station", "state")),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("total", "done")),
        *(sa.Column(name, sa.String) for name in ("who", "stage", "error", "code", "stop")),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    for kind, moved in ("export", (*PROGRESS, "who")), ("replay", PROGRESS):
        names = ", ".join(moved)
        _sql(f"INSERT INTO jobs (id, kind, {names}) SELECT id, '{kind}', {names} FROM {kind}s")
        with op.batch_alter_table(f"{kind}s") as table:
            for name in moved:
                table.drop_column(name)
            table.create_foreign_key(f"fk_{kind}s_id", "jobs", ["id"], ["id"], ondelete="CASCADE")

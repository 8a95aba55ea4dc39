import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, Table, delete, insert, select, update

from acquisition.archive import erasure
from acquisition.collection import counts
from acquisition.collection.captures import Filter
from acquisition.storage import versions
from acquisition.storage.store import Store
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Export,
    FacetCount,
    Pai,
    Replay,
    ReplayResult,
    Row,
    Subject,
)
from tests.acquisition import tiny


def test_the_migrations_make_the_tables(tmp_path):
    format_1(tmp_path)
    with Store(tmp_path) as store, store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_the_first_migration_makes_the_tables_of_the_release(tmp_path):
    def schema(folder):
        with closing(sqlite3.connect(folder / "swirbox.db")) as db:
            found = db.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
            return {name: set(re.split(r",? *\n\s*", sql)) for name, sql in found}

    format_1(tmp_path / "made")
    released = shutil.copytree(Path(__file__).parents[1] / "format1/store", tmp_path / "released")
    assert schema(tmp_path / "made") == schema(released)


def test_dated_counts_follow_each_change(tmp_path):
    times = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=124 * n) for n in range(24)]
    east = timezone(timedelta(hours=5))  # where a month begins earlier

    def check(store):
        with store.reading() as db:
            rows = db.scalars(select(Capture)).all()
        for since, until in product([time.astimezone(east) for time in times[::6]], repeat=2):
            until -= timedelta(hours=1)
            inside = Counter(r.site for r in rows if since <= r.created_at < until)
            assert counts.count(store, Filter(since=since, until=until)).by_site == inside

    row = {"simulated": False, "sequence": "", "channels": {}, "size_bytes": 0, "quality": []}
    row |= {"origin": "hardware", "decision": "attack", "sequence_s": 1, "total_s": 1, "site": "A"}
    rows = [row | {"id": f"{n}", "created_at": time} for n, time in enumerate(times * 2)]
    with Store(tmp_path, create=True) as store:
        with store.writing() as db:
            db.execute(insert(Capture), rows)
            db.execute(update(Capture).where(Capture.number % 5 == 0).values(site="B"))
            db.execute(delete(Capture).where(Capture.number % 7 == 0))
        check(store)


def test_a_removed_capture_s_number_is_not_given_out_again(tmp_path):
    with Store(tmp_path, create=True) as store:
        first = tiny.capture(store)
        with store.writing() as db:
            db.execute(delete(Capture))
        assert tiny.capture(store).number > first.number


def format_1(folder):
    """Three people whose codes read the same, a backup of them, and a replay."""

    def add(name, day, **row):
        table = Table(name, MetaData(), autoload_with=db)
        row["created_at"] = datetime(2026, 1, day)
        blank = {c.name: c.type.python_type for c in table.c if not c.nullable}
        blank = {k: {} if kind is object else kind() for k, kind in blank.items() if k not in row}
        blank.pop("number", None)
        db.execute(insert(table), blank | {k: v for k, v in row.items() if k in table.c})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "_prepare", lambda *_: None)
        with Store(folder, create=True) as store, store.engine.begin() as db:
            versions.migrate(db, to=1)
            for day, key, code in (2, "b", "ö01"), (1, "a", "Ö01"), (3, "c", "Ö\u200b01"):
                add("subjects", day, id=key, code=code)
                add("sessions", day, id=f"s{key}", subject_id=key)
            add("subjects", 4, id="d", code="ö01 (2)")
            add("subjects", 9, id="late", code="S9")
            add("pais", 1, id="p", code="P1", donor_id="b")
            add("captures", 2, id="x", session_id="sa", subject_id="a", label="bona_fide")
            for day, field in (3, "finger"), (2, "label"):
                add("changes", day, id=field, capture_id="x", field=field)
            add("exports", 5, id="e", path="/out", who="me", state="done", total=2, done=2)
            add("exported_captures", 5, export_id="e", capture_id="x")
            add("replays", 6, id="r", session_id="sa", state="failed", error="why")
            add("replay_results", 6, replay_id="r", source_id="x")


def test_format_1_is_migrated_whole_and_its_twin_codes_stay_different_people(tmp_path):
    format_1(tmp_path)
    with Store(tmp_path) as store, store.reading() as db:
        codes = dict(db.execute(select(Subject.id, Subject.code)).all())
        assert [codes[key] for key in "abcd"] == ["Ö01", "ö01 (3)", "Ö01 (4)", "ö01 (2)"]
        assert db.scalar(select(Pai.donor_id)) == "b"
        trail = db.scalars(select(Change).filter_by(subject_id="b")).one()
        assert (trail.before, trail.after, trail.number) == ("ö01", "ö01 (3)", 1)
        assert abs((datetime.now(UTC) - trail.created_at).total_seconds()) < 600
        assert [db.get(Change, field).number for field in ("label", "finger")] == [1, 2]
        assert [db.get(CaptureSession, f"s{key}").number for key in "abc"] == [1, 2, 3]
        assert db.execute(select(FacetCount.label, FacetCount.captures)).all() == [("bona_fide", 1)]
        assert counts.count(store, Filter(until=datetime(2026, 2, 1))).total == 1
        export, replay = db.get(Export, "e"), db.get(Replay, "r")
        assert (export.who, export.done, export.backup, export.holds_erased) == (
            "me",
            2,
            True,
            True,
        )
        assert (replay.error, db.scalar(select(ReplayResult.replay_id))) == ("why", "r")
        held = [erasure.preview(store, key).exports for key in ("a", "d", "late")]
        assert [[export.captures for export in each] for each in held] == [[1], [0], []]
        assert tiny.person(store, "S001").number == 4

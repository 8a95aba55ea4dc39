"""Checks all that a store keeps: the database, and the capture, model and calibration files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import exists, func, select
from sqlalchemy.exc import DatabaseError

from acquisition.archive.overlap import overlapped
from acquisition.storage import calibrations, database
from acquisition.storage.files import StoredFile, sha256
from acquisition.storage.store import DATABASE, Store
from acquisition.storage.tables import Capture, InstalledModel, Row
from pad.modelfile import ModelFile
from swirbox.errors import OutOfReach, some
from swirbox.progress import Track, untracked


@dataclass
class Findings:
    captures: int = 0
    problems: dict[str, str] = field(default_factory=dict)  # by the file's path


def verify(store: Store, track: Track = untracked) -> Findings:
    """Safe beside a running service: a file that comes or goes meanwhile is no problem."""
    findings = Findings(problems=_calibration_problems(store.root))
    name = str(store.root / DATABASE) if store.engine.name == "sqlite" else "the database"
    try:
        if faults := list(_database_faults(store)):
            findings.problems[name] = f"is damaged: {some(faults, 3)}"
        _check_captures(store, findings, track)
        _check_models(store, findings)
    except database.DamagedDatabase as error:
        findings.problems[name] = f"is damaged: {error.cause}"
    except DatabaseError as error:
        findings.problems[name] = f"is damaged: {error.orig}"
    return findings


def model_problem(path: Path, version: str) -> str | None:
    try:
        found = ModelFile.from_bytes(path.read_bytes()).version
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except ValueError as error:
        return f"is {error}"
    return None if found == version else f"holds another model, {found}"


def _calibration_problems(root: Path) -> dict[str, str]:
    found = calibrations.problems(root)
    return {str(root / calibrations.FOLDER): " ".join(found)} if found else {}


def _database_faults(store: Store) -> Iterator[str]:
    if store.engine.name == "sqlite":
        lines = database.pragma(store.engine, "integrity_check")
        yield from (" ".join(line.split()) for line in lines if line != "ok")
    # PostgreSQL takes a zeroed page for an empty one, so that only what refers to it tells.
    with store.reading() as db:
        for table in Row.metadata.sorted_tables:
            for key in table.foreign_keys:
                owner = key.column.table.alias().c[key.column.name]
                lost = key.parent.is_not(None), ~exists().where(owner == key.parent)
                if count := db.scalar(select(func.count()).select_from(table).where(*lost)):
                    yield f"{count} {table.name} refer to missing {key.column.table.name}"


def _check_captures(store: Store, findings: Findings, track: Track) -> None:
    unclaimed = store.files.stored() - store.files.unsettled()
    with store.reading() as db:
        kept = select(Capture.id, Capture.sha256).where(Capture.sha256.is_not(None))
        rows = db.execute(kept).all()
    findings.captures = len(rows)
    check = partial(_capture_problem, store)
    for path, problem in overlapped(check, track(rows, "Verifying")):
        unclaimed.discard(path)
        if problem:
            findings.problems[str(path)] = problem
    for path in filter(lambda path: path.is_file(), unclaimed):
        findings.problems[str(path)] = "belongs to no capture"


def _capture_problem(store: Store, row: Any) -> tuple[StoredFile, str | None]:
    path = store.files.path(row.id)
    try:
        return path, None if sha256(path) == row.sha256 else "does not match its checksum"
    except OutOfReach:
        raise
    except OSError as error:
        return path, f"cannot be read: {error.strerror}" if store.has_file(row.id) else None


def _check_models(store: Store, findings: Findings) -> None:
    with store.reading() as db:
        versions = db.scalars(select(InstalledModel.version)).all()
    for version in versions:
        if problem := model_problem(path := store.files.model(version), version):
            findings.problems[str(path)] = problem

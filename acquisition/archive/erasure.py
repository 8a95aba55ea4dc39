"""Erasing a subject: all that shows their finger, and every trace of it in the data directory."""

import re
import shutil
import uuid
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from acquisition.archive.exportfolder import erasure_mark
from acquisition.archive.exportformat import ExportHeld, Extent, ModelHeld
from acquisition.collection.subjects import captures_of
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Erasure,
    Export,
    ExportedCapture,
    InstalledModel,
    Pai,
    Replay,
    ReplayResult,
    Row,
    Score,
    Subject,
)
from pad.detector import MARK_BYTES, mark


def preview(store: Store, subject_id: str) -> Extent:
    with store.reading() as db:
        row_of(db, Subject, subject_id)
        captures = set(db.scalars(select(Capture.id).where(captures_of(subject_id))))
        return _extent(db, subject_id, _models(store, db, captures), _reports(store, captures))


def erase(store: Store, subject_id: str, who: str) -> Erasure:
    """One transaction decides it. After a crash, the next to open the store does the rest."""
    shown = preview(store, subject_id)  # slow, so not while writers wait
    _remove_reports(store, shown.reports)  # first: afterwards, nothing tells which held them
    # The files follow their rows when the outer block ends, which is after the commit.
    with ExitStack() as files, store.writing() as db:
        row_of(db, Subject, subject_id)
        receipt = Erasure(
            who=who,
            subject_sha256=erasure_mark(subject_id),
            report=_extent(db, subject_id, shown.models, shown.reports).model_dump(mode="json"),
        )
        ids = db.scalars(select(Capture.id).where(captures_of(subject_id))).all()
        confirm = files.enter_context(store.files.changing(*ids))
        _delete(db, subject_id)
        db.add(receipt)
        confirm(db)
    try:
        store.finish_erasures()
    except Unavailable as error:
        outcome = "the subject is erased, and the service will remove what is left when it can"
        raise Unavailable(error.server, error.cause, outcome) from None
    receipt.scrubbed = True
    return receipt


def receipts(store: Store) -> Sequence[Erasure]:
    with store.reading() as db:
        return db.scalars(select(Erasure).order_by(Erasure.created_at.desc())).all()


def _delete(db: Session, subject_id: str) -> None:
    # A capture or an instrument that was once put down to them by mistake says so in its trail.
    sessions = select(CaptureSession.id).filter_by(subject_id=subject_id)
    pais = select(Pai.id).filter_by(donor_id=subject_id)
    for value in Change.before, Change.after:
        theirs = (value == subject_id) | value.in_(sessions) | value.in_(pais)
        # The reason, which every field of that correction shares, may well give their code.
        for record in Change.capture_id, Change.pai_id:
            once_theirs = record.in_(select(record).where(theirs).correlate(None))
            db.execute(update(Change).where(once_theirs).values(reason=None))
        db.execute(update(Change).where(theirs).values({value: "erased"}))
    db.execute(delete(ReplayResult).where(_results_of(subject_id)))
    db.execute(delete(Capture).where(captures_of(subject_id)))
    db.execute(delete(CaptureSession).filter_by(subject_id=subject_id))
    db.execute(delete(Pai).filter_by(donor_id=subject_id))
    db.execute(delete(Subject).filter_by(id=subject_id))


def _results_of(subject_id: str) -> ColumnElement[bool]:
    """By their source, since an export may have been replayed before it was imported."""
    return ReplayResult.source_id.in_(select(Capture.id).where(captures_of(subject_id)))


def _extent(db: Session, subject_id: str, models: list[ModelHeld], reports: list[str]) -> Extent:
    def count(table: type[Row], *tests: ColumnElement[bool]) -> int:
        return db.execute(select(func.count()).select_from(table).where(*tests)).scalar_one()

    theirs = captures_of(subject_id)
    captures = select(Capture.id).where(theirs)
    sessions = select(CaptureSession.id).filter_by(subject_id=subject_id)
    exports = (
        select(Export.id, Export.path, Export.created_at, func.count().label("captures"))
        .join(ExportedCapture)
        .where(ExportedCapture.capture_id.in_(captures))
        .group_by(Export.id)
        .order_by(Export.created_at)
    )
    return Extent(
        sessions=count(CaptureSession, CaptureSession.subject_id == subject_id),
        captures=count(Capture, theirs),
        donated_captures=count(Capture, theirs, Capture.subject_id != subject_id),
        pais=count(Pai, Pai.donor_id == subject_id),
        scores=count(Score, Score.capture_id.in_(captures)),
        replays=count(Replay, Replay.session_id.in_(sessions)),
        replay_results=count(ReplayResult, _results_of(subject_id)),
        reports=reports,
        exports=[ExportHeld(**row) for row in db.execute(exports).mappings()],
        models=models,
    )


def _models(store: Store, db: Session, captures: set[str]) -> list[ModelHeld]:
    """The installed models that were fitted on any of the captures that go."""
    held = []
    for model in db.scalars(select(InstalledModel).order_by(InstalledModel.created_at)):
        seen = _seen(store.files.model(model.version))
        count = None if seen is None else len(seen.intersection(map(mark, captures)))
        if count != 0:
            held.append(ModelHeld(id=model.version, kind=model.card["kind"], captures=count))
    return held


def _reports(store: Store, captures: set[str]) -> list[str]:
    """The studies, finished or not, that scored any of the captures or fitted a model on one."""
    own = set(map(mark, captures))

    def holds(path: Path) -> bool:
        if path.suffix == ".model":
            return not own.isdisjoint(_seen(path) or ())
        if path.suffix in (".csv", ".json", ".html"):
            ids = re.findall(rb"[0-9a-f]{32}", path.read_bytes())
            return not captures.isdisjoint(map(bytes.decode, ids))
        return False

    folders = sorted(store.root.glob("reports/*/"))
    return [folder.name for folder in folders if any(map(holds, folder.rglob("*.*")))]


def _remove_reports(store: Store, names: list[str]) -> None:
    """Moved aside whole, so that the next erasure knows what a crash has left of them."""
    aside = store.root / "reports-to-erase"
    for name in names:
        aside.mkdir(mode=0o700, exist_ok=True)
        (store.root / "reports" / name).rename(aside / uuid.uuid4().hex)
    if aside.exists():
        shutil.rmtree(aside)


def _seen(path: Path) -> set[bytes] | None:
    """Without building the model, which can take seconds or need a plug-in that has gone."""
    try:
        with zipfile.ZipFile(path) as archive:
            return set(np.frombuffer(archive.read("seen.bin"), f"V{MARK_BYTES}").tolist())
    except (OSError, zipfile.BadZipFile):
        return None

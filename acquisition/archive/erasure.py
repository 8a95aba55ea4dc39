"""Erasing a subject or one capture, and every trace of it in the data directory."""

import re
import shutil
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, false, func, select, update
from sqlalchemy.orm import Session

from acquisition.archive.exportformat import ExportHeld, Extent, ModelHeld
from acquisition.archive.marks import capture_mark, count_among, subject_mark
from acquisition.collection import captures, erasedcodes, subjects
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store, full_disk_named, row_of
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Erasure,
    Export,
    InstalledModel,
    Job,
    Pai,
    Replay,
    ReplayResult,
    Row,
    Score,
    Subject,
)
from pad.modelfile import ModelFile, mark


@dataclass(frozen=True)
class _Target:
    """A subject, with all that shows their finger; or else one capture."""

    subject_id: str = ""
    capture_id: str = ""

    def require(self, db: Session) -> None:
        if self.subject_id:
            row_of(db, Subject, self.subject_id)
        else:
            captures.row(db, self.capture_id)

    def captures(self, *columns: Any) -> Select[Any]:
        theirs = subjects.captures_of(self.subject_id) if self.subject_id else false()
        return select(*columns or [Capture.id]).where(theirs | (Capture.id == self.capture_id))

    def sessions(self) -> Select[Any]:
        return select(CaptureSession.id).filter_by(subject_id=self.subject_id)

    def pais(self) -> Select[Any]:
        return select(Pai.id).filter_by(donor_id=self.subject_id)


def preview(store: Store, subject_id: str) -> Extent:
    return _preview(store, _Target(subject_id))


def preview_capture(store: Store, capture_id: str) -> Extent:
    return _preview(store, _Target(capture_id=capture_id))


def erase(store: Store, subject_id: str, who: str) -> Erasure:
    return _erase(store, _Target(subject_id), who)


def erase_capture(store: Store, capture_id: str, who: str) -> Erasure:
    return _erase(store, _Target(capture_id=capture_id), who)


def receipts(store: Store) -> Sequence[Erasure]:
    with store.reading() as db:
        return db.scalars(select(Erasure).order_by(Erasure.created_at.desc())).all()


def _preview(store: Store, target: _Target) -> Extent:
    with store.reading() as db:
        target.require(db)
        ids = set(db.scalars(target.captures()))
        return _extent(db, target, _models(store, db, ids), _reports(store, ids))


def _erase(store: Store, target: _Target, who: str) -> Erasure:
    """One transaction decides it. After a crash, the next to open the store does the rest."""
    store.make_room()
    shown = _preview(store, target)  # slow, so not while writers wait
    # The files follow their rows when the outer block ends, which is after the commit.
    with full_disk_named(), ExitStack() as files:
        key = erasedcodes.erasure_key(store)
        _remove_reports(store, shown.reports)  # first: afterwards, nothing tells which held them
        store.wait_for_no_capture()  # this one write grows with the number of captures
        with store.writing(background=True) as db:
            target.require(db)
            extent = _extent(db, target, shown.models, shown.reports)
            ids = db.scalars(target.captures()).all()
            receipt = Erasure(who=who, report=extent.model_dump(mode="json"))
            receipt.capture_marks = sorted(map(capture_mark, ids))
            if target.subject_id:
                receipt.subject_sha256 = subject_mark(target.subject_id)
                receipt.code_marks = erasedcodes.code_marks(db, target.subject_id, key)
            confirm = files.enter_context(store.files.changing(*ids))
            for held in extent.exports:
                db.get_one(Export, held.id).holds_erased = True
            _delete(db, target)
            db.add(receipt)
            confirm(db)
    try:
        store.finish_erasures()
    except Unavailable as error:
        outcome = "the data is erased, and the service will remove what is left when it can"
        raise Unavailable(error.server, error.cause, outcome) from None
    receipt.scrubbed = True
    return receipt


def _delete(db: Session, target: _Target) -> None:
    sessions, pais = target.sessions(), target.pais()
    # A capture or an instrument that was once put down to them by mistake says so in its trail.
    names_one = Change.field.in_(["subject_id", "session_id", "pai_id", "donor_id"])
    for value in Change.before, Change.after:
        theirs = names_one & ((value == target.subject_id) | value.in_(sessions) | value.in_(pais))
        # The reason, which every field of that correction shares, may well give their code.
        for record in Change.capture_id, Change.pai_id:
            once_theirs = record.in_(select(record).where(theirs).correlate(None))
            db.execute(update(Change).where(once_theirs).values(reason=None))
        db.execute(update(Change).where(theirs).values({value: "erased"}))
    # What an import or a rescoring reported may name them.
    reported = Job.kind.in_(["import", "rescore"]) & (Job.state != "running")
    replays = Replay.__table__.c
    replayed = Job.id.in_(select(replays.id).where(replays.session_id.in_(sessions)))
    db.execute(delete(Job).where(reported | replayed))
    # By their source, since an export may have been replayed before it was imported.
    db.execute(delete(ReplayResult).where(ReplayResult.source_id.in_(target.captures())))
    db.execute(delete(Capture).where(Capture.id.in_(target.captures())))
    db.execute(delete(CaptureSession).filter_by(subject_id=target.subject_id))
    db.execute(delete(Pai).filter_by(donor_id=target.subject_id))
    db.execute(delete(Subject).filter_by(id=target.subject_id))


def _extent(db: Session, target: _Target, models: list[ModelHeld], reports: list[str]) -> Extent:
    def count(table: type[Row], test: ColumnElement[bool]) -> int:
        return db.execute(select(func.count()).select_from(table).where(test)).scalar_one()

    going = db.execute(target.captures(Capture.number, Capture.subject_id)).all()
    donated = [row for row in going if target.subject_id not in ("", row.subject_id)]
    return Extent(
        sessions=count(CaptureSession, CaptureSession.subject_id == target.subject_id),
        captures=len(going),
        donated_captures=len(donated),
        pais=count(Pai, Pai.donor_id == target.subject_id),
        scores=count(Score, Score.capture_id.in_(target.captures())),
        replays=count(Replay, Replay.session_id.in_(target.sessions())),
        replay_results=count(ReplayResult, ReplayResult.source_id.in_(target.captures())),
        reports=reports,
        exports=_exports(db, target.subject_id, [row.number for row in going]),
        models=models,
    )


def _exports(db: Session, subject_id: str, numbers: list[int]) -> list[ExportHeld]:
    """Those that took the subject's own record, or any of the captures."""
    shown = (
        Export.id,
        Export.path,
        Export.created_at,
        Export.deleted_at.is_not(None).label("deleted"),
    )
    query = select(*shown, Export.captures, Export.subjects).where(Export.captures.is_not(None))
    held = []
    for row in db.execute(query.order_by(Export.created_at)).mappings():
        taken = count_among(row["captures"], numbers)
        if taken or mark(subject_id) in row["subjects"]:
            held.append(ExportHeld.model_validate({**row, "captures": taken}))
    return held


def _models(store: Store, db: Session, ids: set[str]) -> list[ModelHeld]:
    """The installed models that were fitted on any of the captures."""
    held = []
    for model in db.scalars(select(InstalledModel).order_by(InstalledModel.created_at)):
        if (count := _fitted_on(store.files.model(model.version), ids)) != 0:
            held.append(ModelHeld(id=model.version, kind=model.card["kind"], captures=count))
    return held


def _reports(store: Store, ids: set[str]) -> list[str]:
    """The studies, finished or not, that scored any of the captures or fitted a model on one."""

    def holds(path: Path) -> bool:
        if path.suffix == ".model":
            return bool(_fitted_on(path, ids))
        if path.suffix in (".csv", ".json", ".html"):
            named = re.findall(rb"[0-9a-f]{32}", path.read_bytes())
            return not ids.isdisjoint(map(bytes.decode, named))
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


def _fitted_on(model: Path, ids: set[str]) -> int | None:
    """On how many of the captures; none if its file cannot be read."""
    try:
        return sum(map(ModelFile.load(model).knows, ids))
    except (OSError, ValueError):
        return None

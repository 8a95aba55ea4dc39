"""Taking an export into a store: all of it, or nothing."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from sqlalchemy import func, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from acquisition.archive.exportfolder import BadExport, ExportFolder, Record, erasure_mark
from acquisition.archive.exportformat import TABLES
from acquisition.archive.exports import overlapped
from acquisition.capturefile import CaptureFile
from acquisition.collection.fields import Text
from acquisition.collection.trail import REFERENCE
from acquisition.scoring.models import Models
from acquisition.storage.files import capture_name
from acquisition.storage.store import Store, full_disk_named
from acquisition.storage.tables import Capture, Change, Erasure, Pai, ReplayResult, Row, Subject
from swirbox.errors import Conflict, some
from swirbox.progress import Track

BATCH = 1000
CODE: TypeAdapter[str] = TypeAdapter(Text)
# What a correction can change.
CORRECTED = {
    Subject: ("consent_form", "consent_given_on", "attributes"),
    Pai: ("species", "variation", "recipe", "donor_id"),
    Capture: (
        *("session_id", "subject_id", "site", "finger", "condition"),
        *("label", "pai_id", "species", "excluded"),
    ),
}


@dataclass
class ImportSummary:
    added: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # rows, by table
    corrected: int = 0  # were here already, and have since been corrected at the other site
    renamed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # the erased
    unusable_models: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # corrected at both sites; ours stands
    to_erase: list[str] = field(default_factory=list)  # subjects here whom the other site erased


def take_in(store: Store, export: ExportFolder, prefix: str, track: Track) -> ImportSummary:
    """`prefix` goes before each code that clashes with one in the store."""
    try:
        lock = FileLock(store.root / "import.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Conflict("busy", "another import into this store is under way") from None
    names = [name for name in export.sums if name.startswith(("captures/", "models/"))]
    with lock, full_disk_named():
        with store.reading() as db:
            files = _Merge(db, export, prefix).rehearse()
        with store.files.changing(*files) as confirm:
            for _ in overlapped(partial(_fetch, store, export, files), track(names, "Importing")):
                pass
            try:
                with store.writing() as db:
                    # Worked out again, as a subject may have been erased while the files came in.
                    report = _Merge(db, export, prefix).write(files)
                    confirm(db)
            except IntegrityError as error:
                raise BadExport(export.folder, f"its tables do not agree: {error.orig}") from None
    models = Models(store, load=False)
    known = {f"models/{row.version}.model" for row in models.listing()}
    for name in names:
        if name.startswith("models/") and name not in known:
            try:
                models.install((export.folder / name).read_bytes())
                report.added["models"] += 1
            except ValueError:  # such as a plug-in's that this site lacks
                report.unusable_models.append(name)
    return report


def _fetch(store: Store, export: ExportFolder, files: dict[str, bool], name: str) -> None:
    capture_id = name.rpartition("/")[2].removesuffix(".h5")
    if capture_id not in files or name != capture_name(capture_id):
        return export.verify(name)
    draft = store.files.draft(capture_id)
    export.verify(name, copy_to=draft)
    try:
        header = CaptureFile(draft).header
    except (OSError, KeyError, ValueError) as error:
        raise BadExport(export.folder, f"{name} is no capture file: {error}") from None
    if header.id != capture_id or (header.origin == "simulated") != files[capture_id]:
        raise BadExport(export.folder, f"{name} is not the capture that the tables describe")
    store.files.publish(capture_id)


class _Merge:
    """Rows are known by their ids, never by their codes."""

    def __init__(self, db: Session, export: ExportFolder, prefix: str) -> None:
        self.report = ImportSummary()
        self._db = db
        self._export = export
        self._prefix = prefix
        self._erased = set(db.scalars(select(Erasure.subject_sha256)))
        self._gone: set[str] = set()
        self._clashes: list[str] = []
        self._wanted: dict[str, bool] = {}
        self._frameless = set(db.scalars(select(Capture.id).where(Capture.sha256.is_(None))))
        self._codes = {t: set(db.scalars(select(func.lower(t.code)))) for t in (Subject, Pai)}
        ours, theirs = defaultdict(set), defaultdict(set)
        for change in db.execute(select(*Change.__table__.c)).mappings():
            ours[_about(change)].add(change["id"])
        for row in export.rows(Change):
            theirs[_about(row)].add(row["id"])
        # As in version control: a history that continues ours replaces it; a fork does not.
        self._ahead = {key for key in theirs if theirs[key] > ours[key]}
        self._forked = {k for k in theirs if theirs[k] - ours[k] and ours[k] - theirs[k]}

    def _rows(self) -> Iterator[tuple[type[Row], Record, bool]]:
        """Each row to write, and whether it is new. Raises at the end if any code clashes."""
        for table in TABLES:
            key = list(table.__table__.primary_key) if table is not Capture else [Capture.id]
            have = set(map(tuple, self._db.execute(select(*key))))
            references = [column.name for column in table.__table__.c if column.foreign_keys]
            for row in self._export.rows(table):
                is_new = tuple(row[column.name] for column in key) not in have
                if self._is_erased(table, row, references, is_new):
                    self._gone.add(row.get("id", ""))
                    self.report.left_out[table.__tablename__] += 1
                    continue
                if table is Capture and row["sha256"] and (is_new or row["id"] in self._frameless):
                    self._wanted[row["id"]] = row["simulated"]
                    if not is_new:  # it came from a backup in which its file was damaged
                        yield (
                            table,
                            {key: row[key] for key in ("id", "sha256", "size_bytes")},
                            False,
                        )
                if is_new and not (table is Change and _about(row) in self._forked):
                    self._adopt(table, row)
                    yield table, row, True
                elif table in CORRECTED and row["id"] in self._ahead:
                    yield table, {key: row[key] for key in ("id", *CORRECTED[table])}, False
            if self._clashes and table is Pai:
                raise Conflict(
                    "code_taken",
                    f"nothing was imported: other subjects or instruments here have the codes "
                    f"{some(self._clashes)}. Import with a prefix for those, or change them here.",
                )

    def rehearse(self) -> dict[str, bool]:
        """The captures whose files are wanted, each with whether it is simulated."""
        deque(self._rows(), maxlen=0)
        return self._wanted

    def write(self, fetched: dict[str, bool]) -> ImportSummary:
        rows = self._rows()
        while batch := list(islice(rows, BATCH)):
            for table in TABLES:
                if new := [row for t, row, is_new in batch if t is table and is_new]:
                    self._db.execute(insert(table.__table__), new)  # type: ignore[arg-type]
                    self.report.added[table.__tablename__] += len(new)
            for table, row, is_new in batch:
                if not is_new:
                    self._db.execute(update(table).filter_by(id=row["id"]).values(row))
                    self.report.corrected += 1
        if self._wanted.keys() - fetched.keys():
            raise Conflict("busy", "the store changed meanwhile: import again")
        # What was replayed from this export must now be erased with its capture.
        untied = ReplayResult.capture_id.is_(None), ReplayResult.source_id.in_(select(Capture.id))
        self._db.execute(
            update(ReplayResult).where(*untied).values(capture_id=ReplayResult.source_id)
        )
        self.report.conflicts = sorted(self._forked)
        theirs = {row["subject_sha256"] for row in self._export.rows(Erasure)}
        subjects = self._db.execute(select(Subject.id, Subject.code))
        self.report.to_erase = [code for key, code in subjects if erasure_mark(key) in theirs]
        return self.report

    def _is_erased(self, table: type[Row], row: Record, references: list[str], new: bool) -> bool:
        if table is Subject:
            return new and erasure_mark(row["id"]) in self._erased
        return any(row.get(name) and row[name] in self._gone for name in references)

    def _adopt(self, table: Any, row: Record) -> None:
        if table is Capture:
            row["origin"] = "imported"
        elif table in self._codes:
            code, taken = row["code"], self._codes[table]
            if code.lower() in taken:
                row["code"] = self.report.renamed[code] = CODE.validate_python(self._prefix + code)
                if row["code"].lower() in taken:
                    self._clashes.append(row["code"])
            taken.add(row["code"].lower())


def _about(change: Any) -> str:
    return next((change[name] for name in REFERENCE.values() if change[name]), "")

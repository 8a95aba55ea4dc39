"""Bringing an export's rows into a store's tables. Rows are known by their ids, never by codes."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from acquisition.archive.exportfolder import BadExport, ExportFolder, Record
from acquisition.archive.exportformat import TABLES
from acquisition.archive.marks import Erased, capture_mark, subject_mark
from acquisition.collection.attributes import identifying
from acquisition.collection.fields import plain
from acquisition.collection.trail import REFERENCE
from acquisition.storage.files import Confirm
from acquisition.storage.store import Store
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Erasure,
    Pai,
    ReplayResult,
    Subject,
)
from swirbox.codes import code_key, free_code
from swirbox.errors import Conflict, some
from swirbox.progress import Track

BATCH = 250  # rows in one transaction, for which a capture's commit may have to wait
FILE = "sha256", "crc32", "size_bytes"
# What a correction can change.
CORRECTED: dict[Any, tuple[str, ...]] = {
    Subject: (
        *("consent_form", "consent_given_on", "consent_expires_on", "consent_may_share"),
        "attributes",
    ),
    Pai: ("species", "variation", "recipe", "donor_id"),
    Capture: (
        *("session_id", "subject_id", "site", "finger", "condition", "label"),
        *("pai_id", "species", "step", "excluded", "reviewed"),
    ),
}

Batch = list[tuple[Any, Record]]


@dataclass
class ImportSummary:
    added: Counter[str] = field(default_factory=Counter)  # rows, by table
    corrected: int = 0  # were here already, and have since been corrected at the other site
    repaired: int = 0  # files that were damaged or missing here
    renamed: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # as they have been erased here
    dropped_attributes: list[str] = field(default_factory=list)  # they would identify a person
    expired_subjects: int = 0  # whom the backup lacks, as their consent had expired
    unusable_models: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # corrected at both sites; ours stands
    to_erase: list[str] = field(default_factory=list)  # subjects here whom the other site erased
    to_delete: list[str] = field(default_factory=list)  # and single captures


class Merge:
    """A rehearsal finds all that is wrong with the rows. The same steps then write them.

    Each batch is decided in its own transaction, so it follows what others have done meanwhile.
    """

    def __init__(self, store: Store, export: ExportFolder, prefix: str, track: Track) -> None:
        self._store = store
        self._export = export
        self._prefix = prefix
        self._wanted: dict[str, Record] = {}
        self._held: dict[str, Record] = {}
        self._trails: dict[str, list[str]] = defaultdict(list)  # each record's changes, in order
        codes: dict[Any, list[tuple[datetime, str, str]]] = {Subject: [], Pai: []}
        order = []
        for batch in self._batches([Subject, Pai, Change], track, "Reading"):
            for table, row in batch:
                if table is Change:
                    order.append((row["created_at"], row["field"], row["id"], _about(row)))
                else:
                    codes[table].append((row["created_at"], row["id"], row["code"]))
        for *_, change_id, record in sorted(order):
            self._trails[record].append(change_id)
        self._twins = _twins(codes[Subject]) | _twins(codes[Pai])
        self._keys = {table: {code_key(row[2]) for row in rows} for table, rows in codes.items()}

    def rehearse(self, track: Track) -> tuple[dict[str, Record], dict[str, Record]]:
        """What is said of each capture's file: of those that the store lacks, and of the rest."""
        self._begin(writing=False)
        for batch in self._batches(TABLES, track, "Checking"):
            with self._store.reading() as db:
                self._take(db, batch)
        self._require_no_clashes()
        return self._wanted, self._held

    def write(self, fetched: Collection[str], confirm: Confirm, track: Track) -> ImportSummary:
        self._begin(writing=True)
        for batch in self._batches(TABLES, track, "Adding"):
            with self._store.writing(background=True) as db:
                self._wanted = {}
                self._take(db, batch)
                self._require_no_clashes()
                if any(capture_id not in fetched for capture_id in self._wanted):
                    raise Conflict("busy", "the store changed meanwhile: import again")
                confirm(db, self._wanted)
        self._report.conflicts = sorted(self._forked)
        self._report.dropped_attributes = sorted(self._dropped)
        self._name_those_to_erase()
        return self._report

    def _begin(self, writing: bool) -> None:
        self._writing = writing
        self._report = ImportSummary(expired_subjects=self._export.manifest.withheld_subjects)
        self._seen: dict[str, set[Any]] = defaultdict(set)  # the keys so far, by table
        self._gone: set[str] = set()
        self._forked: set[str] = set()
        self._dropped: set[str] = set()
        self._clashes: list[str] = []
        with self._store.reading() as db:
            self._erased = Erased(db)

    def _batches(self, tables: Iterable[Any], track: Track, label: str) -> Iterator[Batch]:
        rows = ((table, row) for table in tables for row in self._export.rows(table))
        steps = track(range(sum(map(self._export.count, tables))), label)
        tracked = (row for _, row in zip(steps, rows, strict=False))
        while batch := list(islice(tracked, BATCH)):
            yield batch

    def _take(self, db: Session, batch: Batch) -> None:
        for table, pairs in groupby(batch, itemgetter(0)):
            rows = [row for _, row in pairs]
            here = _present(db, table, rows)
            rows = self._without_the_erased(db, table, rows, here)
            for row in rows if table in (Subject, Change) else ():
                self._drop_identifying(row)
            new = [row for row in rows if _key(table, row) not in here]
            if table is Capture:
                _follow_sessions(db, rows)
            if table in CORRECTED:
                self._correct(db, table, [row for row in rows if row["id"] in here])
            if table in self._keys:
                self._give_codes(db, table, new)
            elif table is CaptureSession and self._writing:
                self._move_sessions(db, rows)
            elif table is Capture:
                self._adopt_captures(db, rows, new)
            elif table is Change:
                new = [row for row in new if _about(row) not in self._forked]
                for row in new:  # format 1 has no numbers
                    row["number"] = row["number"] or self._trails[_about(row)].index(row["id"]) + 1
            if new and self._writing:
                self._insert(db, table, new)

    def _without_the_erased(
        self, db: Session, table: Any, rows: list[Record], here: Collection[Any]
    ) -> list[Record]:
        absent = {}  # for each column, the values that refer to nothing
        for reference in table.__table__.foreign_keys:
            name, owner = reference.parent.name, reference.column
            values = {row.get(name) for row in rows} - {None}
            if not self._writing:  # then the export's own rows are as good as here
                values -= values & self._seen[owner.table.name]
            if values:
                absent[name] = values - set(db.scalars(select(owner).where(owner.in_(values))))
        kept, seen = [], self._seen[table.__tablename__]
        is_erased = {Subject: self._erased.subject, Capture: self._erased.capture}.get(table)
        for row in rows:
            key, lost = _key(table, row), {row[n] for n in absent if row[n] in absent[n]}
            if not self._writing and (key in seen or lost - self._gone):
                why = "is there twice" if key in seen else "refers to nothing"
                said = f"its tables do not agree: {key!s:.80} in {table.__tablename__} {why}"
                raise BadExport(self._export.folder, said)
            if lost or (is_erased and key not in here and is_erased(key)):
                self._gone.add(key)
                self._report.left_out[table.__tablename__] += 1
            else:
                seen.add(key)
                kept.append(row)
        return kept

    def _drop_identifying(self, row: Record) -> None:
        def anonymous(attributes: Record) -> Record:
            dropped = {name for name, value in attributes.items() if identifying(name, value)}
            self._dropped |= dropped
            return {name: value for name, value in attributes.items() if name not in dropped}

        if "attributes" in row:
            row["attributes"] = anonymous(row["attributes"])
        elif row["field"] == "attributes":
            for when in "before", "after":
                try:
                    row[when] = json.dumps(anonymous(json.loads(row[when])), ensure_ascii=False)
                except (AttributeError, TypeError, ValueError):  # it holds no attributes
                    row[when] = None

    def _correct(self, db: Session, table: Any, rows: list[Record]) -> None:
        """As in version control: a history that continues ours replaces it; a fork does not."""
        rows = [row for row in rows if row["id"] in self._trails]
        about, trails = getattr(Change, REFERENCE[table]), defaultdict(set)
        ids = [row["id"] for row in rows]
        for record, change_id in db.execute(select(about, Change.id).where(about.in_(ids))):
            trails[record].add(change_id)
        for row in rows:
            theirs = set(self._trails[row["id"]])
            ours = trails[row["id"]] - ({_twin_change_id(row["id"])} - theirs)
            if theirs - ours and ours - theirs:
                self._forked.add(row["id"])
            elif theirs > ours and self._writing:
                values = {name: row[name] for name in CORRECTED[table]}
                db.execute(update(table.__table__).filter_by(id=row["id"]).values(values))
                self._report.corrected += 1

    def _give_codes(self, db: Session, table: Any, new: list[Record]) -> None:
        def taken(codes: Iterable[str]) -> set[str]:
            query = select(table.code_key).where(table.code_key.in_(list(map(code_key, codes))))
            return set(db.scalars(query))

        codes = [self._twins.get(row["id"]) or row["code"] for row in new]
        clashing = taken(codes)
        for row, code in zip(new, codes, strict=True):
            if code_key(code) in clashing:
                code = plain(self._prefix + code)
                if taken([code]) or code_key(code) in self._keys[table]:
                    self._clashes.append(code)
            if code != row["code"]:
                self._report.renamed[row["code"]] = code
            row["former_code"], row["code"] = row["code"], code

    def _require_no_clashes(self) -> None:
        if self._clashes:
            raise Conflict(
                "code_taken",
                f"other subjects or instruments have the codes {some(self._clashes)}. "
                "Import with a prefix for those, or change them here.",
            )

    def _move_sessions(self, db: Session, rows: list[Record]) -> None:
        """To the subject that the export says, unless it has missed a move that was made here."""
        ours = _pairs(db, CaptureSession.id, CaptureSession.subject_id, [r["id"] for r in rows])
        for session_id, subject_id in map(itemgetter("id", "subject_id"), rows):
            if ours.get(session_id, subject_id) == subject_id:
                continue
            moves = select(Change.capture_id, Change.id).filter_by(field="subject_id").join(Capture)
            moves = moves.filter_by(session_id=session_id)
            if all(move in self._trails.get(key or "", ()) for key, move in db.execute(moves)):
                db.get_one(CaptureSession, session_id).subject_id = subject_id
                captures = update(Capture).filter_by(session_id=session_id)
                db.execute(captures.values(subject_id=subject_id))

    def _adopt_captures(self, db: Session, rows: list[Record], new: list[Record]) -> None:
        ids = [row["id"] for row in rows]
        ours = _pairs(db, Capture.id, Capture.sha256, ids)
        for row in rows:
            said = {name: row[name] for name in ("simulated", "crc32", "size_bytes")}
            if row["sha256"] and row["sha256"] == ours.get(row["id"]):
                self._held[row["id"]] = said
            elif row["sha256"] and not ours.get(row["id"]):
                self._wanted[row["id"]] = said
                if row["id"] in ours and self._writing:  # it came from a backup without its file
                    file = {name: row[name] for name in FILE}
                    db.execute(update(Capture).filter_by(id=row["id"]).values(file))
                    self._report.repaired += 1
        for row in new:
            row["origin"] = "imported"

    def _insert(self, db: Session, table: Any, new: list[Record]) -> None:
        former = {row["id"]: row.pop("former_code") for row in new if "former_code" in row}
        db.execute(insert(table.__table__), new)
        self._report.added[table.__tablename__] += len(new)
        for twin in former.keys() & self._twins.keys():
            change = Change(
                id=_twin_change_id(twin),
                created_at=datetime.now(UTC),
                number=len(self._trails.get(twin, ())) + 1,
                who="upgrade",
                field="code",
                before=former[twin],
                after=self._twins[twin],
                reason="its code read the same as another's",
                **{REFERENCE[table]: twin},
            )
            db.add(change)
        if table is Capture:  # what was replayed from this export must now be erased with it
            replayed = ReplayResult.source_id.in_([row["id"] for row in new])
            db.execute(
                update(ReplayResult).where(replayed).values(capture_id=ReplayResult.source_id)
            )

    def _name_those_to_erase(self) -> None:
        receipts = list(self._export.rows(Erasure))
        people = {row["subject_sha256"] for row in receipts} - {None}
        singles = {m for row in receipts if not row["subject_sha256"] for m in row["capture_marks"]}
        with self._store.reading() as db:
            for key, code in db.execute(select(Subject.id, Subject.code)) if people else ():
                if subject_mark(key) in people:
                    self._report.to_erase.append(code)
            ids = select(Capture.id).execution_options(yield_per=BATCH)
            for key in db.scalars(ids) if singles else ():
                if capture_mark(key) in singles:
                    self._report.to_delete.append(key)


def _key(table: Any, row: Record) -> Any:
    return itemgetter(*_key_names(table))(row)


def _key_names(table: Any) -> Sequence[str]:
    return ["id"] if table is Capture else table.__table__.primary_key.columns.keys()


def _present(db: Session, table: Any, rows: list[Record]) -> set[Any]:
    """The keys of at least those that the store has already."""
    first, *rest = (table.__table__.c[name] for name in _key_names(table))
    found = db.execute(select(first, *rest).where(first.in_({row[first.name] for row in rows})))
    return set(map(tuple, found)) if rest else set(found.scalars())


def _pairs(db: Session, key: Any, value: Any, keys: Collection[Any]) -> dict[Any, Any]:
    return {row[0]: row[1] for row in db.execute(select(key, value).where(key.in_(keys)))}


def _follow_sessions(db: Session, captures: list[Record]) -> None:
    """A capture's subject is its session's, and that may have been moved here."""
    sessions = {row["session_id"] for row in captures}
    subjects = _pairs(db, CaptureSession.id, CaptureSession.subject_id, sessions)
    for row in captures:
        row["subject_id"] = subjects.get(row["session_id"])


def _twins(codes: list[tuple[datetime, str, str]]) -> dict[str, str]:
    """Format 1 let two codes read the same. As in a store's migration, the younger gives way."""
    taken, seen, twins = {code_key(code) for *_, code in codes}, set(), {}
    for _, row_id, code in sorted(codes):
        if code_key(code) in seen:
            twins[row_id] = free_code(code, taken)
            taken.add(code_key(twins[row_id]))
        seen.add(code_key(code))
    return twins


def _twin_change_id(row_id: str) -> str:
    """The same wherever that code is changed, so that the sites' trails still agree."""
    return hashlib.sha256(f"twin {row_id}".encode()).hexdigest()[:32]


def _about(change: Record) -> str:
    return next((change[name] for name in REFERENCE.values() if change[name]), "")

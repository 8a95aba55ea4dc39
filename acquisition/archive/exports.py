"""Writing a selection of captures, or a whole store, into a self-contained folder."""

import json
import shutil
import tarfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Select, func, insert, literal, select, update
from sqlalchemy.orm import Session

from acquisition.archive import exportfolder
from acquisition.archive.exportfolder import MANIFEST, SUMS, private, table_name
from acquisition.archive.exportformat import TABLES, Manifest
from acquisition.archive.jobs import recorded
from acquisition.collection.captures import Filter
from acquisition.scoring.models import Models
from acquisition.storage.files import capture_name, sha256, sync
from acquisition.storage.store import Store, full_disk_named, row_of
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Erasure,
    Export,
    ExportedCapture,
    LabSpecies,
    Pai,
    Row,
    Score,
    SessionStep,
    Subject,
)
from swirbox.errors import Conflict, Refusal
from swirbox.progress import Track

BLOCK_BYTES = 1 << 20
COPIERS = 4  # so that hashing, writing and waiting for the disk overlap

T = TypeVar("T")
R = TypeVar("R")


def begin(
    store: Store, which: Filter, folder: Path, who: str, export_id: str | None = None
) -> Export:
    """Settle what goes out, and record that first, so that an erasure can name this export."""
    folder = folder.resolve()
    if folder.is_relative_to(store.root.resolve()):
        message = "an export inside the data directory would outlast an erasure there"
        raise Refusal("bad_destination", f"{message}: choose another folder")
    if folder.exists() and any(folder.iterdir()):
        raise Conflict("not_empty", f"{folder} is not empty")
    with store.writing() as db:
        db.add(row := Export(id=export_id, path=str(folder), who=who, station=store.station))
        db.flush()
        # A kiosk's captures would escape their retention.
        chosen = which.query(literal(row.id), Capture.id).where(
            ~Capture.kiosk, Capture.origin != "replay"
        )
        db.execute(insert(ExportedCapture).from_select(["export_id", "capture_id"], chosen))
        row.total = _still_stored(db, row)
        if _selection(which) and not row.total:
            raise Refusal("nothing_selected", "no capture that may be exported matches")
    return row


def write(store: Store, row: Export, which: Filter, track: Track) -> Manifest:
    """The checksums get their name last of all, so a folder that has them is whole."""
    folder = Path(row.path)
    with recorded(store, row, track) as saving, full_disk_named():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "tables").mkdir(mode=0o700)  # fails if another export has come first
        try:
            (folder / "captures").mkdir(mode=0o700)
            manifest = _fill(store, row, _selection(which), saving)
            for part in filter(Path.is_dir, [*folder.glob("captures/*"), *folder.iterdir()]):
                sync(part)
            (folder / "unfinished").rename(folder / SUMS)
            sync(folder)
            sync(folder.parent)
        except BaseException:
            for name in SUMS, "unfinished", MANIFEST:
                (folder / name).unlink(missing_ok=True)
            for name in "captures", "models", "tables":
                shutil.rmtree(folder / name, ignore_errors=True)
            raise
        if manifest.damaged:
            row.error = (
                f"{len(manifest.damaged)} damaged capture file(s) are left out, which "
                f"{MANIFEST} lists. Run `swirbox verify`."
            )
    return manifest


def get(store: Store, export_id: str) -> Export:
    with store.reading() as db:
        return row_of(db, Export, export_id)


def latest(store: Store, limit: int) -> Sequence[Export]:
    with store.reading() as db:
        return db.scalars(select(Export).order_by(Export.created_at.desc()).limit(limit)).all()


def holds_erased(store: Store, row: Export) -> bool:
    with store.reading() as db:
        return _still_stored(db, row) < row.total


def archive(folder: Path) -> Iterator[bytes]:
    """The folder as a tar stream. The checksums come last, so a part never passes for the whole."""
    with (folder / SUMS).open() as sums:
        for line in sums:
            yield from _member(folder, line.split()[1])
    yield from _member(folder, SUMS)
    yield bytes(2 * tarfile.BLOCKSIZE)


def overlapped(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on a few threads, which reads no further ahead than they can use."""
    with ThreadPoolExecutor(COPIERS, "copy") as pool:
        window: deque[Future[R]] = deque()
        for item in items:
            window.append(pool.submit(work, item))
            if len(window) > COPIERS:
                yield window.popleft().result()
        for future in window:
            yield future.result()


def _fill(store: Store, row: Export, selection: dict[str, Any], track: Track) -> Manifest:
    folder = Path(row.path)
    queries = _queries(row.id, whole=not selection)
    with store.reading() as db:
        # Backwards, so that whatever a row refers to is there, whatever is added meanwhile.
        for table in reversed(TABLES):
            with open(folder / table_name(table), "wb", opener=private) as file:
                for record in db.execute(queries[table].execution_options(yield_per=500)):
                    file.write(exportfolder.line_of(record._asdict()))
    origins: set[Any] = set()
    damaged, size_bytes = [], 0
    with open(folder / "unfinished", "w", opener=private) as sums:
        with (
            (folder / table_name(Capture)).open() as lines,
            closing(overlapped(partial(_copy, store, folder), map(json.loads, lines))) as copied,  # type: ignore[type-var]
        ):
            for _, (capture, whole) in zip(
                track(range(row.total), "Exporting"), copied, strict=False
            ):
                origins.add("simulated" if capture["simulated"] else capture["origin"])
                if not whole:
                    damaged.append(capture["id"])
                elif capture["sha256"]:
                    size_bytes += capture["size_bytes"]
                    sums.write(f"{capture['sha256']}  {capture_name(capture['id'])}\n")
        names = [*map(table_name, TABLES), MANIFEST]
        for path in () if selection else Models(store, load=False).files():
            (folder / "models").mkdir(mode=0o700, exist_ok=True)
            names.append(f"models/{path.name}")
            exportfolder.copy(path, folder / names[-1])
        manifest = Manifest(
            id=row.id,
            created_at=row.created_at,
            selection=selection,
            captures=row.total,
            origins=sorted(origins),
            damaged=damaged,
        )
        with open(folder / MANIFEST, "w", opener=private) as text:
            text.write(manifest.model_dump_json(indent=2))
        for name in names:
            sync(folder / name)
            sums.write(f"{sha256(folder / name)}  {name}\n")
    sync(folder / "unfinished")
    with store.writing() as db:
        if _still_stored(db, row) != row.total:
            raise Conflict("erased_meanwhile", "a subject was erased meanwhile: export again")
        db.execute(update(Export).filter_by(id=row.id).values(size_bytes=size_bytes))
    return manifest


def _copy(store: Store, folder: Path, capture: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """Checked on the way: a backup of a damaged file is no backup."""
    if not capture["sha256"]:
        return capture, True
    target = folder / capture_name(capture["id"])
    target.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        crc = exportfolder.copy(store.files.path(capture["id"]), target)
        whole = crc == capture["crc32"] or sha256(target) == capture["sha256"]
    except FileNotFoundError:
        whole = False
    sync(target) if whole else target.unlink(missing_ok=True)
    return capture, whole


def _queries(export_id: str, whole: bool) -> dict[type[Row], Select[Any]]:
    """The chosen captures, with all that they refer to and all that is said of them."""
    captures = select(ExportedCapture.capture_id).filter_by(export_id=export_id)

    def of_captures(column: Any) -> Select[Any]:
        return select(column).where(Capture.id.in_(captures))

    sessions = of_captures(Capture.session_id)
    pais = of_captures(Capture.pai_id).union(
        select(SessionStep.pai_id).where(SessionStep.session_id.in_(sessions))
    )
    subjects = of_captures(Capture.subject_id).union(select(Pai.donor_id).where(Pai.id.in_(pais)))
    about_people = Change.subject_id.in_(subjects) | Change.pai_id.in_(pais)
    tests: dict[type[Row], Any] = {
        Capture: Capture.id.in_(captures),
        Score: Score.capture_id.in_(captures),
        Change: Change.capture_id.in_(captures)
        | (Change.capture_id.is_(None) if whole else about_people),
    }
    if not whole:
        tests |= {
            Erasure: literal(False),
            LabSpecies: LabSpecies.name.in_(select(Pai.species).where(Pai.id.in_(pais))),
            Subject: Subject.id.in_(subjects),
            Pai: Pai.id.in_(pais),
            CaptureSession: CaptureSession.id.in_(sessions),
            SessionStep: SessionStep.session_id.in_(sessions),
        }
    queries: dict[type[Row], Select[Any]] = {
        table: select(*exportfolder.columns(table)).where(tests.get(table, literal(True)))
        for table in TABLES
    }
    queries[Capture] = queries[Capture].order_by(Capture.number)
    return queries


def _still_stored(db: Session, row: Export) -> int:
    return db.scalar(select(func.count()).where(ExportedCapture.export_id == row.id)) or 0


def _selection(which: Filter) -> dict[str, Any]:
    return which.model_dump(mode="json", exclude_none=True, include=set(Filter.model_fields))


def _member(folder: Path, name: str) -> Iterator[bytes]:
    with (folder / name).open("rb") as file:
        status = (folder / name).stat()
        info = tarfile.TarInfo(f"{folder.name}/{name}")
        info.size, info.mtime, info.mode = status.st_size, int(status.st_mtime), 0o600
        yield info.tobuf()
        yield from iter(partial(file.read, BLOCK_BYTES), b"")
    yield bytes(-info.size % tarfile.BLOCKSIZE)

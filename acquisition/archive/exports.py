"""Writing a selection of captures, or a whole store, into a self-contained folder."""

import errno
import json
import shutil
import tarfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import func, or_, select, tuple_
from sqlalchemy.orm import Session

from acquisition.archive import exportfolder
from acquisition.archive.exportfolder import MANIFEST, SUMS, private, table_name
from acquisition.archive.exportformat import TABLES, Manifest, columns
from acquisition.archive.marks import Erased, pack_numbers
from acquisition.archive.overlap import overlapped
from acquisition.archive.selection import Contents, Scope, Selection, Withheld, reasons_to_withhold
from acquisition.archive.verify import model_problem
from acquisition.storage.files import (
    BLOCK_BYTES,
    ERASURE_KEYS,
    capture_name,
    erasure_key_name,
    sha256,
    sync,
)
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Erasure,
    Export,
    InstalledModel,
    Subject,
)
from pad.modelfile import ModelFile, mark
from swirbox.errors import Conflict, NotFound, Refusal
from swirbox.origin import Origin
from swirbox.progress import Track


class LeftOut(Withheld):
    damaged_captures: int
    damaged_models: list[str]


def preview(store: Store, selection: Selection) -> Contents:
    with store.reading() as db:
        return Scope(db, selection).contents()


def begin(store: Store, contents: Contents, folder: Path, who: str, named: bool = True) -> Export:
    """Its job. Unless the folder is `named` already, the export gets one within it."""
    export_id = uuid.uuid4().hex
    folder = folder.resolve() if named else folder.resolve() / export_id
    if folder.is_relative_to(store.root.resolve()):
        message = "an export inside the data directory would outlast an erasure there"
        raise Refusal("bad_destination", f"{message}: choose another folder")
    if folder.exists() and any(folder.iterdir()):
        raise Conflict("not_empty", f"{folder} is not empty")
    if not (contents.backup or contents.captures):
        said = ["no capture that may be exported matches.", *contents.notes]
        raise Refusal("nothing_selected", " ".join(said))
    free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents]))).free
    if free < contents.size_bytes:
        needed = f"{contents.size_bytes / 1e6:.0f} MB, and {folder} has {free / 1e6:.0f} MB"
        raise Refusal("no_room", f"the export needs {needed} free")
    return Export(
        id=export_id, path=str(folder), who=who, total=contents.captures, backup=contents.backup
    )


def write(store: Store, row: Export, selection: Selection, track: Track) -> LeftOut:
    """The checksums get their name last of all, so a folder that has them is whole."""
    folder = Path(row.path)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "tables").mkdir(mode=0o700)  # fails if another export has come first
    try:
        (folder / "captures").mkdir(mode=0o700)
        manifest = _fill(store, row, selection, track)
        for part in filter(Path.is_dir, [*folder.glob("captures/*"), *folder.iterdir()]):
            sync(part)
        (folder / "unfinished").rename(folder / SUMS)
        sync(folder)
        sync(folder.parent)
    except BaseException:
        for name in SUMS, "unfinished", MANIFEST:
            (folder / name).unlink(missing_ok=True)
        for name in "captures", "models", "tables", ERASURE_KEYS:
            shutil.rmtree(folder / name, ignore_errors=True)
        with store.writing() as db:  # so that no erasure names it
            stored = db.get_one(Export, row.id)
            stored.captures, stored.subjects, stored.holds_erased = None, None, False
        raise
    if damaged := len(manifest.damaged) + len(manifest.damaged_models):
        row.error = (
            f"{damaged} damaged file(s) are left out, which {MANIFEST} lists. Run `swirbox verify`."
        )
    return LeftOut(damaged_captures=len(manifest.damaged), **manifest.model_dump())


def page(store: Store, after: str | None, limit: int) -> tuple[Sequence[Export], str | None]:
    """Newest first, and the `after` of the next page if there is one."""
    query = select(Export).order_by(Export.created_at.desc(), Export.id.desc()).limit(limit + 1)
    with store.reading() as db:
        if after:
            last = row_of(db, Export, after)
            query = query.where(tuple_(Export.created_at, Export.id) < (last.created_at, last.id))
        rows = db.scalars(query).all()
    return rows[:limit], rows[limit - 1].id if len(rows) > limit else None


def delete(store: Store, export_id: str, within: Path) -> None:
    """The record stays, as copies may. Only a folder `within` that one is ours to remove."""
    row = store.get(Export, export_id)
    if row.state == "running":
        raise Conflict("busy", "this export is being written: cancel its job")
    if row.deleted_at:
        raise NotFound("folder", "of this export any more")
    if (folder := within / row.id).is_dir():
        shutil.rmtree(folder)
    elif row.station != store.station or exportfolder.is_export(Path(row.path)):
        where = "" if row.station == store.station else ", at the station that wrote it"
        raise Conflict("elsewhere", f"remove {row.path} first{where}")
    store.make_room()
    with store.writing() as db:
        db.get_one(Export, export_id).deleted_at = datetime.now(UTC)


def require_consent(store: Store, export_id: str) -> None:
    """Consent may have ended since it was written."""
    with store.reading() as db:
        row = row_of(db, Export, export_id)
        ended = select(Subject.id).where(or_(*reasons_to_withhold(db, row.backup).values()))
        if any(mark(subject_id) in (row.subjects or b"") for subject_id in db.scalars(ended)):
            raise Conflict("no_consent", "someone's consent no longer covers this: export again")


def archive(folder: Path) -> Iterator[bytes]:
    """The folder as a tar stream. The checksums come last, so a part never passes for the whole."""
    with (folder / SUMS).open() as sums:
        for line in sums:
            yield from _member(folder, line.split()[1])
    yield from _member(folder, SUMS)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _fill(store: Store, row: Export, selection: Selection, track: Track) -> Manifest:
    folder = Path(row.path)
    while True:
        with store.reading() as db:
            scope = Scope(db, selection)
            if _record(store, db, row, scope):
                contents = scope.contents()
                _write_tables(db, folder, scope, track)
                break
    manifest = Manifest(
        id=row.id,
        created_at=row.created_at,
        selection=selection.given,
        captures=contents.captures,
        origins=[],
        damaged=[],
        withheld=contents.withheld,
        withheld_subjects=contents.withheld_subjects,
    )
    size_bytes = 0
    with open(folder / "unfinished", "w", opener=private) as sums:
        with (
            (folder / table_name(Capture)).open() as lines,
            closing(overlapped(partial(_copy, store, folder), map(json.loads, lines))) as copied,
        ):
            steps = track(range(contents.captures), "Exporting")
            for _, (capture, whole) in zip(steps, copied, strict=True):
                origin: Origin = "simulated" if capture["simulated"] else capture["origin"]
                manifest.origins = sorted({*manifest.origins, origin})
                if not whole:
                    manifest.damaged.append(capture["id"])
                elif capture["sha256"]:
                    size_bytes += capture["size_bytes"]
                    sums.write(f"{capture['sha256']}  {capture_name(capture['id'])}\n")
        others = _only_in_a_backup(store, manifest) if scope.backup else ()
        names = [_put(folder, name, data) for name, data in others]
        names.append(_put(folder, MANIFEST, manifest.model_dump_json(indent=2).encode()))
        for name in *map(table_name, TABLES), *names:
            sync(folder / name)
            sums.write(f"{sha256(folder / name)}  {name}\n")
    sync(folder / "unfinished")
    with store.writing() as db:
        if (stored := db.get_one(Export, row.id)).holds_erased:
            raise Conflict("erased_meanwhile", "something in it was erased meanwhile: export again")
        stored.size_bytes = size_bytes
    return manifest


def _record(store: Store, seen: Session, row: Export, scope: Scope) -> bool:
    """Note what goes out before it does. False if an erasure has come since `seen` began."""
    numbers = seen.scalars(scope.query(Capture, Capture.number).execution_options(yield_per=1000))
    captures = pack_numbers(numbers)
    subjects = b"".join(map(mark, seen.scalars(scope.query(Subject, Subject.id))))
    receipts = select(func.count(Erasure.id))
    with store.writing(background=True) as db:
        stored = db.get_one(Export, row.id)
        stored.captures, stored.subjects = captures, subjects
        return db.scalar(receipts) == seen.scalar(receipts)


def _write_tables(db: Session, folder: Path, scope: Scope, track: Track) -> None:
    for table in TABLES:
        query = scope.query(table, *columns(table))
        if table in (Capture, CaptureSession):  # an import numbers them in this order
            query = query.order_by(table.__table__.c.number)
        steps = track(range(scope.count(table)), f"Listing {table.__tablename__}")
        with (
            open(folder / table_name(table), "wb", opener=private) as file,
            db.execute(query.execution_options(yield_per=500)) as rows,
        ):
            for _, row in zip(steps, rows, strict=True):
                record = row._asdict()
                if table is Erasure and not scope.backup:  # a partner needs only the marks
                    report = record["report"] | {"reports": [], "exports": [], "models": []}
                    record |= {"who": "another site", "code_marks": [], "report": report}
                file.write(exportfolder.line_of(record))


def _copy(store: Store, folder: Path, capture: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    """Checked on the way: a backup of a damaged file is no backup."""
    if not capture["sha256"]:
        return capture, True
    target = folder / capture_name(capture["id"])
    target.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        crc = exportfolder.copy(store.files.path(capture["id"]), target)
        whole = crc == capture["crc32"] or sha256(target) == capture["sha256"]
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EIO):
            raise
        whole = False
    sync(target) if whole else target.unlink(missing_ok=True)
    return capture, whole


def _put(folder: Path, name: str, data: bytes) -> str:
    (folder / name).parent.mkdir(mode=0o700, exist_ok=True)
    with open(folder / name, "wb", opener=private) as file:
        file.write(data)
    return name


def _only_in_a_backup(store: Store, manifest: Manifest) -> Iterator[tuple[str, bytes]]:
    """The receipts' keys, and the models that are whole and owe nothing to an erased subject."""
    yield from ((erasure_key_name(key), key) for key in store.files.erasure_keys())
    with store.reading() as db:
        versions, erased = db.scalars(select(InstalledModel.version)).all(), Erased(db)
    for version in versions:
        path = store.files.model(version)
        if model_problem(path, version):
            manifest.damaged_models.append(version)
        elif erased.model(ModelFile.load(path)):
            manifest.withheld_models.append(version)
        else:
            yield f"models/{path.name}", path.read_bytes()


def _member(folder: Path, name: str) -> Iterator[bytes]:
    with (folder / name).open("rb") as file:
        status = (folder / name).stat()
        info = tarfile.TarInfo(f"{folder.name}/{name}")
        info.size, info.mtime, info.mode = status.st_size, int(status.st_mtime), 0o600
        yield info.tobuf()
        yield from iter(partial(file.read, BLOCK_BYTES), b"")
    yield bytes(-info.size % tarfile.BLOCKSIZE)

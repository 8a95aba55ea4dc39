"""Taking an export into a store. No row is written until all of it has been checked."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Annotated, Any

from filelock import FileLock, Timeout
from pydantic import Field
from sqlalchemy import select

from acquisition.archive.exportfolder import MANIFEST, BadExport, ExportFolder, Record
from acquisition.archive.marks import Erased
from acquisition.archive.merge import ImportSummary, Merge
from acquisition.archive.overlap import overlapped
from acquisition.archive.verify import model_problem
from acquisition.capturefile import CaptureFile
from acquisition.collection.erasedcodes import KEY_BYTES
from acquisition.collection.fields import Text
from acquisition.scoring.models import Models
from acquisition.storage.files import ERASURE_KEYS, capture_name, sha256
from acquisition.storage.store import Store, full_disk_named
from acquisition.storage.tables import InstalledModel
from pad.modelfile import ModelFile
from swirbox.errors import Conflict, OutOfReach
from swirbox.progress import Track
from swirbox.strict import Strict


class ImportOptions(Strict):
    prefix: Annotated[Text, Field(max_length=50)] | None = Field(
        default=None, description="Goes before each code that clashes."
    )


def take_in(store: Store, track: Track, export: ExportFolder, prefix: str) -> ImportSummary:
    """`prefix` goes before each code that clashes with one in the store."""
    try:
        lock = FileLock(store.root / "import.lock", mode=0o600).acquire(blocking=False)
    except Timeout:
        raise Conflict("busy", "another import into this store is under way") from None
    names = [name for name in export.sums if not name.startswith(("tables/", MANIFEST))]
    with lock, full_disk_named():
        merge = Merge(store, export, prefix, track)
        wanted, held = merge.rehearse(track)
        with store.files.changing(*wanted) as confirm:
            fetch = partial(_fetch, store, export, wanted, held)
            repaired = sum(overlapped(fetch, track(names, "Copying")))
            for name in filter(lambda name: name.startswith(ERASURE_KEYS), names):
                with (export.folder / name).open("rb") as key:
                    store.files.keep_erasure_key(key.read(KEY_BYTES))
            report = merge.write(wanted, confirm, partial(_to_the_end, track))
        report.repaired += repaired
        _install_models(store, export, report)
    return report


def _to_the_end(track: Track, items: Sequence[Any], label: str) -> Iterable[Any]:
    """Once rows are being written, it is too late to cancel."""
    try:
        yield from track(items, label)
    except Conflict:
        yield from repeat(None)


def _fetch(
    store: Store,
    export: ExportFolder,
    wanted: dict[str, Record],
    held: dict[str, Record],
    name: str,
) -> bool:
    """Check a file, and store it if it is wanted. True if it has replaced a damaged one."""
    capture_id = name.rpartition("/")[2].removesuffix(".h5")
    if name == capture_name(capture_id):
        if capture_id in wanted:
            _store_file(store, export, capture_id, wanted[capture_id], replace=False)
            return False
        if capture_id in held and not _is_whole(store, capture_id, export.sums[name]):
            with store.files.changing(capture_id) as confirm:
                _store_file(store, export, capture_id, held[capture_id], replace=True)
                with store.writing(background=True) as db:
                    confirm(db)
            return True
    export.verify(name)
    return False


def _is_whole(store: Store, capture_id: str, expected: str) -> bool:
    try:
        return sha256(store.files.path(capture_id)) == expected
    except OutOfReach:
        raise
    except OSError:
        return False


def _store_file(
    store: Store, export: ExportFolder, capture_id: str, row: Record, replace: bool
) -> None:
    name, draft = capture_name(capture_id), store.files.draft(capture_id)
    draft.unlink(missing_ok=True)  # it may be a second name of the damaged file
    crc = export.verify(name, copy_to=draft)
    try:
        header = CaptureFile(draft).header
    except (OSError, KeyError, ValueError) as error:
        raise BadExport(export.folder, f"{name} is no capture file: {error}") from None
    found = {"simulated": header.origin == "simulated", "size_bytes": draft.stat().st_size}
    if row != found | {"crc32": row["crc32"] and crc}:
        raise BadExport(export.folder, f"{name} is not the capture that the tables describe")
    store.files.publish(capture_id, replace)


def _install_models(store: Store, export: ExportFolder, report: ImportSummary) -> None:
    with store.reading() as db:
        known, erased = set(db.scalars(select(InstalledModel.version))), Erased(db)
    for name in filter(lambda name: name.startswith("models/"), export.sums):
        try:
            model = ModelFile.from_bytes(data := (export.folder / name).read_bytes())
        except ValueError:
            report.unusable_models.append(name)
            continue
        if model.version in known:
            if not model_problem(store.files.model(model.version), model.version):
                continue
            report.repaired += 1
        elif erased.model(model):
            report.left_out["models"] += 1
            continue
        else:
            report.added["models"] += 1
        Models(store, load=False).install(data)

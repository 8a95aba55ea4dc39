"""The database, the capture files and the models: in a data directory, or on a lab's servers."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import select, update
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session

from acquisition.storage import database, versions
from acquisition.storage.files import Files, FolderFiles, locked
from acquisition.storage.lab import SERVERS, servers_of, station_of
from acquisition.storage.outages import Outages, Unavailable
from acquisition.storage.tables import Capture, Erasure, Row
from swirbox.errors import Conflict, DiskFull, NotFound

DATABASE = "swirbox.db"
CAPTURING = "capture.lock"
RESERVE_BYTES = 4 << 20

R = TypeVar("R", bound=Row)


class Store:
    """Any number of threads and processes may use one directory at once.

    With `read_only` it changes nothing and waits for no writer, and `format` may be an older one.
    """

    def __init__(self, root: Path, create: bool = False, read_only: bool = False) -> None:
        self.root = root.absolute()
        self.outages = Outages()
        self.station = ""  # its name among those that share the store
        self.files: Files
        if (root / SERVERS).exists():
            self._open_on_servers(read_only)
        else:
            self._open_here(create, read_only)
        try:
            self.make_room()
            with self.engine.connect() as connection:
                self.format = versions.format_of(connection)
            if not self.format:
                self._require_no_captures()
                if read_only:
                    raise ValueError(f"the database of {root} is empty")
            if not read_only:
                self._prepare()
        except BaseException as error:
            self.engine.dispose()
            if isinstance(error, DatabaseError):
                raise ValueError(f"the database of {root} cannot be opened: {error.orig}") from None
            raise

    def _open_here(self, create: bool, read_only: bool) -> None:
        path = self.root / DATABASE
        self.files = FolderFiles(self.root, self.has_file)
        if not (path.is_file() and path.stat().st_size):  # SQLite would discard its journal
            self._require_no_captures()
        if not (create or path.is_file()):
            raise ValueError(f"{self.root} is not a swirbox data directory: it has no {DATABASE}")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.engine = database.open_database(path, read_only)
        self._writer = self.engine.execution_options(writing=True)
        self._scrub = partial(database.scrub, path)

    def _open_on_servers(self, read_only: bool) -> None:
        if (self.root / DATABASE).exists():  # its captures would be hidden, from erasure too
            raise ValueError(
                f"{self.root} has a store of its own as well as {SERVERS}. Put {SERVERS} in a new "
                "data directory, and move the captures there with `swirbox export` and `import`."
            )
        servers = servers_of(self.root)
        from acquisition.storage import bucket, bucketfiles, postgres  # need the extra `lab`

        self.engine = postgres.open_database(servers)
        latest, storage = postgres.latest(self.engine), bucket.bucket_of(servers)
        self.files = bucketfiles.BucketFiles(self.root, storage, latest, self.outages)
        self._writer = latest.execution_options(writing=True)
        self._scrub = partial(postgres.scrub, self.engine)
        self.outages.probes = {"database": partial(postgres.ping, latest), "storage": storage.ping}
        if not read_only:
            self.station = station_of(self.root)

    def _require_no_captures(self) -> None:
        if found := len(self.files.stored()):
            raise ValueError(
                f"the database of {self.root} is empty or missing, beside {found} capture file(s). "
                "Nothing was changed. Put the database back, or import a backup into a new store."
            )

    def _prepare(self) -> None:
        self.files.make_folders()
        (self.root / CAPTURING).touch(mode=0o600)
        if self.engine.name == "sqlite":
            database.pragma(self.engine, "journal_mode=WAL")
        if self.format < versions.FORMAT:
            with full_disk_named():
                versions.bring_up_to_date(self._writer)
            self.format = versions.FORMAT
        with suppress(Conflict, DiskFull, Unavailable):  # the next sweep tries again
            self.finish_erasures()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    def reading(self) -> Session:
        self.outages.require("database")
        return Session(self.engine)

    def get(self, table: type[R], key: str) -> R:
        with self.reading() as db:
            return row_of(db, table, key)

    @contextmanager
    def writing(self, background: bool = False) -> Iterator[Session]:
        """One transaction, durable when this ends. Its rows stay readable afterwards.

        One in the `background` lets all who are waiting go first: SQLite keeps no queue.
        """
        self.outages.require("database")
        if background:
            with locked(self.root, fcntl.LOCK_EX):
                pass
        with (
            locked(self.root, fcntl.LOCK_SH),
            full_disk_named(),
            Session(self._writer, expire_on_commit=False) as db,
            db.begin(),
        ):
            yield db

    @contextmanager
    def served(self) -> Iterator[None]:
        """Held by the one service that a directory may have."""
        try:
            lock = FileLock(self.root / "service.lock", mode=0o600).acquire(blocking=False)
        except Timeout:
            raise Conflict("in_use", f"another swirbox service is using {self.root}") from None
        with lock:
            yield

    def capturing(self) -> AbstractContextManager[None]:
        """Held during a capture, so that long work in any process can give way to it."""
        return locked(self.root / CAPTURING, fcntl.LOCK_SH)

    def wait_for_no_capture(self) -> None:
        """A long write that begins then has a whole sequence's time before the next one commits."""
        with locked(self.root / CAPTURING, fcntl.LOCK_EX):
            pass

    def is_capturing(self) -> bool:
        with (
            suppress(BlockingIOError),
            locked(self.root / CAPTURING, fcntl.LOCK_EX | fcntl.LOCK_NB),
        ):
            return False
        return True

    def finish_erasures(self) -> None:
        """Remove files that have no row and traces of erased rows, after a crash too."""
        with self.reading() as db:
            owed = db.scalars(select(Erasure.id).filter_by(scrubbed=False)).all()
        self.files.recover()
        if owed:
            self.make_room()
            if not self._scrub():
                message = "the data is erased, but a reader keeps the database's old rows in use"
                raise Conflict("erasure_unfinished", f"{message}; the service will try again")
            with self.writing() as db:
                db.execute(update(Erasure).where(Erasure.id.in_(owed)).values(scrubbed=True))
        if self.free_bytes() > 2 * RESERVE_BYTES:
            (self.root / "reserve").touch(mode=0o600)
            with (self.root / "reserve").open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)

    def make_room(self) -> None:
        """On a full disk, give up half of the reserve: even a removal has to be recorded."""
        if self.free_bytes() < RESERVE_BYTES // 2:
            with suppress(OSError):  # there is none, or it is not ours to write
                os.truncate(path := self.root / "reserve", path.stat().st_size // 2)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.root).free

    def has_file(self, capture_id: str) -> bool:
        with self.reading() as db:
            return db.scalar(select(Capture.sha256).filter_by(id=capture_id)) is not None


def is_store(root: Path) -> bool:
    return (root / DATABASE).is_file() or (root / SERVERS).is_file()


def row_of(db: Session, table: type[R], key: str) -> R:
    if row := db.get(table, key):
        return row
    raise NotFound(table.__tablename__.removesuffix("s"), key)


@contextmanager
def full_disk_named() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull(error.strerror) from error
        raise
    except OperationalError as error:
        if getattr(error.orig, "sqlite_errorname", "") == "SQLITE_FULL":
            raise DiskFull(error.orig) from error
        raise

"""Where a store's files are: captures, which follow their rows through any crash, and models."""

import fcntl
import hashlib
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Protocol

from isal import isal_zlib
from sqlalchemy.orm import Session

BLOCK_BYTES = 1 << 20
ERASURE_KEYS = "erasure-keys"

Settled = Callable[[], int]  # how many of a draft's bytes are final; 0 until its size is too


class Confirm(Protocol):
    def __call__(self, db: Session, only: Collection[str] | None = None) -> None:
        """`only` names the captures of this transaction, where there are several."""


class StoredFile(Protocol):
    """As much of a `Path` as an object in a bucket has too. It can be pickled."""

    def __hash__(self) -> int: ...

    def is_file(self) -> bool: ...

    def read_bytes(self) -> bytes: ...

    def open(self, mode: Literal["rb"], /) -> Any: ...


class Files(ABC):
    """A capture's file stays if, and only if, its row does."""

    keeps_drafts = False  # a draft becomes the lasting file, so it must reach the disk

    def __init__(self, root: Path) -> None:
        self.root = root
        self.pending = root / "pending"

    def make_folders(self) -> None:
        for folder in self.pending, self.root / "models", self.root / ERASURE_KEYS:
            folder.mkdir(mode=0o700, exist_ok=True)

    @abstractmethod
    def path(self, capture_id: str) -> StoredFile: ...

    @abstractmethod
    def changing(self, *capture_ids: str) -> AbstractContextManager[Confirm]:
        """Add or remove these captures' rows within this; their files then follow the rows.

        End that transaction by calling what this gives. Call `recover` after a removal.
        """

    def draft(self, capture_id: str) -> Path:
        """Where a new capture is written, within `changing`."""
        return self.pending / f"{capture_id}.h5"

    def upload_early(self, capture_id: str, settled: Settled) -> None:  # noqa: B027
        """Begin on a draft that is still growing, so that `publish` has little left to do."""

    @abstractmethod
    def publish(self, capture_id: str, replace: bool = False) -> None:
        """Make a finished draft durable under its lasting name. Its row is committed next.

        To `replace` is to repair the damaged file of a capture that has its row.
        """

    @abstractmethod
    def recover(self) -> None:
        """Remove the files that have no row, but none that anyone is still working on."""

    @abstractmethod
    def stored(self) -> set[StoredFile]:
        """All that lies among the captures."""

    @abstractmethod
    def unsettled(self) -> set[StoredFile]:
        """Those that are coming or going."""

    def model(self, version: str) -> Path:
        """An installed model's file, on this computer."""
        return self._model(version)

    def keep_model(self, version: str, data: bytes) -> None:
        self._keep(self._model(version), data)

    def erasure_keys(self) -> list[bytes]:
        """With which receipts hash codes. They lie apart from the database and its dumps."""
        return [path.read_bytes() for path in sorted(self.root.glob(f"{ERASURE_KEYS}/*"))]

    def keep_erasure_key(self, key: bytes) -> None:
        self._keep(self.root / erasure_key_name(key), key)

    def _keep(self, path: Path, data: bytes) -> None:
        with self._at_work(), tempfile.NamedTemporaryFile(dir=self.pending) as draft:
            draft.write(data)
            draft.flush()
            os.fsync(draft.fileno())
            path.unlink(missing_ok=True)
            with suppress(FileExistsError):  # another has just kept the same
                path.hardlink_to(draft.name)
        sync(path.parent)

    def remove_model(self, version: str) -> None:
        self._model(version).unlink(missing_ok=True)

    def _model(self, version: str) -> Path:
        return self.root / "models" / f"{version}.model"

    def _at_work(self) -> AbstractContextManager[None]:
        return locked(self.pending, fcntl.LOCK_SH)

    def _left_behind(self) -> Iterator[Path]:
        """What a crash left in `pending`. Nothing, while a process is at work in there."""
        with suppress(BlockingIOError), locked(self.pending, fcntl.LOCK_EX | fcntl.LOCK_NB):
            yield from list(self.pending.iterdir())


class FolderFiles(Files):
    """While a file's row is being added or removed, the file has a second name in `pending`.

    Whoever finds such a name settles it by the database.
    """

    keeps_drafts = True

    def __init__(self, root: Path, has_row: Callable[[str], bool]) -> None:
        super().__init__(root)
        self.folder = root / "captures"
        self._has_row = has_row

    def make_folders(self) -> None:
        super().make_folders()
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def path(self, capture_id: str) -> Path:
        return self.root / capture_name(capture_id)

    @contextmanager
    def changing(self, *capture_ids: str) -> Iterator[Confirm]:
        with self._at_work():
            try:
                for capture_id in capture_ids:
                    if self.path(capture_id).exists():
                        with suppress(FileExistsError):
                            self.draft(capture_id).hardlink_to(self.path(capture_id))
                    else:
                        self.draft(capture_id).touch(mode=0o600)
                sync(self.pending)
                yield lambda db, only=None: None
            finally:
                for capture_id in capture_ids:
                    self._settle(self.draft(capture_id))

    def publish(self, capture_id: str, replace: bool = False) -> None:
        path = self.path(capture_id)
        if replace:
            path.unlink(missing_ok=True)
        with suppress(FileExistsError):
            path.parent.mkdir(mode=0o700)
            sync(self.folder)
        path.hardlink_to(self.draft(capture_id))
        sync(path)
        sync(path.parent)

    def recover(self) -> None:
        for draft in self._left_behind():
            self._settle(draft)

    def stored(self) -> set[StoredFile]:
        return {path for path in self.folder.rglob("*") if path.is_file()}

    def unsettled(self) -> set[StoredFile]:
        return {self.path(draft.stem) for draft in self.pending.glob("*")}

    def _settle(self, draft: Path) -> None:
        if not self._has_row(draft.stem):
            with suppress(FileNotFoundError):
                self.path(draft.stem).unlink()
                sync(self.path(draft.stem).parent)
        draft.unlink(missing_ok=True)


def capture_name(capture_id: str) -> str:
    return f"captures/{capture_id[:2]}/{capture_id}.h5"


def erasure_key_name(key: bytes) -> str:
    return f"{ERASURE_KEYS}/{hashlib.sha256(key).hexdigest()[:32]}"


def sha256(path: StoredFile) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def crc32(path: StoredFile, each: Callable[[bytes], object] = len) -> int:
    """Shows damage, far faster than SHA-256. `each` gets the blocks as they are read."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            crc = isal_zlib.crc32(block, crc)
            each(block)
    return crc


def sync(path: Path) -> None:
    with _opened(path) as handle:
        os.fsync(handle)


@contextmanager
def locked(path: Path, how: int) -> Iterator[None]:
    with _opened(path) as handle:
        fcntl.flock(handle, how)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    handle = os.open(path, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)

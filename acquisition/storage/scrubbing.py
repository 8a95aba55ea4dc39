"""Zeroes the unused space in an SQLite file's pages, while others go on using the database.

`secure_delete` clears a deleted row. It misses the copies that a page keeps, between its cell
pointers and its cells, of rows that once moved out of it. VACUUM would clear those too, but it
stops all writers for as long as it takes to copy the file, and needs the room for that copy.

The layout is that of sqlite.org/fileformat2.html, "B-tree Pages". SQLite never reads the bytes
that change, so a crash at any moment is harmless. This runs as a script: DATABASE PATIENCE_S.
"""

import fcntl
import os
import sqlite3
import struct
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

IN_USE = 3  # the exit status when a reader has outlasted the patience
PAGES_AT_ONCE = 1024
HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by a B-tree page's first byte
# Other pages begin with a page number. Below this, its first byte is none of those.
MAX_PAGES = 2 << 24


def scrub(path: Path, patience_s: float) -> None:
    folder = os.open(path.parent, os.O_RDONLY)
    connect = partial(sqlite3.connect, path, isolation_level=None)
    with (
        path.open("r+b", buffering=0) as file,
        closing(connect(timeout=patience_s)) as writer,
        closing(connect(timeout=patience_s)) as helper,
    ):

        def ask(pragma: str) -> tuple[int, ...]:
            return helper.execute(f"PRAGMA {pragma}").fetchone()

        def journal_is_in_the_file() -> bool:
            busy, written, copied = ask("wal_checkpoint(PASSIVE)")
            return not busy and written == copied

        def zero_from(first: int) -> bool:
            journal_is_in_the_file()  # most of it, before writers have to wait
            fcntl.flock(folder, fcntl.LOCK_EX)  # as `Store.writing` does: who is waiting goes first
            fcntl.flock(folder, fcntl.LOCK_UN)
            with writer:
                writer.execute("BEGIN IMMEDIATE")
                # Then nobody writes to the file: a checkpoint has nothing to copy.
                if not journal_is_in_the_file():
                    return False
                _zero_gaps(file.fileno(), first, page_bytes)
                writer.execute("PRAGMA user_version = 0")  # any commit empties the others' caches
            os.fdatasync(file.fileno())
            return True

        writer.execute("PRAGMA synchronous = NORMAL")
        (page_bytes,), (pages,) = ask("page_size"), ask("page_count")
        if pages >= MAX_PAGES - PAGES_AT_ONCE:
            sys.exit("it is too large: move the store to PostgreSQL")
        for first in range(1, pages, PAGES_AT_ONCE):  # page 0 holds the schema
            _until(partial(zero_from, first), patience_s)
        ask("busy_timeout = 20")  # writers wait as long as this checkpoint does
        _until(lambda: not ask("wal_checkpoint(TRUNCATE)")[0], patience_s)


def _zero_gaps(handle: int, first: int, page_bytes: int) -> None:
    pages = os.pread(handle, PAGES_AT_ONCE * page_bytes, first * page_bytes)
    for start in range(0, len(pages), page_bytes):
        kind, _, cells, content = struct.unpack_from(">BHHH", pages, start)
        if kind in HEADER_BYTES and (content := content or 65536) <= page_bytes:
            gap = start + HEADER_BYTES[kind] + 2 * cells
            zeros = bytes(max(0, start + content - gap))
            if not pages.startswith(zeros, gap):
                os.pwrite(handle, zeros, first * page_bytes + gap)


def _until(done: Callable[[], bool], patience_s: float) -> None:
    deadline_s = time.monotonic() + patience_s
    while not done():
        if time.monotonic() > deadline_s:
            sys.exit(IN_USE)
        time.sleep(0.02)


if __name__ == "__main__":
    scrub(Path(sys.argv[1]), float(sys.argv[2]))

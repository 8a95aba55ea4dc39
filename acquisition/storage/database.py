"""SQLite, set up so that a commit survives a power cut and a deleted row leaves no trace."""

import os
import sqlite3
import subprocess
import sys
from functools import partial
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

from acquisition.storage import scrubbing
from swirbox.errors import Conflict

BUSY_S = 10


class DamagedDatabase(Conflict):
    def __init__(self, path: Path, cause: object) -> None:
        advice = "Put a good copy back, or import a backup into a new store."
        super().__init__("damaged", f"{path} is damaged: {cause}. {advice}")
        self.cause = cause


def open_database(path: Path, read_only: bool) -> Engine:
    url = URL.create("sqlite", database=path.as_uri(), query={"uri": "true"})
    if not read_only and not path.exists():
        path.touch(mode=0o600)  # the journal inherits this mode
    elif read_only and not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists()):
        url = url.update_query_dict({"immutable": "1"})  # or it would have to make a journal
    engine = create_engine(
        url,
        connect_args={"timeout": BUSY_S, "isolation_level": None},
        max_overflow=-1,
        hide_parameters=True,  # or an error would put people's data in the log
    )
    event.listen(engine, "connect", partial(_configure, read_only))
    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", partial(_name_damage, path))
    return engine


def pragma(engine: Engine, setting: str) -> list[str]:
    """Outside any transaction."""
    with engine.execution_options(autocommit_only=True).connect() as connection:
        return list(connection.exec_driver_sql(f"PRAGMA {setting}").scalars())


def scrub(path: Path) -> bool:
    """Leave no byte of a deleted row. False if a long reader still needs the old pages."""
    # In a process of its own: closing the file here would drop SQLite's locks on it.
    command = [sys.executable, "-I", scrubbing.__file__, str(path), str(BUSY_S)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, scrubbing.IN_USE):
        raise OSError(f"{path} cannot be scrubbed: {done.stderr.strip()[-200:]}")
    return not done.returncode


def _configure(read_only: bool, connection: sqlite3.Connection, _: object) -> None:
    for setting in "synchronous=FULL", "secure_delete=ON", f"query_only={read_only}":
        connection.execute(f"PRAGMA {setting}")
    connection.execute("PRAGMA foreign_keys=ON")


def _name_damage(path: Path, context: ExceptionContext) -> Exception | None:
    name = getattr(error := context.original_exception, "sqlite_errorname", "")
    damaged = name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    return DamagedDatabase(path, error) if damaged else None


def _begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    if options.get("migrating"):  # to write a table afresh is to drop it, which would cascade
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
    # A writer takes its lock first: one that has read already cannot wait for it.
    if not options.get("autocommit_only"):
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writing") else "BEGIN")

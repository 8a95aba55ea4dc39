"""PostgreSQL, set up to behave as the store's SQLite does, and never to be waited for in vain."""

import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, create_engine, event, text
from sqlalchemy.engine import ExceptionContext

from acquisition.storage.database import BUSY_S
from acquisition.storage.lab import SERVERS, Servers, is_loopback
from acquisition.storage.outages import Unavailable

WRITERS = 0x7377_6972  # an advisory lock's key
SILENT_S = 1.0  # a query that takes longer raises the question whether the server is there
LONGEST_S = 600.0
# Set in each session. The keepalives free the locks of a station that has lost power.
# A parallel query would take every core of the server from the other stations' captures.
SESSION = f"""
    SET lock_timeout = '{BUSY_S}s'; SET jit = off; SET tcp_keepalives_idle = 10;
    SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET max_parallel_workers_per_gather = 0;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
# Where a person's code, attributes and free text are. Small, so quick to write afresh.
PERSONAL = "subjects", "pais", "sessions", "changes", "jobs"
# A table's `relfrozenxid` tells how far back the server had to keep dead rows when it was written.
STATE = text("""
    SELECT relfilenode, age(relfrozenxid) > age(CAST(:now AS xid)) AS kept_dead_rows
    FROM pg_class WHERE oid = to_regclass(:table)""")


class _Watchful(psycopg.Connection[Any]):
    """A frozen server keeps its sockets open. Unlike a busy one, it greets no newcomer."""

    greet: Callable[[], None]

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *args, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        began_s = heard_s = time.monotonic()
        ready = None
        while True:
            try:
                ready = yield steps.send(ready)
            except StopIteration as end:
                return end.value
            if not ready and time.monotonic() > heard_s + SILENT_S:
                try:
                    if heard_s > began_s + LONGEST_S:
                        raise psycopg.OperationalError(f"no answer in {LONGEST_S:.0f} s")
                    self.greet()
                except psycopg.OperationalError:
                    self.pgconn.finish()
                    raise
                heard_s = time.monotonic()


def open_database(servers: Servers) -> Engine:
    engine = create_engine(
        "postgresql+psycopg://",
        creator=partial(_connect, _parameters(servers)),
        isolation_level="REPEATABLE READ",  # a reader sees one moment
        max_overflow=-1,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    event.listen(engine, "begin", _begin)
    event.listen(engine, "handle_error", _name_outage)
    return engine


def latest(engine: Engine) -> Engine:
    """Each statement sees all that was committed before it, so also while it waited for a lock."""
    return engine.execution_options(isolation_level="READ COMMITTED")


def ping(engine: Engine) -> None:
    engine.connect().close()  # the pool does


def scrub(engine: Engine) -> bool:
    """Write the personal tables afresh. False if a reader, here or on a standby, keeps old rows."""
    with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
        now = connection.scalar(text("SELECT CAST(pg_current_xact_id() AS xid)"))
        deadline_s = time.monotonic() + BUSY_S
        for table in "alembic_version", *PERSONAL:  # the first is a trial that holds nobody up
            while not _rewritten(connection, table, now):
                if time.monotonic() > deadline_s:
                    return False
                time.sleep(0.05)
        connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {', '.join(PERSONAL)}")
    return True


def _rewritten(connection: Connection, table: str, now: object) -> bool:
    """It does not wait for a table that is in use, as everyone else would queue behind it."""
    before = connection.execute(STATE, {"now": now, "table": table}).one()
    connection.exec_driver_sql(f"VACUUM (FULL, SKIP_LOCKED) {table}")
    after = connection.execute(STATE, {"now": now, "table": table}).one()
    return after.relfilenode != before.relfilenode and not after.kept_dead_rows


def _parameters(servers: Servers) -> dict[str, Any]:
    url = servers.database.get_secret_value()
    try:
        given = conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # its message quotes the password
        given = {}
    host = str(given.get("hostaddr") or given.get("host", ""))
    # With a bare @ or / in it, a part of the password passes for the host, which errors name.
    if not given.get("dbname") or url.count("@") > 1 or "@" in str(given["dbname"]):
        raise ValueError(
            f"{SERVERS}: database must read postgresql://USER:PASSWORD@HOST/NAME, "
            "with any @ : / ? % in the password percent-encoded"
        )
    defaults: dict[str, Any] = {"connect_timeout": servers.timeout_s, "application_name": "swirbox"}
    defaults |= {"keepalives_idle": 10, "tcp_user_timeout": 30_000, "client_encoding": "utf8"}
    if host and not (is_loopback(host) or host.startswith("/")):  # libpq would settle for less
        defaults["sslmode"] = "verify-full"
    if servers.ca_file:
        defaults["sslrootcert"] = str(servers.ca_file)
    return defaults | given


def _connect(parameters: dict[str, Any]) -> psycopg.Connection[Any]:
    # Not prepared: the best plan for a filter depends on its values.
    connection = _Watchful.connect(**parameters, prepare_threshold=None)
    connection.greet = lambda: psycopg.connect(**parameters).close()
    connection.execute(SESSION)
    connection.commit()
    return connection


def _begin(connection: Connection) -> None:
    # One writer at a time in the whole lab, so what a writer has checked stays true.
    # The server drops a station that freezes with the lock in its hand.
    if connection.get_execution_options().get("writing"):
        connection.exec_driver_sql(
            "SET LOCAL idle_in_transaction_session_timeout = '30s';"
            f"SELECT pg_advisory_xact_lock({WRITERS})"
        )


def _name_outage(context: ExceptionContext) -> Exception | None:
    error = context.original_exception
    away = psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction
    if context.is_pre_ping or not isinstance(error, psycopg.Error):
        return None
    if context.is_disconnect or isinstance(error, away):
        return Unavailable("database", error.diag.message_primary or error)
    return None

"""The database's format, and the way from an older one to today's."""

import threading
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from acquisition.storage import counting
from acquisition.storage.tables import Row

FORMAT = 2
# By their place, since a user's own package may be called `migrations` too.
MIGRATIONS = Path(__file__).parents[2] / "migrations"
_STAMP = (
    "CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)",
    f"INSERT INTO alembic_version VALUES ('{FORMAT}')",
)

_migrating = threading.Lock()  # Alembic's context is global


def format_of(connection: Connection) -> int:
    """0 if it has no tables yet."""
    if not inspect(connection).has_table("alembic_version"):
        return 0
    found = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if found is None:
        raise ValueError("the database is damaged: it does not say its format")
    if found not in map(str, range(1, FORMAT + 1)):
        raise ValueError(
            f"the database has format {found}, from a newer swirbox; this one reads up to {FORMAT}"
        )
    return int(found)


def bring_up_to_date(writer: Engine) -> None:
    """In one transaction, so that of two who start at once, the second finds it done."""
    with _migrating, writer.execution_options(migrating=True).begin() as connection:
        if not (found := format_of(connection)):  # far quicker than by way of every format
            Row.metadata.create_all(connection)
            for statement in _STAMP:
                connection.exec_driver_sql(statement)
        elif found < FORMAT:
            migrate(connection, FORMAT)
        if found < 2:  # the first to have counts
            counting.start(connection)
    writer.dispose()  # that connection checks no foreign keys


def migrate(connection: Connection, to: int) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, str(to))

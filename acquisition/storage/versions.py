"""The database's format, and the way from an older one to today's."""

import threading
from pathlib import Path

from sqlalchemy import Engine, inspect, text

FORMAT = 2
# By their place, since a user's own package may be called `migrations` too.
MIGRATIONS = Path(__file__).parents[2] / "migrations"

_migrating = threading.Lock()  # Alembic's context is global


def format_of(engine: Engine) -> int:
    """0 if it has no tables yet."""
    with engine.connect() as connection:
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


def migrate(writer: Engine, to: int = FORMAT) -> None:
    """In one transaction, so that of two who start at once, the second finds it done."""
    from alembic import command
    from alembic.config import Config

    with _migrating, writer.execution_options(migrating=True).begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, str(to))
    writer.dispose()  # that connection checks no foreign keys

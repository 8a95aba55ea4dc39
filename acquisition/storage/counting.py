"""The triggers that keep the counts of captures."""

from sqlalchemy import Connection

from acquisition.storage.tables import FACETS, CaptureDay, FacetCount, FacetMonth, Row

MONTH_OF = {"sqlite": "date({}, 'start of month')", "postgresql": "date(date_trunc('month', {}))"}


def start(connection: Connection) -> None:
    """Count the captures that there are, and go on counting."""
    sql, names = connection.exec_driver_sql, ", ".join(FACETS)
    month = MONTH_OF[connection.dialect.name].format
    tables = [Row.metadata.tables[t.__tablename__] for t in (FacetCount, FacetMonth, CaptureDay)]
    Row.metadata.create_all(connection, tables)
    counts = f"INSERT INTO facet_counts (facets, {names}, captures)"
    months = "INSERT INTO facet_months (facets, month, captures)"
    days = "INSERT INTO capture_days (day, lowest, highest)"
    sql(f"{counts} SELECT facets, {names}, count(*) FROM captures GROUP BY facets, {names}")
    sql(f"{months} SELECT facets, {month('created_at')}, count(*) FROM captures GROUP BY 1, 2")
    sql(f"{days} SELECT date(created_at), min(number), max(number) FROM captures GROUP BY 1")

    add = f"""{counts} VALUES (NEW.facets, NEW.{", NEW.".join(FACETS)}, 1)
        ON CONFLICT (facets) DO UPDATE SET captures = facet_counts.captures + 1;
        {months} VALUES (NEW.facets, {month("NEW.created_at")}, 1)
        ON CONFLICT (facets, month) DO UPDATE SET captures = facet_months.captures + 1;"""
    day = f"""{days} VALUES (date(NEW.created_at), NEW.number, NEW.number)
        ON CONFLICT (day) DO UPDATE SET highest = NEW.number;"""
    remove = _one_less("facet_counts", "")
    remove += _one_less("facet_months", f"AND month = {month('OLD.created_at')}")
    bodies = {"INSERT": add + day, "DELETE": remove, f"UPDATE OF {names}": remove + add}
    for event, body in bodies.items():
        name = f"count_{event.split()[0].lower()}"
        trigger = f"CREATE TRIGGER {name} AFTER {event} ON captures FOR EACH ROW"
        if connection.dialect.name == "postgresql":
            function = f"$$ BEGIN {body} RETURN NULL; END $$"
            sql(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS {function}")
            sql(f"{trigger} EXECUTE FUNCTION {name}()")
        else:
            sql(f"{trigger} BEGIN {body} END")


def _one_less(table: str, more: str) -> str:
    row = f"facets = OLD.facets {more}"
    return f"""UPDATE {table} SET captures = captures - 1 WHERE {row};
        DELETE FROM {table} WHERE {row} AND captures = 0;"""

"""A list's rows: read from a file, and added to a table. One bad row stops all of them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError

from acquisition.collection.fields import plain
from acquisition.storage.background import giving_way
from acquisition.storage.store import Store
from acquisition.storage.tables import Pai, Subject
from swirbox import xlsx
from swirbox.codes import code_key
from swirbox.errors import Conflict, Refusal
from swirbox.strict import faults
from swirbox.tables import NoHeader, Table, read_table

MAX_ROWS = 20_000
MAX_COLUMNS = 60
MAX_ERRORS = 100
PREVIEW_ROWS = 100
BATCH = 500  # rows in one transaction, for which a capture's commit may have to wait
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt)($|:| )", re.IGNORECASE)

Cells = dict[str, str]
Rows = list[tuple[int, Cells]]


@dataclass(frozen=True)
class RowError:
    line: int
    detail: str


class BadRows(Refusal):
    def __init__(self, errors: list[RowError]) -> None:
        first = "; ".join(f"line {error.line}: {error.detail}" for error in errors[:5])
        number = f"{len(errors)}{' or more' * (len(errors) == MAX_ERRORS)}"
        super().__init__("bad_rows", f"nothing was imported; {number} bad row(s): {first}")
        self.errors = errors


class LeftOut(ValueError):
    """The row is named and passed over, and the others are imported."""


@dataclass
class Imported:
    added: int
    unchanged: int
    left_out: list[RowError] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    preview: list[Cells] = field(default_factory=list)  # the first new rows, as they were read


def read_rows(
    data: bytes, required: Collection[str], require: Callable[[str], None]
) -> tuple[list[str], Rows]:
    """The headings, and each row's line with its cells that are not empty."""
    try:
        table = (
            _sheet(data, required) if data[:2] == b"PK" else read_table(data, required, MAX_ROWS)
        )
        if len(table.columns) > MAX_COLUMNS:
            raise ValueError(f"a list may have {MAX_COLUMNS} columns")
        for name in table.columns:
            require(name)
    except ValueError as error:
        raise Refusal("bad_list", str(error)) from None
    return list(table.columns), [
        (line, {name: text if name == "recipe" else plain(text) for name, text in cells if text})
        for line, cells in ((line, cells.items()) for line, cells in table.rows())
    ]


def _sheet(workbook: bytes, required: Collection[str]) -> Table:
    """The one sheet that holds the list. A workbook may hold the other kind of list beside it."""
    found = {}
    for name, data in xlsx.sheets(workbook).items():
        try:
            table = read_table(data, required, MAX_ROWS)
        except NoHeader:
            continue
        if "species" in required or "species" not in table.columns:
            found[name] = table
    if len(found) > 1:
        raise ValueError(f"the sheets {' and '.join(found)} each hold a list; save them apart")
    if not found:
        raise NoHeader(required)
    return found.popitem()[1]


def add_rows(
    store: Store,
    table: type[Subject | Pai],
    rows: Rows,
    read: Callable[[Cells], dict[str, Any]],
    usual: str,
    preview: bool,
    check_new: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Imported:
    """A row that is stored already is passed over. One that differs from it is an error."""
    with store.reading() as db:
        stored = {row.code_key: row for row in db.execute(select(*table.__table__.c))}
    footer = _footer(rows, usual)
    lines: dict[str, int] = {}
    imported, errors, new = Imported(0, 0), [], []
    for line, cells in giving_way(store)(rows, "Checking"):
        try:
            code = cells.get("code", "")
            if line in footer and code_key(code) not in stored:
                raise LeftOut(f"{code!r} was taken for a footer: it is at the end, with no {usual}")
            if not code:
                raise ValueError("it has no code")
            columns, key = read(cells), code_key(code)
            if not any(map(str.isalnum, code)):  # such as a rule under the table
                raise ValueError(f"the code {code} has no letter or digit")
            if (first := lines.setdefault(key, line)) != line:
                raise ValueError(f"the code {code} is on line {first} too")
            if old := stored.get(key):
                _require_same(old, columns)
                imported.unchanged += 1
            else:
                check_new(columns)
                new.append(columns)
        except LeftOut as why:
            imported.left_out.append(RowError(line, str(why)))
        except ValidationError as error:
            errors.append(RowError(line, faults(error.errors())))
        except ValueError as error:
            errors.append(RowError(line, str(error)))
        if len(errors) == MAX_ERRORS:
            break
    if errors:
        raise BadRows(errors)
    imported.added = len(new)
    if preview:
        imported.preview = list(map(cells_of, new[:PREVIEW_ROWS]))
    elif new:
        _insert(store, table, new)
    return imported


def _footer(rows: Rows, usual: str) -> list[int]:
    """Lines without the `usual` column: a last one that is alone, or those from a total on."""
    lacking = [line for line, cells in rows if usual not in cells]
    for total, cells in rows[1:][-5:]:
        if usual not in cells and _TOTAL.match(cells.get("code", "")):
            return [line for line in lacking if line >= total]
    return lacking if len(rows) > 1 and lacking == [rows[-1][0]] else []


def _require_same(old: Any, columns: dict[str, Any]) -> None:
    for name, value in columns.items():
        if name != "code" and cells_of({name: getattr(old, name)}) != cells_of({name: value}):
            raise ValueError(f"{old.code} is stored already, with another {name}")


def _insert(store: Store, table: Any, rows: list[dict[str, Any]]) -> None:
    """If this is interrupted, the same list adds the rest."""
    blank = dict.fromkeys(name for row in rows for name in row)
    for start in giving_way(store)(range(0, len(rows), BATCH), "Adding"):
        try:
            with store.writing(background=True) as db:
                db.execute(
                    insert(table.__table__), [blank | r for r in rows[start : start + BATCH]]
                )
        except IntegrityError:
            message = f"the store changed after {start} rows were added: import again"
            raise Conflict("changed_meanwhile", message) from None


def cells_of(columns: Mapping[str, Any]) -> Cells:
    """As a list would have them, where everything is text."""
    cells = {name: value for name, value in columns.items() if name != "attributes"}
    if (may_share := cells.get("consent_may_share")) is not None:
        cells["consent_may_share"] = "yes" if may_share else "no"
    cells |= columns.get("attributes", {})
    return {name: str(value) for name, value in cells.items() if value not in (None, "")}

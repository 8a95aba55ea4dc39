"""Lists of subjects and of instruments, to and from spreadsheets. A bad row stops all of them."""

import difflib
import re
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError

from acquisition.collection import catalogue, consent, pais, subjects
from acquisition.collection.attributes import require_anonymous
from acquisition.collection.dates import DateColumn, DateOrder
from acquisition.collection.fields import plain
from acquisition.storage.store import Store
from acquisition.storage.tables import Pai, Subject
from swirbox import xlsx
from swirbox.codes import code_key
from swirbox.errors import Conflict, Refusal
from swirbox.strict import faults
from swirbox.tables import NoHeader, Table, read_table, write_table

MAX_ROWS = 20_000
MAX_COLUMNS = 60
MAX_ERRORS = 100
PREVIEW_ROWS = 100
SUBJECT_COLUMNS = "code", *consent.COLUMNS
PAI_COLUMNS = "code", "species", "variation", "recipe", "donor", "uses"
ROWS_AT_ONCE = 100  # read between two looks for a capture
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


def import_subjects(
    store: Store, data: bytes, order: DateOrder | None = None, preview: bool = False
) -> Imported:
    """Every column but the code and the consent is an attribute."""
    headings, rows = _read(data, ["code"], _require_subjects_heading)
    days = "consent_given_on", "consent_expires_on"
    dates = DateColumn((cells.get(name, "") for _, cells in rows for name in days), order)
    with store.reading() as db:
        erased = subjects.erased_codes(db)

    def read(cells: Cells) -> dict[str, Any]:
        terms: dict[str, Any] = {
            name.removeprefix("consent_"): dates.read(cell) if name in days else cell
            for name in consent.COLUMNS
            if (cell := cells.pop(name, None))
        }
        if terms and not terms.keys() >= {"form", "given_on"}:
            raise ValueError("a consent needs both consent_form and consent_given_on")
        fields = {"code": cells.pop("code"), "consent": terms or None, "attributes": cells}
        new = subjects.NewSubject.model_validate(fields)
        # A limit that is recorded here stands, unless the list has a column for it.
        blank = dict.fromkeys(name for name in SUBJECT_COLUMNS if name in headings)
        return blank | new.columns()

    def check_new(columns: dict[str, Any]) -> None:
        if why := subjects.erased_before(columns["code"], columns["consent_given_on"], erased):
            raise LeftOut(why)

    return _add(store, Subject, rows, read, "consent_given_on", preview, check_new)


def import_pais(store: Store, data: bytes, preview: bool = False) -> Imported:
    headings, rows = _read(data, ["code", "species"], _require_pais_heading)
    with store.reading() as db:
        species = catalogue.listing(db)
        donors = {row.code_key: row for row in db.scalars(select(Subject))}

    def read(cells: Cells) -> dict[str, Any]:
        fields = {name: cells[name] for name in cells.keys() & {"code", "variation", "recipe"}}
        spelled = map(str.strip, cells.get("species", "").lower().split("/"))
        fields["species"] = re.sub(r"[\s-]+", "_", "/".join(spelled))
        if code := cells.get("donor"):
            if not (donor := donors.get(code_key(code))):
                raise ValueError(f"the donor {code} is not a subject")
            consent.require_consent(donor, "the donor")
            fields["donor_id"] = donor.id
        new = pais.NewPai.model_validate(fields)
        catalogue.require_known(new.species, species)
        return dict(new)

    imported = _add(store, Pai, rows, read, "species", preview)
    imported.ignored_columns = [name for name in headings if name not in PAI_COLUMNS]
    codes = {donor.id: donor.code for donor in donors.values()}
    for cells in imported.preview:
        if "donor_id" in cells:
            cells["donor"] = codes[cells.pop("donor_id")]
    return imported


def export_subjects(store: Store) -> bytes:
    with store.reading() as db:
        rows = db.execute(select(*Subject.__table__.c).order_by(Subject.code_key)).mappings().all()
    limits = [name for name in SUBJECT_COLUMNS[3:] if any(row[name] is not None for row in rows)]
    names = [*SUBJECT_COLUMNS[:3], *limits, *sorted({n for row in rows for n in row["attributes"]})]
    listed = (
        _cells({name: row[name] for name in (*SUBJECT_COLUMNS, "attributes")}) for row in rows
    )
    return write_table(names, ([*map(cells.get, names)] for cells in listed))


def export_pais(store: Store) -> bytes:
    query = select(Pai.id, Pai.code, Pai.species, Pai.variation, Pai.recipe, Subject.code)
    with store.reading() as db:
        uses, rows = pais.uses(db), db.execute(query.outerjoin(Subject).order_by(Pai.code_key))
        return write_table(PAI_COLUMNS, ([*row, uses.get(pai_id, 0)] for pai_id, *row in rows))


# Passing over a misnamed column would lose a consent or a donor without a word.
def _require_subjects_heading(name: str) -> None:
    if name not in SUBJECT_COLUMNS and re.search("consent|expir|shar(e|ing)|^species$", name):
        raise ValueError(f"the column {name} is none of {', '.join(SUBJECT_COLUMNS)}")
    require_anonymous(name)


def _require_pais_heading(name: str) -> None:
    near = re.search("donor|subject", name) or difflib.get_close_matches(name, ["donor"], 1, 0.75)
    if name not in PAI_COLUMNS and near:
        raise ValueError(f"the column {name} is not known; the donor's code goes under `donor`")


def _read(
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


def _add(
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
    for at, (line, cells) in enumerate(rows):
        if at % ROWS_AT_ONCE == 0:
            _give_way(store)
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
        imported.preview = list(map(_cells, new[:PREVIEW_ROWS]))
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


def _give_way(store: Store) -> None:
    while store.is_capturing():
        time.sleep(0.05)


def _require_same(old: Any, columns: dict[str, Any]) -> None:
    for name, value in columns.items():
        if name != "code" and _cells({name: getattr(old, name)}) != _cells({name: value}):
            raise ValueError(f"{old.code} is stored already, with another {name}")


def _insert(store: Store, table: Any, rows: list[dict[str, Any]]) -> None:
    """Begun between two captures, so that it is over when the next one is ready to commit."""
    blank = dict.fromkeys(name for row in rows for name in row)
    rows = [blank | row | {"code_key": code_key(row["code"])} for row in rows]
    _give_way(store)
    try:
        with store.writing(background=True) as db:
            db.execute(insert(table.__table__), rows)
    except IntegrityError:
        raise Conflict("changed_meanwhile", "the store changed meanwhile: import again") from None


def _cells(columns: Mapping[str, Any]) -> Cells:
    """As a list would have them, where everything is text."""
    cells = {name: value for name, value in columns.items() if name != "attributes"}
    if (may_share := cells.get("consent_may_share")) is not None:
        cells["consent_may_share"] = "yes" if may_share else "no"
    cells |= columns.get("attributes", {})
    return {name: str(value) for name, value in cells.items() if value not in (None, "")}

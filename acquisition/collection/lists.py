"""Lists of subjects and of instruments, to and from CSV. An import is all or nothing."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from acquisition.collection import catalogue, pais, subjects
from acquisition.collection.dates import DateColumn, DateOrder
from acquisition.collection.fields import plain
from acquisition.storage.store import Store
from acquisition.storage.tables import Pai, Subject
from swirbox.errors import Refusal
from swirbox.strict import faults
from swirbox.tables import read_table, write_table

MAX_ROWS = 20_000
MAX_COLUMNS = 60
MAX_ERRORS = 100
PAI_COLUMNS = "code", "species", "variation", "recipe", "donor", "uses"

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


@dataclass
class Imported:
    added: int = 0
    unchanged: int = 0


def import_subjects(store: Store, data: bytes, order: DateOrder | None = None) -> Imported:
    """Every column but the code and the consent is an attribute."""
    rows = _read(data, ["code"], lambda name: name in subjects.COLUMNS or "consent" not in name)
    dates = DateColumn((cells.get("consent_given_on", "") for _, cells in rows), order)

    def columns(cells: Cells) -> dict[str, Any]:
        code, form, day = (cells.pop(name, None) for name in subjects.COLUMNS)
        if bool(form) != bool(day):
            raise ValueError("give both consent_form and consent_given_on, or neither")
        consent = {"form": form, "given_on": dates.read(day)} if day else None
        fields = {"code": code or "", "consent": consent, "attributes": cells}
        return subjects.NewSubject.model_validate(fields).columns()

    with store.writing() as db:
        return _add(db, Subject, rows, columns)


def import_pais(store: Store, data: bytes) -> Imported:
    rows = _read(data, ["code", "species"], PAI_COLUMNS.__contains__)

    def columns(cells: Cells) -> dict[str, Any]:
        cells.pop("uses", None)  # counted, never stated
        spelled = map(str.strip, cells.get("species", "").lower().split("/"))
        cells["species"] = re.sub(r"[\s-]+", "_", "/".join(spelled))
        if code := cells.pop("donor", None):
            if not (donor := donors.get(plain(code).lower())):
                raise ValueError(f"the donor {code} is not a subject")
            pais.require_donor(donor)
            cells["donor_id"] = donor.id
        new = pais.NewPai.model_validate(cells)
        catalogue.require_known(new.species, species)
        return dict(new)

    with store.writing() as db:
        species, donors = catalogue.listing(db), _by_code(db, Subject)
        return _add(db, Pai, rows, columns)


def export_subjects(store: Store) -> bytes:
    with store.reading() as db:
        rows = db.execute(select(*Subject.__table__.c).order_by(Subject.code)).all()
    names = sorted({name for row in rows for name in row.attributes})
    cells = (
        [row.code, row.consent_form, row.consent_given_on, *map(row.attributes.get, names)]
        for row in rows
    )
    return write_table([*subjects.COLUMNS, *names], cells)


def export_pais(store: Store) -> bytes:
    query = select(Pai.id, Pai.code, Pai.species, Pai.variation, Pai.recipe, Subject.code)
    with store.reading() as db:
        uses, rows = pais.uses(db), db.execute(query.outerjoin(Subject).order_by(Pai.code))
        return write_table(PAI_COLUMNS, ([*row, uses.get(pai_id, 0)] for pai_id, *row in rows))


def _read(data: bytes, required: Collection[str], known: Callable[[str], bool]) -> Rows:
    """Each row's line, and its cells that are not empty."""
    try:
        table = read_table(data, required)
    except ValueError as error:
        raise Refusal("bad_list", str(error)) from None
    if len(table.lines) > MAX_ROWS or len(table.columns) > MAX_COLUMNS:
        raise Refusal("bad_list", f"a list may have {MAX_ROWS} rows and {MAX_COLUMNS} columns")
    # Passing over a misnamed column would lose a consent or a donor without a word.
    if unknown := [name for name in table.columns if not known(name)]:
        ours = PAI_COLUMNS if "species" in required else subjects.COLUMNS
        raise Refusal("bad_list", f"the column {unknown[0]} is none of {', '.join(ours)}")
    return [(line, {k: v for k, v in cells.items() if v}) for line, cells in table.rows()]


def _add(
    db: Session, table: type[Subject | Pai], rows: Rows, read: Callable[[Cells], dict[str, Any]]
) -> Imported:
    """A row that is stored already is passed over. One that differs from it is an error."""
    stored = _by_code(db, table)
    lines: dict[str, int] = {}
    imported, errors = Imported(), []
    for line, cells in rows:
        try:
            columns = read(cells)
            code = columns["code"]
            if not any(map(str.isalnum, code)):  # such as a rule under the table
                raise ValueError(f"the code {code} has no letter or digit")
            if (first := lines.setdefault(code.lower(), line)) != line:
                raise ValueError(f"the code {code} is on line {first} too")
            if not (old := stored.get(code.lower())):
                db.add(table(**columns))
                imported.added += 1
            elif differ := [k for k, v in columns.items() if _said(getattr(old, k)) != _said(v)]:
                raise ValueError(f"{old.code} is stored already, with another {differ[0]}")
            else:
                imported.unchanged += 1
        except ValidationError as error:
            errors.append(RowError(line, faults(error.errors())))
        except ValueError as error:
            errors.append(RowError(line, str(error)))
        if len(errors) == MAX_ERRORS:  # other writers are waiting
            break
    if errors:
        raise BadRows(errors)
    return imported


def _by_code(db: Session, table: Any) -> dict[str, Any]:
    return {row.code.lower(): row for row in db.scalars(select(table))}


def _said(value: object) -> object:
    """As a list would have it, where everything is text."""
    return {k: str(v) for k, v in value.items()} if isinstance(value, Mapping) else value or None

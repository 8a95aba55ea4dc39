"""Lists of subjects and of instruments, to and from spreadsheets."""

import difflib
import re
from typing import Any

from sqlalchemy import select

from acquisition.collection import catalogue, consent, pais, subjects
from acquisition.collection.attributes import require_anonymous
from acquisition.collection.dates import DateColumn, DateOrder
from acquisition.collection.erasedcodes import ErasedCodes
from acquisition.collection.rows import Cells, Imported, LeftOut, add_rows, cells_of, read_rows
from acquisition.storage.store import Store
from acquisition.storage.tables import Pai, Subject
from swirbox.codes import code_key
from swirbox.tables import write_table

SUBJECT_COLUMNS = "code", *consent.COLUMNS
PAI_COLUMNS = "code", "species", "variation", "recipe", "donor", "uses"


def import_subjects(
    store: Store, data: bytes, order: DateOrder | None = None, preview: bool = False
) -> Imported:
    """Every column but the code and the consent is an attribute."""
    headings, rows = read_rows(data, ["code"], _require_subjects_heading)
    days = "consent_given_on", "consent_expires_on"
    dates = DateColumn((cells.get(name, "") for _, cells in rows for name in days), order)
    erased = ErasedCodes(store)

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
        if why := erased.objection(columns["code"], columns["consent_given_on"]):
            raise LeftOut(why)

    return add_rows(store, Subject, rows, read, "consent_given_on", preview, check_new)


def import_pais(store: Store, data: bytes, preview: bool = False) -> Imported:
    headings, rows = read_rows(data, ["code", "species"], _require_pais_heading)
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

    imported = add_rows(store, Pai, rows, read, "species", preview)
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
        cells_of({name: row[name] for name in (*SUBJECT_COLUMNS, "attributes")}) for row in rows
    )
    return write_table(names, ([*map(cells.get, names)] for cells in listed))


def export_pais(store: Store) -> bytes:
    query = select(Pai.id, Pai.code, Pai.species, Pai.variation, Pai.recipe, Subject.code)
    with store.reading() as db:
        uses, rows = pais.uses(db), db.execute(query.outerjoin(Subject).order_by(Pai.code_key))
        return write_table(PAI_COLUMNS, ([*row, uses.get(pai_id, 0)] for pai_id, *row in rows))


# Passing over a misnamed column would lose a consent or a donor without a word.
def _require_subjects_heading(name: str) -> None:
    near = re.search("consent|expir|valid_(until|to)|shar(e|ing)|^species$", name)
    if name not in SUBJECT_COLUMNS and near:
        raise ValueError(f"the column {name} is none of {', '.join(SUBJECT_COLUMNS)}")
    require_anonymous(name)


def _require_pais_heading(name: str) -> None:
    near = re.search("donor|subject", name) or difflib.get_close_matches(name, ["donor"], 1, 0.75)
    if name not in PAI_COLUMNS and near:
        raise ValueError(f"the column {name} is not known; the donor's code goes under `donor`")

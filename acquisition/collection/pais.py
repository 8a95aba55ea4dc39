"""Presentation attack instruments."""

from collections.abc import Collection

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from acquisition.collection import catalogue, trail
from acquisition.collection.consent import require_in_force
from acquisition.collection.fields import Code, Note, Text
from acquisition.collection.subjects import require_free
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, Pai, Subject
from swirbox.strict import Strict


class PaiChanges(Strict):
    code: Code | None = None
    species: Text | None = None
    variation: Text | None = Field(
        default=None, description="Such as a colour or a conductive coating."
    )
    recipe: Note | None = None
    donor_id: Text | None = Field(default=None, description="The subject whose print it carries.")


class NewPai(PaiChanges):
    code: Code
    species: Text


def register(store: Store, new: NewPai, pai_id: str | None = None) -> Pai:
    with store.writing() as db:
        _check(db, new)
        db.add(pai := Pai(id=pai_id, **dict(new)))
    return pai


def change(store: Store, pai_id: str, changes: PaiChanges, who: str) -> Pai:
    """A corrected species goes to the instrument's captures too."""
    with store.writing() as db:
        pai = row_of(db, Pai, pai_id)
        _check(db, changes, pai_id)
        values = changes.model_dump(exclude_unset=True)
        values |= {"code": changes.code or pai.code, "species": changes.species or pai.species}
        trail.apply(db, pai, values, who)
        stale = select(Capture).where(Capture.pai_id == pai_id, Capture.species != pai.species)
        for capture in db.scalars(stale).all():
            trail.apply(db, capture, {"species": pai.species}, who, "its instrument was corrected")
    return pai


def uses(db: Session, pai_ids: Collection[str] | None = None) -> dict[str | None, int]:
    """How often each was captured. An excluded capture wore it too."""
    which = Capture.pai_id.is_not(None) if pai_ids is None else Capture.pai_id.in_(pai_ids)
    counts = select(Capture.pai_id, func.count()).where(which).group_by(Capture.pai_id)
    return {pai_id: count for pai_id, count in db.execute(counts)}  # noqa: C416


def _check(db: Session, fields: PaiChanges, pai_id: str = "") -> None:
    if fields.code:
        require_free(db, Pai, fields.code, but=pai_id)
    if fields.species:
        catalogue.require_known(fields.species, catalogue.listing(db))
    if fields.donor_id:
        require_in_force(row_of(db, Subject, fields.donor_id), "the donor")

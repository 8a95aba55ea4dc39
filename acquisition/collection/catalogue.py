"""The species of attack instrument: the paper's, and those that a lab adds."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from acquisition.collection.fields import Note
from acquisition.storage.store import Store
from acquisition.storage.tables import LabSpecies
from swirbox.errors import Conflict, Refusal, suggest
from swirbox.strict import Strict, read_toml


class PaperSpecies(Strict):
    samples: int  # in the paper's collection
    variations: tuple[str, ...]


CATALOGUE = {
    name: PaperSpecies(**entry)
    for name, entry in read_toml(Path(__file__).with_suffix(".toml")).items()
}


class NewSpecies(Strict):
    name: str = Field(
        pattern=r"^[a-z0-9_]+/[a-z0-9_]+$", max_length=100, description="GROUP/MATERIAL"
    )
    description: Note | None = None


@dataclass(frozen=True)
class Species:
    id: str  # its name
    built_in: bool
    variations: tuple[str, ...] = ()  # suggestions: an instrument may have any
    description: str | None = None


def listing(db: Session) -> dict[str, Species]:
    known = [Species(name, True, entry.variations) for name, entry in CATALOGUE.items()]
    known += [
        Species(row.name, False, (), row.description) for row in db.scalars(select(LabSpecies))
    ]
    return {species.id: species for species in sorted(known, key=lambda species: species.id)}


def add(store: Store, new: NewSpecies) -> Species:
    with store.writing() as db:
        if new.name in listing(db):
            raise Conflict("species_exists", f"{new.name} is in the catalogue already")
        db.add(LabSpecies(**dict(new)))
    return Species(new.name, False, (), new.description)


def require_known(name: str, known: Collection[str]) -> None:
    """A slip of the keys must not found a species."""
    if name not in known:
        hint = suggest(name, known) or " Add it with POST /species."
        raise Refusal("unknown_species", f"{name} is not in the catalogue.{hint}")

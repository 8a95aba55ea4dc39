"""Attack instruments and the catalogue of their species."""

from collections.abc import Sequence
from datetime import datetime

from fastapi import APIRouter, Response

from acquisition.collection import catalogue, pais, subjects
from acquisition.collection.catalogue import NewSpecies, Species
from acquisition.collection.fields import Text
from acquisition.collection.pais import NewPai, PaiChanges
from acquisition.storage.tables import Pai
from api.access import OPERATOR, Operator, TheService
from api.service import Service
from api.views import ChangeView, Limit, Page, View, changes_of

router = APIRouter(tags=["instruments"], dependencies=[OPERATOR])


class PaiView(View):
    id: str
    code: str
    species: str
    variation: str | None
    recipe: str | None
    donor_id: str | None
    created_at: datetime
    uses: int = 0


@router.post("/pais", status_code=201)
def register_pai(service: TheService, body: NewPai, response: Response) -> PaiView:
    """Register an attack instrument."""
    pai = pais.register(service.store, body)
    response.headers["Location"] = f"/pais/{pai.id}"
    return PaiView.model_validate(pai)


@router.get("/pais")
def list_pais(
    service: TheService,
    code: Text | None = None,
    search: Text | None = None,
    species: Text | None = None,
    donor_id: Text | None = None,
    after: Text | None = None,
    limit: Limit = 50,
) -> Page[PaiView]:
    """In the order of their codes. `search` is any part of a code."""
    with service.store.reading() as db:
        rows, last = subjects.page_by_code(
            db, Pai, code, search, after, limit, species=species, donor_id=donor_id
        )
    return Page(items=_views(service, rows), next=last)


@router.get("/pais/{pai_id}")
def read_pai(service: TheService, pai_id: Text) -> PaiView:
    """One instrument, and how often it was captured."""
    return _views(service, [service.store.get(Pai, pai_id)])[0]


@router.patch("/pais/{pai_id}")
def change_pai(service: TheService, caller: Operator, pai_id: Text, body: PaiChanges) -> PaiView:
    """A field that is left out stays as it is. A new species goes to its captures too."""
    return _views(service, [pais.change(service.store, pai_id, body, caller.who)])[0]


@router.get("/pais/{pai_id}/changes")
def pai_changes(service: TheService, pai_id: Text) -> Page[ChangeView]:
    """The audit trail, oldest first."""
    return changes_of(service.store, service.store.get(Pai, pai_id))


@router.get("/species")
def list_species(service: TheService) -> Page[Species]:
    """The paper's species, and those that the lab has added."""
    with service.store.reading() as db:
        return Page(items=list(catalogue.listing(db).values()))


@router.post("/species", status_code=201)
def add_species(service: TheService, body: NewSpecies) -> Species:
    """Add a species to the catalogue."""
    return catalogue.add(service.store, body)


def _views(service: Service, rows: Sequence[Pai]) -> list[PaiView]:
    with service.store.reading() as db:
        uses = pais.uses(db, [row.id for row in rows])
    return [PaiView.model_validate(r).model_copy(update={"uses": uses.get(r.id, 0)}) for r in rows]

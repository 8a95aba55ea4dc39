"""Lists of subjects and of instruments: out as CSV, and in as CSV or .xlsx."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from acquisition.collection import lists
from acquisition.collection.dates import DateOrder
from acquisition.collection.rows import BadRows, Imported, RowError
from api.access import OPERATOR, TheService
from api.limits import upload
from api.openapi import takes
from api.problems import MEDIA_TYPE, Problem

MAX_LIST_BYTES = 4 << 20
# By its body, as curl keeps a Content-Type that it was given.
_FORM = re.compile(rb"\s*--.{1,80}\ncontent-[a-z-]+:", re.IGNORECASE)

router = APIRouter(tags=["lists"], dependencies=[OPERATOR])

IMPORT: dict[str, Any] = {
    "status_code": 201,
    "response_model": Imported,
    "response_model_exclude_defaults": True,
    "responses": {200: {"model": Imported, "description": "A preview"}},
    "openapi_extra": takes("A CSV or .xlsx file."),
}
Preview = Annotated[bool, Query(description="Say what would be imported, and store nothing.")]


class Csv(Response):
    media_type = "text/csv"


class RowsProblem(Problem):
    errors: list[RowError]


@router.get("/subjects.csv", response_class=Csv)
def export_subjects(service: TheService) -> Csv:
    """Every subject, in the form that an import takes."""
    return Csv(lists.export_subjects(service.store))


@router.post("/subjects.csv", **IMPORT)
async def import_subjects(
    service: TheService,
    request: Request,
    response: Response,
    dates: DateOrder | None = None,
    preview: Preview = False,
) -> Imported | JSONResponse:
    """Columns: code, consent_form, consent_given_on, consent_expires_on and consent_may_share.

    Any other column is an attribute.
    """
    read = partial(lists.import_subjects, service.store, order=dates)
    return await _imported(request, response, read, preview)


@router.get("/pais.csv", response_class=Csv)
def export_pais(service: TheService) -> Csv:
    """Every instrument, in the form that an import takes."""
    return Csv(lists.export_pais(service.store))


@router.post("/pais.csv", **IMPORT)
async def import_pais(
    service: TheService, request: Request, response: Response, preview: Preview = False
) -> Imported | JSONResponse:
    """Columns: code, species, variation, recipe, and donor, which is a subject's code."""
    return await _imported(request, response, partial(lists.import_pais, service.store), preview)


async def _imported(
    request: Request, response: Response, read: Callable[..., Imported], preview: bool
) -> Imported | JSONResponse:
    data = await upload(request, MAX_LIST_BYTES)
    if _FORM.match(data):
        detail = "send the file itself as the body, not a form: curl --data-binary @FILE, not -F"
        raise HTTPException(415, detail)
    response.status_code = 200 if preview else 201
    try:
        return await run_in_threadpool(read, data, preview=preview)
    except BadRows as bad:
        body = RowsProblem(
            title="Bad rows", status=422, code=bad.code, detail=bad.message, errors=bad.errors
        )
        return JSONResponse(body.model_dump(exclude_none=True), 422, media_type=MEDIA_TYPE)

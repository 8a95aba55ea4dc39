"""A stored capture's fingerprint."""

from fastapi import APIRouter, Response

from acquisition.capture.answers import stored_print
from acquisition.collection import captures
from api.access import OPERATOR, TheService
from api.openapi import gives

router = APIRouter(
    prefix="/captures/{capture_id}",
    tags=["captures"],
    dependencies=[OPERATOR],
    responses={204: {"description": "The capture shows no ridges"}},
)


@router.get("/print.png", response_class=gives("image/png"))
def print_png(service: TheService, capture_id: str) -> Response:
    """The last phalanx at 500 ppi. `Print-Quality` is its quality, from 0 to 100."""
    found = stored_print(service.store, service.models, capture_id)
    return _answer(found.png(), "image/png", found.quality)


@router.get("/print.iso", response_class=gives("application/octet-stream"))
def print_iso(service: TheService, capture_id: str) -> Response:
    """The same print as an ISO/IEC 19794-4:2011 record."""
    capture = captures.get(service.store, capture_id)
    found = stored_print(service.store, service.models, capture_id)
    record = found.iso(capture.created_at, capture.finger or 0)
    return _answer(record, "application/octet-stream", found.quality)


def _answer(content: bytes, media_type: str, quality: int) -> Response:
    if not quality:
        return Response(status_code=204)
    return Response(content, media_type=media_type, headers={"Print-Quality": str(quality)})

"""Erasing a subject, and the receipts."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from acquisition.archive import erasure
from acquisition.archive.exportformat import Extent
from acquisition.collection.fields import Text
from api.access import ADMIN, OPERATOR, Admin, TheService
from api.views import Page, View

router = APIRouter(tags=["subjects"], dependencies=[OPERATOR])


class Receipt(View):
    id: str
    created_at: datetime
    who: str
    report: Extent
    scrubbed: bool
    subject_sha256: str | None = Field(description="Of their id. None for a single capture.")


@router.get("/subjects/{subject_id}/erasure", dependencies=[ADMIN])
def preview_erasure(service: TheService, subject_id: Text) -> Extent:
    """What erasing this subject would remove."""
    return erasure.preview(service.store, subject_id)


@router.get("/captures/{capture_id}/erasure", dependencies=[ADMIN])
def preview_capture_erasure(service: TheService, capture_id: Text) -> Extent:
    """What deleting this capture would remove."""
    return erasure.preview_capture(service.store, capture_id)


@router.delete("/subjects/{subject_id}")
def erase(service: TheService, caller: Admin, subject_id: Text) -> Receipt:
    """Erase the subject, at once and for good."""
    return Receipt.model_validate(erasure.erase(service.store, subject_id, caller.who))


@router.get("/erasures", dependencies=[ADMIN])
def list_erasures(service: TheService) -> Page[Receipt]:
    """Newest first."""
    return Page(items=[Receipt.model_validate(row) for row in erasure.receipts(service.store)])

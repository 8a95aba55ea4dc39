"""Finding, reading and correcting stored captures."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse
from pydantic import Field

from acquisition.archive import erasure
from acquisition.collection import captures, corrections, counts, paging
from acquisition.collection.captures import Filter
from acquisition.collection.corrections import Correction
from acquisition.collection.counts import Counts
from acquisition.collection.fields import Text
from acquisition.recording import pictures
from api.access import OPERATOR, Admin, Anyone, Operator, TheService
from api.openapi import gives
from api.routes.erasures import Receipt
from api.views import CaptureView, ChangeView, KioskView, Page, capture_views, changes_of, view
from swirbox.errors import NotFound

HDF5 = "application/x-hdf5"

router = APIRouter(prefix="/captures", tags=["captures"])


class Paging(Filter):
    after: int | None = Field(default=None, ge=0, lt=2**31)
    limit: int = Field(default=50, ge=1, le=500)


@router.get("", dependencies=[OPERATOR])
def list_captures(service: TheService, which: Annotated[Paging, Query()]) -> Page[CaptureView]:
    """Newest first."""
    rows, last = paging.page(service.store, which, which.after, which.limit)
    return Page(items=capture_views(service.store, rows), next=str(last) if last else None)


@router.get("/counts", dependencies=[OPERATOR])
def count_captures(service: TheService, which: Annotated[Filter, Query()]) -> Counts:
    """Excluded captures count only with `excluded=true`."""
    return counts.count(service.store, which)


@router.patch("/{capture_id}")
def correct_capture(
    service: TheService, caller: Operator, capture_id: Text, body: Correction
) -> CaptureView:
    """Change its labels or its subject, mark it as reviewed, or exclude it.

    The frames and the decision never change.
    """
    capture = corrections.correct(service.store, capture_id, body, caller.who)
    return capture_views(service.store, [capture])[0]


@router.delete("/{capture_id}")
def erase_capture(service: TheService, caller: Admin, capture_id: Text) -> Receipt:
    """Erase one capture for good, such as a test capture, which no subject's erasure reaches."""
    return Receipt.model_validate(erasure.erase_capture(service.store, capture_id, caller.who))


@router.get("/{capture_id}/changes", dependencies=[OPERATOR])
def capture_changes(service: TheService, capture_id: Text) -> Page[ChangeView]:
    """The audit trail, oldest first."""
    return changes_of(service.store, captures.get(service.store, capture_id))


@router.get("/{capture_id}")
def read_capture(service: TheService, caller: Anyone, capture_id: Text) -> CaptureView | KioskView:
    """A kiosk sees only its own."""
    capture = captures.get(service.store, capture_id)
    if caller.role != "kiosk":
        return capture_views(service.store, [capture])[0]
    if capture.token_id != caller.id:
        raise NotFound("capture", capture_id)
    return view(capture, KioskView)


@router.get("/{capture_id}/file", dependencies=[OPERATOR], response_class=gives(HDF5))
def download_capture(service: TheService, capture_id: Text) -> Response:
    """Its HDF5 file, once every byte has been checked."""
    file = captures.recording(service.store, capture_id).path
    headers = {"Content-Disposition": f'attachment; filename="{capture_id}.h5"'}
    if isinstance(file, Path):
        return FileResponse(file, headers=headers, media_type=HDF5)
    return Response(file.read_bytes(), headers=headers, media_type=HDF5)


@router.get(
    "/{capture_id}/channels/{channel}.png",
    dependencies=[OPERATOR],
    response_class=gives("image/png"),
)
def channel_picture(
    service: TheService,
    capture_id: Text,
    channel: str,
    frame: Annotated[int, Query(ge=0)] = 0,
    raw: Annotated[bool, Query(description="The whole frame's exact counts, in 16 bits.")] = False,
) -> Response:
    """One frame: corrected, cropped and stretched to 8 bits."""
    recording = captures.recording(service.store, capture_id)
    return Response(pictures.png(recording, channel, frame, raw), media_type="image/png")

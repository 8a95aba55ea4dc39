"""What an operator looks at to judge a capture."""

from fastapi import APIRouter, Response

from acquisition.capturefile import CaptureFile
from acquisition.collection import captures
from acquisition.recording import pictures
from acquisition.recording.spectrum import Band, spectrum
from api.access import OPERATOR, TheService
from api.views import View

router = APIRouter(prefix="/captures/{capture_id}", tags=["captures"], dependencies=[OPERATOR])


class Spectrum(View):
    bands: list[Band]


@router.get("/channels.jpg", response_class=Response)
def contact_sheet(service: TheService, capture_id: str) -> Response:
    """Every channel's first frame, each 600 x 200, top to bottom in the order of their names."""
    recording = CaptureFile(captures.file(service.store, capture_id))
    return Response(pictures.contact_sheet(recording), media_type="image/jpeg")


@router.get("/speckle.png", response_class=Response)
def speckle_map(service: TheService, capture_id: str) -> Response:
    """Laser speckle contrast, from 0 (blue: blood flows) to 0.35 (yellow: nothing moves)."""
    recording = CaptureFile(captures.file(service.store, capture_id))
    return Response(pictures.speckle_png(recording), media_type="image/png")


@router.get("/heatmap.png", response_class=Response, responses={204: {"description": "No map"}})
def heat_map(service: TheService, capture_id: str) -> Response:
    """Where the model that decides today sees an attack. 204 if it cannot say where."""
    recording = CaptureFile(captures.file(service.store, capture_id))
    service.models.refresh()
    scorer = service.models.deciding
    png = pictures.heatmap_png(recording, scorer.detector) if scorer else None
    return Response(png, media_type="image/png") if png else Response(status_code=204)


@router.get("/spectrum")
def read_spectrum(service: TheService, capture_id: str) -> Spectrum:
    """The finger's SWIR levels and NIST's skin reflectance, each divided by its own mean."""
    return Spectrum(bands=spectrum(CaptureFile(captures.file(service.store, capture_id))))

"""What an operator looks at to judge a capture."""

from fastapi import APIRouter, Response

from acquisition.collection import captures
from acquisition.recording import pictures
from acquisition.recording.spectrum import Band, spectrum
from api.access import OPERATOR, TheService
from api.openapi import gives
from api.views import View

router = APIRouter(prefix="/captures/{capture_id}", tags=["captures"], dependencies=[OPERATOR])


class Spectrum(View):
    bands: list[Band]


@router.get("/channels.jpg", response_class=gives("image/jpeg"))
def contact_sheet(service: TheService, capture_id: str) -> Response:
    """Every channel's first frame, each 600 x 200, top to bottom in the order of their names."""
    recording = captures.recording(service.store, capture_id)
    return Response(pictures.contact_sheet(recording), media_type="image/jpeg")


@router.get("/speckle.png", response_class=gives("image/png"))
def speckle_map(service: TheService, capture_id: str) -> Response:
    """How the laser's speckle changes from frame to frame: blue is flow, and yellow is still."""
    recording = captures.recording(service.store, capture_id)
    return Response(pictures.speckle_png(recording), media_type="image/png")


@router.get(
    "/heatmap.png", response_class=gives("image/png"), responses={204: {"description": "No map"}}
)
def heat_map(service: TheService, capture_id: str) -> Response:
    """Where the model that decides today sees an attack. 204 if it cannot say where."""
    recording = captures.recording(service.store, capture_id)
    service.models.refresh()
    scorer = service.models.deciding
    if not (seen := scorer and scorer.heatmap(recording.sample())):
        return Response(status_code=204)
    return Response(pictures.heatmap_png(recording, *seen), media_type="image/png")


@router.get("/spectrum")
def read_spectrum(service: TheService, capture_id: str) -> Spectrum:
    """The finger's SWIR levels and NIST's skin reflectance, each divided by its own mean."""
    return Spectrum(bands=spectrum(captures.recording(service.store, capture_id)))

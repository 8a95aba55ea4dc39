"""The state of the box."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import generate_latest

from acquisition.capture import lockouts
from api.access import OPERATOR, TheService
from api.problems import RETRY, problem
from api.views import View
from devices.sequence import Sequence
from swirbox.origin import Origin

BAD_MODEL = "the deciding model cannot be used. Install its file again, or choose another."

router = APIRouter(tags=["box"])


class Health(View):
    status: str = "ready"
    origin: Origin


class FaultView(View):
    device: str
    code: str
    message: str


class SequenceView(View):
    duration_s: float
    sequence: Sequence


class LockoutView(View):
    token_id: str
    name: str
    wait_s: int


class BoxView(View):
    origin: Origin
    devices: dict[str, dict[str, str]]
    faults: list[FaultView]
    lockouts: list[LockoutView]
    temperatures_c: dict[str, float]
    restarts: int
    counters: dict[str, dict[str, int]]
    free_bytes: int
    sequences: dict[str, SequenceView]


@router.get("/health", response_model=Health)
def health(service: TheService) -> Health | JSONResponse:
    """200 while the station has no fault. Otherwise 503, with each fault."""
    station = service.station
    if not (faults := list(station.faults.current())):
        return Health(origin=station.origin)
    # This route needs no token, and a driver's or a model's message may name serials and paths.
    public = {error.device: error.code for error in station.box.faults} | {"model": BAD_MODEL}
    told = (f"{f.device}: {public.get(f.device, f.message)}".rstrip(".") for f in faults)
    return problem(503, faults[0].code, "; ".join(told), faults[0].device, RETRY)


@router.get("/box", dependencies=[OPERATOR])
def read_box(service: TheService) -> BoxView:
    """Its devices, each fault with the remedy, the kiosks that are locked out, and counts."""
    station = service.station
    locked = lockouts.locked_out(service.store)
    return BoxView(
        origin=station.origin,
        devices=station.box.devices,
        faults=[FaultView.model_validate(fault) for fault in station.faults.current()],
        lockouts=[
            LockoutView(token_id=t.id, name=t.who, wait_s=lockouts.wait_s(t)) for t in locked
        ],
        temperatures_c=station.box.temperatures_c,
        restarts=station.box.restarts,
        counters=station.metrics.counts(),
        free_bytes=service.store.free_bytes(),
        sequences={
            name: SequenceView.model_validate(plan) for name, plan in station.setup.plans.items()
        },
    )


@router.get("/metrics", dependencies=[OPERATOR], response_class=PlainTextResponse)
def metrics(service: TheService) -> bytes:
    """In Prometheus's text format."""
    return generate_latest(service.station.metrics.registry)

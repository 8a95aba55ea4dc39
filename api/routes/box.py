"""The state of the box."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import generate_latest

from api.access import OPERATOR, TheService
from api.problems import RETRY, problem
from api.views import View
from devices.errors import DeviceError
from devices.sequence import Sequence
from swirbox.errors import DiskFull
from swirbox.origin import Origin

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


class BoxView(View):
    origin: Origin
    devices: dict[str, dict[str, str]]
    faults: list[FaultView]
    temperatures_c: dict[str, float]
    restarts: int
    counters: dict[str, dict[str, int]]
    free_bytes: int
    sequences: dict[str, SequenceView]


@router.get("/health", response_model=Health)
def health(service: TheService) -> Health | JSONResponse:
    """200 when a capture could start, else 503. Needs no token, so it gives no particulars."""
    try:
        service.station.require_ready()
    except DeviceError as fault:
        faults = service.station.box.faults or [fault]
        detail = "; ".join(f"{fault.device}: {fault.code}" for fault in faults)
        return problem(503, fault.code, detail, fault.device, RETRY)
    except DiskFull as error:
        return problem(503, error.code, "the data directory has no room", headers=RETRY)
    return Health(origin=service.station.origin)


@router.get("/box", dependencies=[OPERATOR])
def box(service: TheService) -> BoxView:
    station = service.station
    return BoxView(
        origin=station.origin,
        devices=station.box.devices,
        faults=[FaultView.model_validate(fault) for fault in station.box.faults],
        temperatures_c=station.box.temperatures_c,
        restarts=station.box.restarts,
        counters=station.metrics.counts(),
        free_bytes=service.store.free_bytes(),
        sequences={name: SequenceView.model_validate(plan) for name, plan in station.plans.items()},
    )


@router.get("/metrics", dependencies=[OPERATOR], response_class=PlainTextResponse)
def metrics(service: TheService) -> bytes:
    """In Prometheus's text format."""
    return generate_latest(service.station.metrics.registry)

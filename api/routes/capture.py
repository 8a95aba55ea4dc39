"""Taking a capture, following it and cancelling it."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from acquisition.capture.attempt import Attempt, Order, Phase
from acquisition.storage.tables import Token
from api.access import Anyone, TheService
from api.routes.live import may_follow
from api.service import Service
from api.views import CaptureView, KioskView, View, view_for
from swirbox.errors import NotFound

router = APIRouter(tags=["capture"])


class Progress(View):
    phase: Phase


@router.post("/capture", status_code=201)
async def capture(
    service: TheService,
    caller: Anyone,
    request: Request,
    response: Response,
    order: Order | None = None,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> CaptureView | KioskView:
    """Wait for a still finger, capture it, store it and decide."""
    order, kiosk = order or Order(), caller.role == "kiosk"
    if kiosk and order.given:
        raise HTTPException(403, f"a kiosk may not send {', '.join(order.given)}")
    hours = service.settings.kiosk_retention_hours
    attempt = Attempt(order, caller.id, idempotency_key, kiosk, not kiosk or hours > 0, hours)
    watch = asyncio.create_task(_abandon_when_gone(request, attempt))
    try:
        taken = await run_in_threadpool(service.station.capture, attempt)
    finally:
        watch.cancel()
    response.headers["Location"] = f"/captures/{taken.id}"
    return view_for(caller, taken)


@router.get("/capture")
def follow(service: TheService, caller: Anyone) -> Progress:
    """How far the capture under way has got. A kiosk sees only its own."""
    return Progress.model_validate(_under_way(service, caller))


@router.delete("/capture", status_code=202, response_class=Response)
def cancel(service: TheService, caller: Anyone) -> None:
    """Ask the capture under way to stop. Its own answer says whether that came in time."""
    _under_way(service, caller).cancelled.set()


def _under_way(service: Service, caller: Token) -> Attempt:
    attempt = service.station.attempt
    if not attempt or not may_follow(caller, attempt):
        raise NotFound("capture", "under way")
    return attempt


async def _abandon_when_gone(request: Request, attempt: Attempt) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    attempt.abandon()

"""Taking a capture, following it and cancelling it."""

import asyncio
import base64
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from acquisition.capture.attempt import Attempt, Call, Nonce, Order, Phase
from acquisition.capture.rules import Forbidden, Revoked
from acquisition.collection.labels import Labels
from acquisition.storage.tables import Token
from api.access import CHALLENGE, Anyone, TheService
from api.routes.live import may_follow, named
from api.service import Service
from api.views import CaptureView, KioskView, View, capture_views, view
from swirbox.errors import NotFound

router = APIRouter(tags=["capture"])


class Signed(View):
    signed: str = Field(description="A compact JWS over this answer. `/keys` verifies it.")
    print: str | None = Field(description="In base64, if it was asked for and the finger is real.")


class KioskAnswer(Signed, KioskView):
    pass


class CaptureAnswer(Signed, CaptureView):
    pass


class CaptureProgress(Labels):
    phase: Phase
    nonce: str | None = None


@router.post("/capture", status_code=201)
async def capture(
    service: TheService,
    caller: Anyone,
    request: Request,
    response: Response,
    order: Order | None = None,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
) -> CaptureAnswer | KioskAnswer:
    """Wait for a still finger, capture it, store it and decide."""
    attempt = Attempt(Call(order or Order(), caller.id, idempotency_key, caller.role == "kiosk"))
    watch = asyncio.create_task(_abandon_when_gone(request, attempt))
    try:
        answer = await run_in_threadpool(_answer, service, attempt)
    except Revoked as error:
        raise HTTPException(401, error.message, CHALLENGE) from None
    except Forbidden as error:
        raise HTTPException(403, error.message) from None
    finally:
        watch.cancel()
    response.headers["Location"] = f"/captures/{answer.id}"
    return answer


@router.get("/capture", response_model_exclude_none=True)
def follow_capture(service: TheService, caller: Anyone) -> CaptureProgress:
    """How far the capture under way has got, and its labels. A kiosk sees only its own."""
    attempt = _under_way(service, caller)
    before: Phase = "remove_finger" if service.station.watcher.last_finger_is_there else "waiting"
    return CaptureProgress(phase=attempt.phase or before, **named(attempt.call))


@router.delete("/capture", status_code=202, response_class=Response)
def cancel_capture(
    service: TheService,
    caller: Anyone,
    nonce: Annotated[Nonce | None, Query(description="Only the call that sent this.")] = None,
) -> None:
    """Ask the capture under way to stop. Its own answer says whether that came in time."""
    _under_way(service, caller, nonce).cancel()


def _answer(service: Service, attempt: Attempt) -> CaptureAnswer | KioskAnswer:
    answer = service.station.capture(attempt)
    signed = Signed(
        signed=service.signer.sign(answer.claims),
        print=base64.b64encode(answer.print).decode() if answer.print else None,
    )
    if attempt.call.kiosk:
        return KioskAnswer(**dict(view(answer.capture, KioskView)), **dict(signed))
    return CaptureAnswer(**dict(capture_views(service.store, [answer.capture])[0]), **dict(signed))


def _under_way(service: Service, caller: Token, nonce: str | None = None) -> Attempt:
    attempt = service.station.turns.attempt
    if attempt and may_follow(caller, attempt.call) and nonce in (None, attempt.call.order.nonce):
        return attempt
    raise NotFound("capture", "under way")


async def _abandon_when_gone(request: Request, attempt: Attempt) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    attempt.abandon()

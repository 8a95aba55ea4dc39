"""The slot and the box's state, as they change.

Each viewer polls for itself, and nothing is queued for it: a slow one holds up only itself.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any

import cv2
from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from acquisition.capture.attempt import Attempt
from acquisition.capture.station import Station
from acquisition.storage import tokens
from acquisition.storage.outages import Unavailable
from acquisition.storage.tables import Token
from api.access import Anyone, Operator, TheService
from api.service import Service
from devices.errors import DeviceError
from swirbox.errors import DiskFull

TICK_S = 0.02
TOKEN_CHECK_S = 2.0
KEEP_ALIVE_S = 10.0
SEEN_FOR_S = 1.0  # how long a snapshot is trusted
WHITE = 0.7  # of full scale

router = APIRouter(tags=["box"])


class MotionJpeg(StreamingResponse):
    media_type = "multipart/x-mixed-replace; boundary=frame"


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/preview", response_class=MotionJpeg)
async def preview(service: TheService, caller: Operator) -> MotionJpeg:
    """The slot in the light of the presence LED. It pauses while a sequence runs."""

    async def parts() -> AsyncIterator[bytes]:
        shown = service.station.watcher.latest  # from before this viewer came
        async for _ in _ticks(service, caller):
            if (
                snapshot := await run_in_threadpool(service.station.preview)
            ) and snapshot is not shown:
                shown = snapshot
                grey = cv2.convertScaleAbs(snapshot.picture, alpha=255 / WHITE)
                jpeg = cv2.imencode(".jpg", grey)[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                yield head.encode() + jpeg + b"\r\n"

    return MotionJpeg(parts())


@router.get("/events", response_class=EventStream)
async def events(service: TheService, caller: Anyone) -> EventStream:
    """`state` at once and at each change, and `result` when a call for a capture ends."""
    station = service.station

    async def lines() -> AsyncIterator[str]:
        state, ended, sent_s = None, station.ended, time.monotonic()
        async for _ in _ticks(service, caller):
            now = _state(station, caller)
            if (last := station.ended) and last is not ended:
                ended = last
                if may_follow(caller, last):
                    yield _event("result", _result(last))
            if now != state or time.monotonic() > sent_s + KEEP_ALIVE_S:
                yield _event("state", now) if now != state else ":\n\n"
                state, sent_s = now, time.monotonic()

    return EventStream(lines())


def may_follow(caller: Token, attempt: Attempt) -> bool:
    return caller.role != "kiosk" or attempt.token_id == caller.id


async def _ticks(service: Service, caller: Token) -> AsyncIterator[None]:
    """Until the service stops or the caller's token is revoked, or cannot be checked."""
    checked_s = time.monotonic()
    while not service.station.stopping:
        if time.monotonic() > checked_s + TOKEN_CHECK_S:
            try:
                if not await run_in_threadpool(tokens.in_force, service.store, caller):
                    return
            except Unavailable:
                return
            checked_s = time.monotonic()
        yield
        await asyncio.sleep(TICK_S)


def _state(station: Station, caller: Token) -> dict[str, str]:
    if attempt := station.attempt:
        return {"state": attempt.phase if may_follow(caller, attempt) else "busy"}
    try:
        station.require_ready()
    except (DeviceError, DiskFull) as fault:
        return {"state": "fault", "device": getattr(fault, "device", "disk"), "code": fault.code}
    except Unavailable as fault:
        return {"state": "fault", "device": fault.server, "code": fault.code}
    still_there = station.watcher.used and station.watcher.until_next_s > -SEEN_FOR_S
    return {"state": "remove_finger" if still_there else "ready"}


def _result(attempt: Attempt) -> dict[str, Any]:
    if capture := attempt.capture:
        return {"id": capture.id, "decision": capture.decision, "reason": capture.reason}
    return {"code": attempt.failure}


def _event(name: str, data: dict[str, Any]) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"

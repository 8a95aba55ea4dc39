"""The slot and the box's state, as they change."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from acquisition.capture.attempt import Call
from acquisition.capture.events import Failed, State, Stored
from acquisition.collection.fields import Text
from acquisition.storage.tables import Token
from api.access import OPERATOR, Anyone, TheService
from api.streams import heard

EVENT_BACKLOG = 100


async def _endless(request: Request) -> None:
    request.state.endless = True


router = APIRouter(tags=["box"], dependencies=[Depends(_endless)])


class MotionJpeg(StreamingResponse):
    media_type = "multipart/x-mixed-replace; boundary=frame"


@router.get("/preview", dependencies=[OPERATOR], response_class=MotionJpeg)
async def watch_slot(
    service: TheService,
    session_id: Annotated[Text | None, Query(description="Keeps kiosks off the box.")] = None,
) -> AsyncIterator[bytes]:
    """The slot in the light of the presence LED. It pauses while a sequence runs."""
    station = service.station
    async with aclosing(heard(station, station.watcher.pictures, backlog=1)) as pictures:
        async for jpeg in pictures:
            if session_id:
                station.collecting(session_id)
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            yield head % (len(jpeg), jpeg) if jpeg else b""


@router.get("/events", response_class=EventSourceResponse)
async def follow_events(service: TheService, caller: Anyone) -> AsyncIterator[ServerSentEvent]:
    """`state` at once and at each change, `result` when a call ends, and a comment as heartbeat."""
    station, state = service.station, None
    async with aclosing(heard(station, station.events, EVENT_BACKLOG)) as events:
        async for event in events:
            if isinstance(event, State) and state != (state := _state(event, caller)):
                yield ServerSentEvent(event="state", data=state)
            elif event and not isinstance(event, State) and may_follow(caller, event.call):
                yield ServerSentEvent(event="result", data=_result(event) | named(event.call))
            else:
                yield ServerSentEvent(comment="alive")


def may_follow(caller: Token, call: Call) -> bool:
    return caller.role != "kiosk" or call.token_id == caller.id


def named(call: Call) -> dict[str, Any]:
    """What tells this call from others."""
    return call.order.model_dump(include={"nonce", *call.order.given}, exclude_none=True)


def _state(state: State, caller: Token) -> dict[str, Any]:
    data: dict[str, Any] = {"state": state.name}
    if state.call:
        data |= named(state.call) if may_follow(caller, state.call) else {"state": "busy"}
    if fault := state.fault:
        data |= {"device": fault.device, "code": fault.code}
        data |= {} if caller.role == "kiosk" else {"message": fault.message}
    return data


def _result(event: Stored | Failed) -> dict[str, Any]:
    if isinstance(event, Stored):
        return {"id": event.id, "decision": event.decision, "reason": event.reason}
    return {"code": event.code}

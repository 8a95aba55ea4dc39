"""Endless answers: fed by the station's threads, and ended when their token is revoked."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TypeVar

import anyio
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import OperationalError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from acquisition.capture.events import Broadcast
from acquisition.capture.station import Station
from acquisition.storage import tokens
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store

T = TypeVar("T")

HEARTBEAT_S = 0.5
TOKEN_CHECK_S = 0.2


async def heard(
    station: Station, news: Broadcast[T], backlog: int
) -> AsyncGenerator[T | None, None]:
    """Until the station stops; None for each heartbeat. A slow viewer misses the oldest."""
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    waiting: deque[T] = deque(maxlen=backlog)

    def hear(item: T) -> None:
        waiting.append(item)
        loop.call_soon_threadsafe(arrived.set)

    with news.heard_by(hear):
        while not station.stopping:
            arrived.clear()
            if not waiting:
                with anyio.move_on_after(HEARTBEAT_S):
                    await arrived.wait()
            yield waiting.popleft() if waiting else None


class EndWhenRevoked:
    """A token may be revoked by another process, so the database is asked: once for all streams."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._revoked: set[str] | None = None  # none while the database is away
        self._asked_s = 0.0
        self._asking = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        streaming = asyncio.Event()

        async def noting(message: Message) -> None:
            if message.get("more_body") and "token_id" in scope["state"]:
                streaming.set()
            await send(message)

        async def guard() -> None:
            await streaming.wait()
            store, token_id = scope["app"].state.service.store, scope["state"]["token_id"]
            while await self._in_force(store, token_id):
                await asyncio.sleep(TOKEN_CHECK_S)
            answering.cancel()

        guarding = asyncio.create_task(guard())
        try:
            with anyio.CancelScope() as answering:
                await self.app(scope, receive, noting)
        finally:
            guarding.cancel()
        if answering.cancelled_caught and scope["state"].get("endless"):
            await send({"type": "http.response.body"})  # a download is left visibly broken off

    async def _in_force(self, store: Store, token_id: str) -> bool:
        async with self._asking:
            if time.monotonic() > self._asked_s + TOKEN_CHECK_S:
                revoked = None
                with suppress(Unavailable, OperationalError):
                    revoked = await run_in_threadpool(tokens.revoked, store)
                self._revoked, self._asked_s = revoked, time.monotonic()
        return self._revoked is not None and token_id not in self._revoked

"""Connections that say nothing must not use up the descriptors that a capture needs."""

import resource
import socket
from contextlib import suppress
from enum import IntEnum
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_CONNECTIONS = 512
MAX_CLOSING = 32

Peer = tuple[str, int]


class Stage(IntEnum):
    IDLE = 0
    RECEIVING = 1
    ANSWERING = 2


class Listener(socket.socket):
    """Past the limit, a new connection displaces the oldest of those that have got least far.

    It counts sockets as they are accepted, so one that never ends its TLS handshake counts too.
    """

    def __init__(self, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__(fileno=socket.create_server((host, port), family=family).detach())
        # Inherited by each connection; without it a small answer can wait 40 ms for an ACK.
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._limit = min(MAX_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._open: dict[Peer, socket.socket] = {}
        self._closing: list[socket.socket] = []
        self._stages: dict[Peer, Stage] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        self._closing = [one for one in self._closing if one.fileno() >= 0]
        if len(self._closing) >= MAX_CLOSING:
            raise BlockingIOError  # gives the event loop a turn, in which it closes them
        connection, address = super().accept()
        self._open = {peer: one for peer, one in self._open.items() if one.fileno() >= 0}
        self._open[address[:2]] = connection
        if len(self._open) > self._limit:
            *earlier, newest = self._open
            peer = min(earlier, key=lambda peer: self._stages.get(peer, Stage.IDLE))
            displaced = self._open.pop(
                newest if self._stages.get(peer) == Stage.ANSWERING else peer
            )
            self._closing.append(displaced)
            with suppress(OSError):  # its peer has hung up already
                displaced.shutdown(socket.SHUT_RDWR)
        return connection, address

    def following(self, app: ASGIApp) -> ASGIApp:
        """`app`, with this listener told how far each connection's request has got."""

        async def followed(scope: Scope, receive: Receive, send: Send) -> None:
            peer, whole = scope.get("client", ("", 0)), False

            async def received() -> Message:
                nonlocal whole
                self._stages[peer] = Stage.ANSWERING if whole else Stage.RECEIVING
                message = await receive()
                whole = not message.get("more_body")
                self._stages[peer] = Stage.ANSWERING
                return message

            self._stages[peer] = Stage.ANSWERING
            try:
                await app(scope, received, send)
            finally:
                self._stages.pop(peer, None)

        return followed

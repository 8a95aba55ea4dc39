"""A server that has gone away, and noticing when it is back."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

from swirbox.errors import OutOfReach
from swirbox.threads import in_background

Server = Literal["database", "storage"]

PROBE_EVERY_S = 1.0

log = logging.getLogger(__name__)


class Unavailable(OutOfReach):
    """`cause` may name hosts, so it is for the log and the command line, not for a client."""

    def __init__(self, server: Server, cause: object, outcome: str = "try again shortly") -> None:
        super().__init__()
        self.server = server
        self.code = f"{server}_unavailable"
        self.cause = " ".join(str(cause).split())
        self.outcome = outcome
        self.message = f"the {server} server is unavailable: {outcome}"

    def __reduce__(self) -> tuple[object, ...]:
        return Unavailable, (self.server, self.cause, self.outcome)

    def __str__(self) -> str:
        return f"{self.message} ({self.cause})"


class Outages:
    """While the servers are watched, nobody waits for one that is known to be away."""

    def __init__(self) -> None:
        self.probes: dict[Server, Callable[[], object]] = {}
        self._causes: dict[Server, str] = {}

    def require(self, *servers: Server) -> None:
        """These, or all. Never blocks."""
        for server in servers or self.probes:
            if (cause := self._causes.get(server)) is not None:
                raise Unavailable(server, cause)

    @contextmanager
    def watched(self) -> Iterator[None]:
        def watch(server: Server, stopped: threading.Event) -> None:
            while not stopped.wait(PROBE_EVERY_S):
                try:
                    self.probes[server]()
                except Unavailable as error:
                    if server not in self._causes:
                        log.error("%s", error, extra={"code": error.code})
                    self._causes[server] = error.cause
                else:
                    if self._causes.pop(server, None) is not None:
                        log.info("the %s server is back", server)

        with in_background({server: partial(watch, server) for server in self.probes}):
            yield

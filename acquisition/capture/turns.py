"""Who has the box. Nobody queues for it, but a kiosk that is only waiting yields to staff."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from acquisition.capture.attempt import Attempt
from swirbox.errors import Conflict

LEAVING_S = 5.0  # for a cancelled attempt to notice


class Turns:
    def __init__(self) -> None:
        self.attempt: Attempt | None = None
        self.borrowed = False  # for other work than a capture
        self._asking = threading.Lock()  # so that nobody slips in while an attempt yields
        self._held = threading.Lock()

    @contextmanager
    def taken(self, attempt: Attempt | None) -> Iterator[None]:
        with self._asking:
            holder = self.attempt
            if holder and holder.call.kiosk and not (attempt and attempt.call.kiosk):
                holder.abandon(Conflict("busy", "an operator needs the box"))
            staying = self.borrowed or (holder and not holder.cancelled.is_set())
            if staying or not self._held.acquire(timeout=LEAVING_S):
                raise Conflict("busy", "the box is taking another capture, or being calibrated")
            self.attempt, self.borrowed = attempt, not attempt
        try:
            yield
        finally:
            self.attempt, self.borrowed = None, False
            self._held.release()

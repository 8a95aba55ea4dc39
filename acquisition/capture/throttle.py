"""A limit on how often one token may try, so that a kiosk is no test bench for fakes."""

import math
import time
from collections import defaultdict, deque

from swirbox.errors import TooOften

WINDOW_S = 60


class Throttle:
    def __init__(self, per_minute: int) -> None:
        self._tries: dict[str | None, deque[float]] = defaultdict(lambda: deque(maxlen=per_minute))

    def require_room(self, token_id: str | None) -> None:
        tries = self._tries[token_id]
        if len(tries) == tries.maxlen and (wait_s := tries[0] + WINDOW_S - time.monotonic()) > 0:
            raise TooOften(math.ceil(wait_s))

    def count(self, token_id: str | None) -> None:
        self._tries[token_id].append(time.monotonic())

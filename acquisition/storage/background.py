"""Long work gives way to a capture."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from acquisition.storage.store import Store
from swirbox.progress import Track, untracked

SLICE_S = 0.002  # of work, after which it looks for a capture
REST_PER_WORK = 4


def giving_way(store: Store, track: Track = untracked) -> Track:
    """While this station takes a capture, the work goes on for only a fifth of the time."""

    def steps(items: Sequence[Any], label: str) -> Iterator[Any]:
        resumed_s = time.monotonic()
        for item in track(items, label):
            if (worked_s := time.monotonic() - resumed_s) > SLICE_S:
                until_s = time.monotonic() + REST_PER_WORK * worked_s
                while time.monotonic() < until_s and store.is_capturing():
                    time.sleep(REST_PER_WORK * SLICE_S)
                resumed_s = time.monotonic()
            yield item

    return steps

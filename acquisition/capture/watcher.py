"""Watching the slot: for a finger to come or go, and for whoever wants to see it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from acquisition.capture.attempt import Attempt
from acquisition.capture.presence import FingerDetector, Snapshot
from devices.errors import DeviceError
from swirbox.errors import Refusal

EVERY_S = 0.06  # from one snapshot to the next


class SlotWatcher:
    """Has no thread: the box looks, and its LED shines, only while somebody is asking."""

    def __init__(self, detector: FingerDetector) -> None:
        self.latest: Snapshot | None = None
        self.used = False  # the slot has not been seen empty since the last capture
        self._detector = detector
        self._looked_s = 0.0
        self._previewing = threading.Lock()

    def snapshot(self, since: Snapshot | None = None) -> Snapshot:
        self._looked_s = time.monotonic()
        self.latest = snapshot = self._detector.snapshot(since)
        self.used &= snapshot.present
        return snapshot

    def wait_for_removal(self, attempt: Attempt) -> None:
        while self.used and self.snapshot().present:
            attempt.phase = "remove_finger"
            self._pause(attempt, "no_finger", "the last capture's finger stayed on the slot")

    def wait_for_finger(self, attempt: Attempt) -> Snapshot:
        snapshot = self.snapshot()
        while not (snapshot.present and snapshot.still):
            attempt.phase = "hold_still" if snapshot.present else "waiting"
            if snapshot.present:
                self._pause(attempt, "not_still", "the finger did not keep still")
            else:
                self._pause(attempt, "no_finger", "no finger came onto the slot")
            snapshot = self.snapshot(since=snapshot)
        self.used = True
        return snapshot

    def preview(self, busy: Callable[[], bool]) -> Snapshot | None:
        """The newest picture. All viewers share one snapshot, and a waiting capture's serve too."""
        with self._previewing, suppress(DeviceError):  # the box's state says what is wrong
            if self.until_next_s <= 0 and not busy():
                self.snapshot()
        return self.latest

    @property
    def until_next_s(self) -> float:
        return self._looked_s + EVERY_S - time.monotonic()

    def _pause(self, attempt: Attempt, code: str, what: str) -> None:
        if attempt.elapsed_s >= (timeout_s := attempt.order.timeout_s):
            raise Refusal(code, f"{what} (waited {timeout_s:g} s)")
        attempt.raise_if_cancelled(max(0, self.until_next_s))

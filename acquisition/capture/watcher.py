"""Watching the slot: for a finger to come or go, and for whoever wants to see it."""

import time
from collections.abc import Callable

import cv2

from acquisition.capture.attempt import Attempt, Phase
from acquisition.capture.events import Broadcast
from acquisition.capture.presence import FingerDetector, Snapshot
from swirbox.errors import Refusal

EVERY_S = 0.06  # from one snapshot to the next
SEEN_FOR_S = 1.0  # how long a snapshot is trusted
WHITE = 0.7  # of full scale, in the preview
TIMED_OUT = {
    "remove_finger": ("no_finger", "the last capture's finger stayed on the slot"),
    "waiting": ("no_finger", "no finger came onto the slot"),
    "hold_still": ("not_still", "the finger did not keep still"),
}

Waiting = Callable[[Attempt, Phase], None]


class SlotWatcher:
    """The box looks, and its LED shines, only while somebody is asking."""

    def __init__(self, detector: FingerDetector, waiting: Waiting) -> None:
        """`waiting` hears of each look in vain, and may end the wait by raising."""
        self.detector = detector
        self.pictures: Broadcast[bytes] = Broadcast()  # each snapshot, as a JPEG
        self._waiting = waiting
        self._used = False  # the slot has not been seen empty since the last capture
        self._looked_s = 0.0

    @property
    def last_finger_is_there(self) -> bool:
        return self._used and time.monotonic() < self._looked_s + SEEN_FOR_S

    def snapshot(self, since: Snapshot | None = None) -> Snapshot:
        self._looked_s = time.monotonic()
        snapshot = self.detector.snapshot(since)
        self._used &= snapshot.present
        if self.pictures.listeners:
            grey = cv2.convertScaleAbs(snapshot.picture, alpha=255 / WHITE)
            self.pictures.send(cv2.imencode(".jpg", grey)[1].tobytes())
        return snapshot

    def wait_for_removal(self, attempt: Attempt) -> None:
        while self._used and self.snapshot().present:
            self._pause(attempt, "remove_finger")

    def wait_for_finger(self, attempt: Attempt) -> Snapshot:
        snapshot = self.snapshot()
        while not (snapshot.present and snapshot.still):
            self._pause(attempt, "hold_still" if snapshot.present else "waiting")
            snapshot = self.snapshot(since=snapshot)
        self._used = True
        return snapshot

    def _pause(self, attempt: Attempt, phase: Phase) -> None:
        self._waiting(attempt, phase)
        if attempt.elapsed_s >= (timeout_s := attempt.call.order.timeout_s):
            code, what = TIMED_OUT[phase]
            raise Refusal(code, f"{what} (waited {timeout_s:g} s)")
        attempt.raise_if_cancelled(max(0, self._looked_s + EVERY_S - time.monotonic()))

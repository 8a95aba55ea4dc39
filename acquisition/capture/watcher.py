"""Watching the slot: for a finger to come or go, and for whoever wants to see it."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice

import cv2

from acquisition.capture.attempt import Attempt, Phase
from acquisition.capture.events import Broadcast
from acquisition.capture.presence import FingerDetector, Frames, Snapshot
from devices.box import Box
from devices.profile import Profile
from devices.sequence import Plan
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

    def __init__(self, box: Box, profile: Profile, waiting: Waiting) -> None:
        """`waiting` hears of each look in vain, and may end the wait by raising."""
        self.detector = FingerDetector(box, profile)
        self.pictures: Broadcast[bytes] = Broadcast()  # each snapshot, as a JPEG
        self._box = box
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

    def fingers(self, attempt: Attempt) -> Iterator[Snapshot]:
        """Each snapshot of a finger that has not been seen to move, until the time is up."""
        snapshot = self.snapshot()
        if snapshot.present:
            yield snapshot
        while True:
            self._pause(attempt, "hold_still" if snapshot.present else "waiting")
            snapshot = self.snapshot(since=snapshot)
            if snapshot.still:
                yield snapshot

    @contextmanager
    def run_if_still(self, plan: Plan, before: Snapshot) -> Iterator[Frames | None]:
        """The running plan's frames, or None if the finger no longer lies as it did `before`.

        Where it can, it tells that from the plan's own first frames, which costs no time.
        """
        needed = 0 if before.still else self.detector.frames_needed(plan)
        if not (needed or before.still or self.snapshot(before).still):
            yield None
            return
        with closing(self._box.run(plan)) as frames:
            first = list(islice(frames, needed or 1))
            still = not needed or self.detector.snapshot_of(plan, first, before).still
            self._used |= still
            yield chain(first, frames) if still else None

    def _pause(self, attempt: Attempt, phase: Phase) -> None:
        self._waiting(attempt, phase)
        if attempt.elapsed_s >= (timeout_s := attempt.call.order.timeout_s):
            code, what = TIMED_OUT[phase]
            raise Refusal(code, f"{what} (waited {timeout_s:g} s)")
        attempt.raise_if_cancelled(max(0, self._looked_s + EVERY_S - time.monotonic()))

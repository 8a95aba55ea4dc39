"""What a caller is told, the first time and when an Idempotency-Key is repeated."""

import hashlib
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from acquisition.capture.attempt import Call, Order
from acquisition.collection import captures
from acquisition.recording.prints import Print, extract
from acquisition.scoring.models import Models
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from pad.supervised import HUNG_S
from swirbox.errors import Refusal

HELD_S = 60  # how long a print that is not stored stays in memory, for a repeat


@dataclass(frozen=True)
class Answer:
    capture: Capture
    nonce: str | None
    print: bytes | None

    @classmethod
    def of(cls, capture: Capture, order: Order, found: Print | None) -> "Answer":
        data = None
        if found and order.print and capture.decision == "bona_fide":
            iso = order.print == "iso"
            data = found.iso(capture.created_at, capture.finger or 0) if iso else found.png()
        return cls(capture, order.nonce, data)

    @property
    def claims(self) -> dict[str, Any]:
        """What the station signs. The time is the capture's, so a repeat is no fresher."""
        capture = self.capture
        return {
            "id": capture.id,
            "nonce": self.nonce,
            "iat": int(capture.created_at.timestamp()),
            "decision": capture.decision,
            "origin": capture.origin,
            "model": next((score.version for score in capture.scores if score.deciding), None),
            "print_sha256": hashlib.sha256(self.print).hexdigest() if self.print else None,
        }


def stored_print(store: Store, models: Models, capture_id: str) -> Print:
    """Of the skin that the deciding model looks at."""
    recording = captures.recording(store, capture_id)
    coverage = models.deciding.coverage(recording.sample()) if models.deciding else None
    return extract(recording).within(coverage)


class Repeats:
    def __init__(self, store: Store, models: Models) -> None:
        self._store = store
        self._models = models
        self._held: dict[str, tuple[float, Answer]] = {}

    def digest(self, order: Order) -> str:
        """Of a lab's stations, only the one that saw the finger may sign for its nonce."""
        if order.nonce and (station := self._store.station):
            return hashlib.sha256(f"{order.sha256} {station}".encode()).hexdigest()
        return order.sha256

    def hold(self, answer: Answer) -> None:
        capture = answer.capture
        if answer.print and capture.idempotency_key and not capture.sha256:
            self._held[capture.id] = time.monotonic() + HELD_S, answer

    def forget_old(self) -> None:
        for capture_id, (until_s, _) in list(self._held.items()):
            if time.monotonic() > until_s:
                del self._held[capture_id]

    def first_answer(self, call: Call) -> Answer | None:
        if call.idempotency_key is None:
            return None
        key = {"token_id": call.token_id, "idempotency_key": call.idempotency_key}
        with self._store.reading() as db:
            if not (first := db.scalar(select(Capture).filter_by(**key))):
                return None
        if first.request_sha256 != self.digest(call.order):
            raise Refusal("key_reused", "this Idempotency-Key was used for a different request")
        if held := self._held.get(first.id):
            return held[1]
        again = call.order.print and first.sha256 and first.decision == "bona_fide"
        return Answer.of(first, call.order, self._print_again(first) if again else None)

    def _print_again(self, capture: Capture) -> Print | None:
        """Only of skin that the deciding model vouches for, and that may be another by now."""
        recording = captures.recording(self._store, capture.id)
        verdict = self._models.judge(recording.sample(), capture.simulated).verdict([], HUNG_S)
        accepted = verdict.decision == "bona_fide"
        return extract(recording).within(verdict.coverage) if accepted else None

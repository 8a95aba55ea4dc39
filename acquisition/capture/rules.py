"""Who may take a finger, and what is kept. A kiosk's public gave no consent, and may attack."""

import math
import time
from collections import defaultdict, deque
from datetime import UTC, datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from acquisition.capture import lockouts
from acquisition.capture.attempt import Call
from acquisition.storage.store import Store, row_of
from acquisition.storage.tables import Capture, CaptureSession, Token
from swirbox.errors import Conflict, Refusal, TooOften

MINUTE_S = 60
COLLECTION_S = 600  # after its last sign of life, so that a forgotten session shuts no door


class Revoked(Refusal):
    def __init__(self) -> None:
        super().__init__("unauthorized", "this token has been revoked")


class Forbidden(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__("forbidden", f"a kiosk may not send {what}")


class Rules:
    def __init__(
        self, store: Store, kiosk_sequence: str, kiosk_hours: float, kiosk_per_minute: int
    ) -> None:
        self._store = store
        self._kiosk_sequence = kiosk_sequence
        self._kiosk_retention = timedelta(hours=kiosk_hours)
        self._tries_s: dict[str | None, deque[float]] = defaultdict(
            lambda: deque(maxlen=kiosk_per_minute)
        )
        # The database does not say at which station a session is being taken.
        self._sessions_s: dict[str, float] = {}

    def sequence_of(self, call: Call) -> str:
        if not call.kiosk:
            return call.order.sequence or "default"
        if call.order.given:
            raise Forbidden(", ".join(call.order.given))
        if call.order.sequence not in (None, self._kiosk_sequence):
            raise Forbidden("a sequence: the station's kiosk_sequence chooses it")
        return self._kiosk_sequence

    def keeps_frames(self, call: Call) -> bool:
        return not call.kiosk or bool(self._kiosk_retention)

    def retention(self, call: Call, taken_at: datetime, kept: bool) -> dict[str, datetime]:
        """The columns by which a kiosk's frames are removed in time."""
        until = taken_at + self._kiosk_retention
        columns = {"kiosk_frames_since": taken_at, "kiosk_frames_until": until}
        return columns if call.kiosk and kept else {}

    def note_session(self, session_id: str) -> None:
        self._sessions_s[session_id] = time.monotonic()

    def forget_sessions(self) -> None:
        self._sessions_s.clear()

    def require_allowed(self, call: Call) -> None:
        """Asked again at each look for a finger, as all of it can change during the wait."""
        with self._store.reading() as db:
            token = _token(db, call)
            call.order.require_possible(db)
            if call.order.session_id:
                self.note_session(call.order.session_id)
            if call.kiosk and token:
                self._require_no_collection(db)
                if wait_s := max(lockouts.wait_s(token), self._throttled_s(token.id)):
                    raise TooOften(wait_s)

    def admit_finger(self, call: Call) -> None:
        self.require_allowed(call)
        if call.kiosk:
            self._tries_s[call.token_id].append(time.monotonic())

    def settle(self, db: Session, call: Call, attacked: bool) -> None:
        """Within the transaction that stores the capture."""
        token = _token(db, call)
        key = {"token_id": call.token_id, "idempotency_key": call.idempotency_key}
        if call.idempotency_key and db.scalar(select(Capture.id).filter_by(**key)):
            raise Refusal("key_reused", "another station has answered this Idempotency-Key")
        if call.kiosk and token and attacked:
            lockouts.count_attack(token, datetime.now(UTC))

    def _throttled_s(self, token_id: str) -> int:
        tries_s = self._tries_s[token_id]
        full = len(tries_s) == tries_s.maxlen
        return math.ceil(tries_s[0] + MINUTE_S - time.monotonic()) if full else 0

    def _require_no_collection(self, db: Session) -> None:
        for session_id, seen_s in list(self._sessions_s.items()):
            still_open = select(CaptureSession.id).filter_by(id=session_id, ended_at=None)
            if time.monotonic() < seen_s + COLLECTION_S and db.scalar(still_open):
                raise Conflict("busy", "the box is in use for a collection, until its session ends")
            self._sessions_s.pop(session_id, None)


def _token(db: Session, call: Call) -> Token | None:
    token = row_of(db, Token, call.token_id) if call.token_id else None
    if token and token.revoked_at:
        raise Revoked
    return token

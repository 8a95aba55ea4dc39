"""One call for a capture: what was asked, how far it has got, and how it ended."""

import hashlib
import threading
import time
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from acquisition.collection.labels import Labels
from acquisition.storage.tables import Capture
from swirbox.errors import Conflict

Phase = Literal["remove_finger", "waiting", "hold_still", "capturing", "storing"]


class Order(Labels):
    sequence: str = "default"
    timeout_s: Annotated[float, Field(ge=0, le=600, description="To wait for a finger.")] = 10.0
    new_finger: bool = Field(
        default=False, description="First wait for the last capture's finger to be taken away."
    )

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"timeout_s"}).encode()).hexdigest()


@dataclass
class Attempt:
    """Other threads may follow it and cancel it."""

    order: Order
    token_id: str | None = None
    idempotency_key: str | None = None
    kiosk: bool = False  # for a member of the public
    keep_frames: bool = True
    kiosk_hours: float = 0  # for how long, if it is a kiosk's
    phase: Phase = "waiting"
    started_s: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)
    capture: Capture | None = None
    failure: str | None = None  # its code

    @property
    def has_finger(self) -> bool:
        return self.phase in ("capturing", "storing")

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started_s

    def abandon(self) -> None:
        """Nobody wants it any more: finish with the finger in hand, but wait for no other."""
        if not self.has_finger:
            self.cancelled.set()

    def raise_if_cancelled(self, wait_s: float = 0) -> None:
        if self.cancelled.wait(wait_s):
            raise Conflict("cancelled", "the capture was cancelled, and nothing was stored")

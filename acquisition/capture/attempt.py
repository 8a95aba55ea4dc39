"""One call for a capture: what was asked, and how far it has got."""

import hashlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from acquisition.collection.labels import Labels
from swirbox.errors import Conflict, Refusal

T = TypeVar("T")
Phase = Literal["remove_finger", "waiting", "hold_still", "capturing", "storing"]
Nonce = Annotated[str, Field(min_length=1, max_length=500)]

# Stored requests were hashed without these fields.
_HASHED_IF_GIVEN = "print", "nonce", "step"


class Order(Labels):
    sequence: str | None = Field(
        default=None, description="`default`, unless given. The station chooses a kiosk's."
    )
    timeout_s: Annotated[float, Field(ge=0, le=600, description="To wait for a finger.")] = 10.0
    new_finger: bool = Field(
        default=False, description="First wait for the last capture's finger to be taken away."
    )
    print: Literal["png", "iso"] | None = Field(
        default=None, description="Ask for the fingerprint. It comes only with `bona_fide`."
    )
    nonce: Nonce | None = Field(
        default=None, description="Comes back in `signed`, and in the events of this call."
    )

    @property
    def sha256(self) -> str:
        absent = {name for name in _HASHED_IF_GIVEN if getattr(self, name, None) is None}
        order = self.model_copy(update={"sequence": self.sequence or "default"})
        text = order.model_dump_json(exclude={"timeout_s", *absent})
        return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Call:
    order: Order
    token_id: str | None = None
    idempotency_key: str | None = None
    kiosk: bool = False  # for a member of the public


@dataclass
class Attempt:
    """A call at work. Other threads may cancel it."""

    call: Call
    phase: Phase | None = None  # until the slot has been looked at
    started_s: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)
    _why: Refusal | None = None

    @property
    def has_finger(self) -> bool:
        return self.phase in ("capturing", "storing")

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started_s

    def cancel(self, why: Refusal | None = None) -> None:
        self._why = why
        self.cancelled.set()

    def abandon(self, why: Refusal | None = None) -> None:
        """Finish with the finger in hand, but wait for no other."""
        if not self.has_finger:
            self.cancel(why)

    def raise_if_cancelled(self, wait_s: float = 0) -> None:
        if self.cancelled.wait(wait_s):
            message = "the capture was cancelled, and nothing was stored"
            raise self._why or Conflict("cancelled", message)

    def until_cancelled(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.raise_if_cancelled()
            yield item

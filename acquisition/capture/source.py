"""Where a station's fingers come from: people at the slot, or a script that lays them there."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from acquisition.capture.attempt import Order
from acquisition.recording.header import Header
from devices.sequence import Plan


@dataclass(frozen=True)
class CaptureSpec:
    """How the finger on the slot is to be captured."""

    plan: Plan
    header: Header  # it gets its id and its time when the finger is there
    keep_frames: bool
    simulated: bool
    only_needed: bool = False  # leave out the frames that no model and no print needs
    source_id: str | None = None  # the stored capture whose frames these are
    quality: list[str] | None = None  # the checks that fail, if that is known already


# Entered around each capture, with what the station would do. It gives what is to be done.
Source = Callable[[Order, CaptureSpec], AbstractContextManager[CaptureSpec]]


def people(_: Order, spec: CaptureSpec) -> AbstractContextManager[CaptureSpec]:
    return nullcontext(spec)

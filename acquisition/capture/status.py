"""A station's state, worked out in one place and sent to its viewers whenever it changes."""

import threading

from acquisition.capture.attempt import Attempt, Phase
from acquisition.capture.events import Broadcast, Event, State
from acquisition.capture.faults import Faults
from acquisition.capture.turns import Turns
from acquisition.capture.watcher import SlotWatcher


class Status:
    def __init__(
        self, events: Broadcast[Event], turns: Turns, faults: Faults, watcher: SlotWatcher
    ) -> None:
        self._events = events
        self._turns = turns
        self._faults = faults
        self._watcher = watcher
        self._lock = threading.Lock()  # so that an older state is never sent after a newer
        self._sent: State | None = None
        self.announce()

    def enter(self, attempt: Attempt, phase: Phase) -> None:
        attempt.phase = phase
        self.announce()

    def announce(self) -> None:
        with self._lock:
            if (state := self._state()) != self._sent:
                self._sent = state
                self._events.send(state, keep=True)

    def _state(self) -> State:
        attempt, fault = self._turns.attempt, next(self._faults.current(), None)
        if attempt and attempt.phase:
            return State(attempt.phase, attempt.call, fault)
        if self._turns.borrowed:
            return State("busy", fault=fault)
        if fault:
            return State("fault", fault=fault)
        return State("remove_finger" if self._watcher.last_finger_is_there else "ready")

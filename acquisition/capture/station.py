"""One box at work: waits for a finger, captures it, has it judged and stores it."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from acquisition.capture.answers import Answer, Repeats
from acquisition.capture.attempt import Attempt, Call, Phase
from acquisition.capture.events import Broadcast, Event, Failed, Stored
from acquisition.capture.faults import Faults
from acquisition.capture.inspection import changed_cameras
from acquisition.capture.judging import Judging, Outcome
from acquisition.capture.metrics import Metrics
from acquisition.capture.presence import FingerDetector, Frames, Snapshot
from acquisition.capture.quality import placement
from acquisition.capture.rules import Rules
from acquisition.capture.setup import Setup
from acquisition.capture.sink import Sink, open_sink
from acquisition.capture.source import CaptureSpec, Source
from acquisition.capture.status import Status
from acquisition.capture.turns import Turns
from acquisition.capture.watcher import SlotWatcher
from acquisition.recording.calibration import Calibration
from acquisition.recording.prints import shows_ridges
from acquisition.scoring.models import Models
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from devices.box import Box
from devices.errors import DeviceError
from devices.sequence import Plan, narrow
from swirbox.errors import Refusal


class Station:
    """Any thread may use it. Something must call `look` and `recover` over and over."""

    def __init__(
        self,
        bare: Setup,
        calibration: Calibration | None,
        store: Store,
        models: Models,
        source: Source,
        rules: Rules,
        model_timeout_s: float,
    ) -> None:
        self.box, self.origin = bare.box, bare.origin
        self.bare = bare  # without any calibration
        self.setup = bare.calibrated(calibration)
        self.rules = rules
        self.turns = Turns()
        self.events: Broadcast[Event] = Broadcast()
        self.watcher = SlotWatcher(self.box, self.setup.profile, self._wait_on)
        self.faults = Faults(self.setup, store, models)
        self.metrics = Metrics(self.box, store, self.faults)
        self.stopping = False
        self._store = store
        self._models = models
        self._source = source
        self._model_timeout_s = model_timeout_s
        self._repeats = Repeats(store, models)
        self._status = Status(self.events, self.turns, self.faults, self.watcher)

    def capture(self, attempt: Attempt) -> Answer:
        """Wait for a still finger, and take it if the rules still allow that."""
        call = attempt.call
        if first := self._repeats.first_answer(call):
            return first
        sequence = self.setup.plan(self.rules.sequence_of(call)).name
        self.rules.require_allowed(call)
        with self._turn(attempt), self._reported(attempt, sequence):
            if first := self._repeats.first_answer(call):  # it may have ended since the look above
                return first
            self.faults.require_ready()
            self._models.refresh()
            spec = self._spec(call, self.setup.plan(sequence))
            if call.order.new_finger:
                self.watcher.wait_for_removal(attempt)
            with self._source(call.order, spec) as spec:
                fingers = self.watcher.fingers(attempt)
                while True:
                    before, narrowed = next(fingers), self._narrowed(spec)
                    attempt.raise_if_cancelled()
                    with self.watcher.run_if_still(narrowed.plan, before) as frames:
                        if frames:
                            return self._take(attempt, narrowed, before, frames)

    def _spec(self, call: Call, plan: Plan) -> CaptureSpec:
        header, keep_frames = self.setup.header(plan), self.rules.keeps_frames(call)
        if call.order.print and not shows_ridges(header):
            raise Refusal("no_photo", f"sequence {plan.name} takes no photo that shows ridges")
        return CaptureSpec(plan, header, keep_frames, self.origin == "simulated", not keep_frames)

    def _narrowed(self, spec: CaptureSpec) -> CaptureSpec:
        """Once the finger is there, as the models may have changed during the wait."""
        if not spec.only_needed:
            return spec
        needs = {spec.header.photo or next(iter(spec.header.channels)): 1, **self._models.needs}
        plan = narrow(spec.plan, needs, self.setup.profile)
        return replace(spec, plan=plan, header=self.setup.header(plan))

    def _take(
        self, attempt: Attempt, spec: CaptureSpec, before: Snapshot, frames: Frames
    ) -> Answer:
        """The running sequence's frames are written and judged as they arrive."""
        attempt.raise_if_cancelled()
        self.rules.admit_finger(attempt.call)
        self._status.enter(attempt, "capturing")
        call, profile, began_s = attempt.call, self.setup.profile, attempt.elapsed_s
        header = replace(spec.header, id=uuid.uuid4().hex, created_at=datetime.now(UTC))
        with (
            self._store.capturing(),  # work in the background gives way
            ThreadPoolExecutor(2) as pool,
            open_sink(self._store, header, spec.keep_frames) as sink,
        ):
            judging = Judging(sink.recording, profile, self._models, spec.simulated, pool)
            sink.receive(attempt.until_cancelled(frames))
            self._status.enter(attempt, "storing")
            quality = self._check(spec, judging, before)
            outcome = judging.outcome(quality, call.order.label, self._model_timeout_s)
            capture = self._commit(sink, attempt, spec, outcome)
        answer = Answer.of(capture, call.order, outcome.print)
        self._repeats.hold(answer)
        self.metrics.stored(capture, attempt.elapsed_s - began_s)
        self.events.send(Stored(call, capture.id, capture.decision, capture.reason))
        self._models.shadow(capture, sink.recording.sample())
        return answer

    def _check(self, spec: CaptureSpec, judging: Judging, before: Snapshot) -> list[str]:
        """The checks that fail. A last look shows a move, or a camera that changed meanwhile."""
        if spec.quality is not None:  # a recording's, which says nothing of this box
            for fault in judging.inspection().faults:
                raise fault
            return spec.quality
        after, inspection = self.watcher.snapshot(before), judging.inspection()
        self.faults.inspected(spec.header, inspection)
        self.metrics.light_levels |= inspection.light_levels
        for fault in inspection.faults or changed_cameras(after.recording, self.setup.calibration):
            raise fault
        return placement(before, not after.still, self.setup.profile) + inspection.quality

    def _commit(self, sink: Sink, attempt: Attempt, spec: CaptureSpec, outcome: Outcome) -> Capture:
        call, verdict = attempt.call, outcome.verdict
        attacked = verdict.decision == "attack" and not spec.source_id  # not by a recording
        attempt.raise_if_cancelled()
        return sink.commit(
            call.order,
            lambda db: self.rules.settle(db, call, attacked),
            simulated=spec.simulated,
            source_id=spec.source_id,
            quality=outcome.quality,
            light_levels=outcome.light_levels,
            decision=verdict.decision,
            reason=verdict.reason,
            scores=[verdict.score] if verdict.score else [],
            sequence_s=spec.plan.duration_s,
            total_s=attempt.elapsed_s,
            token_id=call.token_id,
            idempotency_key=call.idempotency_key,
            request_sha256=self._repeats.digest(call.order),
            kiosk=call.kiosk,
            **self.rules.retention(call, sink.recording.header.created_at, spec.keep_frames),
        )

    @contextmanager
    def borrowed(self) -> Iterator[Box]:
        """The box, for other work than a capture."""
        with self._turn(None):
            self._status.announce()
            yield self.box

    def use(self, calibration: Calibration) -> None:
        """Put a calibration in force, while the box is borrowed."""
        self.setup = self.bare.calibrated(calibration)
        self.watcher.detector = FingerDetector(self.box, self.setup.profile)
        self.metrics.light_levels = {}
        self.faults.test_again(self.setup)

    def collecting(self, session_id: str) -> None:
        """Keep kiosks off the box for now: the next finger is this session's."""
        self.rules.note_session(session_id)

    def look(self) -> None:
        """Take a picture if somebody is watching and nobody else is looking; tell of any change."""
        if self.watcher.pictures.listeners and not (self.turns.attempt or self.turns.borrowed):
            try:
                self.watcher.snapshot()
            except DeviceError as error:
                self.faults.failed(error, self.setup)
        self._status.announce()

    def recover(self) -> None:
        """Find out whether a fault is over."""
        self._repeats.forget_old()
        attempt = self.turns.attempt
        if self.turns.borrowed or (attempt and (attempt.has_finger or not attempt.call.kiosk)):
            return
        self.faults.test_again(self.setup)
        with suppress(Unavailable):
            self._models.refresh()

    def stop(self) -> None:
        """Finish the capture in hand, but wait for no finger. Safe in a signal handler."""
        self.stopping = True
        if attempt := self.turns.attempt:
            attempt.abandon()

    @contextmanager
    def _turn(self, attempt: Attempt | None) -> Iterator[None]:
        try:
            with self.turns.taken(attempt):
                if attempt and self.stopping:
                    attempt.abandon()
                yield
        finally:
            self._status.announce()

    @contextmanager
    def _reported(self, attempt: Attempt, sequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            known = Refusal | DeviceError | Unavailable
            code = error.code if isinstance(error, known) else "internal_error"
            self.faults.failed(error, self.setup, self.setup.plan(sequence))
            self.metrics.failed(attempt, code, error)
            self.events.send(Failed(attempt.call, code))
            raise

    def _wait_on(self, attempt: Attempt, phase: Phase) -> None:
        self.rules.require_allowed(attempt.call)
        self._status.enter(attempt, phase)

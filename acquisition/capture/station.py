"""One box at work: waits for a finger, captures it, has it judged and stores it."""

import math
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import timedelta

from sqlalchemy import select

from acquisition.capture import quality
from acquisition.capture.attempt import Attempt
from acquisition.capture.illumination import require_lit
from acquisition.capture.metrics import Metrics
from acquisition.capture.presence import FingerDetector, Snapshot
from acquisition.capture.sink import open_sink
from acquisition.capture.source import Source
from acquisition.capture.throttle import Throttle
from acquisition.capture.watcher import SlotWatcher
from acquisition.recording.calibration import Calibration
from acquisition.recording.header import Header
from acquisition.scoring.decision import PendingVerdict
from acquisition.scoring.models import Models
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from devices.box import Box
from devices.camera import Frame
from devices.errors import DeviceError
from devices.profile import Profile
from devices.sequence import Plan, Slot
from swirbox.errors import Conflict, DiskFull, Refusal
from swirbox.origin import Origin


class Station:
    def __init__(
        self,
        box: Box,
        profile: Profile,
        plans: Mapping[str, Plan],
        store: Store,
        models: Models,
        origin: Origin,
        model_timeout_s: float,
        kiosk_captures_per_minute: int,
        calibration: Calibration | None,
    ) -> None:
        self.box = box
        self.profile = profile
        self.plans = plans
        self.origin = origin
        self.calibration = calibration
        self.watcher = SlotWatcher(FingerDetector(box, profile))
        self.metrics = Metrics(box, store)
        self.attempt: Attempt | None = None  # under way
        self.ended: Attempt | None = None  # the last one that did
        self.stopping = False
        # Entered around each capture: on the simulator, it may lay a recording on the slot.
        self.stage: Callable[[], AbstractContextManager[Source | None]] = nullcontext
        self._store = store
        self._models = models
        self._model_timeout_s = model_timeout_s
        self._throttle = Throttle(kiosk_captures_per_minute)
        channels = Header.of(plans["default"], profile, origin, {}).channels.values()
        self._capture_bytes = sum(2 * math.prod(info.shape) for info in channels)
        self._claim = threading.Lock()
        self._shadows = ThreadPoolExecutor(1, "shadow")

    def require_ready(self) -> None:
        """Raise unless a capture could start, once the box is free."""
        self.box.require_ready()
        self._store.outages.require()
        if (free := self._store.free_bytes()) < self._capture_bytes:
            raise DiskFull(f"{free / 1e6:.0f} MB are left")

    def capture(self, attempt: Attempt) -> Capture:
        if first := self._first_result(attempt):
            return first
        plan = self._plan(attempt.order.sequence)
        with self._store.reading() as db:
            attempt.order.require_possible(db)
        if attempt.kiosk:
            self._throttle.require_room(attempt.token_id)
        with self._claimed(attempt):
            if first := self._first_result(attempt):  # it may have ended since the look above
                return first
            self.require_ready()
            self._models.refresh()
            if attempt.order.new_finger:
                self.watcher.wait_for_removal(attempt)
            with self.stage() as source:
                if source:
                    if attempt.order.given:
                        raise Refusal("replayed", "a recorded finger is no sample: give no labels")
                    plan, attempt.keep_frames = source.plan, False
                before = self.watcher.wait_for_finger(attempt)
                if attempt.kiosk:
                    self._throttle.count(attempt.token_id)
                attempt.capture = capture = self._take(attempt, plan, before, source)
        # Afterwards, so that they delay no answer; they read the file, so there must be one.
        if attempt.keep_frames and (shadows := self._models.shadows):
            self._shadows.submit(self._models.rescore, capture, shadows)
        return capture

    def capturing(self) -> bool:
        attempt = self.attempt
        return attempt is not None and attempt.has_finger

    def preview(self) -> Snapshot | None:
        return self.watcher.preview(busy=lambda: self.attempt is not None)

    def stop(self) -> None:
        """Finish the capture in hand, but wait for no finger. Safe in a signal handler."""
        self.stopping = True
        if attempt := self.attempt:
            attempt.abandon()

    def close(self) -> None:
        self._shadows.shutdown(cancel_futures=True)

    def _take(
        self, attempt: Attempt, plan: Plan, before: Snapshot, source: Source | None
    ) -> Capture:
        attempt.phase, began_s = "capturing", attempt.elapsed_s
        header = Header.of(plan, self.profile, self.origin, self.box.devices, self.calibration)
        simulated = self.origin == "simulated"
        if source:
            header, simulated = source.header, source.simulated
        with open_sink(self._store, header, attempt.keep_frames) as sink:
            recording = sink.recording
            pending = PendingVerdict(self._models.deciding, recording.sample(), simulated)
            with closing(self._frames(attempt, plan)) as frames:
                sink.receive(frames)
            attempt.phase = "storing"
            require_lit(recording, self.profile)
            failed = quality.check(recording, self.profile, before, self.watcher.snapshot(before))
            if source:  # a recording shows no movement between two snapshots
                failed = source.quality
            verdict = pending.verdict(not failed, self._model_timeout_s)
            if verdict.score:
                verdict.score.deciding = True
            row = sink.row(
                quality=failed,
                decision=verdict.decision,
                reason=verdict.reason,
                scores=[verdict.score] if verdict.score else [],
                sequence_s=plan.duration_s,
                kiosk=attempt.kiosk,
                token_id=attempt.token_id,
                idempotency_key=attempt.idempotency_key,
                request_sha256=attempt.order.sha256,
            )
            row.simulated, row.source_id = simulated, source.id if source else None
            if attempt.kiosk:
                row.kiosk_frames_until = row.created_at + timedelta(hours=attempt.kiosk_hours)
            row.total_s = attempt.elapsed_s
            attempt.raise_if_cancelled()
            capture = sink.commit(row, attempt.order)
        self.metrics.stored(capture, attempt.elapsed_s - began_s)
        return capture

    def _frames(self, attempt: Attempt, plan: Plan) -> Generator[tuple[Slot, Frame], None, None]:
        with closing(self.box.run(plan)) as frames:
            for arrival in frames:
                attempt.raise_if_cancelled()
                yield arrival

    def _plan(self, name: str) -> Plan:
        if name not in self.plans:
            message = f"there is no such sequence; the box has {', '.join(self.plans)}"
            raise Refusal("unknown_sequence", message)
        return self.plans[name]

    @contextmanager
    def _claimed(self, attempt: Attempt) -> Iterator[None]:
        if not self._claim.acquire(blocking=False):
            raise Conflict("busy", "the box is taking another capture")
        self.attempt = attempt
        if self.stopping:
            attempt.abandon()
        try:
            yield
        except Exception as error:
            known = Refusal | DeviceError | Unavailable
            attempt.failure = error.code if isinstance(error, known) else "internal_error"
            self.metrics.failed(attempt.failure, error)
            raise
        finally:
            self.attempt, self.ended = None, attempt
            self._claim.release()

    def _first_result(self, attempt: Attempt) -> Capture | None:
        if attempt.idempotency_key is None:
            return None
        key = {"token_id": attempt.token_id, "idempotency_key": attempt.idempotency_key}
        with self._store.reading() as db:
            first = db.scalar(select(Capture).filter_by(**key))
        if first and first.request_sha256 != attempt.order.sha256:
            raise Refusal("key_reused", "this Idempotency-Key was used for a different request")
        return first

"""The box as the service sees it: a rig in a process that is replaced whenever it fails."""

import logging
import threading
from collections.abc import Callable, Generator, Sequence

from devices.camera import Frame
from devices.duty import DutyLimiter
from devices.errors import DeviceError, FrameError
from devices.proxy import SILENCE_S, START_S, ProcessProxy
from devices.rig import Rig
from devices.sequence import Plan, Slot

CHECK_EVERY_S = 0.5
RETRY_S = 0.05

log = logging.getLogger(__name__)


class Box:
    """Starts at once, and keeps trying until it is closed. Any thread may use it."""

    def __init__(self, make_rig: Callable[[], Rig]) -> None:
        self.faults: Sequence[DeviceError] = [DeviceError("box", "starting", "is starting")]
        self.devices: dict[str, dict[str, str]] = {}
        self.temperatures_c: dict[str, float] = {}
        self.restarts = 0
        self.tried = threading.Event()  # set once the first start has ended, either way
        self._make_rig = make_rig
        self._worker: ProcessProxy | None = None
        self._duty = DutyLimiter()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, name="box", daemon=True)
        self._supervisor.start()

    def require_ready(self) -> None:
        for fault in self.faults:
            raise DeviceError(*fault.args)  # a copy: raising grows an exception's traceback

    def run(self, plan: Plan) -> Generator[tuple[Slot, Frame], None, None]:
        """As `Rig.run`, once the lights have rested for as long as they must."""
        self.require_ready()  # without waiting for the lock, which a restart holds
        with self._lock:
            self.require_ready()
            assert self._worker
            frames = self._worker.stream("run", plan, timeout_s=SILENCE_S + plan.duration_s)
            try:
                yield from self._duty.run(plan, frames)
            except FrameError:
                raise
            except DeviceError as fault:
                self._report([fault])
                raise

    def close(self) -> None:
        self._closing.set()
        self._supervisor.join()

    def _supervise(self) -> None:
        while not self._closing.is_set():
            # Queueing behind a run would put the check between a capture and its last look.
            if not self._lock.acquire(blocking=bool(self.faults)):
                self._closing.wait(RETRY_S)
                continue
            try:
                self._tend()
            except* DeviceError as group:
                self._report([e for e in group.exceptions if isinstance(e, DeviceError)])
            except* Exception as group:  # the supervisor must outlive whatever it meets
                self._report([DeviceError("box", "start_failed", str(group.exceptions[0]))])
            finally:
                self._lock.release()
            self.tried.set()
            self._closing.wait(CHECK_EVERY_S)
        with self._lock:
            self.faults = [DeviceError("box", "stopped", "has been shut down")]
            self._end_worker()

    def _tend(self) -> None:
        if self.faults:
            self.restarts += self.tried.is_set()
            # A new process every time: some libraries see a replugged camera only when reloaded.
            self._end_worker()
            self._worker = ProcessProxy(self._make_rig)
            self.devices = self._worker.call("open", timeout_s=START_S)
        assert self._worker
        self.temperatures_c = self._worker.call("check")
        self._report([])

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _report(self, faults: list[DeviceError]) -> None:
        if [fault.args for fault in faults] != [fault.args for fault in self.faults]:
            for fault in faults:
                log.warning("%s", fault, extra={"device": fault.device, "code": fault.code})
            if not faults:
                log.info("the box is ready")
        self.faults = [DeviceError(*fault.args) for fault in faults]  # without their tracebacks

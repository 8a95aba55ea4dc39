"""A scenario on the simulated slot: each call for a capture finds the next step's finger there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from acquisition.capture.attempt import Order
from acquisition.capture.source import CaptureSpec
from acquisition.collection import captures
from acquisition.storage.outages import Unavailable
from acquisition.storage.store import Store
from devices.profile import Profile
from simulators.faults import Schedule
from simulators.scenario import Scenario, ScenarioStep
from simulators.scene import Presentation
from simulators.simulator import Simulator
from swirbox.errors import NotFound, Refusal

EMPTY = Presentation("none")


@dataclass
class Run:
    turns: Iterator[ScenarioStep]
    captures: int
    loop: bool
    taken: int = 0


class ScenarioRunner:
    """Between captures, and after the last, the slot is empty.

    So a recorded finger is never there for a capture that would not be marked as a replay.
    """

    def __init__(self, simulator: Simulator, store: Store, profile: Profile) -> None:
        self.run: Run | None = None
        self.simulator = simulator
        self._store = store
        self._profile = profile

    def load(self, scenario: Scenario) -> None:
        schedule = Schedule(self._profile)
        for number, step in enumerate(scenario.steps, 1):
            try:
                for planned in step.faults:
                    schedule.check(planned.as_fault())
                if step.capture_id and not captures.get(self._store, step.capture_id).sha256:
                    raise ValueError(f"the frames of capture {step.capture_id} were not kept")
            except ValueError as error:
                raise Refusal("bad_scenario", f"step {number}: {error}") from None
        self.simulator.mend()
        self.simulator.present(EMPTY)
        self.run = Run(scenario.turns(), scenario.captures, scenario.loop)

    def present(self, presentation: Presentation) -> None:
        """Ends any scenario."""
        self.run = None
        self.simulator.present(presentation)

    @contextmanager
    def turn(self, order: Order, spec: CaptureSpec) -> Iterator[CaptureSpec]:
        """The station's source of fingers: entered around one capture, whatever its outcome."""
        run = self.run
        if not run or not (step := next(run.turns, None)):
            yield spec
            return
        run.taken += 1
        try:
            for planned in step.faults:
                self.simulator.inject(planned.as_fault())
            if step.capture_id:
                if order.given:
                    raise Refusal("replayed", "a recorded finger is no sample: give no labels")
                spec = self._lay_down(step.capture_id) or spec
            else:
                self.simulator.present(step.presentation())
            yield spec
        finally:
            self.simulator.play({})
            if step.faults:
                self.simulator.mend()
            if self.run is run:
                self.simulator.present(EMPTY)

    def _lay_down(self, capture_id: str) -> CaptureSpec | None:
        try:
            capture = captures.get(self._store, capture_id)
            file = captures.recording(self._store, capture_id)
            header = file.header
            footage = {name: file.raw(name) for name in header.channels}
            for name, info in header.channels.items():
                camera = self._profile.cameras.get(info.camera)
                if not camera or (camera.height, camera.width) != info.shape[1:]:
                    raise ValueError(f"this box has no camera with frames like those of {name}")
            plan = header.plan(self._profile)
        except NotFound:  # erased since the scenario was loaded: nobody comes
            return None
        except Unavailable:
            raise
        except (ValueError, OSError) as error:
            raise Refusal("bad_scenario", f"capture {capture_id}: {error}") from None
        self.simulator.present(Presentation())  # for a look in a light that was not recorded
        self.simulator.play(footage)
        # A recording shows no movement between two snapshots, so it fails the checks that it did.
        return CaptureSpec(
            plan,
            replace(header, origin="replay"),
            keep_frames=False,
            simulated=capture.simulated,
            source_id=capture.id,
            quality=capture.quality,
        )

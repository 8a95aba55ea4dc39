"""A whole simulated box, and the hands that put things on its slot and break it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from devices.profile import Profile
from devices.proxy import START_S, ProcessProxy
from devices.rig import Rig
from simulators.bench import Bench
from simulators.controller import SimulatedController
from simulators.faults import Fault
from simulators.footage import Footage
from simulators.host import require_simulable, simulated_rig
from simulators.scene import Presentation
from simulators.sensor import Emitted


class Simulator:
    """Any thread may use it; it ends with the one that made it. `make_rig` is for a `Box`."""

    def __init__(
        self,
        profile: Profile,
        box_seed: int | None = None,
        make_controller: Callable[..., Any] = SimulatedController,
    ) -> None:
        require_simulable(profile)
        self._bench = ProcessProxy(partial(Bench, profile, box_seed, make_controller))
        self._lock = threading.Lock()
        self.make_rig: Callable[[], Rig] = partial(simulated_rig, profile, *self._call("sockets"))

    def present(self, presentation: Presentation) -> None:
        self._call("present", presentation)

    def play(self, footage: Footage) -> None:
        self._call("play", footage)

    def set_ridges(self, image: bytes) -> None:
        self.present(replace(self.state()["presentation"], ridges=image))

    def inject(self, fault: Fault, now: bool = False) -> None:
        self._call("inject", fault, now)

    def mend(self) -> None:
        self._call("mend")

    def state(self) -> dict[str, Any]:
        return self._call("state")

    def emitted(self) -> dict[str, list[Emitted]]:
        """Each camera's latest frames, as they left its sensor."""
        return self._call("emitted")

    def close(self) -> None:
        with self._lock:
            self._bench.close()

    def _call(self, method: str, *args: Any) -> Any:
        with self._lock:
            return self._bench.call(method, *args, timeout_s=START_S)

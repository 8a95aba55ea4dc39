"""The simulated world: a controller whose outputs light the scene and fire the sensors."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from multiprocessing.connection import Listener
from operator import or_
from pathlib import Path
from typing import Any

from devices.camera import Pixels
from devices.profile import Profile
from devices.steps import CLOCK_ERROR, Step
from simulators.faults import LASTING, Fault, Schedule, next_led
from simulators.footage import Footage, Playback
from simulators.scene import FleetBox, Presentation, Scene
from simulators.sensor import Emitted, Sensor

DIM = 0.75


class Bench:
    """Has a process of its own, as a box goes on when the computer's driver hangs or dies."""

    def __init__(
        self, profile: Profile, box_seed: int | None, make_controller: Callable[..., Any]
    ) -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the folder is removed
        self._profile = profile
        self._box = FleetBox(profile, box_seed)
        self._folder = tempfile.TemporaryDirectory(prefix="swirbox-", ignore_cleanup_errors=True)
        self._schedule = Schedule(profile)
        self._broken: frozenset[Fault] = frozenset()  # replaced, as other threads read it
        self._controller_us = self._outputs = 0
        self._t_us = 0.0  # by the cameras' clocks, which are taken to be right
        self._playback: Playback | None = None
        self.present(Presentation())
        self._sensors = {n: Sensor(n, c, self._render) for n, c in profile.cameras.items()}
        self._controller = make_controller(self._switch, self._starting)
        self._listener = Listener(str(Path(self._folder.name, "cables")))
        threading.Thread(target=self._accept_cables, daemon=True).start()

    def sockets(self) -> tuple[str, Path]:
        """Where the host plugs in: the serial port, and the cameras' cables."""
        return str(self._controller.port), Path(self._listener.address)

    def present(self, presentation: Presentation) -> None:
        self._scene = Scene(presentation, self._box)
        self._presentation = presentation
        self._footage: Footage = {}

    def play(self, footage: Footage) -> None:
        """Until the next `present`. The scene still answers a light that was not recorded."""
        self._footage = footage

    def inject(self, fault: Fault, now: bool) -> None:
        self._schedule.check(fault)
        if not now:
            self._schedule.add(fault)
        elif fault.fault in ("unplug", "hang", "crash") and fault.device in self._sensors:
            self._sensors[fault.device].break_down(fault.fault)
        elif not self._strike(fault):
            raise ValueError(f"{fault.fault} strikes a frame, so it cannot strike now")

    def mend(self) -> None:
        self._schedule.clear()
        self._broken = frozenset()
        self._controller.mend()
        for sensor in self._sensors.values():
            sensor.unplugged = False

    def state(self) -> dict[str, Any]:
        return {
            "presentation": self._presentation,
            "lights_on": self._lights_on(),
            "faults": list(self._schedule.waiting),
            "broken": sorted(self._broken, key=str),
            "unplugged": [name for name, sensor in self._sensors.items() if sensor.unplugged],
        }

    def emitted(self) -> dict[str, list[Emitted]]:
        return {name: list(sensor.emitted) for name, sensor in self._sensors.items()}

    def close(self) -> None:
        self._controller.close()
        self._listener.close()
        self._folder.cleanup()

    def _accept_cables(self) -> None:
        while True:
            with suppress(EOFError, ConnectionError):  # the host died while plugging in
                cable = self._listener.accept()
                self._sensors[cable.recv()].connect(cable)

    def _render(
        self, camera: str, length_us: float, on_us: Mapping[str, float], t_s: float
    ) -> Pixels:
        if playback := self._playback:
            return playback.expose(camera, on_us)
        output = dict.fromkeys(self._having("dim"), DIM)
        return self._scene.expose(camera, length_us, on_us, t_s, output)

    def _having(self, fault: str) -> list[str]:
        return sorted(broken.device for broken in self._broken if broken.fault == fault)

    def _lights_on(self) -> list[str]:
        pins = {name: light.pin for name, light in self._profile.lights.items()}
        for pair in {
            frozenset([n, next_led(self._profile, n) or n]) for n in self._having("swapped_wires")
        }:
            one, other = pair
            pins[one], pins[other] = pins[other], pins[one]
        dead = self._having("dead")
        return [name for name, pin in pins.items() if self._outputs >> pin & 1 and name not in dead]

    def _clock_rate(self) -> float:
        """How long one of the controller's seconds lasts."""
        if self._playback:  # a recording keeps the pace at which it was taken
            return 1
        return 1 - CLOCK_ERROR if self._having("fast_clock") else self._box.clock_rate

    def _starting(self, steps: Sequence[Step]) -> None:
        levels = [0, *(step.outputs for step in steps)]
        self._schedule.start([after & ~before for before, after in pairwise(levels)])
        used = reduce(or_, levels)
        lights = {n for n, light in self._profile.lights.items() if used >> light.pin & 1}
        footage = self._footage
        self._playback = Playback(footage) if footage and lights <= footage.keys() else None

    def _switch(self, controller_us: int, outputs: int) -> None:
        from_us = round(self._t_us)
        self._t_us += (controller_us - self._controller_us) * self._clock_rate()
        t_us, lights = round(self._t_us), self._lights_on()
        for sensor in self._sensors.values():
            sensor.shine(lights, from_us, t_us)
        rise = outputs & ~self._outputs
        self._controller_us, self._outputs = controller_us, outputs
        if rise:
            due = [fault for fault in self._schedule.due(rise) if not self._strike(fault)]
            for name, sensor in self._sensors.items():
                if rise >> self._profile.cameras[name].trigger_pin & 1:
                    faults = {f.fault for f in (*due, *self._broken) if f.device == name}
                    sensor.trigger(t_us, faults)

    def _strike(self, fault: Fault) -> bool:
        """Carry out a lasting fault, or one of the controller. False for one of a single frame."""
        if fault.fault in LASTING:
            self._broken |= {Fault(fault.device, fault.fault)}
        elif fault.device == "controller":
            self._controller.inject(fault.fault)
        else:
            return False
        return True

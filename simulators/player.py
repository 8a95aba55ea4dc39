"""A simulated box of a replay's own: the real drivers, with recorded frames underneath."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

from acquisition.recording.header import Header
from devices import protocol
from devices.box import Box
from devices.camera import Frame
from devices.profile import Light, Profile, Region, load_profile
from devices.sequence import Slot
from simulators.controller import SimulatedController
from simulators.footage import Footage
from simulators.simulator import Simulator

BASLER_TOP = 4095
FLAT_OUT = 50  # the controller's clock; the drivers then set the pace


class Player:
    """Knows nothing of the station's box or files. Used from one thread, and closed."""

    def __init__(self, flat_out: bool) -> None:
        self._controller = partial(SimulatedController, speed=FLAT_OUT if flat_out else 1)
        self._paper = load_profile()
        self._profile: Profile | None = None
        self._running = ExitStack()

    def play(self, header: Header, footage: Footage) -> Iterator[tuple[Slot, Frame]]:
        profile = _profile_of(header, self._paper)
        plan = header.plan(profile)
        if profile != self._profile or self._box.faults:
            self.close()
            self._simulator = self._running.enter_context(
                closing(Simulator(profile, make_controller=self._controller))
            )
            self._box: Box = self._running.enter_context(closing(Box(self._simulator.make_rig)))
            self._box.tried.wait()
            for fault in self._box.faults:
                if fault.code == "bad_setting":  # no other try would help
                    raise ValueError(f"the simulator cannot play this capture: {fault}")
            self._profile = profile
        self._simulator.play(footage)
        return self._box.run(plan)

    def close(self) -> None:
        self._profile = None
        self._running.close()


def _profile_of(header: Header, paper: Profile) -> Profile:
    """The paper's box with the capture's frames and lights, and no limit that could refuse it."""
    wiring = {name: (light.camera, light.wavelength_nm) for name, light in paper.lights.items()}
    lit = {name: (info.camera, info.wavelength_nm or 1000) for name, info in header.lit.items()}
    if not lit.items() <= wiring.items():  # else the paper's, so that one box serves a session
        wiring = lit
    kinds = {camera: camera for camera, _ in wiring.values()} | {
        info.camera: "swir" if info.camera == "swir" or info.full_scale > BASLER_TOP else "visible"
        for info in header.channels.values()
    }
    if len(set(kinds.values())) < len(kinds):
        cameras_had = " and ".join(kinds)
        raise ValueError(
            f"the simulator has one camera of 12 bits and one of 16, not {cameras_had}"
        )
    pins = iter(protocol.PINS)
    cap_us = protocol.HARD_CAP_US
    lights = {
        name: Light(
            pin=next(pins),
            camera=camera,
            wavelength_nm=nm,
            on_us=cap_us,
            max_on_us=cap_us,
            max_duty=1,
        )
        for name, (camera, nm) in wiring.items()
    }
    cameras = {}
    for name in sorted(kinds):
        camera = paper.cameras[kinds[name]]
        own = [info for info in header.channels.values() if info.camera == name]
        height, width = own[0].shape[1:] if own else (camera.height, camera.width)
        cameras[name] = camera.model_copy(
            update={
                "trigger_pin": next(pins),
                "width": width,
                "height": height,
                "roi": Region(x=0, y=0, width=width // 2, height=height // 2),  # no scene is shown
                "buffers": max(camera.buffers, sum(info.shape[0] for info in own)),
                "sees": tuple(light for light in lights if lights[light].camera == name),
                "readout_us": 1,
                "min_period_us": 1,
                "max_exposure_us": cap_us,
            }
        )
    return paper.model_copy(update={"cameras": cameras, "lights": lights})

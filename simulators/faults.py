"""What can be made to go wrong, and when it strikes."""

import threading
from dataclasses import dataclass

from devices.profile import Profile
from simulators.controller import FAULTS as CONTROLLER_FAULTS
from swirbox.errors import suggest

CAMERA_FAULTS = (
    "drop_frame",
    "incomplete_frame",
    "stale_frame",
    "extra_frame",
    "ignored_trigger",
    "id_wrap",
    "unplug",
    "hang",
    "crash",
)
PICTURE_FAULTS = ("watermark", "trial_producer", "changed_gain", "flipped", "swapped", "low_clip")
LIGHT_FAULTS = ("dead", "dim", "swapped_wires")
LASTING = (*PICTURE_FAULTS, *LIGHT_FAULTS, "fast_clock", "lost_packets")  # until they are mended
MAX_WAITING = 100
MAX_LOOK_FRAMES = 8


@dataclass(frozen=True)
class Fault:
    device: str
    fault: str
    at_frame: int = 0  # how many of the device's frames go well first; at most all but the last


def possible_faults(profile: Profile) -> dict[str, list[str]]:
    faults = {name: [*CAMERA_FAULTS, *PICTURE_FAULTS] for name in profile.cameras}
    for name, camera in profile.cameras.items():
        faults[name] += ["lost_packets"] if camera.driver == "aravis" else []
    faults["controller"] = [*CONTROLLER_FAULTS, "fast_clock"]
    for light in profile.lights:
        swap = ["swapped_wires"] if next_led(profile, light) else []
        faults[light] = [*faults.get(light, ()), "dead", "dim", *swap]
    return faults


def next_led(profile: Profile, name: str) -> str | None:
    """The LED of the same camera whose wire is most easily taken for this one's."""
    camera = profile.lights[name].camera
    leds = [n for n, light in profile.lights.items() if light.camera == camera and not light.laser]
    return leds[(leds.index(name) + 1) % len(leds)] if name in leds and len(leds) > 1 else None


class Schedule:
    """Faults wait for the next capture's sequence, and strike at one of its frames."""

    def __init__(self, profile: Profile) -> None:
        self.waiting: list[Fault] = []
        self._profile = profile
        self._fuses: list[tuple[Fault, int, int]] = []  # with the pins to count, and how many
        self._lock = threading.Lock()

    def check(self, fault: Fault) -> None:
        possible = possible_faults(self._profile)
        if (known := possible.get(fault.device)) is None:
            raise ValueError(
                f"there is no device {fault.device!r}.{suggest(fault.device, possible)}"
            )
        if fault.fault not in known:
            raise ValueError(f"the faults of {fault.device} are {', '.join(known)}")

    def add(self, fault: Fault) -> None:
        with self._lock:
            if len(self.waiting) >= MAX_WAITING:
                raise ValueError(f"{MAX_WAITING} faults are already waiting")
            self.waiting.append(fault)

    def clear(self) -> None:
        with self._lock:
            self.waiting, self._fuses = [], []

    def start(self, rises: list[int]) -> None:
        """A table starts, with these rising edges."""
        lights = [x for x in self._profile.lights.values() if any(r >> x.pin & 1 for r in rises)]
        with self._lock:
            self._fuses = []
            # A few frames under one light are a look for a finger or a test, not a capture.
            if len(lights) > 1 or sum(map(bool, rises)) > MAX_LOOK_FRAMES:
                for fault in self.waiting:
                    pins = self._pins(fault)
                    last = sum(bool(rise & pins) for rise in rises) - 1
                    self._fuses.append((fault, pins, min(fault.at_frame, last)))
                self.waiting = []

    def due(self, rise: int) -> list[Fault]:
        """The faults that strike at this rising edge."""
        with self._lock:
            due = [fault for fault, pins, left in self._fuses if rise & pins and left == 0]
            self._fuses = [(f, pins, left - bool(rise & pins)) for f, pins, left in self._fuses]
        return due

    def _pins(self, fault: Fault) -> int:
        if fault.fault in LIGHT_FAULTS:
            return 1 << self._profile.lights[fault.device].pin
        cameras = self._profile.cameras.items()
        return sum(
            1 << c.trigger_pin for name, c in cameras if fault.device in (name, "controller")
        )

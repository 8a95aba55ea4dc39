"""A sequence says which frame is taken when. Checked against a profile, it becomes a plan."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field

from devices.profile import Name, Profile
from devices.steps import GRID_US, MAX_STEP_US, MAX_STEPS, Step
from swirbox.errors import suggest
from swirbox.strict import Strict

BUILT_IN = Path(__file__).with_name("sequences")

Time = Annotated[int, Field(ge=0, le=10_000_000, multiple_of=GRID_US)]
Span = Annotated[Time, Field(gt=0)]


class Channel(Strict):
    at_us: Time
    on_us: Span | None = None  # the profile's, unless given
    frames: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 1
    period_us: Time = 0


class Sequence(Strict):
    """A channel is named after its light, or is a camera's dark: it cannot be misnamed."""

    exposure_us: dict[Name, Span]
    channels: Annotated[dict[Name, Channel], Field(min_length=1)]


@dataclass(frozen=True)
class Slot:
    """The place of one frame."""

    camera: str
    channel: str
    index: int  # within the channel
    at_us: int
    on_us: int  # 0 for a dark


@dataclass(frozen=True)
class Plan:
    name: str
    sequence: Sequence
    slots: tuple[Slot, ...]  # in the order in which their frames arrive
    steps: tuple[Step, ...]

    @property
    def duration_s(self) -> float:
        return sum(step.duration_us for step in self.steps) / 1e6


def dark_of(camera: str) -> str:
    return f"{camera}_dark"


def load_plans(profile: Profile, folder: Path | None = None) -> dict[str, Plan]:
    """The built-in sequences and those in `folder`, each named after its file."""
    paths = [*sorted(BUILT_IN.iterdir()), *(sorted(folder.iterdir()) if folder else ())]
    files = {path.stem: path for path in paths if path.suffix.lower() == ".toml"}
    return {name: load_plan(path, profile) for name, path in files.items()}


def load_plan(path: Path, profile: Profile) -> Plan:
    return make_plan(path.stem, Sequence.read(path), profile)


def make_plan(name: str, sequence: Sequence, profile: Profile) -> Plan:
    """Compile the sequence, or refuse it with every reason."""
    _refuse(name, _name_faults(sequence, profile))
    slots = sorted(_slots(sequence, profile), key=lambda slot: slot.at_us)
    _refuse(name, _timing_faults(slots, sequence.exposure_us, profile))

    def done_us(slot: Slot) -> int:
        exposure_us = sequence.exposure_us[slot.camera]
        return slot.at_us + int(profile.cameras[slot.camera].busy_us(exposure_us))

    slots.sort(key=done_us)
    steps = tuple(_steps(slots, done_us(slots[-1]), profile))
    if len(steps) > MAX_STEPS:
        _refuse(name, iter([f"it needs {len(steps)} steps, and the controller holds {MAX_STEPS}"]))
    return Plan(name, sequence, tuple(slots), steps)


def _refuse(name: str, faults: Iterator[str]) -> None:
    if reasons := list(dict.fromkeys(faults)):
        raise ValueError(f"sequence {name} is refused: {'; '.join(reasons)}")


def _cameras(profile: Profile) -> dict[str, str]:
    """The camera of every channel that the box can take."""
    lit = {name: light.camera for name, light in profile.lights.items()}
    return lit | {dark_of(camera): camera for camera in profile.cameras}


def _name_faults(sequence: Sequence, profile: Profile) -> Iterator[str]:
    cameras = _cameras(profile)
    for name, channel in sequence.channels.items():
        if (camera := cameras.get(name)) is None:
            yield f"the box has no light or dark called {name}.{suggest(name, cameras)}"
        elif camera not in sequence.exposure_us:
            yield f"exposure_us lacks {camera}"
        elif dark_of(camera) not in sequence.channels:
            yield f"{camera} lacks a dark: add the channel {dark_of(camera)}"
        elif name == dark_of(camera) and channel.on_us:
            yield f"{name} is a dark, and cannot have an on_us"
    for camera in sequence.exposure_us.keys() - map(cameras.get, sequence.channels):
        yield f"exposure_us has {camera}, which takes none of the channels"


def _slots(sequence: Sequence, profile: Profile) -> Iterator[Slot]:
    cameras = _cameras(profile)
    for name, channel in sequence.channels.items():
        on_us = channel.on_us or (profile.lights[name].on_us if name in profile.lights else 0)
        for index in range(channel.frames):
            yield Slot(cameras[name], name, index, channel.at_us + index * channel.period_us, on_us)


def _timing_faults(slots: list[Slot], exposures: dict[str, int], profile: Profile) -> Iterator[str]:
    for name, exposure_us in exposures.items():
        camera = profile.cameras[name]
        own = [slot for slot in slots if slot.camera == name]
        if not camera.min_exposure_us <= exposure_us <= camera.max_exposure_us:
            yield (
                f"{name} cannot expose for {exposure_us} us, only for "
                f"{camera.min_exposure_us} to {camera.max_exposure_us}"
            )
        if len(own) < 2:
            yield f"{name} takes a single frame, whose time cannot be checked against another"
        for first, second in pairwise(own):
            if (gap_us := second.at_us - first.at_us) < camera.busy_us(exposure_us):
                yield (
                    f"{name} is over-triggered: {second.channel} comes {gap_us} us after "
                    f"{first.channel}, and the camera needs {camera.busy_us(exposure_us):.0f}"
                )
        for other in slots:
            if other.camera != name and other.channel in camera.sees:
                for slot in own:
                    if -exposure_us < slot.at_us - other.at_us < other.on_us:
                        yield f"{name} would see {other.channel} while it exposes {slot.channel}"
    for slot in slots:
        if slot.on_us and slot.on_us > (limit_us := profile.lights[slot.channel].max_on_us):
            yield f"{slot.channel} is on for {slot.on_us} us, and its limit is {limit_us}"
        if slot.on_us > exposures[slot.camera]:
            yield f"{slot.channel} is on for {slot.on_us} us, longer than its camera's exposure"


def _steps(slots: list[Slot], end_us: int, profile: Profile) -> Iterator[Step]:
    changes: Counter[int] = Counter({0: 0, -(-end_us // GRID_US) * GRID_US: 0})
    for slot in slots:
        # The trigger pulse lasts as long as the light, so that a frame costs only two steps.
        pins = 1 << profile.cameras[slot.camera].trigger_pin
        if slot.on_us:
            pins |= 1 << profile.lights[slot.channel].pin
        changes[slot.at_us] += pins
        changes[slot.at_us + (slot.on_us or GRID_US)] -= pins
    outputs = 0
    for start_us, stop_us in pairwise(sorted(changes)):
        outputs += changes[start_us]
        for at_us in range(start_us, stop_us, MAX_STEP_US):
            yield Step(outputs, min(MAX_STEP_US, stop_us - at_us))

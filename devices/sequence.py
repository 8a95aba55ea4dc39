"""A sequence says which frame is taken when. Checked against a profile, it becomes a plan."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field

from devices.profile import Light, Name, Profile
from devices.steps import CLOCK_ERROR, GRID_US, MAX_STEP_US, MAX_STEPS, Step, with_room
from swirbox.errors import suggest
from swirbox.strict import Strict

LASER_FRAMES = 100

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
    lights: Mapping[str, Light] = field(compare=False)  # those that it uses
    busy_us: int = 0  # from its start until the cameras are free, if its table ends before that

    @property
    def duration_s(self) -> float:
        return sum(step.duration_us for step in self.steps) / 1e6

    def pulses(self, light: str, start_us: int = 0) -> list[tuple[int, int]]:
        """When the light comes on, and for how long."""
        return [(start_us + slot.at_us, slot.on_us) for slot in self.slots if slot.channel == light]


def dark_of(camera: str) -> str:
    return f"{camera}_dark"


def load_plans(profile: Profile, folder: Path | None = None) -> dict[str, Plan]:
    """The built-in sequences and those in `folder`, each named after its file."""
    paths = sorted(folder.iterdir()) if folder else []
    own = {path.stem: load_plan(path, profile) for path in paths if path.suffix.lower() == ".toml"}
    built_in = {
        name: own.get(name) or make_plan(name, _built_in(profile, laser), profile)
        for name, laser in (("default", True), ("no_laser", False))
    }
    return built_in | own


def load_plan(path: Path, profile: Profile) -> Plan:
    return make_plan(path.stem, Sequence.read(path), profile)


def make_plan(name: str, sequence: Sequence, profile: Profile, ends_early: bool = False) -> Plan:
    """Compile the sequence, or refuse it with every reason.

    A table that `ends_early` ends with its last exposure, so the next is set up during the readout.
    """
    _refuse(name, _name_faults(sequence, profile))
    slots = sorted(_slots(sequence, profile), key=lambda slot: slot.at_us)
    checks = _timing_faults, _light_faults
    _refuse(name, (f for check in checks for f in check(slots, sequence.exposure_us, profile)))

    def done_us(slot: Slot) -> int:
        exposure_us = sequence.exposure_us[slot.camera]
        return slot.at_us + int(profile.cameras[slot.camera].busy_us(exposure_us))

    slots.sort(key=done_us)
    end_us, busy_us = done_us(slots[-1]), 0
    if ends_early:
        busy_us = end_us
        end_us = max(slot.at_us + with_room(sequence.exposure_us[slot.camera]) for slot in slots)
    steps = tuple(_steps(slots, end_us, profile))
    if len(steps) > MAX_STEPS:
        _refuse(name, [f"it needs {len(steps)} steps, and the controller holds {MAX_STEPS}"])
    lights = {slot.channel: profile.lights[slot.channel] for slot in slots if slot.on_us}
    return Plan(name, sequence, tuple(slots), steps, lights, busy_us)


def cautions(plan: Plan, profile: Profile) -> list[str]:
    """Where the plan is so near a camera's limit that a controller's clock could put it over."""
    slots = sorted(plan.slots, key=lambda slot: slot.at_us)
    faults = _timing_faults(slots, plan.sequence.exposure_us, profile, 1 - CLOCK_ERROR)
    return [
        f"in sequence {plan.name}, if the controller's clock is {CLOCK_ERROR:.1%} fast, {fault}"
        for fault in dict.fromkeys(faults)
    ]


def narrow(plan: Plan, needs: Mapping[str, int], profile: Profile) -> Plan:
    """The plan with only so many frames of these channels, and their darks, closed up in time."""
    cameras = {slot.camera for slot in plan.slots if needs.get(slot.channel)}
    if not cameras:
        raise ValueError(f"sequence {plan.name} has none of the channels {', '.join(needs)}")
    wanted = {**needs, **{dark_of(camera): MAX_STEPS for camera in cameras}}
    channels = {
        name: channel.model_copy(update={"frames": min(channel.frames, wanted[name])})
        for name, channel in sorted(plan.sequence.channels.items(), key=lambda item: item[1].at_us)
        if wanted.get(name)
    }
    exposures = {name: us for name, us in plan.sequence.exposure_us.items() if name in cameras}
    return make_plan(plan.name, _arrange(exposures, channels, profile), profile)


def _built_in(profile: Profile, laser: bool) -> Sequence:
    """Each camera's dark and LEDs, and with `laser` a burst as fast as their limits allow."""
    exposures: dict[str, int] = {}
    for light in profile.lights.values():
        usual_us = exposures.get(light.camera, profile.cameras[light.camera].exposure_us)
        exposures[light.camera] = max(usual_us, light.on_us)
    lasers = [name for name, light in profile.lights.items() if light.laser]
    # A camera that changes in mid-sequence must show it in a later dark. The one that looks for
    # a finger takes another afterwards; any other takes its dark last.
    looking = profile.lights[profile.presence.light].camera
    order = [dark_of(looking), *profile.lights, *map(dark_of, exposures)]
    channels = dict.fromkeys(order, Channel(at_us=0))
    for name in lasers:
        light = profile.lights[name]
        del channels[name]
        if laser:  # last, so that a model that reads only the bands need not wait for it
            soonest_us = profile.cameras[light.camera].period_us(exposures[light.camera])
            channels[name] = _burst(light, LASER_FRAMES // len(lasers), soonest_us)
    for camera in exposures.keys() - {x.camera for n, x in profile.lights.items() if n in channels}:
        del exposures[camera], channels[dark_of(camera)]
    return _arrange(exposures, channels, profile)


def _burst(light: Light, frames: int, soonest_us: int) -> Channel:
    def within_duty(period_us: int) -> bool:
        return light.duty((n * period_us, light.on_us) for n in range(frames)) <= light.max_duty

    slower = range(soonest_us, light.on_us + MAX_STEP_US, GRID_US)  # at two steps a frame
    return Channel(at_us=0, frames=frames, period_us=next(filter(within_duty, slower), soonest_us))


def _arrange(exposures: dict[str, int], channels: dict[str, Channel], profile: Profile) -> Sequence:
    """Start each channel as early as a fast clock allows. Each camera keeps the order given."""
    cameras = _cameras(profile)
    bursting = {cameras[name] for name, channel in channels.items() if channel.frames > 1}
    placed: dict[str, Channel] = {}
    taken: list[tuple[str, int]] = []  # every frame so far: its channel and its time
    free_us = dict.fromkeys(exposures, 0)
    # A burst goes first, and the other camera's frames fit into its gaps.
    for name in sorted(channels, key=lambda name: cameras[name] not in bursting):
        camera, channel = cameras[name], channels[name]
        offsets = [index * channel.period_us for index in range(channel.frames)]
        # Clear of a light for its camera's whole exposure, since a calibration may lengthen it.
        barred = sorted(
            (
                at_us - offset - with_room(exposures[camera]),
                at_us - offset + with_room(exposures[cameras[other]]),
            )
            for other, at_us in taken
            if cameras[other] != camera
            and (
                other in profile.cameras[camera].sees
                or name in profile.cameras[cameras[other]].sees
            )
            for offset in offsets
        )
        start_us = free_us[camera]
        for low, high in barred:
            if low < start_us < high:
                start_us = high
        placed[name] = channel.model_copy(update={"at_us": start_us})
        taken += [(name, start_us + offset) for offset in offsets]
        free_us[camera] = taken[-1][1] + profile.cameras[camera].period_us(exposures[camera])
    return Sequence(exposure_us=exposures, channels=placed)


def _refuse(name: str, faults: Iterable[str]) -> None:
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


def _timing_faults(
    slots: list[Slot], exposures: dict[str, int], profile: Profile, clock: float = 1
) -> Iterator[str]:
    """`clock` is how long one of the controller's microseconds really lasts."""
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
            if (gap_us := second.at_us - first.at_us) * clock < camera.busy_us(exposure_us):
                yield (
                    f"{name} is over-triggered: {second.channel} comes {gap_us} us after "
                    f"{first.channel}, and the camera needs {camera.period_us(exposure_us)}"
                )
        for other in slots:
            if other.camera != name and other.channel in camera.sees:
                for slot in own:
                    if -exposure_us / clock < slot.at_us - other.at_us < other.on_us:
                        yield f"{name} would see {other.channel} while it exposes {slot.channel}"


def _light_faults(slots: list[Slot], exposures: dict[str, int], profile: Profile) -> Iterator[str]:
    for name, light in profile.lights.items():
        pulses = [(slot.at_us, slot.on_us) for slot in slots if slot.channel == name]
        if pulses and (duty := light.duty(pulses)) > light.max_duty:
            yield (
                f"{name} is on for {duty:.1%} of {light.duty_window_s:g} s, "
                f"and its max_duty is {light.max_duty:.1%}"
            )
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

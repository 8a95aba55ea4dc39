"""A script for the simulated slot: what each capture in turn will find there, and what breaks."""

from collections.abc import Iterator
from itertools import chain, cycle, repeat
from typing import Annotated, Self

from pydantic import Field, model_validator

from simulators.faults import MAX_WAITING, Fault
from simulators.scene import Presentation
from swirbox.strict import Strict, parse_toml

MAX_STEPS = 10_000

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Word = Annotated[str, Field(max_length=100)]


class Presented(Strict):
    kind: Word = Field("bona_fide", description="bona_fide, none, target or a species")
    seed: Seed = 1
    variation: Word | None = None
    person: Seed | None = None
    finger: Seed | None = None
    speed_mm_s: float = Field(0, ge=0, le=100)
    tremor: float = Field(1, ge=0, le=10)
    offset_mm: float = Field(0, ge=-20, le=20)
    defocus_mm: float = Field(0, ge=0, le=10)
    ambient: float = Field(0, ge=0, le=1)

    def presentation(self) -> Presentation:
        return Presentation(**{name: getattr(self, name) for name in Presented.model_fields})


class PlannedFault(Strict):
    device: Word
    fault: Word
    at_frame: int = Field(0, ge=0, description="How many of the device's frames go well first.")

    def as_fault(self) -> Fault:
        return Fault(self.device, self.fault, self.at_frame)


class ScenarioStep(Presented):
    capture_id: Word | None = None  # a stored capture, in place of a rendered finger
    faults: Annotated[tuple[PlannedFault, ...], Field(max_length=MAX_WAITING)] = ()
    times: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 1

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.capture_id and (both := self.model_fields_set & Presented.model_fields.keys()):
            raise ValueError(f"a recorded capture cannot be given {', '.join(sorted(both))}")
        self.presentation()
        return self


class Scenario(Strict):
    steps: Annotated[tuple[ScenarioStep, ...], Field(min_length=1, max_length=MAX_STEPS)]
    loop: bool = False

    @property
    def captures(self) -> int:
        return sum(step.times for step in self.steps)

    def turns(self) -> Iterator[ScenarioStep]:
        steps = cycle(self.steps) if self.loop else self.steps
        return chain.from_iterable(repeat(step, step.times) for step in steps)


def parse_scenario(data: bytes) -> Scenario:
    return Scenario.checked(parse_toml(data, "the scenario"), "the scenario")

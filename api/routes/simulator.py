"""What lies on the simulated slot, and what is broken."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from acquisition.archive import replay
from acquisition.collection.fields import Text
from api.access import OPERATOR, TheService
from api.limits import upload
from api.openapi import takes
from api.service import Service
from api.views import View
from simulators.faults import Fault, possible_faults
from simulators.scenario import PlannedFault, Presented, Scenario, parse_scenario
from simulators.scenario_runner import ScenarioRunner
from simulators.scene import VARIATIONS
from swirbox.errors import NotFound, Refusal
from swirbox.strict import Strict

MAX_PRINT_BYTES = 16 << 20

router = APIRouter(prefix="/simulator", tags=["simulator"], dependencies=[OPERATOR])


class FaultRequest(PlannedFault):
    now: bool = Field(False, description="Strike at once, not in the next capture's sequence.")


class Recording(Strict):
    session_id: Text
    loop: bool = False


class ScenarioView(View):
    taken: int
    captures: int
    loop: bool


class SimulatorState(View):
    presentation: Presented
    lights_on: list[str]
    faults: list[Fault]
    broken: list[Fault] = Field(description="The faults that last until they are mended.")
    unplugged: list[str]
    scenario: ScenarioView | None


class Choices(View):
    species: dict[str, tuple[str, ...]]
    faults: dict[str, list[str]]


@contextmanager
def runner_of(service: Service) -> Iterator[ScenarioRunner]:
    if not service.runner:
        raise NotFound("simulator", "on a hardware station")
    try:
        yield service.runner
    except Refusal:
        raise
    except ValueError as error:
        raise Refusal("invalid_request", str(error)) from None


@router.get("/state")
def simulator_state(service: TheService) -> SimulatorState:
    """What lies on the slot, which lights are on, and what is broken."""
    with runner_of(service) as runner:
        return SimulatorState.model_validate(
            runner.simulator.state() | {"scenario": runner.run}, from_attributes=True
        )


@router.get("/choices")
def simulator_choices(service: TheService) -> Choices:
    """The species with their variations, and each device's faults."""
    with runner_of(service):
        return Choices(
            species=dict(VARIATIONS), faults=possible_faults(service.station.bare.profile)
        )


@router.put("/presentation")
def present(service: TheService, body: Presented) -> SimulatorState:
    """Lay a finger, an attack or nothing on the slot. This ends any scenario."""
    with runner_of(service) as runner:
        runner.present(body.presentation())
    return simulator_state(service)


@router.put("/presentation/ridges", openapi_extra=takes("A fingerprint image."))
async def set_ridges(service: TheService, request: Request) -> SimulatorState:
    """The body is a fingerprint image, whose ridges go onto what lies on the slot."""
    with runner_of(service) as runner:
        image = await upload(request, MAX_PRINT_BYTES)
        await run_in_threadpool(runner.simulator.set_ridges, image)
    return await run_in_threadpool(simulator_state, service)


@router.put("/recording")
def put_recording(service: TheService, body: Recording) -> SimulatorState:
    """Each call of `/capture` finds the session's next recorded finger on the slot."""
    with runner_of(service) as runner:
        originals = replay.stored(service.store, body.session_id)
        steps = [{"capture_id": original.capture.id} for original in originals]
        runner.load(Scenario.checked({"steps": steps, "loop": body.loop}, "the session"))
    service.station.rules.forget_sessions()  # recorded fingers are no collection
    return simulator_state(service)


@router.put("/scenario", openapi_extra=takes("A scenario file, in TOML."))
async def put_scenario(service: TheService, request: Request) -> SimulatorState:
    """The body is a scenario file, in TOML. It starts from its first step."""
    with runner_of(service) as runner:
        scenario = await run_in_threadpool(parse_scenario, await request.body())
        await run_in_threadpool(runner.load, scenario)
    return await run_in_threadpool(simulator_state, service)


@router.post("/faults", status_code=202)
def inject_fault(service: TheService, body: FaultRequest) -> SimulatorState:
    """Break something. `/simulator/choices` lists each device's faults."""
    with runner_of(service) as runner:
        runner.simulator.inject(body.as_fault(), body.now)
    return simulator_state(service)


@router.delete("/faults", status_code=204)
def mend_faults(service: TheService) -> None:
    """Mend everything and plug it back in."""
    with runner_of(service) as runner:
        runner.simulator.mend()

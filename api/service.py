"""The one place where devices, simulators, store and models are wired together."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from acquisition.archive import retention
from acquisition.archive.jobs import Jobs
from acquisition.capture.station import Station
from acquisition.scoring.models import Models
from acquisition.storage import calibrations
from acquisition.storage.outages import PROBE_EVERY_S, Unavailable
from acquisition.storage.store import Store
from api.settings import Settings
from devices.box import Box
from devices.profile import Profile, load_profile
from devices.rig import Rig
from devices.sequence import load_plans
from simulators import SIMULATED_SKIN
from simulators.scenario_runner import ScenarioRunner
from simulators.simulator import Simulator
from swirbox.origin import Origin

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    models: Models
    station: Station
    simulator: Simulator | None
    runner: ScenarioRunner | None
    jobs: Jobs


@contextmanager
def chosen_box(
    profile: Profile, settings: Settings | bool
) -> Iterator[tuple[Callable[[], Rig], Simulator | None]]:
    """How to make the rig, and the simulator if that is what lies underneath."""
    if settings if isinstance(settings, bool) else settings.simulate:
        with closing(Simulator(profile)) as simulator:
            yield simulator.make_rig, simulator
    else:
        yield partial(Rig.of_hardware, profile), None


@contextmanager
def running(settings: Settings) -> Iterator[Service]:
    """The box is still starting when this yields: `station.box.tried` tells when it has."""
    profile = load_profile(settings.profile)
    plans = load_plans(profile, settings.sequences)
    with (
        _patiently(partial(Store, settings.data_dir, create=True)) as store,
        store.served(),
        store.outages.watched(),
        retention.enforced(store, settings.kiosk_retention_hours),
        chosen_box(profile, settings) as (make_rig, simulator),
        closing(Box(make_rig)) as box,
    ):
        models = _patiently(partial(_models, store, settings.simulate))
        origin: Origin = "simulated" if simulator else "hardware"
        if calibration := calibrations.in_force(store.root, profile, origin):
            profile = calibration.profile(profile)
            plans = {name: calibration.plan(plan, profile) for name, plan in plans.items()}
        station = Station(
            box,
            profile,
            plans,
            store,
            models,
            origin,
            settings.model_timeout_s,
            settings.kiosk_captures_per_minute,
            calibration,
        )
        if runner := ScenarioRunner(simulator, store, profile) if simulator else None:
            station.stage = runner.turn
        jobs = _patiently(partial(Jobs, store, station.capturing))
        with closing(station), closing(jobs):
            yield Service(settings, store, models, station, simulator, runner, jobs)


def _models(store: Store, simulate: bool) -> Models:
    models = Models(store)
    if simulate and not models.listing():
        models.assign(models.install(SIMULATED_SKIN.read_bytes()).version, "deciding")
    return models


def _patiently(step: Callable[[], T]) -> T:
    """After a power cut, a station may be up before the lab's servers."""
    said = None
    while True:
        try:
            return step()
        except Unavailable as error:
            if said != (said := error.cause):
                log.warning("waiting for the %s server: %s", error.server, error.cause)
        time.sleep(PROBE_EVERY_S)

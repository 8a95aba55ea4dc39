"""The one place where devices, simulators, store and models are wired together."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from acquisition.archive import retention
from acquisition.archive.jobs import Jobs
from acquisition.capture import watcher
from acquisition.capture.rules import Rules
from acquisition.capture.setup import Setup
from acquisition.capture.signing import Signer
from acquisition.capture.source import people
from acquisition.capture.station import Station
from acquisition.recording.calibration import Calibration
from acquisition.scoring.models import Models
from acquisition.storage import calibrations
from acquisition.storage.outages import PROBE_EVERY_S, Unavailable
from acquisition.storage.store import Store
from api.settings import Settings
from devices.box import Box
from devices.profile import Profile, load_profile
from devices.rig import Rig
from devices.sequence import load_plans
from simulators import DEFAULT_MODEL, calibrated
from simulators.scenario_runner import ScenarioRunner
from simulators.scene import FleetBox
from simulators.simulator import Simulator
from swirbox.origin import Origin
from swirbox.threads import in_background

T = TypeVar("T")

RECOVER_EVERY_S = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    models: Models
    station: Station
    signer: Signer
    simulator: Simulator | None
    runner: ScenarioRunner | None
    jobs: Jobs


@contextmanager
def chosen_box(
    profile: Profile, settings: Settings
) -> Iterator[tuple[Callable[[], Rig], Simulator | None]]:
    """How to make the rig, and the simulator if that is what lies underneath."""
    if settings.simulate:
        with closing(Simulator(profile, settings.box_seed)) as simulator:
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
        _meanwhile(partial(calibration_of, settings, profile)) as calibration,
        store.served(),
        store.outages.watched(),
        retention.enforced(store, settings.kiosk_retention_limit),
        chosen_box(profile, settings) as (make_rig, simulator),
        closing(Box(make_rig)) as box,
        closing(_patiently(partial(_models, store, settings.simulate))) as models,
    ):
        origin: Origin = "simulated" if simulator else "hardware"
        setup = Setup(box, origin, profile, plans)
        setup.plan(settings.kiosk_sequence)  # a wrong name stops the start, not the first visitor
        runner = ScenarioRunner(simulator, store, profile) if simulator else None
        station = Station(
            setup,
            calibration.result(),
            store,
            models,
            runner.turn if runner else people,
            Rules(
                store,
                settings.kiosk_sequence,
                settings.kiosk_retention_hours,
                settings.kiosk_captures_per_minute,
            ),
            settings.model_timeout_s,
        )
        models.box = lambda: station.setup.header(station.setup.plan(settings.kiosk_sequence))
        signer = Signer(store.root, origin)
        with (
            _repeated(station.look, watcher.EVERY_S),
            _repeated(station.recover, RECOVER_EVERY_S),
            closing(_patiently(partial(Jobs, store))) as jobs,
        ):
            yield Service(settings, store, models, station, signer, simulator, runner, jobs)


def calibration_of(settings: Settings, profile: Profile) -> Calibration | None:
    if settings.simulate:
        return calibrated.in_force(settings.data_dir, FleetBox(profile, settings.box_seed))
    return calibrations.in_force(settings.data_dir, profile, "hardware")


def _models(store: Store, simulate: bool) -> Models:
    models = Models(store)
    if simulate and not models.listing():
        models.install(DEFAULT_MODEL.read_bytes(), "deciding")
    return models


@contextmanager
def _meanwhile(work: Callable[[], T]) -> Iterator[Future[T]]:
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work)


@contextmanager
def _repeated(work: Callable[[], None], every_s: float) -> Iterator[None]:
    def repeat(stopped: threading.Event) -> None:
        began_s, said = time.monotonic(), None
        while not stopped.wait(max(0.001, began_s + every_s - time.monotonic())):
            began_s = time.monotonic()
            try:
                work()
                said = None
            except Exception as error:  # it must go on, and must not flood the log
                if said != (said := repr(error)):
                    log.exception("%s failed", work.__qualname__)

    with in_background({work.__name__: repeat}):
        yield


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

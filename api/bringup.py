"""The box in the hands of a command, while no service runs it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from acquisition.bringup import target
from acquisition.recording.calibration import Calibration
from acquisition.storage import calibrations
from acquisition.storage.store import Store, is_store
from api.service import chosen_box
from api.settings import Settings
from devices.box import Box
from devices.profile import Profile, load_profile
from devices.rig import Rig
from devices.sequence import load_plans
from simulators.scene import Presentation
from swirbox.errors import Conflict
from swirbox.origin import Origin


@contextmanager
def borrowed(settings: Settings, profile: Profile) -> Iterator[Callable[[], Rig]]:
    """How to make the rig. On the simulated box, the reference target lies on the slot."""
    with ExitStack() as stack:
        if is_store(settings.data_dir):
            store = stack.enter_context(Store(settings.data_dir))
            try:
                stack.enter_context(store.served())
            except Conflict:
                message = f"a swirbox service on {store.root} holds the box. Stop it first."
                raise Conflict("in_use", message) from None
        make_rig, simulator = stack.enter_context(chosen_box(profile, settings.simulate))
        if simulator:
            simulator.present(Presentation("target"))
        yield make_rig


def calibrate(settings: Settings, reflectance: float) -> Calibration:
    profile = load_profile(settings.profile)
    plans = load_plans(profile, settings.sequences).values()
    with (
        Store(settings.data_dir, create=True),
        borrowed(settings, profile) as make_rig,
        closing(Box(make_rig)) as box,
    ):
        box.tried.wait()
        box.require_ready()
        origin: Origin = "simulated" if settings.simulate else "hardware"
        measured = target.measure(box, profile, plans, origin, reflectance)
        return calibrations.save(settings.data_dir, measured)

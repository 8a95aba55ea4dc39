"""The box in the hands of a command, while no service runs it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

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
def borrowed(
    settings: Settings, profile: Profile, shown: str = "target"
) -> Iterator[Callable[[], Rig]]:
    """How to make the rig. On the simulated box, that kind of presentation lies on the slot."""
    with ExitStack() as stack:
        if is_store(settings.data_dir):
            store = stack.enter_context(Store(settings.data_dir))
            try:
                stack.enter_context(store.served())
            except Conflict:
                message = f"a swirbox service on {store.root} holds the box. Stop it first"
                message += ", or calibrate and check from its console."
                raise Conflict("in_use", message) from None
        make_rig, simulator = stack.enter_context(chosen_box(profile, settings))
        if simulator:
            simulator.present(Presentation(shown))
        yield make_rig


def origin_of(settings: Settings) -> Origin:
    return "simulated" if settings.simulate else "hardware"


def calibrate(settings: Settings, reflectance: float) -> Calibration:
    profile = load_profile(settings.profile)
    plans = load_plans(profile, settings.sequences).values()
    with borrowed(settings, profile) as make_rig, closing(Box(make_rig)) as box:
        box.tried.wait()
        box.require_ready()
        measured = target.measure(box, profile, plans, origin_of(settings), reflectance)
    with suppress(ValueError):  # a damaged one is a reason to calibrate, and must not prevent it
        measured = measured.after(
            calibrations.newest(settings.data_dir, profile, origin_of(settings))[0]
        )
    return calibrations.save(settings.data_dir, measured)

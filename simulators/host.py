"""The hardware process on a simulated box: the production rig, plugged into the bench."""

import shutil
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Client, Connection
from pathlib import Path

from devices.profile import ControllerProfile, Profile
from devices.rig import Rig
from simulators.camera import Shot, SimulatedCamera


def simulated_rig(profile: Profile, port: str, cables: Path) -> Rig:
    # The vendors' libraries are loaded in the hardware process only.
    from simulators.basler import SimulatedBasler
    from simulators.bobcat import SimulatedBobcat

    # Inside the bench's folder, so that what a killed process leaves is cleared away.
    scratch = cables.with_name("host")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    tempfile.tempdir = str(scratch)

    cameras: dict[str, SimulatedCamera] = {}
    for name, camera in profile.cameras.items():
        cable = Client(str(cables))
        cable.send(name)
        kind = SimulatedBasler if camera.driver == "basler" else SimulatedBobcat
        cameras[name] = kind(name, camera, partial(_report, cable))
        if breakdown := cable.recv():
            cameras[name].break_down(breakdown)
        threading.Thread(target=_relay, args=(cable, cameras[name]), daemon=True).start()

    profile = profile.model_copy(update={"controller": ControllerProfile(port=port)})
    rig = Rig(profile, {name: camera.adapter() for name, camera in cameras.items()})
    for simulated in cameras.values():
        rig.resources.callback(simulated.close)
    return rig


def _report(cable: Connection, exposure_us: float | None) -> None:
    with suppress(ConnectionError):  # the bench may be the first to shut down
        cable.send((exposure_us, time.monotonic()))


def _relay(cable: Connection, camera: SimulatedCamera) -> None:
    with suppress(EOFError, ConnectionError):
        while message := cable.recv():
            if isinstance(message, Shot):
                camera.deliver(message)
            else:
                camera.break_down(message)

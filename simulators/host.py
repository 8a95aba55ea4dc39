"""The hardware process on a simulated box: the production rig, plugged into the bench."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Client, Connection
from pathlib import Path

from devices.profile import ControllerProfile, Profile
from devices.rig import Rig
from simulators.camera import Shot, SimulatedCamera
from simulators.namespace import isolate

MAX_SIDE = 4096  # of Basler's emulator
MAX_SERIAL = 15  # characters, in GigE Vision
FORMATS = {"Basler": ("Mono8", "Mono10", "Mono12", "Mono16"), "Bobcat": ("Mono16",)}


def require_simulable(profile: Profile) -> None:
    seen: dict[str, str] = {}
    for name, camera in profile.cameras.items():
        kind = "Basler" if camera.driver == "basler" else "Bobcat"
        if (other := seen.setdefault(kind, name)) != name:
            fault = f"it has one {kind}, which stands for cameras.{other} already"
        elif camera.pixel_format not in FORMATS[kind]:
            fault = f"its {kind} has only {', '.join(FORMATS[kind])}, not {camera.pixel_format}"
        elif max(camera.width, camera.height) > MAX_SIDE:
            fault = f"its frames have at most {MAX_SIDE} pixels a side"
        elif camera.driver == "aravis" and len(camera.serial.encode()) > MAX_SERIAL:
            fault = f"a serial number has at most {MAX_SERIAL} characters"
        else:
            continue
        raise ValueError(f"the simulator cannot stand in for cameras.{name}: {fault}")


def simulated_rig(profile: Profile, port: str, cables: Path) -> Rig:
    if any(camera.driver == "aravis" for camera in profile.cameras.values()):
        with suppress(OSError):  # before any thread starts; the camera says so if it fails
            isolate()
    # The vendors' libraries are loaded in the hardware process only.
    from simulators.basler import SimulatedBasler
    from simulators.bobcat import SimulatedBobcat
    from simulators.bobcat.gige import GigeBobcat

    kinds: dict[str, Callable[..., SimulatedCamera]] = {
        "aravis": GigeBobcat,
        "basler": SimulatedBasler,
        "bobcat": SimulatedBobcat,
    }
    # Inside the bench's folder, so that what a killed process leaves is cleared away.
    scratch = cables.with_name("host")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    tempfile.tempdir = str(scratch)

    cameras: dict[str, SimulatedCamera] = {}
    for name, camera in profile.cameras.items():
        cable = Client(str(cables))
        cable.send(name)
        cameras[name] = kinds[camera.driver](name, camera, partial(_report, cable))
        if breakdown := cable.recv():
            cameras[name].break_down(breakdown)
        threading.Thread(target=_relay, args=(cable, cameras[name]), daemon=True).start()

    profile = profile.model_copy(update={"controller": ControllerProfile(port=port)})
    rig = Rig(profile, {name: camera.adapter() for name, camera in cameras.items()})
    for simulated in cameras.values():
        rig.resources.callback(simulated.close)
    return rig


def _report(cable: Connection, exposure_us: float | None, delay_us: float) -> None:
    with suppress(ConnectionError):  # the bench may be the first to shut down
        cable.send((exposure_us, delay_us, time.monotonic()))


def _relay(cable: Connection, camera: SimulatedCamera) -> None:
    with suppress(EOFError, ConnectionError):
        while message := cable.recv():
            if isinstance(message, Shot):
                camera.deliver(message)
            else:
                camera.break_down(message)

"""Does the calibration in force still hold? The target is measured afresh, and nothing is saved."""

from collections.abc import Iterable, Iterator

import numpy as np

from acquisition.bringup import findings, target
from acquisition.bringup.findings import Finding, Result
from acquisition.capture.inspection import probe
from acquisition.capture.presence import Runner
from acquisition.recording import drift
from acquisition.recording.calibration import Calibration, LightCalibration
from devices.profile import Profile
from devices.sequence import Plan
from swirbox.errors import Conflict

MAX_ERROR, MAX_LASER_ERROR = 0.03, 0.08  # of the target's reading; the laser's has speckle
MAX_SHIFT = 0.005  # of the slot's length


def against_target(
    box: Runner,
    profile: Profile,
    plans: Iterable[Plan],
    calibration: Calibration | None,
    reflectance: float,
) -> list[Finding]:
    if not (calibration and calibration.to_reflectance):
        raise Conflict("not_calibrated", "the box has no calibration to reflectance: calibrate it")
    if faults := probe(box, profile, calibration):
        return [Finding(fault.device, fault.code, "failed", fault.message) for fault in faults]
    now = target.measure(box, profile, plans, calibration.origin, reflectance)
    return list(_compared(now, calibration, profile, reflectance))


def _compared(
    now: Calibration, then: Calibration, profile: Profile, reflectance: float
) -> Iterator[Finding]:
    for name, camera in now.cameras.items():
        roi, before = camera.roi, then.cameras[name].roi
        shift = max(abs(roi.x - before.x), abs(roi.y - before.y))
        place: Result = "passed", "the slot is where it was"
        if shift > max(1, MAX_SHIFT * roi.width):
            place = "failed", f"the slot has moved by {shift} pixels. Calibrate again."
        yield Finding(name, "slot", *place)
    for name, light in now.lights.items():
        level = 1.0
        if light.rim is not None and (rim := then.lights[name].rim) is not None:
            level = drift.level(light.rim, rim)
            yield Finding(name, "level", *findings.light_level(name, level))
        reading = _reading(light, then.lights[name], level, reflectance, profile.lights[name].laser)
        yield Finding(name, "target", *reading)


def _reading(
    now: LightCalibration, then: LightCalibration, level: float, reflectance: float, laser: bool
) -> Result:
    """What a capture would make of the target, drift corrected."""
    assert now.white and then.white
    share = now.white / then.white / level
    reads = f"the target reads {share * reflectance:.3f}"
    if abs(share - 1) > (MAX_LASER_ERROR if laser else MAX_ERROR):
        return "failed", f"{reads}, not {reflectance:g}. Clean the rim, and calibrate again."
    if not laser and (uneven := np.abs(now.flat / then.flat - 1).max()) > 2 * MAX_ERROR:
        return "failed", f"the light's fall has changed by {uneven:.0%}. Calibrate again."
    return "passed", reads

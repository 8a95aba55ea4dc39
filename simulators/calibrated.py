"""A simulated box comes calibrated, as if by its maker."""

import logging
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from acquisition.bringup import target
from acquisition.capture.inspection import probe
from acquisition.recording.calibration import Calibration
from acquisition.storage import calibrations
from devices.sequence import load_plans
from simulators.direct import DirectBox
from simulators.scene import FleetBox, Presentation

log = logging.getLogger(__name__)


@lru_cache(32)
def calibrate(box: FleetBox) -> Calibration:
    """As `swirbox calibrate` would when the box is switched on, with fewer frames. Not saved."""
    direct, plans = DirectBox(box, Presentation("target")), load_plans(box.profile).values()
    measured = target.measure(direct, box.profile, plans, "simulated", frames=target.AT_ONCE)
    return replace(measured, id="simulated" if box.seed is None else f"simulated-{box.seed}")


def in_force(data_dir: Path, box: FleetBox) -> Calibration:
    """The data directory's newest, unless that was made with another `--box-seed`."""
    if saved := calibrations.in_force(data_dir, box.profile, "simulated"):
        direct = DirectBox(box, Presentation("none"))
        if not (
            probe(direct, box.profile, saved) if saved.to_reflectance else box.seed is not None
        ):
            return saved
        log.warning("calibration %s is not used: it is of another simulated box", saved.id)
    return calibrate(box)

"""What a maintainer needs from a box that they cannot see. It holds no picture and no finger."""

import platform
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import distributions
from typing import Any

from acquisition.bringup.doctor import Examination
from acquisition.recording.calibration import Calibration
from devices.profile import Profile
from swirbox.origin import Origin


def report(examination: Examination, profile: Profile, origin: Origin) -> dict[str, Any]:
    versions = {package.name.lower(): package.version for package in distributions()}
    return {
        "created_at": datetime.now(UTC).isoformat(),
        "origin": origin,
        "checks": [asdict(finding) for finding in examination.findings],
        "cameras": examination.cameras,
        "profile": profile.model_dump(),
        "sequences": {plan.name: plan.sequence.model_dump() for plan in examination.plans},
        "calibration": examination.calibration and summary(examination.calibration),
        "system": platform.platform(),
        "versions": {"python": platform.python_version(), **dict(sorted(versions.items()))},
    }


def summary(calibration: Calibration) -> dict[str, Any]:
    keys = "serial", "max_dark", "clip", "bad_pixels"
    lights = calibration.lights
    return {
        "id": calibration.id,
        "origin": calibration.origin,
        "cameras": {
            name: {key: getattr(camera, key) for key in keys} | {"roi": camera.roi.model_dump()}
            for name, camera in calibration.cameras.items()
        },
        "on_us": {name: light.on_us for name, light in lights.items()},
        "white": {name: light.white for name, light in lights.items()},
        "followed": [name for name, light in lights.items() if light.rim is not None],
    }

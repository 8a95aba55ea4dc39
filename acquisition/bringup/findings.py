"""The doctor's findings, and those of its checks that need only figures to judge."""

import ipaddress
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from acquisition.recording import drift
from acquisition.recording.calibration import Calibration
from acquisition.storage import calibrations
from devices import gige
from devices.profile import Profile
from swirbox.origin import Origin

Status = Literal["passed", "failed", "skipped"]
Result = tuple[Status, str]

NO_NETWORK: Result = "skipped", "simulated cameras do not use this computer's network"
RMEM_MAX = Path("/proc/sys/net/core/rmem_max")
MIN_PACKET = 1400  # less wastes a plain Ethernet frame
MAX_DRIFT_C = 0.3
MAX_OFF_TARGET_C = 1.0
MIN_FREE_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Finding:
    device: str
    check: str
    status: Status
    detail: str  # of a failure, with its remedy; of a skipped check, why


def temperature(first: float, last: float, features: Mapping[str, str]) -> Result:
    advice = "Give it some minutes to settle, and check its cooling and that its vents are free."
    if abs(last - first) > MAX_DRIFT_C:
        return "failed", f"the sensor went from {first:.1f} to {last:.1f} C. {advice}"
    if "CoolingTargetTemperature" in features and features.get("CoolingMode") != "Off":
        aim = float(features["CoolingTargetTemperature"])
        if abs(last - aim) > MAX_OFF_TARGET_C:
            return "failed", f"the sensor is at {last:.1f} C, and should be at {aim:.1f}. {advice}"
    return "passed", f"steady at {last:.1f} C"


def light_level(light: str, level: float) -> Result:
    if advice := drift.advice({light: level}):
        return "failed", advice
    due = ": it is time to calibrate" if drift.due({light: level}) else ""
    return "passed", f"gives {level:.0%} of its calibrated light{due}"


def packet_size(camera: str, features: Mapping[str, str]) -> Result:
    if "GevSCPSPacketSize" not in features:
        return "skipped", "the camera has no GevSCPSPacketSize"
    if (size := int(features["GevSCPSPacketSize"])) < MIN_PACKET:
        return "failed", (
            f"packets of {size} bytes are too many for the computer. Raise the link's MTU, and "
            f"take GevSCPSPacketSize out of cameras.{camera}.settings."
        )
    return "passed", f"{size} bytes"


def mtu(camera: str, features: Mapping[str, str], origin: Origin) -> Result:
    if origin == "simulated":
        return NO_NETWORK
    if not {"GevCurrentIPAddress", "GevSCPSPacketSize"} <= features.keys():
        return "skipped", "the camera gives no network address"
    address = str(ipaddress.IPv4Address(int(features["GevCurrentIPAddress"]) & 0xFFFFFFFF))
    if not (link := gige.link_to(address)):
        return "failed", f"no network port leads to {address}. Put the computer in its subnet."
    limit = link.mtu
    if (size := int(features["GevSCPSPacketSize"])) > limit:
        return "failed", (
            f"the camera sends packets of {size} bytes, and the link to {address} takes {limit}. "
            f"Run `ip link set INTERFACE mtu 9000`, or take GevSCPSPacketSize out of "
            f"cameras.{camera}.settings."
        )
    return "passed", f"{limit} bytes to {address}"


def socket_buffers(profile: Profile, origin: Origin) -> Result:
    if origin == "simulated":
        return NO_NETWORK
    frame = max(2 * camera.width * camera.height for camera in profile.cameras.values())
    if (limit := int(RMEM_MAX.read_text())) < frame:
        return "failed", (
            f"a socket may hold {limit} bytes, and one frame has {frame}. Run `sysctl -w "
            f"net.core.rmem_max={max(32 << 20, frame)}`, and keep that in /etc/sysctl.d."
        )
    return "passed", f"up to {limit} bytes"


def disk(data_dir: Path) -> Result:
    folder = next(path for path in [data_dir, *data_dir.parents] if path.exists())
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"swirbox")
    except OSError as error:
        return "failed", f"{folder} cannot be written ({error.strerror}). Choose another data_dir."
    if (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
        return "failed", f"only {free / 1e6:.0f} MB are free in {folder}. Free 1 GB or more."
    return "passed", f"{free / 1e9:.1f} GB free"


def calibration(
    data_dir: Path, profile: Profile, origin: Origin
) -> tuple[Result, Calibration | None]:
    try:
        found, passed_over = calibrations.newest(data_dir, profile, origin)
    except ValueError as error:
        return ("failed", str(error)), None
    if found and not found.to_reflectance:
        return ("skipped", f"{found.id} is of format 1: run `swirbox calibrate`"), found
    if found:
        return ("passed", "; ".join([f"{found.id} is in force", *passed_over])), found
    if passed_over:
        return ("failed", f"{passed_over[0]}. Run `swirbox calibrate`."), None
    if origin == "simulated":
        return ("skipped", "none is saved, and a simulated box comes with its own"), None
    return ("skipped", "there is none yet: run `swirbox calibrate`"), None

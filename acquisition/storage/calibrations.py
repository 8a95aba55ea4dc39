"""A data directory's calibrations: numbered files that are never changed."""

import io
import logging
import secrets
import tempfile
from dataclasses import replace
from pathlib import Path

import h5py

from acquisition.recording.calibration import UNREADABLE, Calibration
from acquisition.storage.files import sync
from acquisition.storage.store import full_disk_named
from devices.profile import Profile
from swirbox.origin import Origin

FOLDER = "calibrations"
FORMAT_VERSION = 2

log = logging.getLogger(__name__)


def save(data_dir: Path, calibration: Calibration) -> Calibration:
    """Gives it the next number, and a random part, so that two boxes' ids never clash."""
    number = max(map(_number, _files(data_dir)), default=0) + 1
    calibration = replace(calibration, id=f"{number:04}-{secrets.token_hex(4)}")
    with h5py.File(image := io.BytesIO(), "w") as file:  # HDF5 cannot cope with a full disk
        file.attrs["format_version"] = FORMAT_VERSION
        calibration.write(file)
    folder = data_dir / FOLDER
    with full_disk_named():
        folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder) as draft:
            draft.write(image.getvalue())
            draft.flush()
            sync(Path(draft.name))
            (folder / f"{calibration.id}.h5").hardlink_to(draft.name)
        sync(folder)
        sync(data_dir)
    return calibration


def newest(
    data_dir: Path, profile: Profile, origin: Origin
) -> tuple[Calibration | None, list[str]]:
    """This box's newest calibration, and why each newer one is not its own."""
    passed_over: list[str] = []
    for path in sorted(_files(data_dir), key=_number, reverse=True):
        calibration = _load(path)
        if not (misfit := calibration.misfit(profile, origin)):
            return calibration, passed_over
        passed_over.append(f"calibration {calibration.id} is not used: {misfit}")
    return None, passed_over


def in_force(data_dir: Path, profile: Profile, origin: Origin) -> Calibration | None:
    """As `newest`, for the service, which logs what it passes over."""
    calibration, passed_over = newest(data_dir, profile, origin)
    for reason in passed_over:
        log.warning("%s", reason)
    return calibration


def problems(data_dir: Path) -> list[str]:
    """A sentence for each calibration that cannot be read whole."""
    found = []
    for path in sorted(_files(data_dir)):
        try:
            _load(path)
        except ValueError as error:
            found.append(str(error))
    return found


def _files(data_dir: Path) -> list[Path]:
    return [path for path in (data_dir / FOLDER).glob("*-*.h5") if _number(path)]


def _number(path: Path) -> int:
    number = path.name.partition("-")[0]
    return int(number) if number.isdecimal() else 0


def _load(path: Path) -> Calibration:
    try:
        with h5py.File(path, "r", locking=False) as file:
            if (version := file.attrs["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(f"it has format {version}, which needs a newer swirbox")
            return Calibration.read(file)
    except UNREADABLE as error:  # an older one must not stand in unnoticed
        raise ValueError(f"{path} cannot be read ({error}). Run `swirbox calibrate`.") from None

"""Checks the capture files against the database."""

from dataclasses import dataclass, field

from sqlalchemy import select

from acquisition.storage.files import sha256
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import OutOfReach
from swirbox.progress import Track, untracked


@dataclass
class Findings:
    captures: int
    problems: dict[str, str] = field(default_factory=dict)  # by the file's path


def verify(store: Store, track: Track = untracked) -> Findings:
    """Safe beside a running service: a file that comes or goes meanwhile is no problem."""
    unclaimed = store.files.stored() - store.files.unsettled()
    with store.reading() as db:
        rows = db.execute(
            select(Capture.id, Capture.sha256).where(Capture.sha256.is_not(None))
        ).all()
    findings = Findings(len(rows))
    for capture_id, expected in track(rows, "Verifying"):
        path = store.files.path(capture_id)
        unclaimed.discard(path)
        try:
            if sha256(path) != expected:
                findings.problems[str(path)] = "does not match its checksum"
        except OutOfReach:
            raise
        except OSError as error:
            if store.has_file(capture_id):
                findings.problems[str(path)] = f"cannot be read: {error.strerror}"
    for path in filter(lambda path: path.is_file(), unclaimed):
        findings.problems[str(path)] = "belongs to no capture"
    return findings

"""Evaluation reports that have been put in a data directory's `reports` folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from acquisition.storage.store import Store
from swirbox.errors import NotFound


@dataclass(frozen=True)
class Report:
    id: str  # its folder's name
    created_at: datetime
    path: Path


def listing(store: Store) -> list[Report]:
    """Newest first."""
    found = [
        Report(path.parent.name, datetime.fromtimestamp(path.stat().st_mtime, UTC), path)
        for path in store.root.glob("reports/*/report.html")
        if path.is_file()
    ]
    return sorted(found, key=lambda report: report.created_at, reverse=True)


def get(store: Store, report_id: str) -> Report:
    for report in listing(store):
        if report.id == report_id:
            return report
    raise NotFound("report", report_id)

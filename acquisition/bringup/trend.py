"""How each light has fared since the calibration, from the levels stored with the captures."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from acquisition.recording import drift
from acquisition.recording.calibration import Calibration
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture

CAPTURES = 20_000  # the store's latest, among which this box's are looked for
POINTS = 120


@dataclass(frozen=True)
class Point:
    at: datetime
    level: float


@dataclass(frozen=True)
class LightTrend:
    name: str
    followed: bool  # its camera sees the rim under it
    points: list[Point]  # oldest first; the last is the latest capture's


def trends(store: Store, calibration: Calibration) -> list[LightTrend]:
    recent = Capture.number > select(func.max(Capture.number) - CAPTURES).scalar_subquery()
    own = Capture.calibration == calibration.id, Capture.origin != "replay"
    with store.reading() as db:
        numbers = db.scalars(select(Capture.number).where(recent, *own).order_by("number")).all()
        chosen = numbers[:: -max(1, -(-len(numbers) // POINTS))]
        query = select(Capture.created_at, Capture.light_levels).where(Capture.number.in_(chosen))
        rows = [(at, levels or {}) for at, levels in db.execute(query.order_by(Capture.number))]
    return [
        LightTrend(
            name,
            light.rim is not None,
            [Point(at, levels[name]) for at, levels in rows if name in levels],
        )
        for name, light in sorted(calibration.lights.items())
    ]


def why_calibrate(calibration: Calibration | None, lights: list[LightTrend]) -> str | None:
    """None while there is no need."""
    if not calibration:
        return "the box is not calibrated"
    if not calibration.to_reflectance:
        return "its calibration is of format 1, which follows no drift"
    latest = {light.name: light.points[-1].level for light in lights if light.points}
    return ", ".join(f"{name} is at {latest[name]:.0%}" for name in drift.due(latest)) or None

"""A page of the captures that match a filter, as quick for a rare match as for a common one."""

import heapq
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, CaptureDay, FacetCount

RECENT = 2000  # captures that are searched one by one, before the index of facets is asked


def page(
    store: Store, which: Filter, after: int | None, limit: int
) -> tuple[Sequence[Capture], int | None]:
    """Newest first, and the `after` of the next page if there is one."""
    with store.reading() as db:
        numbers = _newest(db, which, after, limit + 1)
        found = select(Capture).where(Capture.number.in_(numbers))
        rows = db.scalars(found.order_by(Capture.number.desc())).all()
    return rows[:limit], rows[limit - 1].number if len(rows) > limit else None


def _newest(db: Session, which: Filter, after: int | None, wanted: int) -> list[int]:
    lowest, highest = _span(db, which)
    if after is not None:
        highest = min(highest, after - 1)
    matches = which.query(Capture.number)
    if which.names_a_record:  # unordered, or SQLite might prefer the order's index to the record's
        return heapq.nlargest(wanted, (n for n in db.scalars(matches) if n <= highest))
    recent = max(lowest, highest - RECENT)
    matches = matches.where(Capture.number.between(recent, highest))
    numbers = list(db.scalars(matches.order_by(Capture.number.desc()).limit(wanted)))
    if len(numbers) < wanted and recent > lowest:
        numbers += _rare(db, which, lowest, recent - 1, wanted - len(numbers))
    return numbers


def _span(db: Session, which: Filter) -> tuple[int, int]:
    """The numbers between which the captures of the filter's days lie."""
    days = select(func.min(CaptureDay.lowest), func.max(CaptureDay.highest))
    if which.since:
        days = days.where(CaptureDay.day >= which.since.astimezone(UTC).date())
    if which.until:
        days = days.where(CaptureDay.day <= which.until.astimezone(UTC).date())
    lowest, highest = db.execute(days).one()
    return lowest or 0, highest or 0


def _rare(db: Session, which: Filter, lowest: int, highest: int, wanted: int) -> Sequence[int]:
    """The newest matches, with one look into the index for each mix of facets that matches."""

    def nth_newest(facets: Any, skipped: int) -> ColumnElement[int]:
        alike = select(Capture.number).where(Capture.facets == facets, *which.times())
        newest = alike.where(Capture.number.between(lowest, highest)).order_by(
            Capture.number.desc()
        )
        nth = newest.offset(skipped).limit(1).correlate_except(Capture).scalar_subquery()
        return func.coalesce(nth, lowest - 1)

    mixes = select(FacetCount.facets).where(*which.tests(FacetCount))
    latest = mixes.order_by(nth_newest(FacetCount.facets, 0).desc()).limit(wanted).subquery()
    # The limit keeps either database from working the floor out anew for each capture.
    floor = nth_newest(latest.c.facets, wanted - 1).label("floor")
    floors = select(latest.c.facets, floor).limit(wanted).subquery()
    above = Capture.facets == floors.c.facets, Capture.number.between(floors.c.floor, highest)
    found = db.scalars(select(Capture.number).where(*above, *which.times()))
    return heapq.nlargest(wanted, found)

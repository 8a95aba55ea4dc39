"""Finding and counting stored captures."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Integer, Select, String, cast, func, select, type_coerce
from sqlalchemy.orm import Session

from acquisition.capturefile import CaptureFile
from acquisition.collection.fields import Finger, Text
from acquisition.collection.labels import Condition, Label
from acquisition.outcomes import ADVICE, Decision
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, CaptureDay, FacetCount
from swirbox.errors import NotFound
from swirbox.origin import Origin
from swirbox.strict import Strict


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:  # or a change of zone could leave the calendar
        raise ValueError("the year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
Quality = Literal["good", "bad", *ADVICE]  # type: ignore[valid-type]

RECENT = 2000  # captures that are searched one by one, before the index of facets is asked
_RECORDS = "id", "subject_id", "session_id", "pai_id"
_TIMES = "since", "until"


class Filter(Strict):
    """A selection of captures: those that match all that is given."""

    id: Text | None = Field(default=None, min_length=4, description="A capture's id, or its start.")
    subject_id: Text | None = None
    session_id: Text | None = None
    pai_id: Text | None = None
    site: Text | None = None
    finger: Finger | None = None
    condition: Condition | None = None
    label: Literal[Label, "none", "any"] | None = None
    species: Text | None = None
    group: Text | None = None
    decision: Decision | None = None
    contradicts: bool | None = Field(
        default=None, description="The decision is the label's opposite."
    )
    quality: Quality | None = Field(default=None, description="good, bad, or a check that failed.")
    excluded: bool | None = None
    reviewed: bool | None = None
    kiosk: bool | None = None
    origin: Origin | None = Field(default=None, description="By default, any but `replay`.")
    since: Time | None = Field(default=None, description="From this time on; UTC unless it says.")
    until: Time | None = Field(default=None, description="Before this time.")

    def query(self, *columns: Any) -> Select[Any]:
        """These columns, or whole captures, in no order."""
        return select(*columns or [Capture]).select_from(Capture).where(*self.tests(Capture))

    def tests(self, table: type[Capture | FacetCount]) -> list[ColumnElement[bool]]:
        """Those that this table has the columns for."""
        names = Filter.model_fields.keys() - (() if table is Capture else {*_RECORDS, *_TIMES})
        given = ((name, getattr(self, name)) for name in sorted(names))
        tests = [_test(table, name, value) for name, value in given if value is not None]
        return tests if self.origin else [*tests, table.origin != "replay"]

    @property
    def names_a_record(self) -> bool:
        """Then few captures match, and an index leads to them."""
        return any(getattr(self, name) for name in _RECORDS)


def _test(table: Any, name: str, value: Any) -> ColumnElement[bool]:
    failed = type_coerce(table.quality, String)
    match name, value:
        case "id", _:  # as a range, so that the index is used
            start = value.lower()
            return table.id.between(start, start + "z") & table.id.startswith(
                start, autoescape=True
            )
        case "label", "none":
            return table.label.is_(None)
        case "label", "any":
            return table.label.is_not(None)
        case "group", _:
            return table.species.startswith(f"{value}/", autoescape=True)
        case "contradicts", _:
            opposite = table.label.is_not(None) & (table.decision != "undecided")
            opposite &= table.decision != table.label
            return opposite if value else ~opposite
        case "quality", "good":
            return failed == ""
        case "quality", "bad":
            return failed != ""
        case "quality", _:
            return failed.contains(value, autoescape=True)
        case "since", _:
            return table.created_at >= value
        case "until", _:
            return table.created_at < value
    return getattr(table, name) == value


@dataclass
class Counts:
    total: int = 0
    simulated: int = 0
    by_label: Counter[str] = field(default_factory=Counter)
    by_species: Counter[str] = field(default_factory=Counter)
    by_group: Counter[str] = field(default_factory=Counter)
    by_finger: Counter[str] = field(default_factory=Counter)
    by_site: Counter[str] = field(default_factory=Counter)


def row(db: Session, capture_id: str) -> Capture:
    if capture := db.scalar(select(Capture).filter_by(id=capture_id)):
        return capture
    raise NotFound("capture", capture_id)


def get(store: Store, capture_id: str) -> Capture:
    with store.reading() as db:
        return row(db, capture_id)


def recording(store: Store, capture_id: str) -> CaptureFile:
    """Raises `Damaged` unless every byte is as it was stored."""
    capture = get(store, capture_id)
    if not capture.sha256:
        raise NotFound("file for capture", f"{capture_id}: a kiosk's frames are not kept")
    try:
        return CaptureFile(store.files.path(capture.id), capture.crc32)
    except FileNotFoundError:
        raise NotFound("file for capture", f"{capture_id}: run `swirbox verify`") from None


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


def _times(which: Filter) -> list[ColumnElement[bool]]:
    return [_test(Capture, name, time) for name in _TIMES if (time := getattr(which, name))]


def _rare(db: Session, which: Filter, lowest: int, highest: int, wanted: int) -> Sequence[int]:
    """The newest matches, with one look into the index for each mix of facets that matches."""

    def nth_newest(facets: Any, skipped: int) -> ColumnElement[int]:
        alike = select(Capture.number).where(Capture.facets == facets, *_times(which))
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
    found = db.scalars(select(Capture.number).where(*above, *_times(which)))
    return heapq.nlargest(wanted, found)


def count(store: Store, which: Filter) -> Counts:
    """Excluded captures are no samples, so they count only when asked for."""
    which = which.model_copy(update={"excluded": bool(which.excluded)})
    table: Any = Capture if which.names_a_record else FacetCount
    kinds = table.simulated, table.label, table.species, table.finger, table.site
    counts = Counts()
    with store.reading() as db:
        query = select(*kinds, _number(db, which)).where(*which.tests(table)).group_by(*kinds)
        cells: Iterable[Any] = db.execute(query)
        for simulated, label, species, finger, site, number in cells:
            if not number:
                continue
            counts.total += number
            counts.simulated += number * simulated
            counts.by_label[label or "none"] += number
            if species:
                counts.by_species[species] += number
                counts.by_group[species.partition("/")[0]] += number
            if finger is not None:
                counts.by_finger[str(finger)] += number
            if site:
                counts.by_site[site] += number
    return counts


def _number(db: Session, which: Filter) -> ColumnElement[int]:
    if which.names_a_record:
        return func.count()
    since, until = which.since, which.until
    number: Any = FacetCount.captures
    if since or until:
        (first, last), (lowest, highest) = _span(db, Filter()), _span(db, which)
        if 2 * (highest - lowest) <= last - first or (since and until and since > until):
            number = _within(db, which)
        else:  # those outside are fewer
            number -= _within(db, Filter(until=since)) if since else 0
            number -= _within(db, Filter(since=until)) if until else 0
    return cast(func.sum(number), Integer)


def _within(db: Session, which: Filter) -> ColumnElement[int]:
    """How many captures of a mix of facets lie in the filter's times."""
    alike = Capture.facets == FacetCount.facets, Capture.number.between(*_span(db, which))
    counted = select(func.count()).where(*alike, *_times(which))
    return counted.correlate(FacetCount).scalar_subquery()

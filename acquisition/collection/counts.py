"""How many captures match a filter, from the counts that the database's triggers keep."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Integer, cast, func, select

from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, FacetCount, FacetMonth


@dataclass
class Counts:
    total: int = 0
    simulated: int = 0
    by_label: Counter[str] = field(default_factory=Counter)
    by_species: Counter[str] = field(default_factory=Counter)
    by_group: Counter[str] = field(default_factory=Counter)
    by_finger: Counter[str] = field(default_factory=Counter)
    by_site: Counter[str] = field(default_factory=Counter)


def count(store: Store, which: Filter) -> Counts:
    """Excluded captures are no samples, so they count only when asked for."""
    which = which.model_copy(update={"excluded": bool(which.excluded)})
    table: Any = Capture if which.names_a_record else FacetCount
    kinds = table.simulated, table.label, table.species, table.finger, table.site
    counts = Counts()
    with store.reading() as db:
        query = select(*kinds, _number(which)).where(*which.tests(table)).group_by(*kinds)
        cells: Iterable[Any] = db.execute(query)
        for simulated, label, species, finger, site, number in cells:
            if number <= 0:  # less if `since` is after `until`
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


def _number(which: Filter) -> ColumnElement[int]:
    if which.names_a_record:
        return func.count()
    number = _before(which.until) if which.until else FacetCount.captures
    return cast(func.sum(number - _before(which.since) if which.since else number), Integer)


def _before(time: datetime) -> Any:
    """How many captures of a mix of facets are older: those of whole months, and the rest."""
    month = time.astimezone(UTC).date().replace(day=1)
    began = datetime(month.year, month.month, 1, tzinfo=UTC)
    whole = select(func.coalesce(func.sum(FacetMonth.captures), 0))
    whole = whole.where(FacetMonth.facets == FacetCount.facets, FacetMonth.month < month)
    rest = select(func.count()).where(Capture.facets == FacetCount.facets)
    rest = rest.where(Capture.created_at >= began, Capture.created_at < time)
    return sum(part.correlate(FacetCount).scalar_subquery() for part in (whole, rest))

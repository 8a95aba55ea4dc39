"""How many captures match a filter, from the counts that the database's triggers keep."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Integer, cast, func, select
from sqlalchemy.orm import Session

from acquisition.collection.captures import Filter
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, FacetCount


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
        (first, last), (lowest, highest) = Filter().span(db), which.span(db)
        if 2 * (highest - lowest) <= last - first or (since and until and since > until):
            number = _within(db, which)
        else:  # those outside are fewer
            number -= _within(db, Filter(until=since)) if since else 0
            number -= _within(db, Filter(since=until)) if until else 0
    return cast(func.sum(number), Integer)


def _within(db: Session, which: Filter) -> ColumnElement[int]:
    """How many captures of a mix of facets lie in the filter's times."""
    alike = Capture.facets == FacetCount.facets, Capture.number.between(*which.span(db))
    counted = select(func.count()).where(*alike, *which.times())
    return counted.correlate(FacetCount).scalar_subquery()

"""Finding and counting stored captures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Select, String, func, select, type_coerce
from sqlalchemy.orm import Session

from acquisition.collection.fields import Finger, Text
from acquisition.collection.labels import Condition, Label
from acquisition.outcomes import ADVICE, Decision
from acquisition.storage.files import StoredFile
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import NotFound
from swirbox.origin import Origin
from swirbox.strict import Strict


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:  # or a change of zone could leave the calendar
        raise ValueError("the year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
Quality = Literal["good", "bad", *ADVICE]  # type: ignore[valid-type]


class Filter(Strict):
    """A selection of captures: those that match all that is given."""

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
    kiosk: bool | None = None
    origin: Origin | None = Field(default=None, description="By default, any but `replay`.")
    since: Time | None = Field(default=None, description="From this time on; UTC unless it says.")
    until: Time | None = Field(default=None, description="Before this time.")

    def query(self, *columns: Any) -> Select[Any]:
        """These columns, or whole captures, in no order."""
        given = {name: getattr(self, name) for name in Filter.model_fields}
        tests = [_test(name, value) for name, value in given.items() if value is not None]
        if not self.origin:
            tests.append(Capture.origin != "replay")
        return select(*columns or [Capture]).select_from(Capture).where(*tests)


def _test(name: str, value: Any) -> ColumnElement[bool]:
    failed = type_coerce(Capture.quality, String)
    match name, value:
        case "label", "none":
            return Capture.label.is_(None)
        case "label", "any":
            return Capture.label.is_not(None)
        case "group", _:
            return Capture.species.startswith(f"{value}/", autoescape=True)
        case "contradicts", True:
            return Capture.contradicts.expression
        case "contradicts", False:
            return Capture.label.is_(None) | ~Capture.contradicts
        case "quality", "good":
            return failed == ""
        case "quality", "bad":
            return failed != ""
        case "quality", _:
            return (failed != "") & failed.contains(value, autoescape=True)
        case "since", _:
            return Capture.created_at >= value
        case "until", _:
            return Capture.created_at < value
    return getattr(Capture, name) == value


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


def file(store: Store, capture_id: str) -> StoredFile:
    capture = get(store, capture_id)
    if not capture.sha256:
        raise NotFound("file for capture", f"{capture_id}: a kiosk's frames are not kept")
    path = store.files.path(capture.id)
    if not path.is_file():
        raise NotFound("file for capture", f"{capture_id}: run `swirbox verify`")
    return path


def page(
    store: Store, which: Filter, after: int | None, limit: int
) -> tuple[Sequence[Capture], int | None]:
    """Newest first, and the `after` of the next page if there is one."""
    newest_first = Capture.number.desc()
    # The numbers alone, which an index gives without a look at the table.
    numbers = which.query(Capture.number).order_by(newest_first).limit(limit + 1)
    if after is not None:
        numbers = numbers.where(Capture.number < after)
    with store.reading() as db:
        query = select(Capture).where(Capture.number.in_(numbers)).order_by(newest_first)
        rows = db.scalars(query).all()
    return rows[:limit], rows[limit - 1].number if len(rows) > limit else None


def count(store: Store, which: Filter) -> Counts:
    """Excluded captures are no samples, so they count only when asked for."""
    which = which.model_copy(update={"excluded": bool(which.excluded)})
    kinds = Capture.simulated, Capture.label, Capture.species, Capture.finger, Capture.site
    counts = Counts()
    with store.reading() as db:
        cells: Iterable[Any] = db.execute(which.query(*kinds, func.count()).group_by(*kinds))
        for simulated, label, species, finger, site, number in cells:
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

"""Stored captures: one by its id, or those that match a filter."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, Select, String, select, type_coerce
from sqlalchemy.orm import Session

from acquisition.capturefile import CaptureFile
from acquisition.collection.fields import Finger, Text
from acquisition.collection.labels import Condition, Label
from acquisition.outcomes import ADVICE, Decision
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture, FacetCount
from swirbox.errors import NotFound
from swirbox.origin import Origin
from swirbox.strict import Strict


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:  # or a change of zone could leave the calendar
        raise ValueError("the year is out of range")
    return time if time.tzinfo else time.replace(tzinfo=UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
Quality = Literal["good", "bad", *ADVICE]  # type: ignore[valid-type]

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

    def times(self) -> list[ColumnElement[bool]]:
        return [_test(Capture, name, time) for name in _TIMES if (time := getattr(self, name))]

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

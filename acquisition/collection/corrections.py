"""Putting a capture's labels right, and leaving a capture out of the data set."""

from typing import Any

from pydantic import Field
from sqlalchemy.orm import Session

from acquisition.collection import captures, plans, sessions, trail
from acquisition.collection.fields import Note, Text
from acquisition.collection.labels import Shown
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import Conflict, Refusal


class Correctable(Shown):
    subject_id: Text | None = Field(
        default=None, description="Moves it to their session of that day, which is made if need be."
    )
    excluded: bool = False
    reviewed: bool = Field(default=False, description="Somebody has checked its label.")


class Correction(Correctable):
    """A field that is left out stays as it is; null clears it."""

    reason: Note | None = Field(default=None, description="For the audit trail, even if alone.")
    was: Correctable | None = Field(
        default=None, description="Values as you saw them. If one has changed, nothing is saved."
    )


def correct(store: Store, capture_id: str, correction: Correction, who: str) -> Capture:
    values = correction.model_dump(exclude_unset=True, include={"excluded", "reviewed"})
    with store.writing() as db:
        capture = captures.row(db, capture_id)
        if correction.was:
            _require_as_seen(capture, correction.was)
        if capture.session_id:
            plans.settle(db, capture.session_id)
        labels = _labels(db, capture, correction)
        if labels.get("label", capture.label) != capture.label:
            values.setdefault("reviewed", False)
        if labels.get("session_id", capture.session_id) != capture.session_id:
            capture.step = None
        changed = trail.apply(db, capture, values | labels, who, correction.reason)
        if correction.reason and not changed:
            trail.note(db, capture, who, correction.reason)
    return capture


def _require_as_seen(capture: Capture, was: Correctable) -> None:
    if any(getattr(capture, name) != getattr(was, name) for name in was.model_fields_set):
        message = "somebody else has changed this capture meanwhile; look at it again"
        raise Conflict("changed_meanwhile", message)


def _labels(db: Session, capture: Capture, correction: Correction) -> dict[str, Any]:
    given = correction.model_dump(exclude_unset=True, include=set(Shown.model_fields))
    if "subject_id" in correction.model_fields_set and "session_id" not in given:
        to = correction.subject_id
        given["session_id"] = to and sessions.adopting(db, to, capture).id
    if not given:
        return {}
    shown = Shown(**{name: getattr(capture, name) for name in Shown.model_fields} | given)
    if capture.source_id and shown.given:
        raise Refusal("replayed", "a replayed capture is no sample, so takes no labels")
    if capture.kiosk and shown.given:
        raise Refusal("no_consent", "a kiosk's capture has no consent, so takes no labels")
    if capture.session_id and not shown.session_id:  # or erasure could not find it
        message = "a capture cannot lose its subject: give another session, or exclude it"
        raise Refusal("session_needed", message)
    columns = shown.columns(db)
    if correction.subject_id not in (None, columns["subject_id"]):
        raise Refusal("contradiction", "that session is another subject's")
    return columns

"""Putting a capture's labels right, and leaving a capture out of the data set."""

from pydantic import Field

from acquisition.collection import captures, trail
from acquisition.collection.fields import Note
from acquisition.collection.labels import Labels
from acquisition.storage.store import Store
from acquisition.storage.tables import Capture
from swirbox.errors import Refusal


class Correction(Labels):
    """A field that is left out stays as it is; null clears it."""

    excluded: bool = False
    reason: Note | None = Field(default=None, description="For the audit trail.")


def correct(store: Store, capture_id: str, correction: Correction, who: str) -> Capture:
    values = correction.model_dump(exclude_unset=True, include={"excluded"})
    given = correction.model_dump(exclude_unset=True, include=set(Labels.model_fields))
    with store.writing() as db:
        capture = captures.row(db, capture_id)
        if given:
            labels = Labels(
                **{name: getattr(capture, name) for name in Labels.model_fields} | given
            )
            if capture.source_id and labels.given:
                raise Refusal("replayed", "a replayed capture is no sample, so takes no labels")
            if capture.kiosk and labels.given:
                raise Refusal("no_consent", "a kiosk's capture has no consent, so takes no labels")
            if capture.session_id and not labels.session_id:  # or erasure could not find it
                message = "a capture cannot lose its subject: give another session, or exclude it"
                raise Refusal("session_needed", message)
            values |= labels.columns(db)
        trail.apply(db, capture, values, who, correction.reason)
    return capture

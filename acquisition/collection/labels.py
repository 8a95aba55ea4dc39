"""What an operator says about a capture, and the rules that it must meet."""

from typing import Any, Literal

from pydantic import Field
from sqlalchemy.orm import Session

from acquisition.collection.fields import Finger, Text
from acquisition.storage.store import row_of
from acquisition.storage.tables import CaptureSession, Pai, Subject
from swirbox.errors import Conflict, Refusal
from swirbox.strict import Strict

Label = Literal["bona_fide", "attack"]
Condition = Literal["normal", "dry", "moist", "dirty", "inked", "injured"]


class Labels(Strict):
    session_id: Text | None = None
    finger: Finger | None = None
    condition: Condition | None = None
    label: Label | None = Field(default=None, description="None means unlabelled.")
    pai_id: Text | None = None

    @property
    def given(self) -> list[str]:
        return [name for name in Labels.model_fields if getattr(self, name) is not None]

    def columns(self, db: Session) -> dict[str, Any]:
        """These labels and what follows from them, for a capture's row; or why they cannot be."""
        self._require_consistent()
        columns = {name: getattr(self, name) for name in Labels.model_fields}
        columns |= {"subject_id": None, "site": None, "species": None}
        if self.session_id:
            session = row_of(db, CaptureSession, self.session_id)
            _require_consent(db, session.subject_id, "subject")
            columns |= {"subject_id": session.subject_id, "site": session.site}
        if self.pai_id:
            pai = row_of(db, Pai, self.pai_id)
            if pai.donor_id:
                _require_consent(db, pai.donor_id, "the instrument's donor")
            columns["species"] = pai.species
        return columns

    def require_possible(self, db: Session) -> None:
        """Raise unless a new capture may be taken with these labels."""
        self.columns(db)
        if self.session_id and row_of(db, CaptureSession, self.session_id).ended_at:
            raise Conflict("session_ended", "this session has ended; start another")

    def _require_consistent(self) -> None:
        if self.pai_id and self.label == "bona_fide":
            raise Refusal("contradiction", "a bona fide capture has no instrument (pai_id)")
        if self.pai_id and not self.label:
            raise Refusal("label_needed", "a label is never assumed: with pai_id, say `attack`")
        if self.label == "attack" and not self.pai_id:
            raise Refusal("pai_needed", "an attack needs its instrument: give pai_id")
        if self.label and not self.session_id:
            message = "a labelled capture needs a subject who has consented: give session_id"
            raise Refusal("no_consent", message)


def _require_consent(db: Session, subject_id: str, whom: str) -> None:
    subject = row_of(db, Subject, subject_id)
    if not subject.consent_given_on:
        raise Refusal("no_consent", f"no consent is recorded for {whom} {subject.code}")

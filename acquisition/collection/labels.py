"""What an operator says about a capture, and the rules that it must meet."""

from typing import Any, Literal

from pydantic import Field
from sqlalchemy.orm import Session

from acquisition.collection import plans
from acquisition.collection.consent import require_consent, require_in_force
from acquisition.collection.fields import Finger, StepNumber, Text
from acquisition.storage.store import row_of
from acquisition.storage.tables import CaptureSession, Pai, Subject
from swirbox.errors import Conflict, Refusal
from swirbox.strict import Strict

Label = Literal["bona_fide", "attack"]
Condition = Literal["normal", "dry", "moist", "dirty", "inked", "injured"]


class Shown(Strict):
    """Whose finger a capture shows, and how."""

    session_id: Text | None = None
    finger: Finger | None = None
    condition: Condition | None = None
    label: Label | None = Field(default=None, description="None means unlabelled.")
    pai_id: Text | None = None

    @property
    def given(self) -> list[str]:
        return [name for name in Shown.model_fields if getattr(self, name) is not None]

    def columns(self, db: Session) -> dict[str, Any]:
        """These labels and what follows from them, for a capture's row; or why they cannot be."""
        self._require_consistent()
        columns = {name: getattr(self, name) for name in Shown.model_fields}
        columns |= {"subject_id": None, "site": None, "species": None}
        if self.session_id:
            session = row_of(db, CaptureSession, self.session_id)
            columns |= {"subject_id": session.subject_id, "site": session.site}
        if self.pai_id:
            columns["species"] = row_of(db, Pai, self.pai_id).species
        for role, person in self._people(db).items():
            require_consent(person, role)
        return columns

    def _people(self, db: Session) -> dict[str, Subject]:
        ids = {
            "subject": self.session_id and row_of(db, CaptureSession, self.session_id).subject_id,
            "the instrument's donor": self.pai_id and row_of(db, Pai, self.pai_id).donor_id,
        }
        return {role: row_of(db, Subject, key) for role, key in ids.items() if key}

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


class Labels(Shown):
    """Of a capture that is still to be taken."""

    step: StepNumber | None = Field(
        default=None, description="The plan's step that it is for. Refused if that is done."
    )

    def require_possible(self, db: Session) -> None:
        """Raise unless the finger on the slot may be taken with these labels."""
        self.for_new_capture(db)
        if self.session_id:
            require_open(db, self.session_id)

    def for_new_capture(self, db: Session) -> dict[str, Any]:
        """Its columns. A session that has ended since the finger was taken still gets it."""
        columns = self.columns(db)
        for role, person in self._people(db).items():
            require_in_force(person, role)
        steps = plans.progress(db, self.session_id) if self.session_id and self.label else []
        step = plans.first_open(steps, self.finger, self.pai_id)
        if self.step:
            step = plans.numbered(steps, self.step)
            if not step.asks_for(self.finger, self.pai_id):
                message = f"step {self.step} asks for another finger or instrument"
                raise Refusal("contradiction", message)
            if step.capture_id:
                raise Conflict("step_done", f"step {self.step} has been captured already")
        return columns | {"step": step and step.number}


def require_open(db: Session, session_id: str) -> None:
    if row_of(db, CaptureSession, session_id).ended_at:
        raise Conflict("session_ended", "this session has ended; start another")

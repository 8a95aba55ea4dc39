"""What an export takes: the chosen captures and all that they refer to, as far as consent goes."""

from typing import Any

from pydantic import BaseModel, Field, computed_field
from sqlalchemy import ColumnElement, Select, and_, exists, func, or_, select, true, union
from sqlalchemy.orm import Session

from acquisition.archive.marks import Erased
from acquisition.collection import subjects
from acquisition.collection.captures import Filter
from acquisition.collection.fields import Text
from acquisition.storage.store import row_of
from acquisition.storage.tables import (
    Capture,
    CaptureSession,
    Change,
    Erasure,
    InstalledModel,
    LabSpecies,
    Pai,
    Row,
    Score,
    SessionStep,
    Subject,
)

REASONS = {
    "kiosk": "taken at a kiosk",
    "consent_expired": "whose consent has expired",
    "not_to_be_shared": "whose consent does not allow sharing",
    "erased_elsewhere": "of people who were erased at another site",
}


class Selection(Filter):
    """With nothing given it is the backup. Anything else is taken to be for others' eyes."""

    sessions: list[Text] = Field(default=[], max_length=500, description="Any of these.")
    share: bool = Field(default=False, description="Even with no filter, it is no backup.")

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)


class Withheld(BaseModel):
    """What an export may not hold, although it matches."""

    withheld: dict[str, int] = Field(description="The number of captures, by reason.")
    withheld_subjects: int = Field(default=0, description="From a backup: their consent expired.")
    withheld_models: list[str] = Field(default=[], description="Fitted on erased data.")

    @computed_field(description="The same, in sentences.")  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        what = [f"{number} capture(s) {REASONS[why]}" for why, number in self.withheld.items()]
        what += [f"the model {version}, fitted on erased data" for version in self.withheld_models]
        if self.withheld_subjects:
            people = f"{self.withheld_subjects} subject(s) whose consent has expired"
            what.append(f"{people}. A restore will lack them, so back up again if they renew")
        return [f"Left out: {each}." for each in what]


class Contents(Withheld):
    backup: bool
    captures: int
    size_bytes: int
    subjects: int
    pais: int
    models: int


def reasons_to_withhold(db: Session, backup: bool) -> dict[str, ColumnElement[bool]]:
    """Each is a test of a subject."""
    reasons = {"consent_expired": subjects.consent_expired()}
    if not backup:
        elsewhere = list(filter(Erased(db).subject, db.scalars(select(Subject.id))))
        reasons["not_to_be_shared"] = subjects.sharing_refused()
        reasons["erased_elsewhere"] = Subject.id.in_(elsewhere)
    return reasons


class Scope:
    """The rows of each table that go out, as the session `db` sees them."""

    def __init__(self, db: Session, selection: Selection) -> None:
        for session_id in selection.sessions:
            row_of(db, CaptureSession, session_id)
        self.backup = not selection.given
        self._db = db
        self._matching = selection.query(Capture.id).where(Capture.origin != "replay")
        if selection.sessions:
            self._matching = self._matching.where(Capture.session_id.in_(selection.sessions))
        self._reasons = reasons_to_withhold(db, self.backup)
        self._tests = self._tests_by_table()

    def query(self, table: type[Row], *columns: Any) -> Select[Any]:
        return select(*columns).select_from(table).where(self._tests[table])

    def count(self, table: type[Row]) -> int:
        return self._db.execute(self.query(table, func.count())).scalar_one()

    def contents(self) -> Contents:
        rest, withheld = self._matching.with_only_columns(func.count()), {}
        tests = {name: subjects.captures_of_any(test) for name, test in self._reasons.items()}
        for reason, test in ({"kiosk": Capture.kiosk.expression} | tests).items():
            withheld[reason] = self._db.execute(rest.where(test)).scalar_one()
            rest = rest.where(~test)
        captures, size = self._db.execute(rest.add_columns(func.sum(Capture.size_bytes))).one()
        models = self._db.execute(select(func.count(InstalledModel.version))).scalar_one()
        expired = select(func.count()).where(subjects.consent_expired())
        return Contents(
            backup=self.backup,
            captures=captures,
            size_bytes=size or 0,
            subjects=self.count(Subject),
            pais=self.count(Pai),
            models=models * self.backup,
            withheld={reason: number for reason, number in withheld.items() if number},
            withheld_subjects=self._db.execute(expired).scalar_one() * self.backup,
        )

    def _tests_by_table(self) -> dict[type[Row], ColumnElement[bool]]:
        def of(column: Any, test: ColumnElement[bool]) -> Select[Any]:
            return select(column).where(test).correlate(None)

        withheld = or_(*self._reasons.values())
        # A kiosk's captures would escape their retention.
        chosen = and_(
            self._matching.whereclause,  # type: ignore[arg-type]
            ~Capture.kiosk,
            ~subjects.captures_of_any(withheld),
        )
        person, species = ~withheld, true()
        session: ColumnElement[bool] = CaptureSession.subject_id.in_(of(Subject.id, person))
        pai: ColumnElement[bool] = Pai.donor_id.is_(None) | Pai.donor_id.in_(of(Subject.id, person))
        if not self.backup:
            session = CaptureSession.id.in_(of(Capture.session_id, chosen))
        step = SessionStep.session_id.in_(of(CaptureSession.id, session)) & (
            SessionStep.pai_id.is_(None) | SessionStep.pai_id.in_(of(Pai.id, pai))
        )
        if not self.backup:
            pai = Pai.id.in_(union(of(Capture.pai_id, chosen), of(SessionStep.pai_id, step)))
            person = Subject.id.in_(union(of(Capture.subject_id, chosen), of(Pai.donor_id, pai)))
            species = LabSpecies.name.in_(of(Pai.species, pai))  # type: ignore[assignment]
        return {
            Erasure: true(),  # which tells a partner whom to erase
            LabSpecies: species,
            Subject: person,
            Pai: pai,
            CaptureSession: session,
            SessionStep: step,
            Capture: chosen,
            Score: exists().where(Capture.id == Score.capture_id, chosen),
            Change: exists().where(Capture.id == Change.capture_id, chosen)
            | Change.subject_id.in_(of(Subject.id, person))
            | Change.pai_id.in_(of(Pai.id, pai)),
        }

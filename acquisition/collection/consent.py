"""What a subject has agreed to, and until when."""

from datetime import date, timedelta
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from acquisition.collection.fields import Text
from acquisition.storage.tables import Subject
from swirbox.errors import Refusal
from swirbox.strict import Strict, faults


class ConsentChanges(Strict):
    """A term that is left out stays: correcting a form's name must not lift a limit."""

    form: Text | None = Field(default=None, description="Which form was signed.")
    given_on: date | None = None
    expires_on: date | None = Field(default=None, description="The last day on which it holds.")
    may_share: bool | None = Field(
        default=None, description="Whether the data may leave the lab. Null: the form does not say."
    )

    @field_validator("given_on")
    @classmethod
    def _has_happened(cls, day: date | None) -> date | None:
        if day and day > date.today() + timedelta(days=1):  # it may be tomorrow where it was signed
            raise ValueError(f"{day} is in the future")
        return day


class Consent(ConsentChanges):
    """Which form was signed and when, and its limits."""

    form: Text
    given_on: date

    @model_validator(mode="after")
    def _expires_afterwards(self) -> Self:
        if self.expires_on and self.expires_on < self.given_on:
            raise ValueError(f"it would expire on {self.expires_on}, before it was given")
        return self


COLUMNS = tuple(f"consent_{name}" for name in Consent.model_fields)


def columns_of(consent: ConsentChanges | None) -> dict[str, Any]:
    if not consent:
        return dict.fromkeys(COLUMNS)
    return {f"consent_{name}": getattr(consent, name) for name in consent.model_fields_set}


def terms_of(subject: Subject) -> dict[str, Any]:
    return {name: getattr(subject, f"consent_{name}") for name in Consent.model_fields}


def require_whole(subject: Subject) -> None:
    """The terms that were changed must fit those that stayed."""
    try:
        Consent(**{name: term for name, term in terms_of(subject).items() if term is not None})
    except ValidationError as error:
        raise Refusal("invalid_request", f"consent: {faults(error.errors())}") from None


def has_expired(subject: Subject) -> bool:
    return bool(subject.consent_expires_on and subject.consent_expires_on < date.today())


def require_consent(subject: Subject, role: str) -> None:
    if not subject.consent_given_on:
        raise Refusal("no_consent", f"no consent is recorded for {role} {subject.code}")


def require_in_force(subject: Subject, role: str) -> None:
    require_consent(subject, role)
    if has_expired(subject):
        message = f"the consent of {role} {subject.code} expired on {subject.consent_expires_on}"
        raise Refusal("consent_expired", f"{message}; record a new one first")

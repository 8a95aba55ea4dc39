"""What may be recorded about a subject: nothing that says who they are."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from acquisition.collection.fields import Text
from swirbox.codes import code_key
from swirbox.tables import heading

# Both are matched against the words of an attribute's name. A list's `ParticipantName` is one word.
_IDENTIFYING = re.compile(
    r"""\b(
        \w*names? | initials | (pr[eé])?nom | nombre | (cog)?nome | apellidos? | signature
        | \w*mail(id)? | (tele|cell|home|work|mobile)?phone(number|no)?
        | tel[eé]fono?(nummer)? | tel | fax
        | (mobile|cell|contact)(?=$|\ ?(no|number|details|info)\b)
        | \w*add?ress?e?s? | addr | street | postcode | postal | post\ code | zip(code)?
        | dob | d\ o\ b | b(irth\ ?)?(date|day) | (date|day)\ ?(of)?\ ?birth | born
        | geburts(datum|tag) | naissance | nacimiento
        | passport | ssn | social\ security | iban | matriculation
        | (national|student|employee|staff|patient|insurance|nhs|tax|licen[cs]e|id|identity)
          \ ?(id|no|number|card)
    )\b""",
    re.VERBOSE,
)
_THING = """(
    site|study|project|lab|group|cohort|batch|station|form|session|visit|protocol|task|round|file
    |finger|digit|hand|skin|sensor|scanner|device|box|camera|model|brand|product|material
    |cream|lotion|medication|drug|disease|condition|job|occupation|country|region|city
)"""
_HARMLESS = re.compile(
    rf"""\b(
        {_THING}\ ?names? | names?\ of\ (the\ )?{_THING}
        | (year|decade|country)\ born | born\ (in|abroad)
        | (spectral|thermal)\ signature
        | (skin|finger|sensor|water|chemical|solvent|latex)\ contact
        | (mobile\ |cell\ ?)?phone\ (model|brand|type|use|user|usage|hours|unlock\w*)
    )\b""",
    re.VERBOSE,
)
_CONTACT = re.compile(r"[^\s@]@[\w-]+\.[^\W\d]|^\+\d[\d ()./-]{7,}$")  # e-mail, or a phone number


def identifying(name: str, value: object) -> bool:
    """A guard against slips. It cannot know a name that stands under a harmless heading."""
    words = " ".join(re.findall(r"[^\W\d_]+", code_key(name)))
    return bool(_IDENTIFYING.search(_HARMLESS.sub("", words)) or _CONTACT.search(str(value)))


def require_anonymous(name: str, value: object = "") -> None:
    if identifying(name, value):
        raise ValueError(f"{name} would identify the person: keep it outside swirbox")


def _fit_a_list(attributes: dict[str, Any]) -> dict[str, Any]:
    for name, value in attributes.items():
        require_anonymous(name, value)
        if not name or name != heading(name):
            raise ValueError(f"write {name!r} as {heading(name) or 'a word'}, as a list would")
        if name == "code" or "consent" in name:
            raise ValueError(f"{name} is no attribute: the code and the consent are fields")
    return attributes


Name = Annotated[str, StringConstraints(max_length=50)]
Attributes = Annotated[
    dict[Name, Text | int | bool], Field(max_length=50), AfterValidator(_fit_a_list)
]

"""What may be recorded about a subject: nothing that says who they are."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from acquisition.collection.fields import Text
from swirbox.codes import code_key

# Each is matched against whole words of an attribute's name.
_IDENTIFYING = re.compile(
    r"""\b(
        (first|last|full|sur|fore|nick|user|given|family|middle|maiden|vor|nach|subject)?names?
        | initials | (pr[eé])?nom | nombre | (cog)?nome | apellidos? | signature
        | e?mail(addr\w*)? | (tele|cell)?phone(number|no)? | tel[eé]fono?(nummer)? | tel | fax
        | (mobile|cell|contact)(?=$|\ (no|number|details|info))
        | add?ress?e?s? | street | postcode | postal | post\ code | zip(code)?
        | dob | d\ o\ b | birth\ ?(date|day) | (date|day)\ ?(of)?\ ?birth | born
        | geburts(datum|tag) | naissance | nacimiento
        | passport | ssn | social\ security | iban | matriculation
        | (national|student|employee|staff|patient|insurance|nhs|tax|licen[cs]e|id|identity)
          \ (id|no|number|card)
    )\b""",
    re.VERBOSE,
)
_OF_A_THING = re.compile(r"\b(site|study|project|lab|group|cohort|batch|station|form) name\b")
_CONTACT = re.compile(r"[^\s@]@[\w-]+\.\w|^\+\d[\d ()./-]{7,}$")  # an address or a phone number


def identifying(name: str, value: object) -> bool:
    """A guard against slips. It cannot know a name that stands under a harmless heading."""
    words = " ".join(re.findall(r"[^\W\d_]+", code_key(name)))
    return bool(_IDENTIFYING.search(_OF_A_THING.sub("", words)) or _CONTACT.search(str(value)))


def require_anonymous(name: str, value: object = "") -> None:
    if identifying(name, value):
        raise ValueError(f"{name} would identify the person: keep it outside swirbox")


def _fit_a_list(attributes: dict[str, Any]) -> dict[str, Any]:
    for name, value in attributes.items():
        require_anonymous(name, value)
        if name == "code" or "consent" in name or name != name.lower():
            raise ValueError(f"{name} must be in lower case, and not the code or the consent")
    return attributes


# As a list's heading is read.
Name = Annotated[str, StringConstraints(pattern=r"^[^\W_]+(_[^\W_]+)*$", max_length=50)]
Attributes = Annotated[
    dict[Name, Text | int | bool], Field(max_length=50), AfterValidator(_fit_a_list)
]

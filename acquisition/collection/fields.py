"""What people may type into the records of a collection."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from swirbox.codes import visible


def plain(text: str) -> str:
    """One spelling for what looks the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _code(text: str) -> str:
    if not (code := plain(visible(text))):
        raise ValueError("a code needs a character that can be seen")
    return code


def _line(text: str) -> str:
    # PostgreSQL refuses a NUL, and the rest hide in a list.
    if control := re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError(f"it holds the control character {control[0]!r}")
    return plain(text)


Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_line),
]
Code = Annotated[Text, AfterValidator(_code)]
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=4000, pattern=r"^[^\x00]*$")
]
Finger = Annotated[
    int,
    Field(ge=0, le=10, description="ISO position: 1-5 right thumb to little, 6-10 left, 0 unknown"),
]
StepNumber = Annotated[int, Field(ge=1, le=10_000)]

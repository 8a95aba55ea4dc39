"""The one way to compare the codes of subjects and instruments."""

import re
import unicodedata
from collections.abc import Container
from itertools import count

# Unicode's default-ignorable code points, such as a zero-width space or a soft hyphen.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_DASH = re.compile("[\u2010-\u2015\u2212]")


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def code_key(code: str) -> str:
    """Equal for codes that a person reads as the same. Stores hold it: a change is a migration."""
    folded = unicodedata.normalize("NFKC", visible(code)).casefold()
    return " ".join(_DASH.sub("-", unicodedata.normalize("NFKC", folded)).split())


def free_code(code: str, taken_keys: Container[str]) -> str:
    """For the second of two records whose codes read the same."""
    numbered = (f"{visible(code)[:190]} ({number})" for number in count(2))
    return next(free for free in numbered if code_key(free) not in taken_keys)

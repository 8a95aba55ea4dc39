"""Why work is turned down, and the wording of it. Clients rely on each `code`."""

import difflib
from collections.abc import Iterable, Sequence


class Refusal(ValueError):
    """The request cannot be met as it stands."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class NotFound(Refusal):
    def __init__(self, what: str, key: object) -> None:
        super().__init__("not_found", f"there is no {what} {key}")


class Conflict(Refusal):
    """It clashes with what is stored, or with what is going on."""


class TooOften(Refusal):
    def __init__(self, wait_s: int) -> None:
        super().__init__("rate_limited", f"too many attempts; try again in {wait_s} s")
        self.wait_s = wait_s


class DiskFull(Refusal):
    def __init__(self, detail: object) -> None:
        super().__init__(
            "disk_full", f"the data directory has no room ({detail}). Free some space."
        )


class OutOfReach(OSError):
    """The workers or the data cannot be reached. No sample or model is at fault: the run ends."""


def some(names: Sequence[str], limit: int = 5) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest names, or nothing when none is near."""
    by_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_case, n=3)
    return f" Did you mean {' or '.join(by_case[n] for n in near)}?" if near else ""

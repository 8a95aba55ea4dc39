"""How long work shows its progress, and is cancelled."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

Track = Callable[[Sequence[Any], str], Iterable[Any]]  # iterates, and shows progress


def untracked(items: Sequence[Any], label: str) -> Iterable[Any]:
    return items

"""Dividing examples so that no subject is on two sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pad.sample import Example
from swirbox.errors import some

VALIDATION_SHARE = 0.2


def lot(name: str, seed: int) -> bytes:
    """A random order that does not depend on the order of the examples."""
    return hashlib.sha256(f"{seed}/{name}".encode(errors="replace")).digest()


def assign(examples: Iterable[Example], shares: Sequence[float], seed: int) -> dict[str, int]:
    """Each subject's side, so that every side has about its share of every species.

    Subjects with the rarest species choose first, and go where what they have is lacking most.
    """
    holdings: dict[str, Counter[object]] = defaultdict(Counter)
    totals: Counter[object] = Counter()
    for example in examples:
        for counter in holdings[example.subject], totals:
            counter.update([example.species, example.bona_fide])

    def rarity(subject: str) -> tuple[int, bytes]:
        return min(totals[stratum] for stratum in holdings[subject]), lot(subject, seed)

    filled: list[Counter[object]] = [Counter() for _ in shares]
    sides = {}
    for subject in sorted(holdings, key=rarity):
        has = sorted(holdings[subject].items(), key=str)
        fullness = [
            sum(count * held[stratum] / totals[stratum] ** 2 for stratum, count in has) / share
            for held, share in zip(filled, shares, strict=True)
        ]
        sides[subject] = side = fullness.index(min(fullness))
        filled[side].update(holdings[subject])
    return sides


def divide(
    examples: Iterable[Example], sides: Mapping[str, int], count: int
) -> list[list[Example]]:
    parts: list[list[Example]] = [[] for _ in range(count)]
    for example in sorted(examples, key=lambda example: example.id):
        parts[sides[example.subject]].append(example)
    return parts


def split(examples: Sequence[Example], shares: Sequence[float], seed: int) -> list[list[Example]]:
    return divide(examples, assign(examples, shares, seed), len(shares))


def hold_out(examples: Sequence[Example], seed: int) -> list[list[Example]]:
    """Examples to fit on, and other subjects' to set the threshold on."""
    return split(examples, [1 - VALIDATION_SHARE, VALIDATION_SHARE], seed)


def crossings(parts: Mapping[str, Sequence[Example]]) -> list[str]:
    """An attack goes with its donor. A warning if its presenter is then on another side too."""
    sides: dict[str, set[str]] = defaultdict(set)
    for name, part in parts.items():
        for example in part:
            for person in filter(None, [example.subject, example.presenter]):
                sides[person].add(name)
    crossing = [e.id for part in parts.values() for e in part if len(sides[e.presenter or ""]) > 1]
    warning = (
        f"{len(crossing)} attack(s) lie in their donor's set, and were presented by someone who "
        f"is in another set too: {some(crossing, 3)}. A model may have learnt that person's skin."
    )
    return [warning] if crossing else []


def census(examples: Sequence[Example]) -> dict[str, int]:
    bona_fide = sum(example.bona_fide for example in examples)
    subjects = len({example.subject for example in examples})
    return {"bona_fide": bona_fide, "attacks": len(examples) - bona_fide, "subjects": subjects}

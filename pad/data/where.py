"""Choosing examples by what is known of them, as in `--where site=Oslo --where age>=60`."""

import operator
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from pad.data.images import material
from pad.sample import Example
from swirbox.codes import code_key
from swirbox.errors import some, suggest

_CLAUSE = re.compile(r"([^!<>=]+)(!=|<=|>=|<|>|==?)(.+)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Facts = dict[str, list[str]]
_plain = lru_cache(4096)(code_key)


def key_of(name: str) -> str:
    """As a table's heading is read."""
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def facts(example: Example) -> Facts:
    """An attack's `subject` is both its donor and its presenter."""
    species = example.species or "bona_fide"
    own = {
        "id": example.id,
        "subject": example.subject,
        "label": "bona_fide" if example.bona_fide else "attack",
        "species": species,
        "group": species.partition("/")[0],
        "origin": example.origin,
        "finger": example.finger,
        "session": example.session,
        "site": example.site,
        "instrument": example.instrument,
    }
    found: Facts = {}
    for source in example.attributes, own, example.details:
        for name, value in source.items():
            values = value if isinstance(value, list | tuple) else [value]
            if texts := [_plain(str(one)) for one in values if one not in (None, "")]:
                found[key_of(name)] = texts
    return found


def keys_in(clauses: Sequence[str]) -> set[str]:
    return {_parse(clause)[0] for clause in clauses}


def select(examples: Sequence[Example], clauses: Sequence[str]) -> list[Example]:
    """Those that meet every clause. A key or a value that no example has is an error."""
    if not clauses:
        return list(examples)
    known = list(map(facts, examples))
    tests = [_test(clause, known) for clause in clauses]
    chosen = [e for e, has in zip(examples, known, strict=True) if all(t(has) for t in tests)]
    if not chosen:
        raise ValueError(f"no example has {' and '.join(clauses)}")
    return chosen


def _parse(clause: str) -> tuple[str, str, str]:
    if not (match := _CLAUSE.fullmatch(clause.strip())):
        raise ValueError(f"write --where as key=value, key!=value or key>=value, not {clause!r}")
    return key_of(match[1]), match[2], code_key(match[3])


def _test(clause: str, known: Sequence[Facts]) -> Callable[[Facts], bool]:
    key, relation, text = _parse(clause)
    if not (present := sorted({value for has in known for value in has.get(key, [])})):
        keys = sorted({name for has in known for name in has})
        raise ValueError(f"--where {clause}: no example has a {key}; they have {', '.join(keys)}")
    if relation in _ORDERS:
        if key == "date" and not re.fullmatch(r"\d{4}-\d\d-\d\d", text):  # compared as text
            raise ValueError(f"--where {clause}: write the date in full, as in 2027-03-01")
        if all(map(_NUMBER.fullmatch, present)) and not _NUMBER.fullmatch(text):
            raise ValueError(f"--where {clause}: {key} is a number, and {text!r} is not")
        wanted = {value for value in present if _ordered(value, relation, text)}
    else:
        wanted = set()
        for name in [text] if text in present else map(str.strip, text.split(",")):
            name = (
                material(name)
                if key == "species" and name not in present and "*" not in name
                else name
            )
            pattern = name.replace("[", "[[]").replace("?", "[?]")  # only * stands for anything
            if not (matches := [value for value in present if fnmatchcase(value, pattern)]):
                # Or a slip of the pen would hold nobody out.
                hint = suggest(name, present) or f" There are {some(present, 10)}."
                raise ValueError(f"--where {clause}: no example has the {key} {name!r}.{hint}")
            wanted.update(matches)
    return lambda has: wanted.isdisjoint(has.get(key, [])) == (relation == "!=")


def _ordered(value: str, relation: str, bound: str) -> bool:
    """As numbers if the bound is one, and else as text, which suits dates."""
    if not _NUMBER.fullmatch(bound):
        return _ORDERS[relation](value, bound)
    return bool(_NUMBER.fullmatch(value)) and _ORDERS[relation](float(value), float(bound))

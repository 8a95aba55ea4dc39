"""A data set's own partition file: a table that puts each example in a set."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pad.data.splits import hold_out
from pad.data.where import facts
from pad.evaluation.protocols import Examples, Partition
from pad.sample import Example
from swirbox.codes import code_key
from swirbox.tables import NoHeader, Table, read_table

HEADINGS = "partition_name", "partition", "split", "set"
SETS = {
    **dict.fromkeys(["train", "training"], "training"),
    **dict.fromkeys(["valid", "validation", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "eval"], "test"),
}


def read_partition(path: Path, examples: Examples, seed: int) -> tuple[Partition, list[str]]:
    """Its other columns tell the example, by anything that `--where` knows. With warnings."""
    try:
        sets, unmatched = _sets(path.read_bytes(), examples)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not sets["validation"]:
        sets["training"], sets["validation"] = hold_out(sets["training"], seed)
    partition = Partition(path.stem, f"As {path.name} divides the data.", **sets)
    warnings = [f"{unmatched} row(s) of {path.name} match no example."] * bool(unmatched)
    learnt = {example.subject for example in [*partition.training, *partition.validation]}
    if shared := learnt & {example.subject for example in partition.test}:
        warnings.append(
            f"{path.name} has {len(shared)} subject(s) both in the test and in another set, so "
            "its results are too hopeful."
        )
    return partition, warnings


def _sets(content: bytes, examples: Examples) -> tuple[dict[str, list[Example]], int]:
    table, heading = _table(content)
    known = list(map(facts, examples))
    names = {name for has in known for name in has}
    if not (keys := [name for name in table.columns if name in names and name != heading]):
        raise ValueError(f"no column tells the example; it needs one of {', '.join(sorted(names))}")
    by_key = defaultdict(list)
    for example, has in zip(examples, known, strict=True):
        by_key[tuple(has.get(key, [""])[0] for key in keys)].append(example)
    sets: dict[str, list[Example]] = {name: [] for name in SETS.values()}
    placed: dict[tuple[str, ...], str] = {}
    for line, row in table.rows():
        if not (name := SETS.get(row[heading].lower())):
            raise ValueError(f"line {line}: {row[heading]!r} is none of train, valid and test")
        key = tuple(code_key(row[column]) for column in keys)
        if placed.setdefault(key, name) != name:
            raise ValueError(f"line {line}: an earlier row has this {' and '.join(keys)} elsewhere")
    for key, name in placed.items():
        sets[name] += by_key.get(key, [])
    for name in "training", "test":
        if not sets[name]:
            raise ValueError(f"by its {' and '.join(keys)}, it puts no example in the {name} set")
    return sets, len(placed.keys() - by_key.keys())


def _table(content: bytes) -> tuple[Table, str]:
    for heading in HEADINGS:
        with suppress(NoHeader):
            return read_table(content, [heading]), heading
    raise ValueError(f"it has no column named {' or '.join(HEADINGS)}")

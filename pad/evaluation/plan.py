"""From what a user asks for to the rows and the partitions of a study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pad.data.audit import audit
from pad.data.images import half
from pad.data.splits import census, crossings
from pad.evaluation import protocols
from pad.evaluation.partitionfile import read_partition
from pad.evaluation.protocols import Examples, Partition
from pad.kinds.fusion import FusionSettings, settings_with_members
from pad.settings import checked_settings, parse_settings
from pad.training import Recipe
from swirbox.errors import some
from swirbox.progress import Track
from swirbox.workers import HERE, Workers

SWIR_STUDY = "leave-one-group-out"
CROSSED = {"cross-sensor": "another sensor", "cross-database": "another collection"}
FROM_FILES = "partition-files"
PROTOCOLS = [
    SWIR_STUDY,
    "all-materials",
    "known-material",
    "unknown-material",
    *CROSSED,
    FROM_FILES,
]
SWIR_MODELS = [
    "skin",
    "patch",
    *(f"laser-{name}" for name in ["lrcn", "vgg16", "vggface", "resnet", "ae"]),
    *(f"swir-{name}" for name in ["vgg16", "vgg19", "vggface", "mobilenetv2", "ae"]),
    "fusion",
]
IMAGE_MODELS = ["sift-fv", "sift-vlad", "sift-bow", "lbp", "patch", "fusion"]


@dataclass(frozen=True)
class Row:
    """A model in the study's tables."""

    name: str
    recipe: Recipe
    members: tuple[str, ...] = ()  # the rows that a fusion is made of


@dataclass(frozen=True)
class Layout:
    partitions: list[Partition]
    data: dict[str, Any]  # what the report says of the data


def default_protocol(
    examples: Examples, has_test: bool, has_unknown: bool, files: Sequence[Path] | None = None
) -> str:
    if files or has_unknown:
        return FROM_FILES if files else "unknown-material"
    in_study = 2 * len(protocols.ungrouped(examples)) < census(examples)["attacks"]
    return SWIR_STUDY if in_study and not has_test else "all-materials"


def plan_rows(
    protocol: str,
    kinds: Sequence[str],
    pairs: Sequence[str],
    sweep: str | None,
    common: Recipe,
    examples: Examples = (),
) -> list[Row]:
    """A fusion brings its members. A sweep, `key=a,b,c`, makes a row of each value."""
    swir = protocol == SWIR_STUDY or any("visible" not in e.load().frames for e in examples[:1])
    kinds = kinds or (SWIR_MODELS if swir else IMAGE_MODELS)
    keys = {pair.partition("=")[0].strip().removeprefix("fusion.") for pair in pairs}
    if swir and "fusion" in kinds and not keys & {"members", "preset"}:
        pairs = ["fusion.preset=swir", *pairs]
    key, _, values = (sweep or "").partition("=")
    if sweep and not values:
        raise ValueError(f"write a sweep as key=value,value,... and not {sweep!r}")
    rows = {}
    for swept in [[f"{key}={value.strip()}"] for value in values.split(",")] if sweep else [[]]:
        chosen = settings_with_members([*pairs, *swept], kinds)
        reached = parse_settings(swept, list(chosen))
        names = {kind: " ".join([kind, *swept]) if reached[kind] else kind for kind in chosen}
        for kind, settings in chosen.items():
            checked = checked_settings(kind, settings)
            members = checked.members if isinstance(checked, FusionSettings) else []
            if files := [member for member in members if member not in names]:
                raise ValueError(f"a study trains a fusion's members, and {files[0]} is no kind")
            name = " ".join([kind, *swept]) if any(map(reached.get, members)) else names[kind]
            recipe = replace(common, kind=kind, settings=settings)
            rows[name] = Row(name, recipe, tuple(names[member] for member in members))
    order = list(dict.fromkeys(row.recipe.kind for row in rows.values()))
    return sorted(rows.values(), key=lambda row: order.index(row.recipe.kind))


def lay_out(
    protocol: str,
    examples: Examples,
    test: Examples | None,
    *,
    seed: int,
    unknown: Sequence[str],
    pool_attacks: bool,
    only: Sequence[str],
    track: Track,
    files: Sequence[Path] = (),
    workers: Workers = HERE,
) -> Layout:
    if protocol not in PROTOCOLS:
        raise ValueError(f"there is no protocol {protocol!r}; there are {', '.join(PROTOCOLS)}")
    if protocol in CROSSED and test is None:
        raise ValueError(f"{protocol} needs --test, with data from {CROSSED[protocol]}")
    if bool(files) != (protocol == FROM_FILES):
        raise ValueError(f"--partition-file and the protocol {FROM_FILES} go together")
    if (whole := protocol in (SWIR_STUDY, FROM_FILES)) and test is not None:
        raise ValueError(f"{protocol} splits one data set, and takes no --test")
    if unknown and protocol != "unknown-material":
        raise ValueError("--unknown goes with --protocol unknown-material")

    if test is not None:
        test = [replace(example, id=f"test:{example.id}") for example in half(test, "test")]
    elif not whole and len(half(examples, "test")) < len(examples):
        test = half(examples, "test")
    if test is not None:
        examples = half(examples, "train")
    given = [*examples, *(test or [])]
    if pool_attacks:
        given = [e if e.bona_fide else replace(e, subject=e.id, person=None) for e in given]
    checked = audit(given, track, workers)
    warnings = list(checked.warnings)
    if pool_attacks:
        warnings.append("Attacks were split whoever presented them, so the sets may share people.")
    examples, tested = checked.examples[: len(examples)], checked.examples[len(examples) :]

    if protocol == SWIR_STUDY:
        partitions = protocols.swir_study(examples, seed)
        if others := protocols.ungrouped(examples):
            warnings.append(
                f"{len(others)} attack(s) are in none of the study's groups, so only the baseline "
                f"tests them. Their species: {some(protocols.species_of(others), 100)}."
            )
    elif files:
        partitions = []
        for partition, found in (read_partition(file, examples, seed) for file in files):
            partitions.append(partition)
            warnings += found
    else:
        if test is None:
            examples, tested = protocols.halves(examples, seed)
        else:
            warnings += _shared_names(given[: len(examples)], given[len(examples) :])
            examples = _without_copies(checked.usable(examples), tested, warnings)
            examples = _of_other_people(examples, tested, warnings)
        if protocol == "known-material":
            partitions = protocols.known_material(examples, tested, seed)
        elif protocol == "unknown-material":
            partitions = protocols.unknown_material(examples, tested, unknown, seed)
        else:
            source = f", which is from {CROSSED[protocol]}" if protocol in CROSSED else ""
            summary = f"Every material in the test data{source}."
            partitions = [protocols.as_given(protocol, summary, examples, tested, seed)]

    names = [partition.name for partition in partitions]
    if len(set(names)) < len(names):
        raise ValueError("two partition files have the same name")
    if missing := sorted(set(only) - set(names)):
        raise ValueError(f"there is no partition {missing[0]!r}; there are {', '.join(names)}")
    partitions = [  # what cannot be read stays in the test, as a non-response
        replace(p, training=checked.usable(p.training), validation=checked.usable(p.validation))
        for p in partitions
        if p.name in (only or names)
    ]
    if not pool_attacks:
        warnings += [f"{p.name}: {warning}" for p in partitions for warning in crossings(p.parts)]
    data = {
        "origins": sorted({example.origin for example in given}),
        "test_source": None,
        "examples": len(given),
        "unusable": checked.unusable,
        "duplicates": checked.duplicates,
        "warnings": warnings,
    }
    return Layout(partitions, data)


def _of_other_people(training: Examples, test: Examples, warnings: list[str]) -> Examples:
    tested = {example.person for example in test} - {None}
    others = [example for example in training if example.person not in tested]
    if not others:
        raise ValueError("everyone in the training data is in the test too: test on fewer people")
    if count := len(training) - len(others):
        warnings.append(f"{count} example(s) of people who are in the test were not trained on.")
    return others


def _shared_names(training: Examples, test: Examples) -> list[str]:
    """Two collections often number different people alike, so these are only reported."""
    tested = {example.person for example in test} - {None}
    names = {example.subject for example in training if example.person not in tested}
    shared = sorted(names & {example.subject for example in test})
    warning = (
        f"{len(shared)} subject name(s) are in both the training and the test data: {some(shared)}."
        " If they are the same people, the results are too hopeful."
    )
    return [warning] if shared else []


def _without_copies(training: Examples, test: Examples, warnings: list[str]) -> Examples:
    """A capture is known by its id, and an imported image by its pixels."""
    tested = {example.stamp or example.id.removeprefix("test:") for example in test}
    if copies := [example.id for example in training if (example.stamp or example.id) in tested]:
        warnings.append(
            f"{len(copies)} training example(s) are in the test data too, and were not trained on: "
            f"{some(copies)}."
        )
    return [example for example in training if (example.stamp or example.id) not in tested]

"""How the two papers divide their data. No split that is made here shares a subject."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pad.data.images import material
from pad.data.splits import assign, divide, hold_out, lot, split
from pad.sample import Example

Examples = Sequence[Example]

# Kolberg et al., section 5.2 and table 3. Shares are of training, validation and test.
BASELINE_ATTACKS = 807 / 4339, 542 / 4339, 2990 / 4339
LEAVE_OUT_BONA_FIDE = 0.50, 0.15, 0.35
LEAVE_OUT_ATTACKS = 0.85, 0.15
GROUPS = {
    "fakefinger": ["fakefinger"],
    "overlay": ["overlay_opaque", "overlay_transparent", "overlay_semi"],
    "opaque": ["overlay_opaque"],
    "transparent": ["overlay_transparent"],
    "semi": ["overlay_semi"],
}
TRAINING, VALIDATION, TEST = range(3)


@dataclass(frozen=True)
class Partition:
    name: str
    summary: str
    training: Examples
    validation: Examples  # for early stopping, calibration and the threshold
    test: Examples

    @property
    def parts(self) -> dict[str, Examples]:
        return {"training": self.training, "validation": self.validation, "test": self.test}


def species_of(examples: Examples) -> list[str]:
    return sorted({example.species for example in examples if example.species})


def ungrouped(examples: Examples) -> Examples:
    """The attacks that are in none of the study's groups."""
    groups = {group for names in GROUPS.values() for group in names}
    return [e for e in examples if e.species and e.species.split("/")[0] not in groups]


def swir_study(examples: Examples, seed: int) -> list[Partition]:
    people = {example.subject for example in examples if example.bona_fide}
    sides = assign([e for e in examples if e.subject in people], LEAVE_OUT_BONA_FIDE, seed)
    partitions = [_baseline(examples, seed)]
    for name, groups in GROUPS.items():
        unknown = {species for species in species_of(examples) if species.split("/")[0] in groups}
        summary = f"Only the test has attacks of {', '.join(groups)}, and it has no others."
        partitions.append(Partition(name, summary, *_leave_out(examples, unknown, sides, seed)))
    return partitions


def _baseline(examples: Examples, seed: int) -> Partition:
    attacks = [example for example in examples if not example.bona_fide]
    bona_fide = [example for example in examples if example.bona_fide]
    bona_fide.sort(key=lambda example: (lot(example.subject, seed), example.id))
    sides = assign(attacks, BASELINE_ATTACKS, seed)
    parts = divide(attacks, sides, 3)
    for side in TRAINING, VALIDATION:
        # As many bona fide as attacks, unless that would leave the test less than half of them.
        wanted = min(len(parts[side]), max(len(bona_fide) // 4, 1))
        pool = [example for example in bona_fide if sides.get(example.subject) == side]
        for example in bona_fide:
            if example.subject not in sides and len(pool) < wanted:
                sides[example.subject] = side
                pool += [other for other in bona_fide if other.subject == example.subject]
        pool.sort(key=lambda example: lot(example.id, seed))
        parts[side] += pool[: len(parts[side])]
    parts[TEST] += [example for example in bona_fide if sides.get(example.subject, TEST) == TEST]
    everywhere = set(species_of(attacks)).intersection(*map(species_of, parts))
    summary = f"{len(everywhere)} of the {len(species_of(attacks))} species are in all three sets."
    return Partition("baseline", summary, *parts)


def _leave_out(
    examples: Examples, unknown: Collection[str], sides: dict[str, int], seed: int
) -> list[Examples]:
    """`sides` fixes the bona fide subjects. An attack on the wrong side of them is not used."""
    sides = {example.subject: TEST for example in examples if example.species in unknown} | sides
    rest = [example for example in examples if example.subject not in sides]
    training, validation, test = divide(examples, sides | assign(rest, LEAVE_OUT_ATTACKS, seed), 3)
    return [
        _with_attacks(training, lambda species: species not in unknown),
        _with_attacks(validation, lambda species: species not in unknown),
        _with_attacks(test, lambda species: species in unknown),
    ]


def _with_attacks(examples: Examples, wanted: Callable[[str], bool]) -> Examples:
    return [example for example in examples if not example.species or wanted(example.species)]


def halves(examples: Examples, seed: int) -> list[list[Example]]:
    """Training and test, for data that comes with no test set. LivDet's are of equal size."""
    return split(examples, [0.5, 0.5], seed)


def as_given(name: str, summary: str, training: Examples, test: Examples, seed: int) -> Partition:
    fitting, validation = hold_out(training, seed)
    return Partition(name, summary, fitting, validation, test)


def known_material(training: Examples, test: Examples, seed: int) -> list[Partition]:
    known = species_of(training)
    test = _with_attacks(test, lambda species: species in known)
    summary = "The test has only materials that the training data has too."
    return [as_given("known-material", summary, training, test, seed)]


def unknown_material(
    training: Examples, test: Examples, unknown: Sequence[str], seed: int
) -> list[Partition]:
    """The named materials; else those that only the test has; else each material in turn."""
    tested = species_of(test)
    unknown = [name if name in tested else material(name) for name in unknown]
    if missing := sorted(set(unknown) - set(tested)):
        raise ValueError(f"the test data has no {missing[0]}; it has {', '.join(tested)}")
    unknown = unknown or sorted(set(tested) - set(species_of(training)))
    choices = {"unknown-material": set(unknown)} if unknown else {name: {name} for name in tested}
    return [
        as_given(
            name,
            f"Only the test has {', '.join(sorted(materials))}, and it has no other material.",
            _with_attacks(training, set(species_of(training)).difference(materials).__contains__),
            _with_attacks(test, materials.__contains__),
            seed,
        )
        for name, materials in choices.items()
    ]

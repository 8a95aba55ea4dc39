from itertools import combinations

import pytest

from pad.data.splits import census
from pad.evaluation import protocols
from tests.pad import toys

SPECIES = [
    "fakefinger/wax",
    "overlay_opaque/ecoflex",
    "overlay_transparent/glue",
    "overlay_semi/glue",
]


def groups(examples):
    return {species.split("/")[0] for species in protocols.species_of(examples)}


@pytest.mark.parametrize("wearers", [False, True])
def test_the_swir_study_leaves_each_group_out_and_shares_no_subject(wearers):
    examples = toys.examples(100, 18, SPECIES, wearers=wearers)
    baseline, *others = protocols.swir_study(examples, 0)
    for partition in [baseline, *others]:
        for one, other in combinations(partition.parts.values(), 2):
            assert not {e.subject for e in one} & {e.subject for e in other}

    for part, attacks in zip(baseline.parts.values(), [74, 50, 276], strict=True):
        assert protocols.species_of(part) == sorted(SPECIES)
        assert census(part)["attacks"] == pytest.approx(attacks, abs=4)
    for part in baseline.training, baseline.validation:
        assert census(part)["attacks"] == census(part)["bona_fide"]

    assert [p.name for p in others] == ["fakefinger", "overlay", "opaque", "transparent", "semi"]
    for partition in others:
        left_out = set(protocols.GROUPS[partition.name])
        assert groups(partition.test) == left_out
        assert (
            groups(partition.training)
            == groups(partition.validation)
            == groups(examples) - left_out
        )
        bona_fide = [[e for e in part if e.bona_fide] for part in partition.parts.values()]
        assert list(map(len, bona_fide)) == [900, 270, 630]
        assert bona_fide == [[e for e in part if e.bona_fide] for part in others[0].parts.values()]


def test_attacks_with_subjects_of_their_own_are_all_used_as_in_the_paper():
    partition = protocols.swir_study(toys.examples(100, 2, SPECIES), 0)[1]
    assert [census(part)["attacks"] for part in partition.parts.values()] == [255, 45, 100]


def test_known_and_unknown_materials_are_what_training_has_and_lacks():
    training = toys.examples(attacks=["latex", "glue"])
    test = toys.examples(attacks=["latex", "wax"], seed=1)

    def materials(partitions):
        return [[protocols.species_of(part) for part in p.parts.values()] for p in partitions]

    both, latex, glue = ["glue", "latex"], ["latex"], ["glue"]
    assert materials(protocols.known_material(training, test, 0)) == [[both, both, latex]]
    assert materials(protocols.unknown_material(training, test, [], 0)) == [[both, both, ["wax"]]]
    assert materials(protocols.unknown_material(training, test, latex, 0)) == [[glue, glue, latex]]
    in_turn = protocols.unknown_material(*protocols.halves(training, 0), [], 0)
    assert materials(in_turn) == [[latex, latex, glue], [glue, glue, latex]]

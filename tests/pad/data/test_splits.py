from hypothesis import given
from hypothesis import strategies as st

from pad.data.splits import split
from pad.sample import Example
from tests.pad import toys

labels = st.lists(st.tuples(st.integers(0, 12), st.sampled_from([None, "a", "b"])), max_size=60)


@given(labels, st.integers(0, 9))
def test_a_split_keeps_every_example_shares_no_subject_and_ignores_order(labels, seed):
    examples = [
        Example(str(n), str(s), species, "imported", None) for n, (s, species) in enumerate(labels)
    ]
    first, second = split(examples, [0.7, 0.3], seed)
    assert sorted(e.id for e in first + second) == sorted(e.id for e in examples)
    assert not {e.subject for e in first} & {e.subject for e in second}
    assert split(examples[::-1], [0.7, 0.3], seed) == [first, second]


def test_each_side_has_its_share_of_each_species_and_the_seed_matters():
    examples = toys.examples(people=40)
    parts = split(examples, [0.5, 0.2, 0.3], 0)
    for part, share in zip(parts, [20, 8, 12], strict=True):
        for species, each in (None, 4), ("latex", 1), ("glue", 1):
            assert abs(sum(e.species == species for e in part) / each - share) <= 1
    assert split(examples, [0.5, 0.2, 0.3], 1) != parts

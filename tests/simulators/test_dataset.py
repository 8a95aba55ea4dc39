from collections import Counter

import numpy as np
import pytest

from acquisition.collection.catalogue import CATALOGUE
from acquisition.dataset import examples
from simulators.dataset import apportion, synthesise


def test_species_come_in_the_paper_s_proportions_and_each_once_before_any_twice():
    paper = Counter({name: species.samples for name, species in CATALOGUE.items()})
    assert apportion(paper.total()) == paper
    assert apportion(len(paper)) == dict.fromkeys(paper, 1)


def test_an_interrupted_run_is_resumed_to_the_same_data(tmp_path):
    def interrupted(items, _):
        yield items[0]
        raise KeyboardInterrupt

    def made(folder):
        return {e.id: (e.subject, e.species, e.origin, e.load()) for e in examples(folder)}

    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    assert synthesise(whole, 2, 2, 5, "no_laser") == 4
    with pytest.raises(KeyboardInterrupt):
        synthesise(resumed, 1, 1, 5, "no_laser", interrupted)
    kept = len(examples(resumed))
    assert kept and synthesise(resumed, 2, 2, 5, "no_laser") == 4 - kept
    assert synthesise(resumed, 2, 2, 5, "no_laser") == 0

    first, second = made(whole), made(resumed)
    assert first.keys() == second.keys()
    assert Counter(bool(species) for _, species, *_ in first.values()) == {False: 2, True: 2}
    for key, (*labels, sample) in first.items():
        assert tuple(labels) == second[key][:3] and labels[2] == "simulated"
        assert np.array_equal(sample.read("swir_1450"), second[key][3].read("swir_1450"))

from collections import Counter

import numpy as np
import pytest
from typer.testing import CliRunner

from acquisition.collection.catalogue import CATALOGUE
from acquisition.dataset import examples
from acquisition.storage.store import Store
from api.cli import app
from simulators import dataset
from simulators.dataset import apportion, synthesise
from tests.acquisition import tiny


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


def test_examples_in_memory_are_the_stored_ones_and_read_the_same_on_another_box(tmp_path):
    synthesise(tmp_path, 1, 0, 5, "no_laser")
    stored = examples(tmp_path)[0].load().read("swir_1300")
    here, there = (dataset.examples(1, 0, 5, box)[0].load().read("swir_1300") for box in (None, 4))
    assert np.array_equal(stored, here)
    assert np.median(there) == pytest.approx(np.median(here), rel=0.015)
    assert np.median(here) == pytest.approx(0.357, rel=0.2)


def simulate(*args):
    few = "--bona-fide", 1, "--attacks", 0, "--sequence", "no_laser"
    words = map(str, ("simulate", "dataset", *few, *args))
    return CliRunner().invoke(app, list(words), catch_exceptions=False).output


def test_the_command_follows_a_stations_profile_and_keeps_its_boxes_apart(tmp_path):
    (tmp_path / "box.toml").write_text(
        "[cameras]\nvisible = false\n[lights]\nvisible = false\nnir_940 = false\nswir_1550 = false"
    )
    config = tmp_path / "station.toml"
    config.write_text('profile = "box.toml"\ndata_dir = "data"')
    for seed, added in (1, 1), (2, 1), (1, 0):
        assert f"Added {added} " in simulate("--config", config, "--box-seed", seed)
    found = examples(tmp_path / "data")
    assert [example.site for example in found] == ["simulator-1", "simulator-2"]
    assert set(found[0].load().channels) == {"swir_1200", "swir_1300", "swir_1450"}


@pytest.mark.parametrize("real", ["real captures", "enrolled people", "a real box"])
def test_a_real_store_is_refused(tmp_path, real):
    (tmp_path / "box.toml").write_text('cameras.swir.serial = "7"' if "box" in real else "")
    (tmp_path / "station.toml").write_text('profile = "box.toml"\ndata_dir = "data"')
    with Store(tmp_path / "data", create=True) as store:
        if real == "real captures":
            tiny.capture(store)
        elif real == "enrolled people":
            tiny.person(store, "P1")
    with pytest.raises(ValueError, match=f"{real}, and simulated captures must not mix"):
        simulate("--config", tmp_path / "station.toml")
    assert examples(tmp_path / "data") == []

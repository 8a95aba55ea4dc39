import dataclasses
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pad.kinds.networks import feed
from pad.kinds.networks.learning import Learner
from pad.model import Training, model_class
from pad.sample import NoAnswer, Sample
from swirbox.progress import untracked
from tests.pad.kinds.networks import made_up
from tests.pad.kinds.networks.made_up import examples


def learner(folder, kind="laser-resnet", data=None, held=None, seed=0, track=untracked, **settings):
    folder.mkdir(exist_ok=True)
    model = model_class(kind)
    settings = model.Settings(**made_up.small_settings(kind, folder) | settings)
    training = Training(data or examples(8), held or examples(4, 500), folder, seed, track)
    return Learner(model.architecture, model.planes(settings), settings, training)


def same(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


def counted(data, loads):
    def load(example):
        return lambda: (loads.update([example.id]), example.load())[1]

    return [dataclasses.replace(example, load=load(example)) for example in data]


def shuffled(data):
    species = np.random.default_rng(0).permutation([example.species for example in data])
    return [dataclasses.replace(e, species=s) for e, s in zip(data, species, strict=True)]


def test_a_network_learns_from_true_labels_and_nothing_from_shuffled_ones(tmp_path):
    def ranked_right(name, relabel):
        data, held, test = (
            relabel(examples(n, first)) for n, first in [(64, 0), (32, 100), (200, 200)]
        )
        run = learner(
            tmp_path / name, data=data, held=held, epochs=8, filters=8, learning_rate=0.01
        )
        inputs = torch.tensor(np.stack([run.planes.read(example.load()) for example in test]))
        evidence = run.run()(inputs).mean((1, 2)).detach().numpy()
        bona_fide = np.array([example.bona_fide for example in test])
        return (evidence[~bona_fide][:, None] > evidence[bona_fide]).mean(), min(run.losses)

    area, loss = ranked_right("true", list)
    assert area > 0.99 and loss < 0.3
    area, loss = ranked_right("shuffled", shuffled)
    assert 0.35 < area < 0.65 and loss > 0.6


def test_the_seed_decides_the_network(tmp_path):
    first, again, other = (
        learner(tmp_path / n, seed=s).run() for n, s in zip("abc", [1, 1, 2], strict=True)
    )
    assert same(first, again)
    assert not same(first, other)


@pytest.mark.parametrize("kind", ["laser-resnet", "swir-vgg16"])
def test_an_interrupted_run_resumes_to_the_same_network(kind, tmp_path):
    seen = []

    def track(items, label):
        seen.append(label[:7])
        if seen.count("Epoch 3") == 1 and label.startswith("Epoch 3"):
            raise KeyboardInterrupt
        return items

    with pytest.raises(KeyboardInterrupt):
        learner(tmp_path / "cut", kind, epochs=4, track=track).run()
    resumed = learner(tmp_path / "cut", kind, epochs=4, track=track)
    whole = learner(tmp_path / "whole", kind, epochs=4)
    assert same(resumed.run(), whole.run())
    assert resumed.losses == whole.losses
    assert seen.count("Epoch 1") == 1


def test_training_stops_when_validation_worsens_and_keeps_the_best_epoch(tmp_path):
    upside_down = [
        dataclasses.replace(e, species="fakefinger/wax" if e.bona_fide else None)
        for e in examples(8)
    ]
    run = learner(tmp_path, held=upside_down, epochs=50, patience=2, learning_rate=0.01)
    run.run()
    assert len(run.losses) == np.argmin(run.losses) + 3 < 50
    assert run._validate() == pytest.approx(min(run.losses), abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "trained"),
    [
        ("laser-vgg16", {"body.0", "body.1"}),
        ("swir-vgg19", {"body.0", "body.2", "body.3"}),
        ("swir-mobilenetv2", {"body.0", "body.2", "body.3"}),
    ],
)
def test_only_block_0_the_last_block_and_the_head_are_trained(kind, trained, tmp_path):
    run = learner(tmp_path, kind)
    before = {name: tensor.clone() for name, tensor in run.net.state_dict().items()}
    after = run.run().state_dict()
    assert {name[:6] for name in before if not torch.equal(before[name], after[name])} == trained


def test_a_swir_network_takes_other_bands_than_the_papers(tmp_path):
    run = learner(tmp_path, "swir-vgg16", bands=["swir_1200", "swir_1300", "swir_1450"])
    assert run.net.body[0].weight[:, :, 1, 1].tolist() == np.eye(3).tolist()
    assert run.run()(torch.zeros(1, 3, *made_up.SIZE)).shape == (1, 2, 3)


def test_an_autoencoder_does_not_learn_a_mislabelled_attack(tmp_path):
    def load():
        return Sample.of(dict.fromkeys(made_up.BANDS, np.ones((1, *made_up.SIZE), np.float32)))

    data = examples(12, first=1, every=100)
    data[0] = dataclasses.replace(data[0], load=load)
    run = learner(tmp_path, "swir-ae", data=data, held=data[1:])
    run._loss(run.examples, range(4))[0].backward()
    assert not any(parameter.grad.any() for parameter in run.parameters)


def test_a_frozen_trunk_runs_once_for_each_example(tmp_path):
    loads, calls = Counter(), []
    run = learner(tmp_path, "laser-vgg16", counted(examples(8), loads), epochs=3)
    assert set(loads.values()) == {2}  # to find its brightness, and for the trunk
    run.net.trunk.register_forward_hook(lambda *_: calls.append(1))
    run.run()
    assert not calls
    assert set(loads.values()) == {2}


def test_examples_too_large_to_cache_are_streamed_to_the_same_result(tmp_path, monkeypatch):
    cached = learner(tmp_path / "cached").run()
    monkeypatch.setattr(feed, "MAX_CACHED_BYTES", 0)
    assert same(learner(tmp_path / "streamed").run(), cached)
    assert not list((tmp_path / "streamed").rglob("*.npy"))


def test_memory_does_not_hold_the_data_set(tmp_path):
    learner(tmp_path / "imports").run()
    tracemalloc.start()
    learner(tmp_path / "run", data=examples(300), epochs=1, batch=16).run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 3 * np.prod(made_up.SIZE) * 4 / 3


@given(st.lists(st.booleans(), min_size=1, max_size=60))
def test_an_epoch_alternates_the_classes_and_spreads_its_draws_evenly(labels):
    attacks = np.array(labels)
    order = feed.balanced(attacks, np.random.default_rng(0))
    assert len(order) - len(labels) in (0, 1)
    if len(set(labels)) == 2:
        assert attacks[order].tolist() == [False, True] * (len(order) // 2)
    for label in set(labels):
        assert np.ptp(np.bincount(order, minlength=len(labels))[attacks == label]) <= 1


def test_an_unreadable_example_is_left_out_and_noted(tmp_path):
    data = examples(8)
    data[3] = dataclasses.replace(data[3], load=lambda: Sample.of({}))
    run = learner(tmp_path, data=data)
    assert len(run.examples.examples) == 7
    assert run.training.notes[0].startswith("Left out 1 training example(s): needs 9 frame(s)")


def test_data_that_cannot_train_a_network_is_refused_with_the_cause(tmp_path):
    with pytest.raises(NoAnswer, match=r"needs 100 frame.* of laser_1310, and the sample has 10"):
        learner(tmp_path / "a", "laser-lrcn", length=100)
    with pytest.raises(NoAnswer, match="must be bona fide alone"):
        learner(tmp_path / "b", "swir-ae")
    with pytest.raises(NoAnswer, match="under 16 pixels"):
        learner(tmp_path / "c", data=examples(4, size=(8, 40)), size=None)
    with pytest.raises(ValueError, match="set a size to resize them all to"):
        learner(tmp_path / "d", held=examples(4, size=(40, 40)), size=None)

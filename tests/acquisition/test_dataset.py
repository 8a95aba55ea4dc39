import numpy as np
import pytest

from acquisition.dataset import open_examples
from simulators.dataset import synthesise


def test_a_data_directory_gives_its_labelled_captures(tmp_path):
    synthesise(tmp_path, 1, 1, 1)
    examples = open_examples(tmp_path)
    assert {(e.bona_fide, e.origin) for e in examples} == {
        (True, "simulated"),
        (False, "simulated"),
    }
    assert examples[0].load().frames["laser_1310"] == 100


def test_arrays_are_found_by_their_channel_map_or_its_folder(tmp_path):
    np.save(tmp_path / "data.npy", np.ones((2, 1, 4, 4), np.float32))
    (tmp_path / "labels.csv").write_text("subject,species\na,bona_fide\nb,wax\n")
    (tmp_path / "arrays.toml").write_text("channels.visible.first = 0")
    for path in tmp_path, tmp_path / "arrays.toml":
        assert [example.species for example in open_examples(path)] == [None, "wax"]


def test_a_path_with_no_data_is_named(tmp_path):
    with pytest.raises(ValueError, match="nowhere is not a data directory"):
        open_examples(tmp_path / "nowhere")

import pickle

import numpy as np
import pytest

from pad.data.arrays import array_examples
from pad.sample import NoAnswer

CHANNELS = """
[channels]
laser_1310 = { first = 0, count = 10 }
swir_1200 = { first = 10 }
"""
LABELS = "subject,species\nann,bona_fide\nbob,fakefinger/wax\nann,bona_fide\n"
DATA = np.random.default_rng(0).random((3, 24, 16, 8))


def read(folder, top="", channels=CHANNELS, labels=LABELS, data=DATA):
    (folder / "arrays.toml").write_text(top + channels)
    (folder / "labels.csv").write_text(labels)
    np.save(folder / "data.npy", data)
    return array_examples(folder)


def labels_of(examples):
    return [(example.subject, example.species) for example in examples]


def test_planes_become_channels_and_rows_labels(tmp_path):
    examples = read(tmp_path)
    assert labels_of(examples) == [("ann", None), ("bob", "fakefinger/wax"), ("ann", None)]
    assert len({example.id for example in examples}) == 3
    assert {example.origin for example in examples} == {"imported"}
    sample = pickle.loads(pickle.dumps(examples[1])).load()
    assert sample.read("swir_1200").dtype == np.float32
    assert np.allclose(sample.read("swir_1200"), DATA[1, 10:11])
    assert np.allclose(sample.read("laser_1310", 9), DATA[1, :9])
    with pytest.raises(NoAnswer, match=r"needs 100 frame.* and the sample has 10"):
        sample.read("laser_1310", 100)


def test_a_table_keeps_its_own_headings_and_codes(tmp_path):
    top = """bona_fide = "m00000"
    columns = { subject = "Participant ID", species = "ground_truth" }
    species = { M40502 = "fakefinger/gummy" }
    """
    labels = "id,ground_truth,participant_id\na,m00000,1\nb,m40502,1\nc,m40101,2\n"
    examples = read(tmp_path, top, labels=labels)
    assert labels_of(examples) == [("1", None), ("1", "fakefinger/gummy"), ("2", "m40101")]
    assert [example.id for example in examples] == ["a", "b", "c"]


def test_a_table_as_people_type_it_gives_the_same_labels(tmp_path):
    typed = "Our fingers\n\nSubject;Species\nAnn;Bona fide\n\nbob ;Fakefinger/Wax\nann;bonafide\n"
    assert labels_of(read(tmp_path, labels=typed)) == labels_of(read(tmp_path))


def test_counts_are_scaled_and_a_wrong_scale_is_an_error(tmp_path):
    counts = (DATA * 4095).astype(np.uint16)
    sample = read(tmp_path, "full_scale = 4095", data=counts)[2].load()
    assert np.allclose(sample.read("swir_1200"), DATA[2, 10], atol=1e-3)
    with pytest.raises(ValueError, match="above the channel map's full_scale of 1"):
        read(tmp_path, data=counts)[2].load().read("swir_1200")


def test_a_sample_with_nan_has_no_answer(tmp_path):
    with pytest.raises(NoAnswer, match="not numbers"):
        read(tmp_path, data=np.where(DATA > 0.9, np.nan, DATA))[0].load().read("swir_1200")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": LABELS + "cy,bona_fide\n"}, "has 4 rows, and data.npy 3 samples"),
        ({"labels": LABELS.replace("bob", "")}, "labels.csv: line 3 has no subject"),
        ({"labels": LABELS.replace("fakefinger/wax", "")}, "line 3 has no species"),
        ({"labels": LABELS.replace("subject", "who")}, "columns subject, species"),
        ({"labels": "id,subject,species\n" + "a,b,c\n" * 3}, "two rows have the id 'a'"),
        ({"channels": CHANNELS + "swir_1300 = { first = 9 }"}, "share plane 9"),
        ({"channels": CHANNELS + "swir_1300 = { first = 24 }"}, "past the 24 planes"),
        ({"channels": "[channels]"}, "names no channel"),
        ({"top": "fullscale = 2"}, "no setting 'fullscale'"),
        ({"data": DATA[0]}, r"not numbers of shape \(samples, planes"),
        ({"data": np.array([{}])}, "not a whole .npy file of numbers"),
    ],
)
def test_a_set_that_does_not_add_up_is_refused_with_the_cause(change, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, **change)

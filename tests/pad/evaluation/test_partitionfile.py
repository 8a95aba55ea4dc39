"""A release laid out as PADISI-Finger's is, through the commands."""

import json

import numpy as np
import pytest

from acquisition.dataset import open_examples
from pad.evaluation.partitionfile import read_partition

pytestmark = pytest.mark.usefixtures("toy_kinds")

MAP = """bona_fide = "m00000"
columns = { subject = "participant_id", species = "ground_truth", session = "transaction_id" }
species = { m40502 = "fakefinger/gummy" }
channels.left.first = 0
"""
CODES = ["m00000", "m00000", "m40502", "m41301", "m41606"]
ROWS = [(person, trial, code) for person in range(12) for trial, code in enumerate(CODES)]


@pytest.fixture
def release(tmp_path):
    (tmp_path / "arrays.toml").write_text(MAP)
    lines = [f"T{p},{trial},FINGER_LEFT_RING,{code},p{p},{20 + p}" for p, trial, code in ROWS]
    header = "transaction_id,trial_id,trial_name,ground_truth,participant_id,age"
    (tmp_path / "labels.csv").write_text("\n".join([header, *lines]))
    levels = np.array([0.7 if code == "m00000" else 0.2 for *_, code in ROWS])
    noise = np.random.default_rng(0).random((len(ROWS), 1, 4, 4)) / 10
    np.save(tmp_path / "data.npy", levels.reshape(-1, 1, 1, 1) + noise)
    return tmp_path


def partition_file(folder, set_of, header="transaction_id,trial_id,trial_name,partition_name"):
    lines = [f"T{p},{trial},FINGER_LEFT_RING,{set_of(p, trial)}" for p, trial, _ in ROWS[::-1]]
    (path := folder / "part0.csv").write_text("\n".join([header, *lines]))
    return path


def test_a_releases_own_partitions_are_followed_and_unmapped_species_named(release, pad_command):
    file = partition_file(release, lambda person, _: ["train", "valid", "test"][person // 4])
    options = "evaluate", "--data", release, "--out", release / "out", "--models", "left", "--json"
    done = pad_command(*options, "--partition-file", file, "--where", "age<31", "--no-pictures")
    findings = json.loads(done.stdout)
    (partition,) = findings["partitions"]
    assert [part["subjects"] for part in partition["sets"].values()] == [4, 4, 3]
    assert (partition["name"], partition["models"]["left"]["metrics"]["d_eer"]) == ("part0", 0)
    assert findings["warnings"] == [
        "[species] in arrays.toml does not map 2 of the 3 species, with 24 attacks: "
        "m41301, m41606.",
        "5 row(s) of part0.csv match no example.",
    ]
    assert "m41301, m41606" in done.stderr


def test_the_study_is_no_default_for_species_outside_its_groups_and_names_them(
    release, pad_command
):
    options = "evaluate", "--data", release, "--out", release / "out", "--models", "left"
    by_default = pad_command(
        *options, "--test-where", "age>=28", "--test-where", "species!=m41301", "--json"
    )
    (partition,) = json.loads(by_default.stdout)["partitions"]
    assert (partition["name"], partition["sets"]["test"]["subjects"]) == ("all-materials", 4)
    assert "4 example(s) of people who are in the test were not trained on" in by_default.stderr
    asked = pad_command(*options, "--protocol", "leave-one-group-out", "--partitions", "baseline")
    assert "24 attack(s) are in none of the study's groups" in asked.stderr


def test_a_partition_file_that_shares_people_or_does_not_fit_says_so(release):
    examples = open_examples(release)
    assert (examples[0].session, examples[0].attributes["age"]) == ("T0", "20")
    file = partition_file(release, lambda _, trial: "Test" if trial in (0, 2) else "train")
    partition, (warning,) = read_partition(file, examples, 0)
    assert partition.validation and "12 subject(s) both in the test" in warning
    for file, cause in [
        (lambda: partition_file(release, lambda *_: "fold1"), "line 2: 'fold1' is none of"),
        (lambda: partition_file(release, lambda *_: "test"), "no example in the training set"),
        (lambda: partition_file(release, lambda *_: "test", "a,b,c,set"), "no column tells"),
        (lambda: partition_file(release, lambda *_: "test", "a,b,c,d"), "no column named"),
        (
            lambda: partition_file(
                release, lambda _, t: "test" if t else "train", "session,b,c,set"
            ),
            "an earlier row has this session elsewhere",
        ),
    ]:
        with pytest.raises(ValueError, match=cause):
            read_partition(file(), examples, 0)

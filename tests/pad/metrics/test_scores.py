import json

import numpy as np
import pytest

from pad.metrics.scores import Scores

HEADER = "claimed_id,test_label,is_bonafide,attack_type,score\r\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "scores.csv").write_bytes(text.encode())
        return Scores.load(tmp_path / "scores.csv")

    return load


def test_a_score_file_is_bob_pads_and_comes_back_exactly(load):
    scores = Scores(["1", "=2"], ["a,b", "c"], ["", "latex"], np.array([-0.1 - 0.2, np.nan]))
    text = scores.to_csv().decode()
    assert text == HEADER + '1,"a,b",True,,-0.30000000000000004\r\n\'=2,c,False,latex,nan\r\n'
    assert load(text).to_csv().decode() == text


def test_examples_that_the_model_was_fitted_on_keep_their_rows_and_are_in_no_rate(
    tmp_path, pad_command
):
    values, fitted_on = np.array([1.0, 1, -1, -1, 1]), [True, True, False, True, False]
    scores = Scores(list("abcde"), list("abcde"), ["", "", "", "wax", "wax"], values, fitted_on)
    (file := tmp_path / "scores.csv").write_bytes(scores.to_csv())
    assert Scores.load(file).values.tolist() == values.tolist()
    result = json.loads(pad_command("metrics", file, "--threshold", 0, "--json").stdout)
    assert result["bpcer"] == result["apcer"] == 1
    assert "fitted on 3 of these examples, so they are in no error rate" in result["warnings"][-1]


def test_a_file_that_a_spreadsheet_saved_gives_the_same_scores(load):
    scores = load(
        "Run 3;;\n\nScore;Is Bonafide;Attack Type\n0,5;TRUE;\n-1,5E-03;FALSE;Latex.\n;;\n"
        ";FALSE;latex \n2;0;\n"
    )
    assert scores.species == ["", "latex", "latex", "attack"]
    np.testing.assert_array_equal(scores.values, [0.5, -0.0015, np.nan, 2])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,b,maybe,,1", "line 3: is_bonafide is 'maybe'"),
        ("1,b,True,latex,1", "line 3: a bona fide row has the attack_type 'latex'"),
        ("1,b,True,,high", "line 3: the score 'high' is not a finite number"),
        ("1,b,True,,inf", "line 3: the score 'inf' is not a finite number"),
        ('1,b,True,,"1,234"', "line 3: the comma in '1,234' may mark decimals or thousands"),
    ],
)
def test_a_doubtful_cell_is_named_with_its_line(load, row, message):
    with pytest.raises(ValueError, match=message):
        load(f"{HEADER}1,a,True,,1\n{row}\n")

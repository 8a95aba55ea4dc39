import pytest
from hypothesis import given
from hypothesis import strategies as st

from swirbox.codes import code_key, free_code


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("\u00d601", "o\u030801"),
        ("S001", "s\u200b001\ufeff"),
        ("S-1 a", " \uff33\u20131\u00a0 A"),
        ("Stra\u00dfe", "STRASSE"),
    ],
)
def test_codes_that_read_the_same_are_one(one, other):
    assert code_key(one) == code_key(other)


def test_codes_that_read_differently_stay_apart():
    codes = ["\u00d601", "O01", "001", "01", "O 01", "O-01"]
    assert len(set(map(code_key, codes))) == len(codes)


@given(st.text())
def test_a_key_is_its_own_key(code):
    assert code_key(code_key(code)) == code_key(code)


def test_a_twin_gets_the_first_free_number():
    assert free_code("S\u200b1", {"s1", "s1 (2)"}) == "S1 (3)"

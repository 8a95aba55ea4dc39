import pytest
from hypothesis import given
from hypothesis import strategies as st

from swirbox.tables import read_table, safe_cell, write_table


@pytest.mark.parametrize(
    "text",
    [
        "code,given_on\nS1,today\n",
        "\ufeffCode;Given On\r\nS1;today\r\n",
        "Subjects, spring\n\nCODE\tGiven-on\n\t\n S1 \ttoday\n\n",
        'sep=;\n;"given on";code;\n;today;S1\n;;;\n',
        'code, given_on\r"S1", "today",,\r',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    rows = read_table(text.encode(), ["code", "given_on"]).rows()
    assert [row for _, row in rows] == [{"code": "S1", "given_on": "today"}]


def test_rows_keep_their_line_numbers():
    rows = read_table(b"title\na,b\n\n1,2\n3\n", ["a"]).rows()
    assert list(rows) == [(4, {"a": "1", "b": "2"}), (5, {"a": "3", "b": ""})]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x,y\n1,2\n", "no header line with the columns a"),
        (b"a,A\n1,2\n", "two columns named a"),
        (b"a,b\n1,0,5\n", "line 2 has 3 cells"),
        (b'a,b\n"1,2\n3,4\n', "not CSV"),
        ("a,b\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        read_table(data, ["a"])


@given(st.text("'=+-@,;\"\n a1").map(str.strip))
def test_any_text_comes_back_and_is_never_a_formula(text):
    assert not safe_cell(text).startswith(tuple("=+-@"))
    data = write_table(["n", "text"], [[-1, text]])
    assert [row for _, row in read_table(data, ["text"]).rows()] == [{"n": "-1", "text": text}]

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from recordings.tables.grid import parse_grid

NUMBER = st.one_of(st.floats(allow_nan=False, allow_infinity=False).map(repr), st.integers(0, 2**63).map(str))
CELL = st.one_of(NUMBER, st.sampled_from(["", " 1", "1E5", "7"]))
ODD = st.sampled_from(["", " ", "1", ".5", "1,5", "[1]", "é", "true", "1;2", "\n", "1 2", "]"])


def plain(text, columns):
    """The slow way, as the oracle."""
    rows = [line.split(";") for line in text.strip("\n").split("\n")]
    return [[float(row[column] or "nan") for row in rows] for column in columns]


@given(
    st.lists(st.tuples(NUMBER, CELL, CELL), min_size=1), st.sets(st.integers(0, 2), min_size=1).map(sorted)
)
def test_tidy_rows_are_read_to_the_last_bit(rows, columns):
    text = "\n".join(map(";".join, rows))
    np.testing.assert_array_equal(list(parse_grid(text, ";", columns, ()).values()), plain(text, columns))


@given(st.lists(st.tuples(ODD, ODD), min_size=1, max_size=3), st.sampled_from([[0], [1], [0, 1]]))
def test_untidy_rows_are_read_rightly_or_passed_on(rows, columns):
    text = "\n".join(map(";".join, rows))
    if found := parse_grid(text, ";", columns, ()):
        np.testing.assert_array_equal(list(found.values()), plain(text, columns))


def test_a_separator_within_quotes_moves_no_column():
    assert parse_grid('"Lee, Ann",7,1,2\n"Lee, Ann",7,3,4', ",", [2, 3], ()) is None
    assert parse_grid('"Ann",7,1,2\n"Bo",7,3,4', ",", [2, 3], ())[2].tolist() == [1, 3]

import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socsim.io.formula_escaping import unescape_formula
from socsim.modelling.columns import SETTLED, Column
from socsim.results.csv_writer import (
    format_exact,
    format_line,
    format_measurements,
    join_columns,
    round_as_written,
    write_table,
)


@given(st.floats(allow_nan=False))
def test_a_parameter_reads_back_exactly(value):
    assert float(format_exact(value)) == value


@given(st.lists(st.floats(width=32), min_size=1))
def test_a_measurement_keeps_nine_digits_and_nan_is_empty(numbers):
    [texts] = format_measurements([Column("x", "")], np.array(numbers)[:, None])
    assert [float(text or "nan") for text in texts] == pytest.approx(numbers, rel=5e-9, abs=0, nan_ok=True)
    assert [not text for text in texts] == list(map(math.isnan, numbers))


@given(st.lists(st.text(st.sampled_from("a1 ,;\"'\n\r\t=+-@é")), min_size=2))
def test_text_round_trips_and_is_never_a_formula(texts):
    [cells] = csv.reader(io.StringIO(format_line(texts), newline=""))
    assert list(map(unescape_formula, cells)) == texts
    assert not any(cell.lstrip().startswith(("=", "@", "+a", "-a")) for cell in cells)


def test_numbers_are_short_and_categories_are_words():
    cells = np.array([[0.1 + 0.2, 1], [-0.0, np.nan], [1e-12, 0], [123456789, 0]])
    assert (
        join_columns(format_measurements([Column("x", ""), SETTLED], cells))
        == "0.3,true\n0,\n1e-12,false\n123456789,false\n"
    )


def test_equal_values_of_different_types_keep_their_own_text():
    assert format_line([1, 1.0, True, "1", math.inf]) == "1,1,true,1,inf\n"


def test_write_table_formats_each_type_of_value():
    text = io.StringIO()
    write_table(text, "abcd", [(1 / 3, np.float64(1 / 3), np.True_, None), (np.nan, 10**14, "x", -1.5)])
    assert text.getvalue() == "a,b,c,d\n0.333333333,0.333333333,true,\n,100000000000000,x,-1.5\n"


@given(st.lists(st.floats() | st.floats(-2, 2) | st.integers(0, 10**10).map(lambda n: n / 2e9), max_size=50))
def test_round_as_written_matches_the_formatted_value(numbers):
    cells = np.array(numbers, float)
    [texts] = format_measurements([Column("x", "")], cells[:, None])
    np.testing.assert_array_equal(round_as_written(cells), [float(text or "nan") for text in texts])


def test_large_measurements_are_written_exactly():
    assert format_measurements([Column("x", "")], np.array([[1e9 + 0.125], [-2e10]])) == [
        ["1000000000.125", "-20000000000"]
    ]

from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from socsim.errors import InputError
from socsim.io.dates import DateError, parse_periods
from socsim.io.shares import format_start_shares, read_share_series, read_start_shares

EXPECTED_SHARES = [[0.6, 0.3, 0.1], [0.555, 0.345, 0.1], [0.5, 0.4, 0.1]]


@pytest.fixture
def write_table(tmp_path):
    def write_content(content):
        path = tmp_path / "shares.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.mark.parametrize(
    ("cells", "length"),
    [
        ("2019-11|2019-12|2020-02", "1 month"),
        ("201911|201912|202002", "1 month"),
        ("2019M11|2019M12|2020M02", "1 month"),
        ("Nov-19|Dec-19|Feb-20", "1 month"),
        ("November 2019|December 2019|February 2020", "1 month"),
        ("11/2019|12/2019|2/2020", "1 month"),
        ("2019年11月|2019年12月|2020年2月", "1 month"),
        ("30.11.2019|31.12.2019|29.02.2020", "1 month"),
        ("2019-11-01 00:00:00|2019-12-01 00:00:00|2020-02-01T00:00:00Z", "1 month"),
        ("2019 Q3|2019 Q4|2020 Q2", "3 months"),
        ("Q3 2019|Q4 2019|Q2 2020", "3 months"),
        ("2018|2019|2021", "12 months"),
        ("2020-W52|2020-W53|2021-W02", "7 days"),
        ("Dec 30th, 2019|Dec 31st, 2019|Jan 2nd, 2020", "1 day"),
    ],
)
def test_date_spellings_give_the_same_periods(cells, length):
    assert parse_periods(cells.split("|")) == ((0, 1, 3), length)


@given(
    st.dates(date(1990, 1, 1), date(2040, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d.%m.%y", "%Y%m%d"]),
    st.sampled_from([1, 7, 28]),
)
def test_evenly_spaced_dates_give_consecutive_periods(start, date_format, day_count):
    cells = [(start + timedelta(row * day_count)).strftime(date_format) for row in range(15)]
    assert parse_periods(cells).offsets == tuple(range(15))


def test_day_and_month_are_told_apart_by_the_gaps_that_they_leave():
    assert parse_periods(["01/11/2019", "01/12/2019", "01/01/2020"]) == ((0, 1, 2), "1 month")


def test_ambiguous_order_of_day_and_month_is_refused():
    with pytest.raises(DateError, match="ambiguous"):
        parse_periods(["01/02/2020", "03/02/2020", "04/07/2020"])


@pytest.mark.parametrize(
    "content",
    [
        "Date,A,B,C\n2020-01,60,30,10\n2020-02,55.5,34.5,10\n2020-03,50,40,10\n",
        "Date,A,B,C\n2020-03,50,40,10\n2020-02,55.5,34.5,10\n2020-01,60,30,10\n",
        "month,A,B,C\n1,0.6,0.3,0.1\n2,0.555,0.345,0.1\n3,0.5,0.4,0.1\n",
        "Titel\n\nMonat;A;B;C;Sum\n01.2020;60 %;30 %;10 %;100\n02.2020;55,5;34,5;10;100\n03.2020;50;40;10;100\nQuelle",
        "A,B,C,Date,Note\n60,30,10,2020-01,\n55.5,34.5,10,2020-02,revised\n50,40,10,2020-03,\n166,104,30,Total,\n",
        ",Date,A,B,C\n0,2020-01,60,30,10\n1,2020-02,55.5,34.5,10\n2,2020-03,50,40,10\n",
        "\tA\tB\tC\nJan-20\t60%\t30%\t10%\nFeb-20\t55.5%\t34.5%\t10%\nMar-20\t50%\t40%\t10%\nApr-20\t-\t-\t-\n",
    ],
)
def test_published_layouts_give_the_same_series(write_table, content):
    series = read_share_series(write_table(content))
    assert (series.platforms, series.periods, series.steps_per_period) == (("A", "B", "C"), (0, 1, 2), None)
    assert_allclose(series.shares, EXPECTED_SHARES)


def test_a_step_column_gives_the_steps_per_period(write_table):
    series = read_share_series(write_table("step,A,B\n0,.5,.5\n20,.6,.4\n50,.7,.3\n"))
    assert (series.periods, series.steps_per_period) == ((0, 2, 5), 10)


WIDE = "Date,A,B,C,D,E,F,Other\n2020,60,30,0,4,3,2,1\n2021,50,20,22,3,2,2,1\n"


def test_a_wide_table_pools_the_platforms_that_stay_small(write_table):
    series = read_share_series(write_table(WIDE))
    assert series.platforms == ("A", "B", "C", "Other")
    assert_allclose(series.shares[:, -1], [0.1, 0.08])
    assert "Other pools D, E, F, Other" in series.summary


def test_platform_count_follows_the_largest(write_table):
    series = read_share_series(write_table(WIDE), 2)
    assert series.platforms == ("A", "Other")
    assert_allclose(series.shares, [[0.6, 0.4], [0.5, 0.5]])


def test_a_narrow_table_keeps_its_small_platforms(write_table):
    assert read_share_series(write_table("Date,A,B,C\n2020,98,1,1\n2021,99,1,0\n")).platforms == ("A", "B", "C")


def test_an_unlisted_remainder_becomes_a_platform(write_table):
    series = read_share_series(write_table("Date,A,B\n2020,40,30\n2021,45,30\n"))
    assert_allclose(series.shares, [[0.4, 0.3, 0.3], [0.45, 0.3, 0.25]])


def test_an_empty_cell_is_zero_where_the_other_shares_are_complete(write_table):
    assert_allclose(read_share_series(write_table("Date,A,B,C\n2020,60,40,\n2021,50,40,10\n")).shares[0], [0.6, 0.4, 0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2020,70,60\n2021,71,62", "line 2: the shares sum to 130%.*several platforms"),
        ("2020,.7,.6\n2021,.71,.62", "sum to 130%"),
        ("2020,60,40\n2021,,40\n2022,60,40", "line 3: a share is missing"),
        ("2020,60,40\n2021,-1,40", "line 3: a share is -1"),
        ("2020,60,40\n2021,.6,.4\n2022,60,40", "line 3: the shares sum to 1%"),
        ("2020,60,40\n2020,50,50", "line 3: '2020' is there twice"),
        ("2020,60,40\n2021,50,50\nMean,55,45", "line 4: 'Mean' is not a date"),
        ("2020,60,40\n2021,50,half", "'half' in column 'B' is not a number"),
        ("2020,60,40", "at least two rows"),
    ],
)
def test_a_series_that_is_not_shares_is_refused(write_table, rows, message):
    with pytest.raises(InputError, match=message):
        read_share_series(write_table(f"Date,A,B\n{rows}\n"))


@pytest.mark.parametrize(
    "content",
    [
        "activity\n0.6\n0.3\n0.1\n",
        "Shares\n\nPlatform;Activity\nA;60%\nB;30,0%\nC;10%\nTotal;100%\n",
        format_start_shares(["=A", "B", "C"], np.array([0.6, 0.3, 0.1])),
    ],
)
def test_start_shares_are_fractions(write_table, content):
    assert_allclose(read_start_shares(write_table(content)).activity, [0.6, 0.3, 0.1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("share\n0.5\n0.5\n", "a column named activity"),
        ("activity\n70\n60\n", "sums to 130%"),
        ("activity,opinion\n0.5,2\n0.5,0\n", "line 2: opinion must be a number from -1 to 1"),
        ("activity,opinion\n0.5,0\n,0\n", "line 3: activity must be"),
    ],
)
def test_invalid_start_shares_are_refused(write_table, content, message):
    with pytest.raises(InputError, match=message):
        read_start_shares(write_table(content))

"""Populations as surveys and spreadsheets store them: scales, weights, missing answers and totals."""

import logging
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socsim
from socsim.errors import InputError
from socsim.io.population import read_population
from socsim.io.scale_proposals import propose_numeric_scale
from socsim.io.scales import LabelScale, NumericScale, format_opinion_columns, parse_opinion_columns

RAW_SCALE = "id,leftright,pweight\n1,2,1.5\n2,8,0.5\n3,5,1\n4,88,1\n5,0,1\n6,77,1\n"
REFUSAL_CODE = "id,opinion,share\n1,1,1\n2,1,1\n3,2,1\n4,2,1\n5,2,1\n6,3,1\n7,4,1\n8,-1,1\n"
SURVEY_WEIGHT = "id,opinion,wtssall\n1,-1,3\n2,1,1\n"
ZERO_ONE = "opinion,share\n0,1\n1,1\n"


@pytest.fixture
def table_writer(tmp_path):
    def write_table(text):
        (path := tmp_path / f"people{len(list(tmp_path.iterdir()))}.csv").write_text(text, encoding="utf-8")
        return path

    return write_table


def get_mean(population):
    return population.shares @ population.opinions[:, 0]


def get_suggested_options(path):
    with pytest.raises(InputError) as error:
        read_population(path)
    words = shlex.split(str(error.value).splitlines()[-1])
    return dict(word.split("=", 1) for word in words)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("opinion,share\n1,60%\n-1,40%\n", {}, 0.2),
        ("opinion,Share (%)\n1,90\n-1,10\n", {}, 0.8),
        ("opinion;Share in %\n1;90,0\n-1;10,0\n", {}, 0.8),
        ('opinion,share\n1.0,"1,200"\n-1.0,800\n', {}, 0.2),
        ("opinion,type\n1,Opinion leader\n-1,Follower\n0.5,Follower\n", {}, 1 / 6),
        ("opinion\n0,5\n-1\n", {}, -0.25),
        ("party,opinion,share\nA,1,30\nB,-1,70\nTotal,,100\n", {}, -0.4),
        ("opinion,share\n1,30\n-1,70\nTotal,100\n", {}, -0.4),
        ("name,opinion,share\nLeft,-1,25\nRight,1,25\nCentre,0,50\n", {}, 0),
        ("name,opinion\nSuma,1\nAnn,-1\nBo,1\n", {}, 1 / 3),
        ("id,opinion,age\n1,1,40\n2,-1,60\n", {}, 0),
        (SURVEY_WEIGHT, {"share_column": "WTSSALL"}, -0.5),
        (SURVEY_WEIGHT, {"share_column": "none"}, 0),
        ("opinion,share\n1,3\n-1,1\n", {"share_column": "none"}, 0),
        ("q\n1\n1\n7\n2\n", {"opinion_columns": "q=7:1"}, 5 / 12),
        ("q\n1\nDon't know\n.\n3\n3\n", {"opinion_columns": "q=1:3"}, 1 / 3),
        ("q\nLeft\nfar right\nFar  Right\nno idea\n", {"opinion_columns": "q=left|centre|far right"}, 1 / 3),
        ("q,x\n1.0,a\n4.0,a\n4.0,a\n,a\n", {"opinion_columns": "q=1|2|4"}, 1 / 3),
        ("Left right,id\n0,1\n10,2\n10,3\n", {"opinion_columns": "left right=0:10"}, 1 / 3),
        ("opinion\n1\n0.5\n", {"opinion_columns": "opinion=-1:1"}, 0.75),
    ],
)
def test_the_mean_opinion_is_that_of_the_table(table_writer, text, options, expected):
    assert get_mean(read_population(table_writer(text), **options)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RAW_SCALE, -0.4),
        (REFUSAL_CODE, -5 / 21),
        (SURVEY_WEIGHT, -0.5),
        ("opinion,share\n0,1\n1,3\n", 0.5),
        ("opinion\n0.25\n1\n", 0.25),
        ("opinion\n-1\n1\n1\n99\n", 1 / 3),
        ("opinion,Stimmen\n1,75\n-1,25\n", 0.5),
        ("opinion,V2010\n1,1.5\n-1,0.5\n", 0.5),
        ("Left right,N\n1,3\n7,1\n", -0.5),
        ("opinion\nagree\ndisagree\ndisagree\n", -1 / 3),
    ],
)
def test_a_table_that_needs_options_is_refused_with_options_that_read_it(table_writer, text, expected):
    path = table_writer(text)
    assert get_mean(read_population(path, **get_suggested_options(path))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('opinion,share\n1,"1,200"\n-1,800\n', {}, "line 2: '1,200' in column 'share' is ambiguous"),
        ("opinion;share\n1;1.200\n-1;800\n", {}, "line 2: '1.200' in column 'share' is ambiguous"),
        ("opinion,share\n1,60%\n-1,40\n", {}, "line 3: '40' in column 'share' lacks the %"),
        ("party,opinion,share\nA,1,30\nB,-1,70\nGrand Total,-0.4,100\n", {}, "line 4: .* totals"),
        ("party,opinion,share\nAll adults,-0.4,100\nA,1,30\nB,-1,70\n", {}, "line 2: .* totals"),
        ("party,opinion,share\nA,1,30\nB,-1,70\n,-0.4,100\n", {}, "line 4: .* totals"),
        ("party,opinion,share\nA,1,3\nB,-1,7\nEast Total,0,10\nC,1,5\n", {}, "line 4: .* totals"),
        ("id,opinion\n" + "1,1\n2,-1\n" * 300 + "Total,0\n", {}, "line 602: .* totals"),
        ("opinion_a,opinion_b\n-1,0\n1,1\n", {}, "'opinion_a=-1:1 opinion_b=0:1'"),
        ("q\n0.5\n2\n", {"opinion_columns": "q=5:9"}, "no row with all its answers: q has 2 off the scale 5:9"),
        ('q,x\n0.5,a\n"1,5",a\n', {"opinion_columns": "q=0:2"}, "line 3: '1,5' .* decimal mark"),
        ("q,x\n5,a\n10 - Right,a\n", {"opinion_columns": "q=0:10"}, "line 3: '10 - Right' .* list the column's labels"),
        (RAW_SCALE, {"opinion_columns": "leftrigth=0:10"}, "Did you mean 'leftright'"),
        (RAW_SCALE, {"opinion_columns": "leftright=0:10"}, "share_column=pweight"),
        (RAW_SCALE, {"opinion_columns": "leftright=0:10", "share_column": "leftright"}, "both opinions and shares"),
        (SURVEY_WEIGHT, {"share_column": "w"}, "Unknown column 'w'"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_with_the_cause(table_writer, text, options, message):
    with pytest.raises(InputError, match=message):
        read_population(table_writer(text), **options)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,opinion\n1,-1\n2,NA\n3,NA\n4,NA\n5,1\n6,0.5\n", {}, "Dropped 3 for a missing answer"),
        ("opinion,age\n-1,20\n,30\n1,40\n", {}, "Kept 2 of 3 rows"),
        ('opinion\n-1\n\n""\n1\n', {}, "Dropped 2 lines"),
        (
            RAW_SCALE,
            {"opinion_columns": "leftright=0:10", "share_column": "pweight"},
            "2 off the scale 0:10 ('88', '77')",
        ),
    ],
)
def test_dropped_rows_are_counted_in_a_warning(table_writer, caplog, text, options, expected):
    with caplog.at_level(logging.WARNING):
        read_population(table_writer(text), **options)
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([0, 2, 5, 8, 77, 88], (0, 10)),
        ([-1, 1, 2, 3, 4], (1, 4)),
        ([-9, -8, *range(11)], (0, 10)),
        ([1, 2, 3, 4, 5, 8, 9], (1, 5)),
        ([*range(1, 8), 99], (1, 7)),
        ([-3, -2, -1, 0, 1, 2], (-3, 3)),
        ([-99, -2, 0, 2], (-2, 2)),
        ([0, 30, 77, 85, 99, 998], (0, 100)),
    ],
)
def test_a_proposed_scale_excludes_missing_codes(answers, expected):
    assert propose_numeric_scale(map(float, answers)) == NumericScale(*expected)


WORDS = st.text("ab'é-", min_size=1, max_size=3)
PHRASES = st.lists(WORDS, min_size=1, max_size=2).map(" ".join)
SCALES = st.one_of(
    st.lists(st.integers(-9, 99), min_size=2, max_size=2, unique=True).map(lambda ends: NumericScale(*ends)),
    st.lists(PHRASES, min_size=2, max_size=4, unique=True).map(lambda labels: LabelScale(tuple(labels))),
)


@given(st.dictionaries(PHRASES, SCALES, max_size=3))
def test_formatted_scales_are_parsed_back(scales):
    assert parse_opinion_columns(format_opinion_columns(scales)) == scales


@pytest.mark.parametrize("text", ["q", "q=", "q=1:1", "q=0:inf", "q=left", "q=a|a", "q=0:1 Q=0:2", '"q=0:1'])
def test_an_invalid_scale_is_refused(text):
    with pytest.raises(InputError, match="opinion_columns"):
        parse_opinion_columns(text)


def test_a_binary_survey_with_its_scale_segregates(table_writer):
    values = {"opinion_columns": "opinion=0:1", "mu": 0, "split": "exact", "steps": 500}
    assert socsim.scan("platform", population=table_writer(ZERO_ONE), seed=1, **values)["regime"].tolist() == [
        "segregated"
    ]


def test_a_sidecar_repeats_the_scales_and_weights(table_writer, tmp_path):
    options = {"opinion_columns": "leftright=0:10", "share_column": "pweight", "steps": 5}
    first = socsim.scan("platform", population=table_writer(RAW_SCALE), output=tmp_path / "a.csv", **options)
    repeated = socsim.scan(tmp_path / "a.csv.json")
    assert (repeated["n_plus"][0], repeated["reward"][0]) == (0.125, first["reward"][0])


def test_a_data_frame_is_copied_without_its_unused_columns(tmp_path):
    survey = pd.DataFrame({"lr": [0, 10, np.nan], "pweight": [1, 3, 1], "body_weight_kg": [60, 70, 80]})
    options = {"opinion_columns": "lr=0:10", "share_column": "pweight", "steps": 5}
    socsim.scan("platform", population=survey, output=tmp_path / "a.csv", **options)
    (copy,) = tmp_path.glob("table-*.csv")
    assert list(pd.read_csv(copy)) == ["lr", "pweight"]


def test_a_data_frame_with_a_possible_weight_is_refused():
    with pytest.raises(InputError, match="share_column=pweight"):
        socsim.start("platform", population=pd.DataFrame({"opinion": [-1, 1], "pweight": [1, 3]}))


def test_the_options_need_a_population():
    with pytest.raises(InputError, match="population=FILE"):
        socsim.start("platform", share_column="none")

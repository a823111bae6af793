"""Surveys as published: value labels, declared missing values, filters and suggested commands."""

import logging
import shlex

import pandas as pd
import pytest
from binary_tables import write_table, write_workbook
from cli import run_socsim
from hypothesis import given
from hypothesis import strategies as st

import socsim
from socsim.errors import ChoiceRequiredError, InputError
from socsim.io.population import read_population
from socsim.io.row_filter import Condition, format_equality, parse_conditions
from socsim.io.scale_proposals import propose_scale

ROWS = [
    ["idno", "cntry", "age", "lrscale", "pspwght", "diagnosis"],
    [1, "NO", 17, 0, 1.125, "private"],
    [2, "NO", 40, 10, 3.375, "private"],
    [3, "NO", 50, 77, 1, "private"],
    [4, "NO", 60, 5, None, "private"],
    [5, "SE", 70, 2, 1, "private"],
    [6, "Bosnia and Herzegovina", None, 4, 1, "private"],
    [7, None, 30, 6, 0.5, "private"],
]
METADATA = {
    "variable_value_labels": {"lrscale": {0: "Left", 5: "Centre", 10: "Right", 77: "Refusal"}},
    "column_labels": {"lrscale": "Placement"},
}
OPTIONS = {"opinion_columns": "lrscale=0:10", "share_column": "pspwght", "population_where": "cntry == NO"}
SUFFIXES = pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".dta", ".sav"])


@pytest.fixture
def survey(tmp_path):
    return write_table(tmp_path / "survey.sav", ROWS, **METADATA)


def read_answers(path, **options):
    """Return the distinct answers on the scale 0 to 10, in ascending order."""
    population = read_population(path, **{"opinion_columns": "lrscale=0:10", "share_column": "none"} | options)
    return sorted(round(5 + 5 * opinion) for opinion in population.opinions[:, 0])


@SUFFIXES
def test_every_format_gives_the_weighted_population(tmp_path, suffix):
    population = read_population(write_table(tmp_path / f"s{suffix}", ROWS, **METADATA), **OPTIONS)
    assert (population.opinions.tolist(), population.shares.tolist()) == ([[1], [-1]], [0.75, 0.25])


def test_report_accounts_for_every_row(survey, caplog):
    with caplog.at_level(logging.WARNING):
        read_population(survey, **OPTIONS)
    assert caplog.messages == [
        f"Kept 2 of 7 rows of {survey}. Dropped 3 outside population_where='cntry == NO'. Dropped 1 for a missing "
        "answer: lrscale has 1 off the scale 0:10 (77 = 'Refusal'). Dropped 1 for a missing weight."
    ]


@pytest.mark.parametrize(
    ("name", "code", "metadata"),
    [("s.sav", 5, {"missing_ranges": {"lrscale": [5]}}), ("s.dta", "b", {"missing_user_values": {"lrscale": ["b"]}})],
)
def test_declared_missing_values_are_dropped_under_their_label(tmp_path, caplog, name, code, metadata):
    labels = {"lrscale": {code: "Not sure"}}
    path = write_table(tmp_path / name, [["lrscale"], [0], [code], [10]], variable_value_labels=labels, **metadata)
    assert read_answers(path) == [0, 10]
    assert "1 off the scale 0:10 ('Not sure')" in caplog.text


def test_ordered_labels_match_value_labels(survey):
    assert read_answers(survey, opinion_columns="lrscale=left|centre|right") == [0, 5, 10]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("cntry == NO", [0, 5, 10]),
        ("CNTRY='se'", [2]),
        ("cntry != NO", [2, 4]),
        ("cntry == Bosnia and Herzegovina", [4]),
        ("cntry == NO and age >= 18", [5, 10]),
        ("cntry == SE or cntry == NO & age < 18", [0, 2]),
        ("cntry in (SE, 'Bosnia and Herzegovina')", [2, 4]),
        ("cntry == SE|NO", [0, 2, 5, 10]),
        ("cntry not in NO, SE", [4]),
        ("lrscale == Right", [10]),
        ("lrscale < Centre", [0, 2, 4]),
        ("age == 40.0", [10]),
    ],
)
def test_filter_selects_rows(survey, condition, expected):
    assert read_answers(survey, population_where=condition) == expected


def test_filter_compares_dates(tmp_path):
    path = write_table(tmp_path / "s.csv", [["day", "lrscale"], ["2020-01-31 10:00:00", 0], ["2020-02-01", 1]])
    assert read_answers(path, population_where="day <= 2020-01-31") == [0]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("cntry != N0", "no row .* has that in 'cntry'. It has Bosnia and Herzegovina, NO, SE"),
        ("country == NO", "Did you mean 'cntry'"),
        ("NO", "not a condition"),
        ("18 < age < 65", "not a condition"),
        ("age > old", "needs a number"),
        ("age > 99", "No row .* satisfies"),
    ],
)
def test_invalid_filter_is_refused(survey, condition, message):
    with pytest.raises(InputError, match=message):
        read_answers(survey, population_where=condition)


@pytest.mark.parametrize(("cell", "condition"), [("89 or older", "x > 18"), ("01/02/2020", "x > 2020-01-01")])
def test_ordering_refuses_a_cell_that_it_cannot_compare(tmp_path, cell, condition):
    with pytest.raises(InputError, match=cell):
        read_answers(write_table(tmp_path / "s.csv", [["x", "lrscale"], [cell, 1]]), population_where=condition)


@given(*[st.text(" andor=<|&',\"é1", min_size=1)] * 2)
def test_formatted_condition_parses_to_itself(column, value):
    assert parse_conditions(format_equality(column, value)) == [[Condition(column, "==", (value,))]]


@pytest.mark.parametrize(
    ("cells", "labels", "expected"),
    [
        ("Agree,Don't know,Strongly disagree,Neither,Disagree", {}, "Strongly disagree|Disagree|Neither|Agree"),
        ("2,Right,1,Left,3,Refusal", {}, "Left|1|2|3|Right"),
        ("3. Many,1. None,-9. Refused,2. Few", {}, "1. None|2. Few|3. Many"),
        ("2,3,5", {"1": "Agree", "4": "Disagree", "5": "Don't know"}, "1:4"),
        ("0,1,7", {"0": "None", "7": "All"}, "0:7"),
    ],
)
def test_proposed_scale_follows_the_labels(cells, labels, expected):
    assert str(propose_scale(cells.split(","), labels)) == expected


def test_suggestion_includes_an_answer_beyond_the_sample(tmp_path):
    path = write_table(tmp_path / "s.csv", [["view"], *[["left"], ["right"]] * 300, ["far left"]])
    with pytest.raises(ChoiceRequiredError) as error:
        read_population(path)
    assert error.value.assignments == {"opinion_columns": "view=far left|left|right"}


def test_suggestion_explains_the_scale_with_value_labels(survey):
    with pytest.raises(InputError, match="lrscale: 'Placement', 0 is 'Left', 10 is 'Right'"):
        read_population(survey)


def test_suggested_command_runs_as_pasted(tmp_path):
    rows = [["Survey, 2020"], [], ["Voter's $view", "Final weight"], ["agree", 1], ["don't know", 2], ["disagree", 3]]
    path = write_workbook(tmp_path / "my survey.xlsx", {"Data": rows, "Codebook": [["a", "b"]]})
    refusal = run_socsim("run", "platform", f"population={path}", "steps=1", "--seed", "1")
    outcome = run_socsim(*shlex.split(refusal.err.splitlines()[-1])[1:])
    assert (refusal.status, outcome.status, "Kept 2 of 3 rows" in outcome.err) == (2, 0, True)


@pytest.mark.parametrize("is_frame", [False, True])
def test_result_repeats_without_a_copy_of_unused_columns(survey, tmp_path, is_frame):
    population = pd.DataFrame(ROWS[1:], columns=ROWS[0]) if is_frame else survey
    (output_directory := tmp_path / "results").mkdir()
    first = socsim.scan("platform", population=population, output=output_directory / "a.csv", steps=5, **OPTIONS)
    repeated = socsim.scan(output_directory / "a.csv.json")
    assert (repeated["n_plus"][0], repeated["reward"][0]) == (0.75, first["reward"][0])
    assert not any(b"private" in path.read_bytes() for path in output_directory.iterdir())


@pytest.fixture
def waves_path(tmp_path):
    sheets = {"Wave 1": [["opinion"], [1], [-1]], "Wave 2": [["opinion"], [1], [1], [1], [-1]], "Blank": []}
    return write_workbook(tmp_path / "waves.xlsx", sheets)


def test_population_sheet_selects_a_sheet(waves_path):
    simulation = socsim.start("platform", population=waves_path, population_sheet="wave 2")
    assert simulation.values["n_plus"] == 0.75


@pytest.mark.parametrize(
    ("sheet", "message"),
    [("", "as in population_sheet='Wave 1'"), ("Wave 3", "Unknown sheet 'Wave 3'"), ("Blank", "empty or hidden")],
)
def test_an_ambiguous_or_invalid_sheet_is_refused(waves_path, sheet, message):
    with pytest.raises(InputError, match=message):
        read_population(waves_path, population_sheet=sheet)


def test_population_sheet_needs_a_workbook(tmp_path):
    with pytest.raises(InputError, match="not a workbook"):
        read_population(write_table(tmp_path / "t.csv", ROWS), population_sheet="Wave 1")

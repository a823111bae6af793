"""The picker of a survey's columns."""

from pathlib import Path

import pytest
from binary_tables import write_table, write_workbook
from exploring import run_scenario

from socsim.io.survey import Survey
from socsim.tui.explorer.session.networks import is_network
from socsim.tui.explorer.session.surveys import find_survey
from socsim.tui.explorer.shared.file_dialogs import open_survey
from socsim.tui.explorer.shared.survey_dialogs import format_histogram

ROWS = [["cntry", "lrscale", "pweight"], ["NO", 0, 1], ["NO", 10, 3], ["NO", 77, 1], ["SE", 0, 4]]
LABELS = {"lrscale": {0: "Left [/b]", 10: "Right", 77: "Refusal"}}


def test_picker_sets_the_opinion_weight_and_filter():
    async def run_steps(driver):
        await driver.press("o")
        await driver.type_line("survey.sav")
        await driver.wait_for_text("▆▃▃")
        for answers in (["lrs", "rev"], ["pwe", "weight"], ["cntry", "filter", "NO"]):
            for answer, title in zip(answers, ("choose opinions", "Use ", "Keep the rows"), strict=False):
                await driver.wait_for_text(title)
                await driver.type_line(answer)
            await driver.wait_until(lambda: len(driver.app.screen_stack) == 2 and "Type to search" in driver.screen)
        await driver.wait_for_text("lrscale, weighted by pweight, cntry == NO")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.session.config.values["n_plus"] == 0.25, timeout=30)

    write_table(Path("survey.sav"), ROWS, variable_value_labels=LABELS)
    overrides = run_scenario(run_steps, "platform", "steps=20").session.config.overrides
    assert (overrides["opinion_columns"], overrides["steps"]) == ("lrscale=10:0", 20)


def test_histogram_counts_rows_beyond_the_sample():
    survey = Survey(write_table(Path("survey.csv"), [["q"], *[[1]] * 600, *[[2]] * 300]))
    assert format_histogram(survey.summarize_columns([0])[0], {"1": "Low", "2": "High"}) == [
        *["████      "] * 2,
        *["████ ████ "] * 2,
        "1    2    ",
        "900 answers · 1 Low … 2 High",
    ]


def test_many_distinct_answers_are_binned():
    survey = Survey(write_table(Path("survey.csv"), [["q"], *([value] for value in range(100)), [999]]))
    assert survey.summarize_columns([0])[0].histogram == [(str(bound), 10) for bound in range(0, 100, 10)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (ROWS, "survey"),
        ([["opinion"], [1], [7]], "survey"),
        ([["opinion"], [1], [-1]], "population"),
        ([["source", "target", "rating"], [1, 2, 1], [2, 3, 5]], "network"),
        ([["id", "friend1", "friend2"], [1, 2, 5], [2, 1, 1]], "network"),
        ([["name", "ann", "bo"], ["ann", 0, 5], ["bo", 1, 0]], "network"),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_file_opens_according_to_its_columns(rows, expected, suffix):
    path = write_table(Path(f"table{suffix}"), rows)
    assert ("survey" if find_survey(path) else "network" if is_network(path) else "population") == expected


def test_invalid_filter_is_reported_and_can_be_edited():
    async def run_steps(driver):
        options = {"opinion_columns": "lrscale=0:10", "population_where": "cntry == DK"}
        open_survey(driver.app, Survey(write_table(Path("survey.csv"), ROWS)), options)
        await driver.wait_for_text("unweighted")
        await driver.press("enter")
        await driver.wait_for_text("It has NO, SE")
        await driver.press("escape")
        await driver.wait_until(lambda: "It has NO, SE" not in driver.screen)
        await driver.press("down", "enter")
        await driver.wait_for_text("How to read the survey")
        await driver.press("down", "down")
        await driver.type_line("cntry == SE")
        await driver.wait_for_text("unweighted, cntry == SE")

    run_scenario(run_steps, "platform", "steps=20")


def test_a_filter_applies_to_the_histogram_and_not_to_the_listed_values():
    summaries = Survey(write_table(Path("survey.csv"), ROWS)).summarize_columns([0, 1], "cntry == SE")
    assert summaries[1].histogram == [("0", 1), ("10", 0), ("77", 0)]
    assert summaries[0].value_counts == {"NO": 3, "SE": 1}


def test_picker_switches_sheets_and_keeps_the_selection():
    async def run_steps(driver):
        options = {"opinion_columns": "lrscale=0:10", "population_where": "cntry == SE"}
        open_survey(driver.app, find_survey(Path("waves.xlsx")), options)
        await driver.wait_for_text("▆  ")  # only the first of three bars has a row under the filter
        await driver.press("down", "down", "enter")
        await driver.wait_for_text("Read the sheet")
        await driver.type_line("2021")
        await driver.wait_for_text("population_sheet=2021")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.session.config.values["n_plus"] == 1, timeout=30)

    write_workbook(Path("waves.xlsx"), {"2020": ROWS, "2021": [*ROWS[:-1], ["SE", 10, 4]]})
    assert run_scenario(run_steps, "platform", "steps=20").session.config.overrides["population_sheet"] == "2021"

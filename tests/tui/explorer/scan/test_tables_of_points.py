from pathlib import Path

from exploring import run_scenario

import socsim

SMALL = ("platform", "agents=30", "steps=40", "tail=1")


def test_a_table_of_arms_gives_a_forest_plot_and_a_row_replays():
    Path("arms.csv").write_text("arm,schedule\nusual,\nbonus,at 5 for 20 minority_bonus=1\n")

    async def run_steps(driver):
        await driver.press("s")
        driver.app.screen.form.select_field("points")
        await driver.press("enter")
        await driver.type_line("arms.csv")
        await driver.wait_for_text("usual,bonus")
        assert "selects arms" in next(each.hint for each in driver.app.screen.form.fields if each.name == "arm")
        await driver.press("space")
        await driver.wait_for_text("complete")
        await driver.wait_for_text("Effect on")
        await driver.press("r")
        await driver.type_line("arm=bonus")
        await driver.wait_for_text("A run of the scan: arm=bonus")

    assert run_scenario(run_steps, *SMALL).app.session.config.values["schedule"] == "at 5 for 20 minority_bonus=1"


def test_a_list_of_files_becomes_an_axis():
    for share in (2, 7):
        Path(f"people{share}.csv").write_text(f"opinion,share\n1,{share}\n-1,{10 - share}\n")

    async def run_steps(driver):
        await driver.press("s")
        await driver.set_field("add…", "population")
        await driver.type_line("people2.csv,people7.csv")
        await driver.wait_until(lambda: "population" in driver.app.session.design.settings)

    assert run_scenario(run_steps, *SMALL).app.session.scan.settings["population"].values == (
        "people2.csv",
        "people7.csv",
    )


def test_a_result_with_arms_opens_as_its_scan():
    points = {"arm": ["usual", "bonus", "lift"], "schedule": ["", "at 5 minority_bonus=1", "at 5 promote by=@lift"]}
    runs = socsim.scan("platform", points=points, lift=0.5, paired=True, agents=30, steps=40, seed=1, output="r.csv")

    async def run_steps(driver):
        await driver.press("s")
        await driver.wait_for_text("usual,bonus")
        assert "selects arms" in next(each.hint for each in driver.app.screen.form.fields if each.name == "arm")

    assert run_scenario(run_steps, "r.csv").app.session.scan.settings == runs.experiment.settings

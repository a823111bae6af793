import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from exploring import run_scenario
from job_records import write_job_record

import socsim
from socsim.job_queue.records import find_job
from socsim.requests import prepare_scan
from socsim.tui.explorer.results.rows import load_rows


def write_scan(name, **values):
    values = {"agents": 20, "mu": [0.2, 0.9], "steps": 30, "replicates": 3, **values}
    return socsim.scan("platform", seed=1, workers=1, output=name, **values)


def run_in_tab(run_steps):
    async def open_tab(driver):
        await driver.press("R")
        await driver.wait_for_text("When")
        await run_steps(driver)

    return run_scenario(open_tab, "expression-theory")


def test_marked_results_are_compared_and_exported():
    async def run_steps(driver):
        await driver.press("m", "down", "m")
        await driver.wait_for_text("They differ in: platforms 7 | 5.")
        await driver.export("picture", "both.svg")
        await driver.wait_until(Path("both.svg").exists)

    write_scan("five.csv")
    write_scan("seven.csv", platforms=7)
    run_in_tab(run_steps)
    assert "platforms 7 | 5" in Path("both.svg").read_text(encoding="utf-8")


def test_the_first_row_after_sorting_replays_its_own_run():
    async def run_steps(driver):
        await driver.press("r")
        await driver.wait_for_text("row 1 of 6")
        await driver.click("segregation")
        await driver.press("space", "enter")
        await driver.wait_until(lambda: driver.app.current_mode == "live")

    scan = write_scan("mu.csv")
    config, row = run_in_tab(run_steps).session.config, scan.row(int(scan["segregation"].argmax()))
    assert (config.model.name, config.seed, config.values["mu"]) == ("platform", row["seed"], row["mu"])


def test_enter_opens_a_scan_in_its_tab():
    async def run_steps(driver):
        await driver.press("enter")
        await driver.wait_for_text("6 rows in mu.csv")

    write_scan("mu.csv")
    assert run_in_tab(run_steps).app.current_mode == "scan"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_file_names_stay_text():
    async def run_steps(driver):
        await driver.wait_for_text(r"[b]\x1b[2J\n.csv")

    write_scan("[b]\x1b[2J\n.csv")
    run_in_tab(run_steps)


def test_a_damaged_result_shows_the_reason():
    async def run_steps(driver):
        await driver.wait_for_text("is not a socsim result")

    write_scan("mu.csv")
    Path("mu.csv").write_text("a,b\n1,2\n")
    run_in_tab(run_steps)


def test_unfinished_work_is_mentioned_and_space_resumes_it():
    async def run_steps(driver):
        await driver.wait_for_text("1 unfinished. Press R")
        await driver.press("space")
        await driver.wait_until(lambda: (job := find_job(Path("mu.csv"))) and job.state == "finished")
        await driver.wait_for_text("6 rows")

    def raise_interrupt(progress):
        raise KeyboardInterrupt

    experiment = write_scan("expected.csv").experiment
    expected = Path("expected.csv").read_bytes()
    Path("expected.csv").unlink()
    with pytest.raises(KeyboardInterrupt):
        prepare_scan(experiment, output=Path("mu.csv"), workers=1).run(raise_interrupt)
    run_in_tab(run_steps)
    assert Path("mu.csv").read_bytes() == expected


def test_text_columns_sort_alphabetically():
    write_scan("mu.csv", start=["zero", "segregated", "mega"])
    rows = load_rows(Path("mu.csv")).sort_by("start")
    np.testing.assert_array_equal(rows.result["start"][rows.order], sorted(rows.result["start"]))


def test_exit_waits_for_a_pending_resume(monkeypatch):
    resumed_paths, may_resume = [], threading.Event()

    def resume_job(path):
        may_resume.wait(10)
        resumed_paths.append(path.name)

    async def run_steps(driver):
        await driver.wait_for_text("queued.csv")
        await driver.press("space")
        await driver.wait_for_text("updating a job…")
        threading.Timer(0.1, may_resume.set).start()
        driver.session.wait(10)
        assert resumed_paths == ["queued.csv"]

    monkeypatch.setattr("socsim.job_queue.control.resume_job", resume_job)
    write_job_record("queued.csv")
    run_in_tab(run_steps)


def test_warnings_about_a_file_are_cleared_when_the_cursor_leaves_it():
    async def run_steps(driver):
        await driver.wait_until(lambda: any("cut.csv has" in message.text for message in driver.app.active_messages))
        await driver.press("down")
        await driver.wait_for_text("▸ intact.csv")
        assert not driver.app.active_messages

    write_scan("intact.csv")
    write_scan("cut.csv")
    Path("cut.csv").write_bytes(Path("cut.csv").read_bytes()[:-30])
    run_in_tab(run_steps)

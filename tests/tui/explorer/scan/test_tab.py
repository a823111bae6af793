import csv
import shlex
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from cli import run_socsim
from exploring import run_scenario

from socsim.experiments.command import format_command_line
from socsim.experiments.runs import list_varied_parameters
from socsim.experiments.target import load_target_experiment
from socsim.job_queue.records import get_job, list_jobs
from socsim.scans.scan import Scan
from socsim.tui.explorer.run_config import extract_design
from socsim.tui.explorer.session.exit_message import build_exit_message
from socsim.tui.explorer.session.scan_controller import load_view_data
from socsim.tui.explorer.session.targets import load_target, prepare_preset

SMALL = ("platform", "agents=50", "steps=40", "tail=1")


def test_a_scan_is_the_command_that_it_shows_and_a_click_replays_a_run():
    async def run_steps(driver):
        await driver.press("s", "down")
        await driver.type_line("0.2,0.9")
        await driver.wait_until(lambda: not driver.app.screen.form.is_editing)
        await driver.press("space")
        await driver.wait_for_text("complete  40 rows in platform-mu.csv")
        await driver.wait_for_text("Probability of each regime")
        await driver.pilot.click(offset=(76, 9))
        await driver.wait_for_text("mu=0.9 #")
        await driver.press("enter")
        await driver.wait_for_text("A run of the scan: mu=0.9")
        await driver.run_to_end()
        await driver.press("s", "c")
        await driver.wait_for_text("clipboard")

    driver = run_scenario(run_steps, *SMALL)
    _, *words, _ = shlex.split(driver.app.clipboard)
    repeated = run_socsim(*words, "-")
    assert repeated.out == Path("platform-mu.csv").read_text()
    [row] = (row for row in repeated.rows if int(row["seed"]) == driver.frame.start.seed)
    assert driver.frame.get_series("reward")[-1] == pytest.approx(float(row["reward"]))


def test_replaying_a_loop_leaves_the_scan_as_it_was():
    async def run_steps(driver):
        scan = driver.session.scan
        await driver.press("space")
        await driver.wait_for_text("complete  4 rows")
        await driver.press("r")
        await driver.type_line("back mu=0.2")
        await driver.wait_for_text("A run of the scan")
        await driver.run_to_end()
        assert (driver.frame.step, list(driver.frame.marks)) == (160, [40, 80, 120])
        assert driver.session.scan == scan

    Path("loop.toml").write_text('model="platform"\nhysteresis="mu"\n[values]\nmu="0.2,0.9"\nsteps=40')
    run_scenario(run_steps, "loop.toml")


def test_a_second_parameter_gives_a_map_in_a_file_of_its_own():
    async def run_steps(driver):
        await driver.press("space")
        await driver.wait_for_text("complete  10 rows")
        driver.app.screen.form.select_field("beta")
        await driver.press("x", "space")
        await driver.wait_for_text("Commonest regime")
        await driver.wait_for_text("complete  110 rows")
        exports = [export.help for export in driver.app.screen.list_exports()]
        assert len(set(exports)) == len(exports) and "Only: segregation against μ" in exports
        await driver.export("summary", "answers")
        await driver.wait_for_text("Wrote answers.csv")

    Path("design.toml").write_text('model="platform"\nreplicates=2\n[values]\nmu="0:1:0.25"\nagents=50\nsteps=40')
    run_scenario(run_steps, "design.toml")
    assert len(Path("answers.csv").read_text().splitlines()) == 1 + 55


async def start_endless_scan(driver):
    await driver.set_field("replicates", "1000000")
    await driver.wait_until(lambda: not driver.app.screen.form.is_editing)
    await driver.press("space")
    await driver.wait_until(lambda: (view_data := driver.session.scan_controller.view_data) and len(view_data.result))


def test_quitting_can_stop_the_job_and_opening_the_file_resumes_it():
    async def start_and_quit(driver):
        await start_endless_scan(driver)
        await driver.press("q")
        await driver.wait_for_text("Job 1, platform-mu.csv: running")
        await driver.press("n")
        await driver.wait_until(lambda: driver.app.return_code is not None)

    async def resume_scan(driver):
        await driver.wait_for_text("unfinished")
        await driver.press("space")
        await driver.wait_until(lambda: driver.session.scan_controller.job.done > stopped.done)
        await driver.press("space")
        await driver.wait_for_text("space resume")

    run_scenario(start_and_quit, *SMALL, "mu=0.1,0.2")
    assert build_exit_message(start_time=0, timeout=60).endswith("To resume: socsim jobs resume 1")
    stopped, before = get_job(1), Path("platform-mu.csv").read_text()
    assert before.count("\n") == stopped.done + 1
    run_scenario(resume_scan, "platform-mu.csv")
    assert Path("platform-mu.csv").read_text().removeprefix(before).count("\n") in range(1, 10**6)
    assert Path("platform-mu.csv").read_text().startswith(before)


def test_a_file_locked_by_another_scan_is_reloaded_but_not_written():
    async def run_steps(driver):
        await driver.wait_until(Path("theirs.csv.json").exists)
        await driver.press("o")
        await driver.type_line("theirs")
        await driver.wait_for_text("rows in theirs.csv")
        rows = len(driver.session.scan_controller.view_data.result)
        await driver.wait_until(lambda: len(driver.session.scan_controller.view_data.result) > rows)
        await driver.press("space")
        await driver.wait_for_text("Another socsim")

    stop, experiment = threading.Event(), replace(load_target_experiment("platform", ["mu=0.1,0.2"]), replicates=10**6)
    writer_thread = threading.Thread(target=Scan(experiment, Path("theirs.csv"), workers=1).run, args=(None, stop))
    writer_thread.start()
    try:
        run_scenario(run_steps, *SMALL)
    finally:
        stop.set()
        writer_thread.join()
    assert [path.name for path in Path().glob("*.csv")] == ["theirs.csv"]


def test_overwriting_an_unrelated_output_file_requires_confirmation():
    async def run_steps(driver):
        await driver.set_field("file", "notes.csv")
        await driver.wait_for_text("-o notes.csv")
        await driver.press("space")
        await driver.wait_for_text("Replace notes.csv?")
        await driver.press("n")

    Path("notes.csv").write_text("precious")
    run_scenario(run_steps, *SMALL, "mu=0.1,0.2", size=(160, 30))
    assert Path("notes.csv").read_text() == "precious"


def test_after_a_change_the_command_names_the_file_that_the_scan_will_write():
    async def run_steps(driver):
        await driver.press("space")
        await driver.wait_for_text("complete  2 rows")
        await driver.set_field("replicates", "21")
        await driver.wait_for_text("--replicates 21 -o platform-mu.csv")
        await driver.set_field("beta", "3")
        await driver.wait_for_text("-o platform-mu-2.csv")
        await driver.wait_for_text("The runs below have other values")
        await driver.press("space")
        await driver.wait_for_text("complete  42 rows in platform-mu-2.csv")

    run_scenario(run_steps, *SMALL, "mu=0.1,0.2", size=(200, 30))


def test_jobs_continue_after_queueing_another_opening_a_preset_and_quitting():
    async def run_steps(driver):
        await start_endless_scan(driver)
        await driver.set_field("beta", "3")
        await driver.wait_for_text("S queue")
        await driver.press("S")
        await driver.wait_for_text("queued  job 2, platform-mu-2.csv")
        await driver.press("p")
        await driver.type_line("mega-platform")
        await driver.wait_until(lambda: driver.session.preset.name == "mega-platform")
        await driver.press("q")
        await driver.wait_for_text("Keep these jobs running")
        await driver.press("y")

    run_scenario(run_steps, *SMALL, "mu=0.1,0.2")
    assert [(job.state, job.stop_request_path.exists()) for job in list_jobs()] == [
        ("running", False),
        ("queued", False),
    ]


def test_each_question_is_the_command_that_it_shows_and_its_file_opens_again():
    async def choose_question(driver, question, argument=""):
        tab, before = driver.app.screen, driver.session.design
        await driver.press("a")
        await driver.type_line(question)
        if question == "fits":
            await driver.wait_for_text("A file of yours")
            await driver.type_line("yours")
            await driver.wait_until(lambda: "A file of yours" not in driver.screen)
        if argument:
            await driver.wait_until(lambda: "Ask a question" not in driver.screen and "esc close" in driver.screen)
            await driver.type_line(argument)
        await driver.wait_until(lambda: driver.app.screen is tab and driver.session.design != before)
        tab.sync()

    async def run_steps(driver):
        for question, argument, runs, expected_text in (
            ("unfold", "5", "", "Mean segregation"),
            ("long", "reward > 0.3", "", "Runs that have yet to reach"),
            ("tip", "reward > 0.5", "50", "threshold of mu"),
            ("matters", "reward", "96", "chance"),
            ("fits", "data.csv", "100", "verdict"),
        ):
            await choose_question(driver, question, argument)
            if runs:
                await driver.set_field("runs", runs)
                await driver.wait_until(lambda: not driver.app.screen.form.is_editing)
            await driver.press("space")
            await driver.wait_until(
                lambda expected_text=expected_text: "■ complete" in driver.screen and expected_text in driver.screen
            )
            await driver.wait_until(lambda: not driver.session.scan_controller.running)
            commands.append(format_command_line(driver.session.scan, "scan", driver.session.scan_controller.path))

    async def reopen_result(driver):
        await driver.wait_for_text("verdict")
        assert driver.session.scan_controller.is_resumable(driver.session.scan)
        await choose_question(driver, "happens")
        assert (driver.session.scan.study, driver.session.scan.settings["mu"].values[-1]) == (None, 0.9)

    commands = []
    Path("data.csv").write_text("column,value,sd\nreward,0.5,0.1\n")
    run_scenario(run_steps, *SMALL, "mu=0.2,0.9")
    for _, *words, path in map(shlex.split, commands):
        assert run_socsim(*words, "again.csv", "--overwrite").status == 0
        assert Path("again.csv").read_text() == Path(path).read_text()
    run_scenario(reopen_result, "platform-mu-fit.csv")


@pytest.mark.parametrize(
    ("words", "expected_steps"),
    [(["mega-platform"], 10_000), (["mega-platform", "steps=70"], 70), (["platform", "steps=1000"], 1000)],
)
def test_the_default_scan_is_long_enough_to_settle_unless_the_user_chose_its_length(words, expected_steps):
    async def run_steps(driver):
        assert driver.session.scan.settings["steps"] == expected_steps

    run_scenario(run_steps, *words)


@pytest.mark.parametrize(
    ("words", "expected_count"),
    [(["platform"], 20), (["network"], 5), (["spiral"], 5), (["spiral", "agents=200"], 20), (["platform-theory"], 1)],
)
def test_the_default_scan_of_costly_runs_has_fewer_replicates(words, expected_count):
    preset, config = prepare_preset(load_target(words[0], words[1:]))
    assert extract_design(preset, config).replicates == expected_count


@pytest.mark.parametrize(("rewire_steps", "expected_name"), [(0, "xi"), (10, "c")])
def test_the_default_scan_varies_a_parameter_that_has_an_effect(rewire_steps, expected_name):
    design = extract_design(*prepare_preset(load_target("spiral", [f"rewire_steps={rewire_steps}"])))
    assert list(list_varied_parameters(design)) == [expected_name]


def test_an_unsettled_scan_offers_to_run_longer():
    async def run_steps(driver):
        await driver.press("space")
        await driver.wait_for_text("2 unsettled.  m run longer")
        await driver.wait_for_text("may end elsewhere")
        await driver.press("m")
        await driver.wait_for_text("complete  2 rows in platform-mu-2.csv")

    run_scenario(run_steps, "platform", "agents=50", "steps=10", "tail=1", "mu=0.1,0.2")
    assert {row["steps"] for row in csv.DictReader(Path("platform-mu-2.csv").read_text().splitlines())} == {"40"}


def test_progress_is_updated_behind_a_dialog():
    async def run_steps(driver):
        tab = driver.app.screen
        await driver.press("space", "c")
        await driver.wait_until(lambda: "complete" in tab.headline.render().plain)
        assert driver.app.screen is not tab

    run_scenario(run_steps, *SMALL, "mu=0.1,0.2")


def test_a_fit_starts_from_example_data_and_replaces_the_title_of_an_opened_file():
    async def run_steps(driver):
        await driver.press("l")
        await driver.run_to_end()
        await driver.press("s")
        await driver.wait_for_text("platform · opened.csv")
        await driver.press("A")
        await driver.type_line("fits")
        await driver.wait_for_text("An example")
        await driver.press("enter")
        await driver.wait_until(lambda: "What fits my data?" in driver.screen.splitlines()[0])

    run_socsim("scan", *SMALL, "mu=0.1,0.2", "-o", "opened.csv")
    driver = run_scenario(run_steps, "opened.csv", size=(120, 30))
    last_step = driver.session.config.values["steps"]
    observed = {(each.column, each.step) for each in driver.session.scan.study.data}
    assert observed == {(name, last_step) for name in ("segregation", "top_share", "reward")}


def test_a_fit_to_shares_keeps_its_initial_state_out_of_the_live_run():
    async def run_steps(driver):
        await driver.press("s", "A")
        await driver.type_line("fits")
        await driver.wait_for_text("An example")
        await driver.type_line("Platform shares")
        await driver.wait_for_text("dates down")
        await driver.type_line("shares.csv")
        await driver.wait_for_text("percentage point")
        await driver.press("enter")
        await driver.wait_for_text("holdout")

    Path("shares.csv").write_text("Date,North,South\n2020-01,60,40\n2020-02,58,42\n2020-03,55,45\n")
    session = run_scenario(run_steps, *SMALL, size=(120, 30)).session
    assert (session.scan.settings["platforms"], session.config.values["start_shares"]) == (2, "")


def test_a_finished_scan_is_not_called_unfinished_while_its_file_is_read(monkeypatch):
    can_read = threading.Event()

    def load_after_event(path):
        can_read.wait(120)
        return load_view_data(path)

    async def run_steps(driver):
        await driver.press("space")
        await driver.wait_for_text("… reading  platform-mu.csv")
        can_read.set()
        await driver.wait_for_text("complete  2 rows")

    monkeypatch.setattr("socsim.tui.explorer.session.scan_controller.load_view_data", load_after_event)
    run_scenario(run_steps, "platform", "agents=50", "steps=10", "tail=1", "mu=0.1,0.2")


def test_a_long_path_keeps_its_file_name_in_the_form():
    async def run_steps(driver):
        await driver.press("s")
        await driver.set_field("file", "a-long-name-for-the-results-of-mu.csv")
        await driver.wait_for_text("…the-results-of-mu.csv")

    run_scenario(run_steps, *SMALL)


def test_truncated_notes_are_marked_and_shown_in_full_by_the_info_dialog(monkeypatch):
    def load_with_notes(path):
        return replace(load_view_data(path), table=[["answer"], ["1"]], notes=["A note. " * 40, "Last-note."])

    async def run_steps(driver):
        await driver.wait_for_text("A note. A note")
        assert "(i: more)" in driver.screen.splitlines()[-2]
        await driver.press("i")
        await driver.wait_for_text("Last-note.")

    run_socsim("scan", *SMALL, "mu=0.1,0.2", "-o", "opened.csv")
    monkeypatch.setattr("socsim.tui.explorer.session.scan_controller.load_view_data", load_with_notes)
    run_scenario(run_steps, "opened.csv")

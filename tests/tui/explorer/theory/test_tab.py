import csv
from pathlib import Path

import pytest
from cli import run_socsim
from exploring import run_scenario

from socsim.tui.explorer.session.targets import load_target, prepare_preset
from socsim.tui.explorer.simulation.live_run import LiveRun
from socsim.tui.explorer.theory.analysis import compute_diagram, compute_portrait, get_history_overrides


def test_the_portrait_and_the_diagram_follow_the_form():
    async def run_steps(driver):
        await driver.press("space", "t", "g")
        await driver.wait_for_text("Press U for a portrait")
        await driver.press("a")
        await driver.wait_for_text("6 of 11 fixed points stable")
        await driver.wait_for_text("fold at 0.6405")
        await driver.press("shift+right")
        await driver.wait_for_text("4 of 7 fixed points stable")
        await driver.wait_for_text("mu = 0.8")
        await driver.export("fixed", "points")
        await driver.wait_for_text("Wrote points.csv")
        driver.app.screen.form.select_field("beta")
        await driver.wait_for_text("Along beta")

    run_scenario(run_steps, "platform-theory", "platforms=5", "silence=true", size=(140, 30))
    stable = [row for row in csv.DictReader(Path("points.csv").read_text().splitlines()) if row["stable"] == "true"]
    assert max(float(row["dq_plus"]) for row in stable) == pytest.approx(0.8878, abs=1e-4)
    assert run_socsim("equilibria", "points.csv.json").out == Path("points.csv").read_text()


def test_the_default_model_shows_its_branches_at_once_and_they_follow_its_interventions():
    async def run_steps(driver):
        await driver.press("t", "g")
        await driver.wait_for_text("5 of 25 kinds stable")
        await driver.wait_for_text("mu = 0.7")
        await driver.wait_for_text("fold at 0.6774, 0.7438")

    async def check_moderated_run(driver):
        await driver.run_to_end()
        await driver.press("t", "g")
        await driver.wait_for_text("kinds stable")
        assert "5 of 25" not in driver.screen

    run_scenario(run_steps, "platform", "steps=20", size=(140, 30))
    run_scenario(
        check_moderated_run, "platform", "steps=20", "schedule=at 5 appeal by=-0.2 group=minus", size=(140, 30)
    )


def test_the_portrait_hint_and_the_footer_are_not_truncated_at_80_columns():
    async def run_steps(driver):
        await driver.press("space", "t", "g")
        await driver.wait_for_text("Press U for a portrait")
        assert "U portrait" in driver.screen.splitlines()[-1]
        await driver.press("a")
        await driver.wait_until(lambda: "space play" in driver.screen and "U portrait" not in driver.screen)
        assert "…" not in driver.screen.splitlines()[-1]

    run_scenario(run_steps, "platform")


def test_regimes_and_axes_are_named_in_plain_words():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.wait_for_text("the theory leads to: only 2 speaks")
        await driver.press("t", "g")
        await driver.wait_for_text("only 2 speaks 100%")
        await driver.wait_for_text("Across: what group 1 expects")
        assert "SE" not in driver.screen

    run_scenario(run_steps, "silent-minority", "agents=500", size=(200, 24))


def test_without_a_theory_the_reason_is_shown_and_the_run_continues():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("t", "g")
        await driver.wait_for_text("one μ")

    assert run_scenario(run_steps, "platform", "mu_spread=0.1", "steps=50").frame.forecasts == ()


def test_the_theory_accounts_for_earlier_changes_and_actions():
    def compute_stable_regimes(step, target, *words):
        run = LiveRun(prepare_preset(load_target(target, words))[1])
        run.advance(step, cpu_fraction=0.01)
        frame = run.capture_frame()
        given = (
            {name: frame.values[name] for name in frame.start.overrides}
            | {"schedule": ""}
            | get_history_overrides(frame)
        )
        points = compute_portrait(frame.start.model, given).points
        return {points.regime.categories[int(code)].name for code in points["regime"][points["stable"] == 1]}, points

    # The change at step 99 is too late to rewire the network, so the minority stays silent.
    assert "EE" not in compute_stable_regimes(101, "silent-minority", "s11=0.75", "schedule=at 99 s11=0.99")[0]
    open_, closed = (compute_stable_regimes(step, "platform", "schedule=at 5 close platform=2")[1] for step in (5, 6))
    assert len(closed) == len(compute_stable_regimes(0, "platform", "platforms=4")[1]) != len(open_)


def test_the_trajectory_and_the_diagram_marker_follow_a_seek():
    async def run_steps(driver):
        def get_markers():
            return [chart.layers[-1] for chart in driver.app.screen.grid.charts]

        await driver.run_to_end()
        await driver.press("t", "g", "at")
        await driver.type_line("3")
        await driver.wait_for_text("step 3/")
        await driver.wait_for_text("Along t11")
        portrait, diagram, _ = get_markers()
        assert (*portrait.x, *portrait.y) == (driver.frame.current_row["q1"], driver.frame.current_row["q2"])
        assert diagram.y[0] in driver.frame.current_row.values()

    run_scenario(run_steps, "expression-theory", "steps=300", size=(200, 24))


def test_the_diagram_leaves_out_the_q_of_a_closed_platform():
    aligned = {"platforms": 2, "silence": False, "learning": "counterfactual", "schedule": "at 0 close platform=2"}
    assert compute_diagram(load_target("platform").experiment.model, aligned, {}, "mu", 0, 1).columns == [
        "segregation",
        "top_share",
    ]


def test_the_tab_opens_on_the_bands_and_g_toggles_the_diagram():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("t")
        await driver.wait_for_text("mega-platform  0.6 to 0.82  ◆ the run")
        assert "Below μ = 0.6 it tips to “echo chambers”." in driver.screen
        await driver.press("g")
        await driver.wait_for_text("Solid branches are stable")
        await driver.press("g")
        await driver.wait_for_text("What can last")

    run_scenario(run_steps, "mega-platform")


def capture_frame_after(step_count, *words):
    run = LiveRun(prepare_preset(load_target("spiral", words))[1])
    run.advance(step_count, cpu_fraction=0.01)
    return run.capture_frame()


def test_the_group_theory_counts_agents_that_actions_committed():
    commits = "; ".join(f"at 1 commit agent={agent}" for agent in range(1, 41))
    frame = capture_frame_after(2, "agents=200", "n1=0.5", "rewire_steps=0", f"schedule={commits}")
    overrides = get_history_overrides(frame)
    assert overrides["committed1"] + overrides["committed2"] == pytest.approx(40, abs=8)
    assert len(compute_portrait(frame.start.model, {"agents": 200, **overrides}).points)


def test_the_node_theory_includes_a_committed_agent():
    """Both neighbours of the committed agent hear only it, so they never fall silent."""
    Path("ties.gml").write_text(
        "graph [ "
        + " ".join(f"node [ id {index} group {1 + index // 3} ]" for index in range(6))
        + " ".join(f" edge [ source {a} target {b} ]" for a, b in ((0, 1), (0, 2), (3, 4), (3, 5)))
        + " ]"
    )
    frame = capture_frame_after(2, "graph=ties.gml", "xi=0.5", "schedule=at 1 commit agent=1")
    given = {"graph": "ties.gml", "xi": 0.5}
    assert compute_portrait(frame.start.model, given).points["p1"].min() < 0.1
    assert compute_portrait(frame.start.model, given | get_history_overrides(frame)).points["p1"].min() > 0.9


def test_selecting_a_parameter_that_does_not_move_the_bands_says_so():
    async def run_steps(driver):
        await driver.press("t")
        await driver.wait_for_text("What can last, by Love of diversity")
        assert "does not move" not in driver.screen
        driver.app.screen.form.select_field("steps")
        await driver.wait_for_text("Steps of learning has no continuous range, so this stays by Love of")
        driver.app.screen.form.select_field("alpha")
        await driver.wait_for_text("Speed of learning does not move the steady states")

    run_scenario(run_steps, "platform", "platforms=2", "steps=20")

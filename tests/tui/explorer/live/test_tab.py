import itertools
from pathlib import Path

import networkx
import numpy as np
import pytest
from cli import run_socsim
from exploring import run_scenario
from rich.segment import Segment

from socsim.plotting.scene import build_scene
from socsim.tui.charts import TerminalProfile
from socsim.tui.explorer.live.agent_card import render_agent_card
from socsim.tui.explorer.session.targets import load_target, prepare_preset
from socsim.tui.explorer.simulation.live_run import LiveRun
from socsim.tui.explorer.simulation.time_series import build_time_charts


def test_a_newcomer_sees_a_mega_platform_form_and_a_minority_fall_silent():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.wait_for_text("Mega-platform: both opinions")
        await driver.press("p")
        await driver.type_line("minority falls silent")
        await driver.wait_for_text("spiral · A minority")
        await driver.run_to_end()
        await driver.wait_for_text("Group 1 is silent and group 2 speaks")
        await driver.wait_until(lambda: driver.screen.count("△") > 5 * driver.screen.count("▲"))
        await driver.wait_for_text("No effect now")

    run_scenario(run_steps, "mega-platform")


def test_pause_step_run_on_restart_and_pin():
    async def run_steps(driver):
        await driver.run_to_end()
        first = driver.frame
        assert first.step == 40
        await driver.press("k", "space")
        await driver.wait_until(lambda: driver.frame.step > 5000)
        await driver.press("space", "r", "full_stop", "full_stop")
        await driver.wait_for_state("paused")
        np.testing.assert_array_equal(driver.frame.cells, first.cells[:3])
        await driver.wait_for_text("pinned")
        await driver.press("n", "space")
        await driver.wait_for_state("finished")
        assert driver.frame.start.seed != first.start.seed
        assert driver.session.simulation_controller.pinned is first

    run_scenario(run_steps, "platform", "steps=40")


def test_a_live_parameter_acts_on_the_run_and_others_restart_it():
    async def run_steps(driver):
        await driver.press("full_stop", "right", "shift+right")
        await driver.wait_for_state("paused")
        step = driver.frame.step
        assert (driver.frame.values["mu_plus"], driver.frame.marks) == (0.81, {step: "μ=0.81"})
        for name, text in (("platforms", "9"), ("agents", "7"), ("platforms", "1")):
            await driver.set_field(name, text)
            await driver.wait_until(lambda: driver.frame and driver.frame.values[name] == int(text))  # noqa: B023
            assert (driver.frame.step, driver.frame.marks, driver.frame.values["mu"]) == (0, {}, 0.81)
            await driver.press("full_stop")
            await driver.wait_for_text("step 1/")

    run_scenario(run_steps, "platform")


def test_a_burst_of_keys_is_processed_in_order():
    async def run_steps(driver):
        await driver.press(*"0.35", "backspace", "1", "enter", "9")
        await driver.wait_until(lambda: driver.session.config.overrides)
        assert driver.session.config.overrides == {"mu": 0.31}

    run_scenario(run_steps, "platform")


def test_of_many_platforms_the_busiest_are_drawn():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.wait_for_text("(top 12)")

    driver = run_scenario(
        run_steps, "platform", "platforms=100", "steps=30", "schedule=at 0 promote platform=77 by=1", size=(160, 40)
    )
    drawn = [layer.label for layer in build_time_charts(driver.frame, None, theory=False)[0].layers if layer.label]
    assert len(drawn) == 13
    assert "77" in drawn


def test_small_shares_get_a_tighter_axis_and_a_ramp_names_its_parameter():
    run = LiveRun(prepare_preset(load_target("platform", ["platforms=50", "schedule=from 5 to 9 mu=0.9"], seed=1))[1])
    run.advance(10, cpu_fraction=1)
    activity, opinion, *_ = build_time_charts(run.capture_frame(), None, theory=False)
    assert (activity.y.limits, opinion.y.limits) == ((0, 0.1), (-1, 1))
    assert run.capture_frame().marks == {5: "ramp μ", 9: "μ=0.9"}


def test_a_bad_value_is_explained_beside_its_field_and_changes_nothing():
    async def run_steps(driver):
        await driver.type_line("7")
        await driver.wait_for_text("mu must be a number from")
        assert "mu must be" in driver.screen.splitlines()[3]
        await driver.type_line("0,7")
        await driver.wait_for_text("decimal")
        await driver.set_field("alpha", "[/b]")
        await driver.wait_for_text("'[/b]'")
        assert driver.session.config.overrides == {}
        await driver.press("escape")
        await driver.wait_until(lambda: "[/b]" not in driver.screen)

    run_scenario(run_steps, "platform")


def test_an_export_has_every_step_and_its_sidecar_repeats_it_with_the_live_changes():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("left")  # a parameter change resumes a finished run
        await driver.wait_until(lambda: driver.frame.step > 1500)
        await driver.press("space", "a")
        await driver.type_line("close")
        await driver.wait_for_text("Which platform")
        await driver.type_line("2")
        await driver.wait_until(lambda: len(driver.frame.changes) == 2)
        await driver.press("full_stop")
        await driver.wait_for_state("paused")
        await driver.export("series", "my run")
        await driver.wait_for_text("Wrote my run.csv")

    frame = run_scenario(run_steps, "platform", "steps=30", "agents=20000").frame
    repeated = run_socsim("run", "my run.csv.json")
    assert repeated.out == Path("my run.csv").read_text()
    assert len(repeated.rows) == frame.step + 1
    assert float(repeated.rows[-1]["activity_2"]) == 0
    np.testing.assert_allclose(float(repeated.rows[-1]["reward"]), frame.get_series("reward")[-1], rtol=1e-8)


def test_overwriting_an_export_requires_confirmation():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.export("picture", "kept.svg")
        await driver.wait_for_text("kept.svg exists")
        await driver.press("enter")
        await driver.wait_until(lambda: "exists" not in driver.screen)
        assert Path("kept.svg").read_text() == "precious"
        await driver.export("picture", "kept.svg")
        await driver.wait_for_text("kept.svg exists")
        await driver.press("y")
        await driver.wait_for_text("Wrote kept.svg")

    Path("kept.svg").write_text("precious")
    run_scenario(run_steps, "platform", "steps=30")
    assert "<svg" in Path("kept.svg").read_text()


def test_a_user_network_is_configured_through_prompts_and_exported():
    async def run_steps(driver):
        await driver.press("space", "o")
        for question, answer in (
            ("or a network", "links"),
            ("Which table", "people"),
            ("Which attribute", "party"),
            ("in group 1", "right"),
            ("in group 2", "[/b]"),
        ):
            await driver.wait_for_text(question)
            await driver.type_line(answer)
        await driver.wait_for_text("4 people")
        assert (
            driver.session.config.overrides.items() >= {"group": "party", "group1": "right", "group2": "[/b]"}.items()
        )
        await driver.export("network", "out.graphml")
        await driver.wait_until(lambda: driver.app.exported_paths)
        driver.app.screen.form.select_field("group")
        await driver.press("enter")
        await driver.wait_for_text("2 labels: north, south")
        await driver.type_line("town")
        await driver.wait_for_text("5 people")

    Path("links.csv").write_text("source,target\na,b\nb,c\nc,d\nd,e\n")
    Path("people.csv").write_text("id,town,party\na,north,[/b]\nb,north,right\nc,south,right\nd,south,right\ne,south,x")
    run_scenario(run_steps, "silent-minority")
    assert sorted(map(sorted, networkx.read_graphml("out.graphml").edges)) == [["a", "b"], ["b", "c"], ["c", "d"]]


def test_a_change_at_an_earlier_step_branches_the_run_and_replaces_its_caption():
    async def run_steps(driver):
        await driver.run_to_end()
        old = driver.frame
        await driver.press("at")
        await driver.type_line("100")
        await driver.wait_for_text("step 100/")
        await driver.press("comma", "comma")
        await driver.wait_for_text("step 98/")
        assert "Five platforms" in driver.screen
        await driver.type_line("0.2")
        await driver.wait_for_text("Your changes to mega-platform: μ=0.2 at step 98")
        await driver.wait_for_text("faint lines: without μ=0.2 at step 98")
        np.testing.assert_array_equal(driver.session.simulation_controller.pinned.cells, old.cells)
        await driver.press("space")
        await driver.wait_for_state("finished")
        await driver.wait_for_text("━ echo chambers ━")
        await driver.press("left_square_bracket")
        await driver.wait_for_state("paused")
        assert driver.frame.states[0].name == "segregated" and 98 < driver.frame.step < 300
        await driver.click("▾")
        await driver.wait_for_text("step 98/")
        await driver.press("comma")
        await driver.wait_until(lambda: driver.session.values["mu"] == 0.75 and "Five platforms" in driver.screen)

    run_scenario(run_steps, "mega-platform", size=(120, 40))


def test_a_selected_agent_has_a_card_and_can_be_committed():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("H")
        await driver.type_line("7")
        await driver.wait_for_text("Person 7 ")
        await driver.wait_for_text("Hears")
        await driver.press("c")
        await driver.wait_for_text("whatever it costs")
        await driver.wait_until(lambda: driver.frame.step > 25)
        assert "at 25 commit agent=7" in driver.frame.experiment.settings["schedule"]
        await driver.press("space", "escape")
        await driver.wait_until(lambda: "Person 7" not in driver.screen and driver.app.screen.world.is_up_to_date)
        world = driver.app.screen.world
        x, y = world.scene.cells[3].tolist()
        await driver.pilot.click(world, offset=(x, y + world.size.height - world.scene.rows))
        assert driver.session.simulation_controller.selected_agent == world.scene.shown[3]
        await driver.press("z", "p")
        await driver.type_line("mega-platform")
        await driver.wait_for_text("opinion +1")  # the zoom was reset
        await driver.press("a")
        await driver.type_line("close")
        await driver.wait_for_text("platform 5")
        assert "platform 6" not in driver.screen

    run_scenario(run_steps, "spiral", "agents=60", "degree=6", "rewire_steps=5", "steps=20")


def test_the_mouse_reaches_fields_keys_and_the_palette():
    async def run_steps(driver):
        await driver.click("pause")
        await driver.wait_for_state("paused")
        await driver.click("Decisiveness")
        await driver.click("›")
        await driver.wait_until(lambda: driver.frame.values["beta"] == 8.5)
        await driver.click("●─")  # a click on the slider handle does not change the value
        await driver.click("socsim")
        await driver.type_line("single step")
        step = driver.frame.step
        await driver.wait_until(lambda: driver.frame.step >= max(step, 1))
        assert driver.session.config.overrides == {"beta": 8.5, "mu": 0.695}
        await driver.click("help")
        await driver.wait_for_text("Restart with the same seed")

    run_scenario(run_steps, "platform", "mu=0.695")


def test_overwriting_the_node_table_of_an_edge_list_requires_confirmation():
    async def run_steps(driver):
        await driver.press("space")
        await driver.export("network", "net.csv")
        await driver.wait_for_text("net.nodes.csv exists")
        assert Path("net.nodes.csv").read_text() == "precious"
        await driver.press("y")
        await driver.wait_for_text("Wrote net.csv and net.nodes.csv")

    Path("net.nodes.csv").write_text("precious")
    run_scenario(run_steps, "spiral", "agents=60", "degree=6")


@pytest.mark.parametrize("platforms", [12, 120])
def test_no_number_on_a_card_is_truncated(platforms):
    run = LiveRun(prepare_preset(load_target("platform", [f"platforms={platforms}"], seed=1))[1])
    run.selected_agent = 0
    run.advance(30, cpu_fraction=1)
    world = run.capture_frame().world
    for width, height in itertools.product(range(24, 70), (7, 30)):
        assert (
            max(map(Segment.get_line_length, render_agent_card(world, "", width, height, TerminalProfile()))) <= width
        )


def test_a_room_is_labelled_closed_until_it_reopens():
    run = LiveRun(
        prepare_preset(load_target("platform", ["schedule=at 1 close platform=2; at 3 open platform=2"], seed=1))[1]
    )
    states = []
    for _ in range(4):
        run.advance(1, cpu_fraction=1)
        states.append(build_scene(run.capture_frame().world, 52, 9).rooms[1].status_label)
    assert [state == "closed" for state in states] == [False, True, True, False]


def test_while_running_the_status_shows_the_step_of_the_displayed_charts(monkeypatch):
    async def run_steps(driver):
        tab = driver.app.screen
        await driver.wait_until(lambda: "Activity per platform" in driver.screen and tab.grid.displayed_source.step)
        monkeypatch.setattr(tab.grid, "draw_dirty_lines", lambda: None)
        chart_step = tab.grid.displayed_source.step
        await driver.wait_until(lambda: driver.frame.step > chart_step + 100)
        assert f"step {chart_step:,}/" in driver.screen

    run_scenario(run_steps, "platform", "steps=100000")

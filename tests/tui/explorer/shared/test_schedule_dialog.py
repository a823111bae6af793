import numpy as np
from exploring import run_scenario

import socsim

SETTINGS = ("platform", "agents=60", "steps=60", "schedule=at 30 close platform=2")


def list_event_texts(driver):
    return [event.text for event in driver.session.simulation_controller.get_plan().list_events()]


async def make_live_change(driver):
    """Set `mu` twice at step 10, and pause at step 40."""
    controller = driver.session.simulation_controller
    controller.seek_to(10)
    await driver.wait_for_state("paused")
    await driver.press("right", "right")
    await driver.wait_for_state("paused")
    controller.seek_to(40)
    await driver.wait_for_state("paused")


def test_an_added_event_keeps_the_live_changes_and_gives_the_run_of_the_whole_schedule():
    async def run_steps(driver):
        await make_live_change(driver)
        previous_frame = driver.frame
        await driver.press("C", "plus")
        await driver.type_line("at 20 beta=2")
        await driver.wait_until(lambda: 20 in driver.frame.marks)
        await driver.wait_for_state("paused")
        assert list_event_texts(driver) == ["at 10 mu=0.72", "at 20 beta=2", "at 30 close platform=2"]
        assert driver.session.simulation_controller.pinned is previous_frame

    frame = run_scenario(run_steps, *SETTINGS).frame
    schedule = "at 10 mu=0.72; at 20 beta=2; at 30 close platform=2"
    expected = socsim.start("platform", agents=60, steps=60, schedule=schedule, seed=frame.start.seed)
    expected.advance(40)
    np.testing.assert_array_equal(frame.cells[frame.row_index], expected.observe())


def test_changing_and_removing_events_can_be_undone_and_redone():
    async def run_steps(driver):
        await make_live_change(driver)
        original = driver.frame
        await driver.press("C", "enter")
        await driver.type_line("at 35 mu=0.9")
        await driver.wait_until(lambda: list_event_texts(driver) == ["at 30 close platform=2", "at 35 mu=0.9"])
        await driver.press("home", "delete")
        assert list_event_texts(driver) == ["at 35 mu=0.9"]
        await driver.press("escape")
        await driver.wait_until(lambda: len(driver.app.screen_stack) == 1)
        await driver.press("C", "u", "u")
        await driver.wait_for_state("paused")
        np.testing.assert_array_equal(driver.frame.cells[driver.frame.row_index], original.cells[original.row_index])
        await driver.press("U")
        assert list_event_texts(driver) == ["at 30 close platform=2", "at 35 mu=0.9"]

    run_scenario(run_steps, *SETTINGS)


def test_an_invalid_event_is_explained_and_changes_nothing():
    async def run_steps(driver):
        await driver.press("C", "plus")
        await driver.type_line("at 20 mu=7")
        await driver.wait_for_text("mu must be a number")
        assert list_event_texts(driver) == ["at 30 close platform=2"]

    run_scenario(run_steps, *SETTINGS)


def test_clearing_the_schedule_field_keeps_the_live_changes():
    async def run_steps(driver):
        await make_live_change(driver)
        driver.app.screen.form.select_field("schedule")
        await driver.press("delete")
        await driver.wait_for_state("paused")
        assert (driver.frame.step, driver.frame.marks) == (40, {10: "μ=0.72"})

    run_scenario(run_steps, *SETTINGS)


def test_the_example_event_sets_a_parameter_that_acts_at_its_step():
    async def run_steps(driver):
        await driver.press("C", "plus")
        await driver.wait_for_text("at 25 xi=")

    run_scenario(run_steps, "spiral", "agents=60", "rewire_steps=10", "steps=40", "tail=1")

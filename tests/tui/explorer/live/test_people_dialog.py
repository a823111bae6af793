import numpy as np
from exploring import run_scenario

SETTINGS = ("spiral", "agents=60", "n1=0.2", "rewire_steps=20", "steps=300", "xi=0.5")


def test_the_table_counts_the_silent_and_enter_selects_the_first_of_them():
    async def run_steps(driver):
        await driver.run_to_end()
        world = driver.frame.world
        silent = world.table["p"] < 0.5
        await driver.press("W")
        await driver.wait_for_text(f"group 1, {silent[world.group == 0].sum()} of {(world.group == 0).sum()}")
        await driver.press("enter")
        await driver.wait_for_text(f"Person {np.flatnonzero(silent)[0] + 1}")

    run_scenario(run_steps, *SETTINGS)


def test_sorting_a_column_twice_puts_its_largest_value_first():
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("W", "right", "right", "space", "space")
        await driver.wait_for_text("degree↓")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.frame.world.selected)
        degrees = driver.frame.world.table["degree"]
        assert degrees[driver.frame.world.selected.index] == degrees.max() > degrees.min()

    run_scenario(run_steps, *SETTINGS)

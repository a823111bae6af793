from pathlib import Path

import pytest
from exploring import run_scenario


@pytest.fixture
def network_path():
    """A network with long group labels, in which 4 of 12 agents have no links."""
    labels = ("conservatives", "progressives")
    nodes = [f'node [ id {index} label "blog{index}" group "{labels[index // 6]}" ]' for index in range(12)]
    edges = [f"edge [ source {index} target {index + 1} ]" for index in (0, 1, 2, 6, 7, 8)]
    path = Path("blogs.gml")
    path.write_text(f"graph [ {' '.join(nodes + edges)} ]")
    return path


def test_at_80_columns_the_legend_has_every_entry_and_the_schedule_names_the_agent(network_path):
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("escape")
        for text in ("★ committed", "× no links", "△▽ silent", "12 people"):
            await driver.wait_for_text(text)
        await driver.press("C")
        await driver.wait_for_text("commit agent=1 (blog")

    run_scenario(run_steps, "spiral", f"graph={network_path}", "steps=5", "schedule=at 1 commit agent=1", size=(80, 24))


def test_at_80_columns_both_compared_runs_have_the_whole_legend(network_path):
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("escape", "K")
        texts = ("★ committed", "× no links", "△▽ silent", "▲ group 1", "▼ group 2", "12 people")
        await driver.wait_until(lambda: all(driver.screen.count(text) == 2 for text in texts), timeout=20)

    run_scenario(run_steps, "spiral", f"graph={network_path}", "steps=5", "schedule=at 1 commit agent=1")


def test_at_80_columns_long_names_leave_room_for_the_probability_of_speaking(network_path):
    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("W")
        await driver.wait_for_text("state↑")
        assert "p" in next(line for line in driver.screen.splitlines() if "state↑" in line).split()

    network_path.write_text(network_path.read_text().replace("blog", "blog" * 8))
    run_scenario(run_steps, "spiral", f"graph={network_path}", "steps=5")

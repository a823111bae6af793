"""Snapshot and fuzz tests of the app. SOCSIM_SNAPSHOTS=update rewrites the snapshots."""

import os
import random
from pathlib import Path

import pytest
from exploring import run_scenario

from socsim.tui.charts import TerminalProfile

SNAPSHOTS = Path(__file__).parent / "snapshots"
KEYS = [
    *"RRBltsltsrnkamgeiowvzfbdxcupyj0159hhHZJYF",
    *("comma", "left_square_bracket", "right_square_bracket", "less_than_sign", "greater_than_sign", "at"),
    *["up", "down", "left", "right", "enter", "enter", "escape", "escape"] * 3,
    *("space", "tab", "plus", "minus", "full_stop", "colon", "question_mark", "delete", "end", "shift+left", "é"),
]


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
def test_the_main_screens(size, monkeypatch):
    monkeypatch.setattr("socsim.tui.explorer.workers.BURST_SECONDS", 1e6)  # no row is skipped on a slow machine

    async def check_snapshot(driver, name, text):
        await driver.wait_for_text(text)
        await driver.wait_until(lambda: not driver.session.activity and driver.app.screen_stack[0].grid.is_up_to_date)
        path = SNAPSHOTS / f"{name}-{size[0]}x{size[1]}.txt"
        driver.app.clear_messages()
        if os.environ.get("SOCSIM_SNAPSHOTS") == "update":
            await driver.pilot.pause(3)
            path.write_text(driver.screen, encoding="utf-8")
        await driver.wait_until(lambda: driver.screen == path.read_text(encoding="utf-8"), timeout=30)

    async def run_steps(driver):
        await driver.run_to_end()
        await driver.press("minus")
        await check_snapshot(driver, "live", "theory")
        await driver.press("t")
        await check_snapshot(driver, "theory", "What can last")
        await driver.press("s", "space")
        await check_snapshot(driver, "scan", "complete")
        await driver.press("question_mark")
        await check_snapshot(driver, "help", "Help")

    aligned = ("platforms=2", "silence=false", "learning=counterfactual", "mu=0.7", "steps=200")
    run_scenario(run_steps, "mega-platform", *aligned, size=size, terminal_profile=TerminalProfile("none"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("SOCSIM_MONKEYS", "2"))))
def test_random_keys_clicks_and_resizes_never_crash_or_hang(seed):
    async def run_steps(driver):
        for _ in range(20):
            await driver.press(*rng.choices(KEYS, k=rng.choice([1, 1, 6])))
            width, height = driver.app.size
            if (draw := rng.random()) < 0.15:
                await driver.pilot.resize_terminal(rng.choice([1, 9, 40, 80, 131]), rng.choice([1, 4, 24, 37]))
            elif draw < 0.3 and height > 1:  # the last line has the quit button
                await driver.pilot.click(offset=(rng.randrange(width), rng.randrange(height - 1)))
            if not driver.app.is_running or driver.app.return_code is not None:
                assert driver.app.return_code == 0  # quit through the command palette
                return
        await driver.pilot.resize_terminal(80, 24)
        while len(driver.app.screen_stack) > 1:
            await driver.press("escape")
        await driver.press("escape", "question_mark")
        await driver.wait_for_text("Help")
        assert driver.session.simulation_controller.status.state != "failed", (
            driver.session.simulation_controller.status.error_message
        )
        assert not [note for note in driver.app.message_history if "Error" in note]

    rng = random.Random(seed)
    terminal_profile = TerminalProfile(rng.choice(["full", "16", "none"]), background="#121212")
    run_scenario(
        run_steps, ("platform", "spiral", "expression-theory")[seed % 3], "steps=50", terminal_profile=terminal_profile
    )


def test_plain_text_of_the_first_tab_has_the_colour_of_the_theme():
    async def run_steps(driver):
        await driver.wait_for_text("Platforms")
        segments = (segment for strip in driver.app.screen._compositor.render_strips() for segment in strip)
        label = next(segment for segment in segments if "Platforms" in segment.text)
        assert label.style.color.get_truecolor().hex == driver.app.current_theme.foreground.lower()

    run_scenario(run_steps, "platform", "steps=5")

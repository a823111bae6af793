import pytest
from exploring import run_scenario


@pytest.mark.parametrize("tab_key", ["l", "s", "R"])
def test_a_long_message_is_truncated_and_covers_no_chart(tab_key):
    async def run_steps(driver):
        await driver.press(tab_key)
        driver.app.show_message("first " + "word " * 200)
        await driver.wait_for_text("… (i: more)\n")
        await driver.wait_for_text(" first word")
        tab = driver.app.screen
        assert tab.message_panel.region.height == 6
        assert tab.grid.region.area and not tab.grid.region.overlaps(tab.message_panel.region)

    run_scenario(run_steps, "platform", "steps=20")


def test_a_message_expires_only_after_the_dialog_above_it_has_closed(monkeypatch):
    monkeypatch.setattr("socsim.tui.explorer.shared.base_app.MIN_MESSAGE_SECONDS", 0)

    async def run_steps(driver):
        await driver.press("question_mark")
        await driver.wait_for_text("Keys to start with")
        driver.app.show_message("a")
        await driver.pilot.pause(0.2)
        assert "a" in [message.text for message in driver.app.active_messages]
        await driver.press("escape")
        await driver.wait_until(lambda: not driver.app.screen.message_panel.display)

    run_scenario(run_steps, "platform", "steps=20")

"""Drives the explorer in-process through Textual's pilot."""

import asyncio
import time

from textual import events

from socsim.tui.charts import TerminalProfile
from socsim.tui.explorer.app import Explorer
from socsim.tui.explorer.session.targets import choose_initial_tab, load_target, prepare_preset
from socsim.tui.explorer.shared.theme import DARK

DEFAULT_PROFILE = TerminalProfile(background=DARK.background)


class ExplorerDriver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.session = self.app.session

    @property
    def frame(self):
        return self.session.simulation_controller.status.frame

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()) + "\n"

    async def press(self, *keys):
        """Post all keys in one burst, as a slow connection does. `pilot.press` would block while a model runs."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else " " if key == "space" else None))
        await self.pilot.pause(0.01)

    async def type_line(self, text):
        await self.press(*("space" if letter == " " else letter for letter in text), "enter")

    async def wait_until(self, condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline and self.app.is_running, self.screen
            await asyncio.sleep(0.02)

    async def wait_for_text(self, text):
        await self.wait_until(lambda: text in self.screen)

    async def wait_for_state(self, state):
        controller = self.session.simulation_controller
        await self.wait_until(
            lambda: controller.is_synced and controller.status.state == state and not self.session.load_worker.busy
        )

    async def run_to_end(self):
        await self.press(*["plus"] * 14)
        await self.wait_for_state("finished")

    async def set_field(self, name, text):
        self.app.screen.form.select_field(name)
        await self.press("enter")
        await self.type_line(text)

    async def click(self, text):
        await self.wait_for_text(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.splitlines()) if text in line)
        await self.pilot.click(offset=(line.index(text), y))

    async def export(self, export_name, name):
        await self.press("e")
        await self.type_line(export_name)
        await self.wait_for_text("Export: ")
        await self.type_line(name)


def run_scenario(run_steps, target, *words, size=(80, 24), terminal_profile=DEFAULT_PROFILE):
    """Start the explorer and await `run_steps(driver)`."""

    async def main():
        preset = load_target(target, words)
        async with Explorer(*prepare_preset(preset), terminal_profile, choose_initial_tab(preset)).run_test(
            size=size
        ) as pilot:
            driver = ExplorerDriver(pilot)
            await driver.wait_until(lambda: driver.session.simulation_controller.status.state != "starting")
            await run_steps(driver)
        driver.session.wait(20)
        return driver

    return asyncio.run(main())

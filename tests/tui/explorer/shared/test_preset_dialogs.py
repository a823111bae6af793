from pathlib import Path

import numpy as np
import pytest
from exploring import run_scenario

from socsim.experiments.checks import check_scan
from socsim.experiments.presets import load_all_presets
from socsim.experiments.target import open_target
from socsim.modelling import initialisation
from socsim.models.registry import load_all_models
from socsim.tui.explorer.run_config import build_scan, extract_design
from socsim.tui.explorer.session.networks import is_network
from socsim.tui.explorer.session.targets import load_target, prepare_preset

PARTS = [f"{name}:{part}" for name, preset in load_all_presets().items() for part in preset.experiments]


@pytest.mark.parametrize("target", [*PARTS, *load_all_models()])
def test_every_preset_and_model_gives_a_run_and_a_scan(target):
    preset, config = prepare_preset(load_target(target))
    scan = build_scan(extract_design(preset, config), config)
    check_scan(scan)
    assert preset.experiment.settings.keys() <= scan.settings.keys()


def test_of_presets_opened_in_quick_succession_the_last_one_plays():
    async def run_steps(driver):
        for name in ("silent-minority", "echo-chambers", "two-camps", "mega-platform"):
            await driver.press("p")
            await driver.type_line(name)
            await driver.wait_until(lambda: len(driver.app.screen_stack) == 1)
        await driver.wait_for_text("One platform wins")
        await driver.run_to_end()
        assert driver.frame.start.overrides == open_target("mega-platform").experiment.settings

    run_scenario(run_steps, "platform")


def test_a_saved_preset_reproduces_the_run():
    async def run_steps(driver):
        await driver.press("full_stop", "left", "space")
        await driver.run_to_end()
        first = driver.frame
        await driver.press("w", *"Mine", "down", *"[/b]", "enter")
        await driver.wait_for_text("Saved the preset")
        await driver.press("p")
        await driver.type_line("mine")
        await driver.wait_for_text("platform · [/b]")
        await driver.run_to_end()
        assert driver.frame is not first
        np.testing.assert_array_equal(driver.frame.cells[-1], first.cells[-1])

    run_scenario(run_steps, "platform", "steps=200")


def test_escape_characters_in_a_preset_never_reach_the_screen():
    async def run_steps(driver):
        for keys in (["space"], ["i"], ["escape"], ["s"]):
            await driver.press(*keys)
            await driver.wait_for_text("owned")
            assert not {"\x1b", "\x07", "\x9b"} & set(driver.screen)

    text = r'"\u001b]0;owned\u0007 \u009b2J [/b]"'
    Path("odd.toml").write_text(f'model = "platform"\ntitle = {text}\nwatch = {text}')
    run_scenario(run_steps, "odd.toml")


def test_a_model_that_raises_is_reported_and_can_be_restarted(monkeypatch):
    async def run_steps(driver):
        await driver.run_to_end()
        with monkeypatch.context() as patch:
            patch.setattr(
                type(initialisation.start_simulation(driver.session.config.model)), "evolve", lambda self, steps: 1 / 0
            )
            await driver.press("r")
            await driver.wait_for_text("ZeroDivisionError")
        await driver.press("r")
        await driver.wait_for_state("finished")

    run_scenario(run_steps, "platform", "steps=20")


def test_a_table_of_opinions_opens_as_a_population_and_a_table_of_links_as_a_network():
    Path("survey.csv").write_text("opinion\n0.5\n-1\n")
    Path("links.csv").write_text("source,target\n1,2\n")
    assert prepare_preset(load_target("survey.csv", ["mu=0.2"]))[1].overrides == {"population": "survey.csv", "mu": 0.2}
    assert (is_network(Path("survey.csv")), is_network(Path("links.csv"))) == (False, True)


def test_a_survey_opens_with_its_options():
    Path("survey.csv").write_text("lr,pweight\n2,3\n8,1\n")
    preset = load_target("survey.csv", ["opinion_columns=lr=0:10", "share_column=pweight"])
    assert prepare_preset(preset)[1].values["n_plus"] == 0.25


def test_a_survey_that_needs_options_is_not_opened_as_a_network():
    Path("survey.csv").write_text("opinion\n1\n7\n")
    assert not is_network(Path("survey.csv"))


def test_the_form_opens_the_picker_for_a_survey():
    async def run_steps(driver):
        await driver.set_field("population", "survey.csv")
        await driver.wait_for_text("Type to search 2 columns")
        await driver.press("enter")
        await driver.wait_for_text("Use lr as")
        await driver.type_line("scale")
        await driver.wait_for_text("From −1 to +1")
        await driver.type_line("0:10")
        await driver.wait_for_text("pweight may hold weights")
        await driver.press("enter")
        await driver.wait_until(lambda: driver.session.config.overrides.get("opinion_columns") == "lr=0:10", timeout=30)

    Path("survey.csv").write_text("lr,pweight\n2,3\n8,1\n")
    run_scenario(run_steps, "platform", "steps=20")

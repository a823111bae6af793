import shutil
import stat
import sys
from pathlib import Path

import pytest
from exploring import run_scenario

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.models import registry
from socsim.requests import build_experiment, validate_scan
from socsim.state_directory import get_state_directory
from socsim.tui.explorer.session.last_setup import Setup, SetupStore


async def do_nothing(driver):
    pass


def get_setup_path():
    return get_state_directory() / "last-setup" / "setup.json"


def test_one_key_restores_the_run_its_live_changes_and_the_scan():
    async def change_values(driver):
        driver.session.simulation_controller.seek_to(20)
        await driver.wait_for_state("paused")
        await driver.set_field("mu", "0.25")
        driver.session.simulation_controller.seek_to(40)
        await driver.wait_until(lambda: driver.frame.step == 40)

    async def restore_setup(driver):
        await driver.press("B")
        await driver.wait_until(lambda: driver.session.config.model.name == "platform")
        await driver.wait_for_state("paused")

    first = run_scenario(change_values, "platform", "agents=30", "beta=4,8", "steps=100000")
    second = run_scenario(restore_setup, "expression-theory")
    assert (second.frame.step, second.frame.values["mu"]) == (40, 0.25)
    assert second.session.run.settings["schedule"] == "at 20 mu=0.25"
    assert second.session.run.seed == first.session.run.seed
    assert second.session.design.settings == first.session.design.settings


def test_a_fit_to_shares_is_restored_with_its_initial_state():
    async def configure_fit(driver):
        options = {"study": "fit", "study_options": {"shares": "shares.csv", "sd": 0.01}}
        driver.session.design = validate_scan("platform", {"alpha": "0:1"}, **options)

    async def restore_setup(driver):
        await driver.press("B")
        await driver.wait_until(lambda: driver.session.design.study, timeout=60)

    Path("shares.csv").write_text("step,North,South\n0,60,40\n5,58,42\n10,55,45\n")
    saved = run_scenario(configure_fit, "platform", "agents=30").session.scan
    restored = run_scenario(restore_setup, "expression-theory").session.scan
    assert validate_scan(restored).settings == saved.settings


def test_the_scan_keeps_its_own_phase_lengths():
    run, scan = (build_experiment("platform", {"agents": 30, "steps": steps}) for steps in (100, 2000))
    assert Setup(run, 0, scan).extract_design().settings == {"steps": 2000}


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_only_the_user_can_read_the_setup():
    run_scenario(do_nothing, "platform", "agents=30")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (get_setup_path(), get_setup_path().parent)] == [0o600, 0o700]


def test_an_untouched_default_start_keeps_the_stored_setup():
    run_scenario(do_nothing, "platform", "agents=30")
    stored = get_setup_path().read_bytes()
    run_scenario(do_nothing, "mega-platform")
    assert get_setup_path().read_bytes() == stored


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"format": 3, "run": 1}', b'{"format": 99}'])
def test_a_damaged_setup_gives_a_message(content):
    get_setup_path().parent.mkdir(parents=True)
    get_setup_path().write_bytes(content)
    with pytest.raises(InputError, match="set-up"):
        SetupStore().load_previous()


def test_a_change_after_the_last_step_shows_in_the_restored_form():
    async def change_value(driver):
        await driver.run_to_end()
        await driver.set_field("mu", "0.25")
        await driver.wait_until(lambda: driver.frame.changes)

    async def restore_setup(driver):
        await driver.press("B")
        await driver.wait_until(lambda: driver.session.values["mu"] == 0.25)

    run_scenario(change_value, "platform", "agents=30", "steps=20")
    assert run_scenario(restore_setup, "platform", "agents=30").frame.step == 21


def test_restoring_loads_the_model_file_from_another_directory(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[4] / "examples" / "conformity.py", "model.py")
    with monkeypatch.context() as patch:
        for name in ("_registered_models", "_model_files", "_loaded_sources"):
            patch.setattr(registry, name, dict(getattr(registry, name)))
        experiment = Experiment(registry.load_model_file("model.py")[0])
        SetupStore().save(Setup(experiment, 0, experiment))
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    assert SetupStore().load_previous().run.model.name == "conformity"

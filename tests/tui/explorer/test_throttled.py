from exploring import run_scenario


def test_a_key_postpones_the_routine_redraws_of_a_running_model(monkeypatch):
    monkeypatch.setattr("socsim.tui.explorer.widgets.throttled._KEY_PRIORITY_SECONDS", 1e6)

    async def run_steps(driver):
        view = driver.app.screen.world
        await driver.wait_until(lambda: view.scene is not None and driver.frame.step > 3)
        await driver.press("down")
        scene, step = view.scene, driver.frame.step
        await driver.wait_until(lambda: driver.frame.step > step + 200)
        assert view.scene is scene
        await driver.press("space")  # a paused run is drawn at once
        await driver.wait_until(lambda: view.scene is not scene)

    run_scenario(run_steps, "platform", "agents=50", "steps=100000")

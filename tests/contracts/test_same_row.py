"""A seed gives the same row however the run is driven. Every test runs on every row of `conftest.CASES`."""

import copy
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import socsim
from socsim.experiments.runs import start_run
from socsim.modelling.simulation import Simulation
from socsim.models.registry import get_built_in_models
from socsim.requests import build_experiment
from socsim.scans.batches import run_batch
from socsim.scans.replay import build_run_experiment
from socsim.scans.scan import Scan
from socsim.scans.worker import BatchRunner, RunPaused, WorkerControl

SEED = 42
LEVELS = [0.2, 0.4]


def start_simulation(case):
    return socsim.start(case.model, seed=SEED, **case.values)


def record_all_steps(case):
    simulation = start_simulation(case)
    return simulation.record(simulation.length)


def run_scan(case, **options):
    return socsim.scan(case.model, **case.values | options, seed=SEED, workers=1)


def get_last_numeric_column(case):
    """In `spiral`, a condition on this column is checked only once the network has formed."""
    return [column.name for column in start_simulation(case).columns if not column.categories][-1]


def reaches_equilibrium(case):
    return case.model.vector_field or (case.model.is_node_theory and not case.values.get("keep_rewiring"))


def assert_same_cells(result, expected):
    assert_equal({name: result.cells[name] for name in expected.names}, dict(expected.cells))


def test_every_built_in_model_has_a_case(covered_model_names):
    assert set(get_built_in_models()) <= covered_model_names


@pytest.mark.parametrize("chunk_size", [1, 3])
def test_scan_row_is_independent_of_the_chunk_size(case, chunk_size, monkeypatch):
    expected = start_simulation(case).finish()
    monkeypatch.setattr(Simulation, "chunk_steps", chunk_size)
    assert_array_equal(start_simulation(case).finish(), expected)


def test_time_series_is_independent_of_the_chunk_size(case, monkeypatch):
    expected = record_all_steps(case)
    monkeypatch.setattr(Simulation, "chunk_steps", 3)
    assert_array_equal(record_all_steps(case), expected)


@pytest.mark.parametrize("interval", [3, 13])
def test_time_series_is_independent_of_the_recording_interval(case, interval):
    expected = record_all_steps(case)[interval - 1 :: interval]
    assert_array_equal(start_simulation(case).record(len(expected), interval), expected)


def test_scan_with_every_gives_the_time_series_of_its_seed(case):
    paths = run_scan(case, every=13)
    series = socsim.run(case.model, **case.values, seed=int(paths["seed"][0]), every=13)
    for name in series.names:
        assert_allclose(paths.cells[name], series.cells[name], rtol=1e-8, err_msg=name)


def test_stepping_and_inspecting_gives_the_recorded_rows(case):
    simulation = start_simulation(case)
    for expected in record_all_steps(case)[3::4]:
        simulation.advance(4)
        simulation.agents()
        simulation.mean_field()
        assert_array_equal(simulation.observe(), expected)


def restore_checkpoint(case, simulation):
    restored = start_simulation(case)
    restored.restore(copy.deepcopy(simulation.save()))
    return restored


def copy_simulation(case, simulation):
    return copy.deepcopy(simulation)


@pytest.mark.parametrize("duplicate", [restore_checkpoint, copy_simulation])
def test_duplicate_continues_the_time_series(case, duplicate):
    simulation = start_simulation(case)
    for expected in np.split(record_all_steps(case), [6, 12, 19, 36]):
        assert_array_equal(simulation.record(len(expected)), expected)
        original, simulation = simulation, duplicate(case, simulation)
        assert_equal((simulation.observe(), dict(simulation.agents())), (original.observe(), dict(original.agents())))


@pytest.mark.parametrize("design", ["hysteresis", "censored", "stopped"])
def test_run_restored_at_every_chunk_gives_the_same_row(case, design, monkeypatch):
    values, options = case.values, {"stop_when": "step < 0" if design == "censored" else "step > 25"}
    if design == "hysteresis":
        values, options = values | {case.live_parameter: LEVELS}, {"hysteresis": case.live_parameter}
    experiment = build_experiment(case.model, values, seed=SEED, **options)
    plan = Scan(experiment).plan
    task = plan.build_run(0, *plan.locate_run(0))
    [expected], _ = BatchRunner.from_experiment(experiment).execute_batch([task], 1, WorkerControl())
    assert isinstance(expected, list), expected

    monkeypatch.setattr(Simulation, "chunk_steps", 7)
    is_due = itertools.cycle([False, True])
    monkeypatch.setattr("socsim.results.checkpoints.CheckpointTimer.is_due", lambda timer, seconds: next(is_due))
    runner, pause_count = BatchRunner.from_experiment(experiment, saves_checkpoints=True), 0
    while isinstance(outcome := runner.execute_batch([task], 1, WorkerControl())[0][0], RunPaused):
        assert not any(array.dtype.hasobject for array in outcome.state.values())
        task, pause_count = task._replace(checkpoint=outcome.state), pause_count + 1
        assert pause_count < 1000
    assert pause_count >= 2
    assert_array_equal(outcome, expected)


@pytest.mark.parametrize("steps", [0, 1, 40])
def test_batch_gives_the_rows_of_single_runs(case, steps, monkeypatch):
    values = {name: value for name, value in case.values.items() if name != "schedule" or steps == 40}
    case = case._replace(values=values | {case.model.phases[-1]: steps})
    design, batched_rows = {case.live_parameter: LEVELS if steps else LEVELS[0], "replicates": 2}, []
    expected = run_scan(case, **design)

    def record_batch(*arguments):
        batched_rows.extend(rows := run_batch(*arguments))
        return rows

    monkeypatch.setattr("socsim.scans.batches._MIN_RUN_COUNT", 1)
    monkeypatch.setattr("socsim.scans.worker.run_batch", record_batch)
    assert_same_cells(run_scan(case, **design), expected)
    if (
        steps
        and case.model.batching
        and np.isfinite(case.model.batching.estimate_seconds(start_simulation(case).values))
    ):
        assert len(batched_rows) == len(expected)


def test_run_rebuilt_from_a_stored_row_gives_that_row(case):
    run_scan(case, **{case.live_parameter: LEVELS}, output="runs.csv")
    result = socsim.load("runs.csv")
    simulation = start_run(build_run_experiment(result, 1))
    expected = [result.cells[column.name][1] for column in case.model.get_scan_columns(simulation.values)]
    assert_allclose(simulation.finish(), expected, rtol=1e-8)  # a file has nine digits


def test_stopped_row_is_the_mean_of_its_replay(case):
    result = run_scan(case, stop_when="step > 25")
    replay, tail = socsim.replay(result, 0), case.values.get("tail", 1)
    assert replay["step"][-1] == 25 + tail
    for name in set(replay.observables) & set(result.observables) - set(replay.words):
        expected = np.ma.masked_invalid(replay.cells[name][-tail:]).mean()
        assert_allclose(result.cells[name][0], np.ma.filled(expected, np.nan), rtol=1e-7, atol=1e-8, err_msg=name)


def test_complete_row_is_the_end_of_its_replay(case):
    if reaches_equilibrium(case):
        pytest.skip("The row is the state at rest, which the time series only approaches.")
    result = run_scan(case, **{"tail": 1} if "tail" in case.values else {})
    replay = socsim.replay(result, 0)
    for name in set(replay.observables) & set(result.observables):
        assert_allclose(result.cells[name], replay.cells[name][-1:], rtol=1e-8, atol=1e-15, err_msg=name)


def test_stopped_row_has_every_numeric_column_of_a_complete_row(case):
    complete, stopped = run_scan(case), run_scan(case, stop_when="step > 25")
    assert set(complete.non_missing_columns) - set(complete.words) <= set(stopped.non_missing_columns)


@pytest.mark.parametrize("condition", ["step < 0", "{column} > 1e9"])
def test_condition_that_never_holds_changes_no_cell(case, condition):
    result = run_scan(case, stop_when=condition.format(column=get_last_numeric_column(case)))
    assert not result["stopped"].any()
    assert_same_cells(result, run_scan(case))


def test_condition_on_settled_that_never_holds_changes_no_cell_or_is_refused(case):
    case = case._replace(values=case.values | {case.model.phases[-1]: 450})
    expected = run_scan(case)
    if reaches_equilibrium(case) or "settled" not in expected:
        with pytest.raises(socsim.InputError, match="settled"):
            run_scan(case, stop_when="settled and not settled")
    else:
        assert_same_cells(run_scan(case, stop_when="settled and not settled"), expected)

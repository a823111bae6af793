"""`scan --every`: its rows, resuming, and the reading of unfinished files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import socsim
from socsim.errors import InputError
from socsim.experiments.command import format_command_line
from socsim.requests import prepare_scan
from socsim.results.loading import open_result
from socsim.scans.estimate import estimate_cost

VALUES = {"agents": 20, "platforms": 2, "steps": 25, "mu": [0.3, 0.8]}
OPTIONS = {"every": 10, "seed": 1, "workers": 1}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan_paths(**arguments):
    return socsim.scan("platform", **VALUES | OPTIONS | arguments)


def test_each_run_has_its_first_and_last_step_and_the_seed_of_a_plain_scan():
    paths, plain = scan_paths(replicates=2), scan_paths(replicates=2, every=None)
    assert paths["step"].tolist() == [0, 10, 20, 25] * 4
    assert_array_equal(paths["seed"], plain["seed"].repeat(4))


@pytest.mark.parametrize("values", [{}, {"steps": [0, 35, 10]}, {"steps": "5~60"}, {"platforms": [2, 3]}])
def test_extended_scan_has_the_rows_of_an_uninterrupted_one(values):
    scan_paths(**values, output="extended.csv")
    extended = scan_paths(**values, replicates=3, output="extended.csv")
    scan_paths(**values, replicates=3, output="whole.csv")
    assert extended.complete
    assert Path("extended.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_wider_grid_adds_only_the_new_runs():
    scan_paths(output="paths.csv")
    wider = scan_paths(steps=[25, 5], output="paths.csv")
    assert wider.complete
    assert wider["step"].tolist() == [0, 10, 20, 25] * 2 + [0, 5] * 2


def test_sidecar_and_command_repeat_the_scan():
    first = scan_paths(output="first.csv")
    socsim.scan("first.csv.json", output="second.csv", workers=1)
    assert Path("first.csv").read_bytes() == Path("second.csv").read_bytes()
    assert "--every 10" in format_command_line(first.experiment, "scan")


def test_recording_interval_of_a_run_preset_does_not_apply_to_its_scan():
    Path("run.toml").write_text('model = "platform"\nevery = 5\n[values]\nsteps = 20\nagents = 20\n')
    assert socsim.scan("run.toml", replicates=2).kind == "scan"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"every": 0}, "every must be"),
        ({"stop_when": "regime == mega"}, "cannot be combined with --stop-when"),
        ({"hysteresis": "mu"}, "cannot be combined with --hysteresis"),
        ({"every": 1, "steps": 10**6}, "Use --every 10 or more"),
        ({"every": 5, "output": "paths.csv"}, "it has --every 10, and this has --every 5"),
        ({"every": None, "output": "paths.csv"}, "this has no --every"),
    ],
)
def test_conflicting_request_is_refused(arguments, message):
    scan_paths(output="paths.csv")
    with pytest.raises(InputError, match=message):
        scan_paths(**arguments)


@pytest.mark.parametrize("streams_paths", [False, True])
def test_file_cut_within_a_run_opens_without_that_run(streams_paths):
    scan_paths(output="paths.csv")
    Path("paths.csv").write_text("".join(Path("paths.csv").read_text().splitlines(keepends=True)[:-2]))
    result = open_result("paths.csv", streams_paths=streams_paths)
    assert not result.complete
    assert set(result["mu"]) == {0.3}


def test_run_restored_from_any_chunk_has_the_same_rows():
    scan = prepare_scan("platform", VALUES | {"schedule": "at 7 beta=3; at 20 beta=9"}, **OPTIONS)
    run, checkpoints = next(scan.plan.iter_runs(0)), []
    original = scan.runner.start_run(run.legs[0], run.seed)
    original.simulation.on_chunk = lambda: checkpoints.append(pickle.dumps(original.save()))
    expected = original.compute_rows()
    assert len(checkpoints) >= 3
    for checkpoint in checkpoints:
        restored = scan.runner.start_run(run.legs[0], run.seed)
        restored.restore(pickle.loads(checkpoint))
        assert_array_equal(restored.compute_rows(), expected)


def test_dry_run_estimates_the_file_size():
    cost = estimate_cost(prepare_scan("platform", VALUES, replicates=5, **OPTIONS))
    paths = scan_paths(replicates=5, output="paths.csv")
    assert cost.rows == len(paths)
    assert cost.bytes == pytest.approx(Path("paths.csv").stat().st_size, rel=0.1)


def test_replay_ends_at_the_step_of_its_row():
    paths = scan_paths()
    replayed = socsim.replay(paths, 6)
    assert replayed["step"][-1] == 20
    assert np.isclose(replayed["reward"][-1], paths["reward"][6])

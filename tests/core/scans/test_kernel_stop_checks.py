"""Kernels that check a stop condition, and batches, give the rows of the general path, which reads the time series."""

import numpy as np
import pytest
from numpy.testing import assert_equal

import socsim
from socsim.modelling.simulation import Simulation
from socsim.models.network.kernel_backend import KernelNetworkBackend
from socsim.models.platform import plain as platform_rules
from socsim.models.platform.kernel_backends import KernelBackend
from socsim.models.spiral import plain as spiral_rules
from socsim.scans.batches import run_batch

PLATFORM = {"agents": 30, "steps": 300, "tail": 6, "mu": [0.3, 0.8], "replicates": 6, "seed": 1, "workers": 1}
ALIGNED = {"platforms": 2, "silence": False, "learning": "counterfactual", "beta": 2}
EVENTS = "at 9 promote platform=2 group=plus; from 10 to 90 beta=3; at 20 for 9 mu=0.5; at 50 close platform=1"
CASES = [
    ({}, "top_share > 0.6"),
    ({"tail": 1}, "regime == segregated and step >= 30"),
    ({"tail": 140}, "-silent > -0.05 or not segregation <= 0.8"),
    ({"platforms": 2, "beta": 3}, "abs(dq_plus - dq_minus) * 2 > 0.3 + 1 / step"),
    ({"platforms": 7}, "not +opinion_1 != 1 or opinion_2 < -0.5"),
    ({"schedule": EVENTS}, "top_share > 0.5"),
    (ALIGNED, "activity_1 > 0.5"),
    (ALIGNED | {"schedule": EVENTS}, "activity_2 > 0.6 and step > 47"),
]


def scan_in_batches(monkeypatch, **arguments):
    batched_rows = []

    def record_batch(*batch_arguments):
        batched_rows.extend(rows := run_batch(*batch_arguments))
        return rows

    monkeypatch.setattr("socsim.scans.batches._MIN_RUN_COUNT", 1)
    monkeypatch.setattr("socsim.scans.worker.run_batch", record_batch)
    result = socsim.scan("platform", **arguments)
    assert len(batched_rows) == len(result)
    return result


@pytest.mark.parametrize(("values", "stop_when"), CASES)
def test_platform_stops_as_its_time_series_says(values, stop_when, monkeypatch):
    result = socsim.scan("platform", **PLATFORM | values, stop_when=stop_when)
    monkeypatch.setattr(KernelBackend, "attach_monitor", lambda *arguments: False)
    monkeypatch.setattr(Simulation, "supports_row_checker", False)
    expected = socsim.scan("platform", **PLATFORM | values, stop_when=stop_when)
    assert len(np.unique(expected["stop_step"])) > 1
    assert_equal(dict(result.cells), dict(expected.cells))


@pytest.mark.parametrize("stop_when", ["t11 > 0.6", "structure == homophilic and max_degree > 11"])
def test_network_stops_as_its_time_series_says(stop_when, monkeypatch):
    arguments = {"agents": 60, "degree": 6, "rewire_steps": 40, "replicates": 8, "seed": 1, "stop_when": stop_when}
    result = socsim.scan("network", **arguments)
    monkeypatch.setattr(KernelNetworkBackend, "attach_monitor", lambda *arguments: False)
    monkeypatch.setattr(Simulation, "supports_row_checker", False)
    expected = socsim.scan("network", **arguments)
    assert len(np.unique(expected["stop_step"])) > 1
    assert_equal(dict(result.cells), dict(expected.cells))


@pytest.mark.parametrize(("values", "stop_when"), CASES)
def test_batch_stops_as_single_runs_do(values, stop_when, monkeypatch):
    expected = socsim.scan("platform", **PLATFORM | values, stop_when=stop_when)
    result = scan_in_batches(monkeypatch, **PLATFORM | values, stop_when=stop_when)
    assert_equal(dict(result.cells), dict(expected.cells))


@pytest.mark.parametrize(
    "variant", [{}, ALIGNED, {"mu_spread": 0.4, "start": "mega"}], ids=["plain", "aligned", "spread"]
)
@pytest.mark.parametrize(
    "design",
    [
        {"schedule": EVENTS},
        {"schedule": "from 0 to 400 mu_plus=0.9; at 297 close platform=2"},
        {"schedule": "at 5 for 20 mu_minus=0; at @when promote by=@lift", "when": [0, 70], "lift": [0, 9]},
        {"schedule": "at 3 appeal by=-0.2 group=minus; at 3 curate platform=2; at 100 mu=0.6", "agents": [17, 40]},
    ],
)
def test_batch_follows_a_schedule_as_single_runs_do(variant, design, monkeypatch):
    arguments = PLATFORM | {"replicates": 2} | variant | design
    expected = socsim.scan("platform", **arguments)
    assert_equal(dict(scan_in_batches(monkeypatch, **arguments).cells), dict(expected.cells))


@pytest.mark.parametrize(
    "design", [{"split": "random", "agents": [24, 50]}, {"start": "segregated", "schedule": EVENTS}]
)
def test_batch_draws_a_population_as_single_runs_do(design, tmp_path, monkeypatch):
    (tmp_path / "kinds.csv").write_text("opinion,share\n0.8,0.6\n0,0.38\n-1,0.02\n")
    arguments = PLATFORM | {"population": tmp_path / "kinds.csv", "split": "exact"} | design
    expected = socsim.scan("platform", **arguments)
    assert_equal(dict(scan_in_batches(monkeypatch, **arguments).cells), dict(expected.cells))


SPIRAL = {"agents": 40, "degree": 6, "rewire_steps": 60, "steps": 200, "alpha": [0.01, 0.2], "tail": 10}
UNCOMPILED_CHECKS = {
    "spiral": ("spiral", SPIRAL, "p1 > 1"),
    "spiral-clustering": ("spiral", SPIRAL | {"c": 0.1}, "clustering1 > 1"),
    "spiral-keep-rewiring": ("spiral", SPIRAL | {"keep_rewiring": True}, "t11 > 1"),
    "spiral-rules": (spiral_rules.MODEL, SPIRAL, "p1 > 1"),
    "platform-rules": (platform_rules.MODEL, {"agents": 30, "steps": [100, 600], "tail": 6}, "top_share > 1"),
    "network": ("network", {"agents": 60, "degree": 6, "c": 0.1, "rewire_steps": [10, 200]}, "exposure1 > 1"),
}


@pytest.mark.parametrize("name", UNCOMPILED_CHECKS)
def test_censored_run_is_simulated_once_and_keeps_its_convergence_test(name, monkeypatch):
    model, values, stop_when = UNCOMPILED_CHECKS[name]
    expected = socsim.scan(model, **values, replicates=6, seed=1, workers=1)
    assert set(expected["settled"]) == {False, True}
    monkeypatch.delattr("socsim.scans.stopping.StoppableRun._restart")
    result = socsim.scan(model, **values, replicates=6, seed=1, workers=1, stop_when=stop_when)
    assert_equal({column: result.cells[column] for column in expected.names}, dict(expected.cells))

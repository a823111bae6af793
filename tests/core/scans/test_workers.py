import io
import threading
from dataclasses import replace

import pytest
from toy_scans import RELAY, Relay

from socsim.experiments.experiment import Experiment
from socsim.experiments.overrides import apply_options, apply_settings
from socsim.experiments.target import load_target_experiment
from socsim.scans import dispatch, pools
from socsim.scans.batches import run_batch
from socsim.scans.estimate import _compute_reused_network_fraction, estimate_cost
from socsim.scans.scan import Scan


def build_relay_experiment(replicates=1, simulation=Relay, **values):
    experiment = apply_settings(Experiment(replace(RELAY, simulation=simulation)), values)
    return apply_options(experiment, replicates=replicates, seed=1)


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(pools, "get_usable_core_count", lambda: 4)


@pytest.mark.parametrize("workers", [1, 3])
def test_scan_uses_the_requested_thread_count(four_cores, workers):
    threads = set()

    def create_simulation(*arguments):
        threads.add(threading.get_ident())
        return Relay(*arguments)

    Scan(build_relay_experiment(6, create_simulation, nap=0.03), workers=workers).run()
    assert len(threads) == workers


def test_worker_count_is_limited_by_memory(four_cores, monkeypatch):
    monkeypatch.setattr(
        pools.psutil, "virtual_memory", lambda: type("Memory", (), {"available": 10**8, "total": 2**40})
    )
    assert [Scan(build_relay_experiment(size=size)).workers for size in ("1,1e6", "1,3e7", "1,2e8")] == [4, 2, 1]


def test_progress_callback_receives_every_row_once_in_order():
    reports, text = [], io.StringIO()
    final_progress = Scan(build_relay_experiment(400, x="0:1:0.1"), text).run(reports.append)
    seeds = [str(row.seed) for report in reports for row in report.rows]
    assert seeds == [line.split(",")[11] for line in text.getvalue().splitlines()[1:]]
    assert (final_progress.done, final_progress.complete, reports[-1].reached) == (4400, True, 4400)


def test_stopping_abandons_a_run_midway_and_keeps_those_that_finished():
    stop = threading.Event()
    scan = Scan(build_relay_experiment(steps="1,1000000000", nap=0.001), workers=1)
    final_progress = scan.run(lambda progress: progress.done and stop.set(), stop)
    assert (final_progress.done, final_progress.failed, final_progress.complete) == (1, 0, False)


def test_slow_runs_after_fast_ones_use_several_threads(four_cores):
    slow = set()

    def create_simulation(model, values, seed):
        slow.update([threading.get_ident()] if values["z"] > 0.98 else [])
        return Relay(model, {**values, "nap": 0.05 * (values["z"] > 0.98)}, seed)

    assert Scan(build_relay_experiment(1, create_simulation, z="0:1:0.001")).run().done == 1001
    assert len(slow) > 1


def test_pending_runs_are_bounded_behind_a_slow_run(four_cores, monkeypatch):
    monkeypatch.setattr(dispatch, "_MAX_PENDING_ROWS", 100)
    started, unblocked, ticks = [], threading.Event(), []

    def create_simulation(model, values, seed):
        started.append(seed)
        assert values["z"] or unblocked.wait(30)
        return Relay(model, values, seed)

    def on_progress(progress):
        ticks.append(len(started))
        if len(ticks) == 4:
            unblocked.set()

    assert Scan(build_relay_experiment(1, create_simulation, z="0:1:0.001")).run(on_progress).complete
    assert ticks[3] < 120


@pytest.mark.parametrize(
    "words",
    [
        "mu=0.2,0.7 agents=7,40 platforms=2,5 steps=30 start=zero,mega",
        "learning=experienced,counterfactual silence=true,false beta=0,inf mu=0~1 size_bonus=0,0.2 steps=25",
        "mu=0.3,0.8 mu_spread=0,0.1 agents=30,40 mu_plus=0.5 n_plus=0,0.4 steps=20",
    ],
)
def test_short_runs_give_the_same_bytes_in_compiled_batches_as_one_by_one(words, monkeypatch):
    experiment = apply_options(load_target_experiment("platform", words.split()), replicates=13, seed=4)
    calls, batched, unbatched = [], io.StringIO(), io.StringIO()
    monkeypatch.setattr("socsim.scans.worker.run_batch", lambda *given: calls.append(run_batch(*given)) or calls[-1])
    Scan(experiment, batched).run()
    Scan(replace(experiment, model=replace(experiment.model, batching=None)), unbatched).run()
    assert max(map(len, calls)) > 1
    assert batched.getvalue() == unbatched.getvalue()


@pytest.mark.parametrize(
    ("words", "batched"),
    [(["steps=10,1000000"], True), (["steps=1000000"], False), (["steps=10", "schedule=at 5 again"], False)],
)
def test_only_a_scan_with_runs_that_fit_a_batch_tries_batches(words, batched):
    scan = Scan(apply_options(load_target_experiment("platform", words), replicates=200))
    assert (scan.runner.varying is not None) == batched


def test_extra_parameters_get_a_column_only_if_they_are_set():
    assert {"size_bonus", "population"}.isdisjoint(Scan(load_target_experiment("platform")).header)
    assert "size_bonus" in Scan(load_target_experiment("platform", ["size_bonus=0"])).header


def test_an_estimate_has_the_size_of_the_file():
    text, experiment = io.StringIO(), build_relay_experiment(50, x="0:1:0.01")
    Scan(experiment, text).run()
    assert estimate_cost(Scan(experiment)).bytes == pytest.approx(len(text.getvalue()), rel=0.03)


def test_estimate_times_batched_runs_in_batches(monkeypatch):
    monkeypatch.delattr("socsim.scans.estimate._run_trial")
    monkeypatch.setattr("socsim.scans.estimate._TRIAL_SECONDS", 0)
    text, experiment = io.StringIO(), load_target_experiment("platform", ["agents=20", "steps=20", "mu=0:1:0.005"])
    Scan(experiment, text).run()
    assert estimate_cost(Scan(experiment)).bytes == pytest.approx(len(text.getvalue()), rel=0.1)


@pytest.mark.parametrize(("axis", "paired", "expected"), [("xi", True, 0.75), ("xi", False, 0), ("c", True, 0)])
def test_estimate_counts_the_runs_that_reuse_a_network(axis, paired, expected):
    experiment = replace(load_target_experiment("spiral", [f"{axis}=0.1:0.4:0.1"]), paired=paired, replicates=3)
    assert _compute_reused_network_fraction(Scan(experiment)) == expected


def test_estimate_extrapolates_a_long_run(monkeypatch):
    clock = [0.0]

    class Clocked(Relay):
        step_seconds = 1.0

        def evolve(self, steps):
            clock[0] += 0.01 * steps

    monkeypatch.setattr("socsim.scans.estimate.time", type("Time", (), {"perf_counter": lambda: clock[0]}))
    cost = estimate_cost(Scan(build_relay_experiment(10, Clocked, steps=10**6), workers=1))
    assert cost.seconds == pytest.approx(10 * 10**6 * 0.01)
    assert clock[0] < 3

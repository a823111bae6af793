import threading
from types import SimpleNamespace

import pytest

from socsim.errors import InputError
from socsim.tui.explorer.workers import CpuBudget, LatestTaskWorker

TIMEOUT = 30


def test_a_new_task_replaces_the_pending_one_but_not_the_running_one():
    worker, results = LatestTaskWorker(), []
    started, released = threading.Event(), threading.Event()

    def wait_for_release():
        started.set()
        released.wait(TIMEOUT)
        return "running"

    worker.submit(wait_for_release, results.append, results.append)
    started.wait(TIMEOUT)
    worker.submit(lambda: "replaced", results.append, results.append)
    worker.submit(lambda: "latest", results.append, results.append)
    released.set()
    worker.wait(TIMEOUT)
    assert results == ["running", "latest"]


def test_an_exception_goes_to_the_error_callback():
    def raise_error():
        raise InputError("mu is invalid.")

    worker, errors = LatestTaskWorker(), []
    worker.submit(raise_error, None, errors.append)
    worker.wait(TIMEOUT)
    assert errors == ["mu is invalid."]


def test_the_last_callback_observes_an_idle_worker():
    worker, observed = LatestTaskWorker(), []
    worker.submit(lambda: None, lambda _: observed.append(worker.busy), observed.append)
    worker.wait(TIMEOUT)
    assert observed == [False]


@pytest.mark.parametrize(("durations", "expected"), [([6], True), ([0.001, 6, 0.001], True), ([6, 6], False)])
def test_a_budget_is_exhausted_by_slow_work_but_not_by_one_compilation(monkeypatch, durations, expected):
    clock = SimpleNamespace(seconds=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.seconds
    monkeypatch.setattr("socsim.tui.explorer.workers.time", clock)
    budget = CpuBudget()
    for duration in durations:
        with budget.charge_time(0.25):
            clock.seconds += duration
    assert budget.is_available(0.25) == expected

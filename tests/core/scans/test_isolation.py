"""Runs in child processes, without Dask."""

import threading
from fractions import Fraction

import cloudpickle
import psutil
from dask_scans import wait_until
from faulty_models import CRASHING_MODEL

from socsim.compute import background_compile
from socsim.scans import isolation
from socsim.scans.isolation import ChildProcessPool
from socsim.scans.plan import Run
from socsim.scans.pools import MemoryBudget
from socsim.scans.worker import BatchRunner, WorkerControl

RUNNER = BatchRunner(CRASHING_MODEL, ())


def build_task(x=0, size=0):
    return Run(0, 1, 1, [CRASHING_MODEL.resolve({"x": x, "size": size}, 1)])


def test_run_over_its_memory_share_is_retried_with_the_full_budget(monkeypatch):
    monkeypatch.setattr(isolation, "_IDLE_TIMEOUT_SECONDS", 0.2)
    initial_children = set(psutil.Process().children())
    children = ChildProcessPool(cloudpickle.dumps(RUNNER), MemoryBudget(6 * 10**8), Fraction(1, 2))
    outcomes, _ = children.execute_batch([build_task(1), build_task(2, 3e8), build_task(4)], 60)
    assert (
        outcomes == RUNNER.execute_batch([build_task(1), build_task(2)], 60, WorkerControl())[0]
    )  # the third task is returned unexecuted
    outcomes, _ = children.execute_batch([build_task(4), build_task(5, 6e8)], 60)
    assert outcomes[1:] == ["The run took more than the worker's 0.6 GB of memory."]
    children.execute_batch([build_task(6)], 60)
    wait_until(lambda: set(psutil.Process().children()) <= initial_children)


def test_a_child_starts_no_precompiler_at_a_cache_miss(monkeypatch):
    class CacheMissRunner:
        def execute_batch(self, tasks, seconds, control):
            background_compile.compile_in_background("solvers", "socsim")
            background_compile.start_triggered_tasks(Run)
            return [len(psutil.Process().children())], 0.0

    monkeypatch.setattr(isolation, "_IDLE_TIMEOUT_SECONDS", 0)
    children = ChildProcessPool(cloudpickle.dumps(CacheMissRunner()), MemoryBudget(10**9), Fraction(1))
    assert children.execute_batch([build_task()], 60)[0] == [0]


def test_memory_budget_serves_requests_in_order():
    budget, order = MemoryBudget(1), []

    def acquire_share(share):
        with budget.acquire(share):
            order.append(share)

    large, small = (threading.Thread(target=acquire_share, args=[share]) for share in (Fraction(1), Fraction(1, 2)))
    with budget.acquire(Fraction(1, 2)):
        large.start()
        wait_until(budget._queue_lock.locked)
        small.start()
        small.join(0.05)
        assert not order
    large.join()
    small.join()
    assert order == [1, Fraction(1, 2)]

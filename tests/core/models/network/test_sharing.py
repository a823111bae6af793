import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from agents import run_once

import socsim
from socsim.models.network import simulation
from socsim.models.network.sharing import cache_networks, get_or_compute_shared

SMALL = {"agents": 40, "degree": 4, "rewire_steps": 20, "steps": 10}


@pytest.fixture
def formed_seeds(monkeypatch):
    """The seed of each run that has rewired its network itself."""
    seeds, rewire_until = [], simulation.NetworkSimulation._rewire_until

    def record_seed(run, end):
        seeds.append(run.seed)
        return rewire_until(run, end)

    monkeypatch.setattr(simulation.NetworkSimulation, "_rewire_until", record_seed)
    return seeds


def test_paired_scan_forms_each_network_once(formed_seeds):
    values = {"xi": [0.1, 0.2, 0.3], "c": [0.2, 0.8], "schedule": "at 20 committed1=2"}
    socsim.scan("spiral", paired=True, replicates=3, seed=1, workers=2, **values, **SMALL)
    assert len(formed_seeds) == 3 * 2


@pytest.mark.parametrize(
    "change",
    [
        {"c": 0.1},
        {"topology": "lattice"},
        {"rewire_steps": 21},
        {"schedule": "at 19 c=0"},
        {"committed1": 3},
        {"xi": 0},
    ],
    ids=str,
)
def test_cache_changes_no_row(change):
    expected = run_once("spiral", **SMALL | change)
    with cache_networks():
        run_once("spiral", **SMALL)
        np.testing.assert_equal(run_once("spiral", **SMALL | change), expected)


def list_computed_keys(keys):
    computed = []
    for key in keys:
        get_or_compute_shared(key, lambda key=key: computed.append(key) or {"array": np.zeros(100, np.uint8)})
    return "".join(computed)


def test_least_recently_used_entry_is_evicted():
    with cache_networks(max_bytes=250):
        assert list_computed_keys("abacab") == "abcb"


def test_cache_is_cleared_with_its_last_context():
    with cache_networks():
        list_computed_keys("a")
    with cache_networks():
        assert list_computed_keys("a") == "a"


@pytest.mark.parametrize("first_fails", [False, True])
def test_waiting_thread_computes_only_if_the_first_fails(first_fails):
    has_started, is_waiting = threading.Event(), threading.Event()

    def compute_first():
        has_started.set()
        is_waiting.wait(10)
        if first_fails:
            raise ValueError
        return {"source": np.array("first")}

    with cache_networks(), ThreadPoolExecutor(1) as pool:
        pool.submit(get_or_compute_shared, "key", compute_first)
        has_started.wait(10)
        entry = get_or_compute_shared("key", lambda: {"source": np.array("second")}, is_waiting.set)
    assert entry["source"] == ("second" if first_fails else "first")

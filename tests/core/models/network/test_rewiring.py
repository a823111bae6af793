import networkx as nx
import numpy as np
import pytest
from agents import assert_same_distribution, observe_row, run_once, run_replicates, start_simulation
from hypothesis import given
from hypothesis import strategies as st
from kernel_replay import ScriptedRng, build_plain_state, generate_vector_words, get_adjacency_lists
from scipy import stats

from socsim.compute.rng import fill_uniform
from socsim.errors import InputError
from socsim.models.network import kernel_backend, plain
from socsim.models.network.kernels import rewiring, triangles
from socsim.models.network.kernels.graph import CAPACITY, POOL_USED, START, build_graph
from socsim.models.network.sharing import cache_networks


def measure_with_networkx(links, group):
    graph = nx.Graph(dict(enumerate(links)))
    clustering = nx.clustering(graph)
    row = {"max_degree": max(map(len, links)), "isolated": np.mean([not neighbours for neighbours in links])}
    for g in (0, 1):
        members = np.flatnonzero(group == g)
        is_like_minded = [[group[other] == g for other in links[agent]] for agent in members if links[agent]]
        with_pairs = [clustering[agent] for agent in members if len(links[agent]) > 1]
        row[f"t{g + 1}{g + 1}"] = np.mean(np.concatenate(is_like_minded)) if is_like_minded else np.nan
        row[f"exposure{g + 1}"] = (
            np.mean([np.mean(neighbours) for neighbours in is_like_minded]) if is_like_minded else np.nan
        )
        row[f"clustering{g + 1}"] = np.mean(with_pairs) if with_pairs else np.nan
    return row


@pytest.mark.parametrize(("agents", "prefetch_bytes"), [(50, 10**9), (1000, 10**9), (1000, 0)])
@pytest.mark.parametrize("degree", [1.5, 20, 45], ids=["isolated agents", "usual", "long lists"])
def test_batched_rewiring_equals_sequential_attempts(agents, prefetch_bytes, degree, monkeypatch):
    monkeypatch.setattr(rewiring, "_MIN_BYTES_TO_PREFETCH", prefetch_bytes)
    run = start_simulation("network", agents=agents, degree=degree, s12=0.5)
    people, links, v = build_plain_state(run)
    fill_uniform(run.backend._rewiring.stream.copy(), redraws := np.empty(10 * agents))
    redraws = iter(redraws)
    counts = [min(64, agents - offset) for offset in range(0, agents, 64)] * 3
    rows = [-(-6 * count // 16) for count in counts]
    words = generate_vector_words(run.backend._rewiring.vector_stream, sum(rows))
    for count, batch in zip(counts, np.split(words / 2**32, np.cumsum(rows)[:-1]), strict=True):
        for focal, closure, friend, *others in batch.ravel()[: 6 * count].reshape(count, 6):
            while not links.degree(int(focal * agents)):
                focal = next(redraws)
            draws = ScriptedRng(closure, friend, *others) if closure < v.c else ScriptedRng(closure, *others)
            plain.attempt(int(focal * agents), people, links, v, draws)
    run.advance(3)
    assert get_adjacency_lists(run)[0] == [links.neighbours(agent).tolist() for agent in range(agents)]


@pytest.mark.parametrize("values", [{"c": 0.8, "n1": 0.3, "s21": 0.8}, {"c": 1, "degree": 2}], ids=str)
def test_the_kernel_matches_the_plain_model(values):
    values = {"agents": 40, "degree": 4, "rewire_steps": 20, **values}
    assert_same_distribution(run_replicates("network", 600, **values), run_replicates(plain.MODEL, 150, **values))


@pytest.mark.parametrize("dense", [0, 10**9], ids=["lists", "matrix"])
@pytest.mark.parametrize("agents", [64, 333])
def test_both_triangle_algorithms_match_networkx(agents, dense, monkeypatch):
    monkeypatch.setattr(triangles, "_MAX_PAIRS_PER_LINK", dense)
    run = start_simulation("network", agents=agents, degree=12, c=0.95)
    run.advance(50)
    expected = nx.triangles(nx.Graph(dict(enumerate(get_adjacency_lists(run)[0]))))
    assert triangles.count_triangles(run.backend.graph).counts.tolist() == [expected[agent] for agent in range(agents)]


@given(
    dense=st.sampled_from([0, 10**9]),
    agents=st.sampled_from([3, 70, 350, 1100]),
    degree=st.sampled_from([0.5, 2, 40]),
    c=st.sampled_from([0, 0.8, 1]),
    every=st.integers(1, 3),
)
def test_incremental_counts_equal_recomputed_counts(dense, agents, degree, c, every):
    incremental, recomputed = (
        start_simulation("network", agents=agents, degree=min(degree, agents - 2), c=c) for _ in range(2)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triangles, "_MAX_PAIRS_PER_LINK", dense)
        rows = np.vstack([incremental.record(3, every) for _ in range(2)])
    for row in rows:
        recomputed.advance(every)
        np.testing.assert_array_equal(row, recomputed.observe())


def test_incremental_counts_survive_stamp_overflow():
    incremental, recomputed = (start_simulation("network", agents=5000, degree=8) for _ in range(2))
    recomputed.advance(80)
    np.testing.assert_array_equal(incremental.record(80)[-1], recomputed.observe())


def assert_valid_network(run):
    links, group = get_adjacency_lists(run)
    ends = {(agent, other) for agent, neighbours in enumerate(links) for other in neighbours}
    assert len(ends) == sum(map(len, links)) == 2 * round(run.values["agents"] * run.values["degree"] / 2)
    assert all(a != b and (b, a) in ends for a, b in ends)
    expected = measure_with_networkx(links, group)
    assert {name: observe_row(run)[name] for name in expected} == pytest.approx(expected, nan_ok=True)


@given(
    agents=st.integers(2, 60),
    density=st.floats(0.1, 1),
    n1=st.floats(0, 1),
    c=st.sampled_from([0, 0.5, 1]),
    s11=st.floats(0, 1),
    steps=st.integers(0, 50),
)
def test_the_network_stays_simple_and_its_measures_agree_with_networkx(agents, density, steps, **values):
    run = start_simulation("network", agents=agents, degree=density * (agents - 1), **values)
    run.advance(steps)
    assert_valid_network(run)


def test_hubs_grow_without_a_cap():
    run = start_simulation("network", agents=1000, degree=6, c=1, n1=0.02, s11=1, s21=1, s12=0, s22=0.02)
    run.advance(1500)
    assert observe_row(run)["max_degree"] > 25 * 6
    assert_valid_network(run)


def test_repacking_the_pool_changes_nothing(monkeypatch):
    repacked, repack = [], kernel_backend.repack_pool

    def repack_and_fill_pool(graph):
        repacked.append(repack(graph))
        graph.counts[POOL_USED] = len(graph.pool) - 1408

    monkeypatch.setattr(kernel_backend, "repack_pool", repack_and_fill_pool)
    large_pool, small_pool = (start_simulation("network", agents=800) for _ in range(2))
    large_pool.advance(300)
    repack_and_fill_pool(small_pool.backend.graph)
    small_pool.advance(300)
    assert len(repacked) > 10
    assert get_adjacency_lists(small_pool)[0] == get_adjacency_lists(large_pool)[0]


def test_agent_count_may_exceed_uint16():
    run = start_simulation("network", agents=70_000, degree=2)
    run.advance(2)
    edges = run.network().edges
    assert len(np.unique(edges, axis=0)) == 70_000
    assert edges.max() > 2**16


def test_default_initial_network_links_pairs_uniformly():
    counts = np.zeros((9, 9))
    for seed in range(3000):
        np.add.at(counts, tuple(start_simulation("network", seed, agents=9, degree=2, n1=0.3).network().edges.T), 1)
    assert stats.chisquare(counts[np.triu_indices(9, 1)]).pvalue > 1e-3


@pytest.mark.parametrize(("t11", "t22"), [(0.9, 0.6), (0.1, 0.95), (1, 1), (0, 0)])
def test_initial_network_has_requested_exposures(t11, t22):
    row = observe_row(start_simulation("network", agents=20_000, n1=0.2, split="exact", t11_start=t11, t22_start=t22))
    assert (row["t11"], row["t22"]) == pytest.approx((t11, t22), abs=0.01)


@pytest.mark.parametrize("values", [{"agents": 20}, {"agents": 100, "n1": 0.05, "t11_start": 0.99}], ids=str)
def test_more_links_than_pairs_are_refused(values):
    with pytest.raises(InputError, match="degree"):
        start_simulation("network", **values)


def test_settled_is_false_until_network_converges():
    assert run_once("network", n1=0.2, c=0.9, s11=0.755)["settled"] == 0
    assert run_once("network", n1=0.2, c=0.5, s11=0.755, rewire_steps=1500)["settled"] == 1


def test_high_closure_matches_reference_program():
    """The numbers come from the C program of the paper's authors, after 10,000 steps."""
    row = run_once("network", n1=0.2, c=0.9, s11=0.755, rewire_steps=10_000, split="exact")
    assert (row["exposure1"], row["exposure2"], row["isolated"]) == pytest.approx((0.92, 0.45, 0.12), abs=0.04)


def test_cached_network_is_reused_only_with_equal_parameters():
    uncached = [run_once("network", agents=60, rewire_steps=9, c=c) for c in (0.1, 0.9, 0.9)]
    with cache_networks():
        assert [run_once("network", agents=60, rewire_steps=9, c=c) for c in (0.1, 0.9, 0.9)] == uncached


def test_long_lists_start_on_cache_lines():
    run = start_simulation("network", agents=800)
    run.advance(50)
    agents, pool = run.backend.graph.agents, run.backend.graph.pool
    addresses = pool.ctypes.data + pool.itemsize * agents[agents[:, CAPACITY] > 16, START].astype(np.int64)
    assert set(addresses % 64) == {0}


@pytest.mark.parametrize("degree", [0, 12, 13, 26, 38])
def test_alignment_leaves_room_for_a_list_to_grow(degree):
    """Every second agent is isolated, so each long list needs padding."""
    edges = 2 * np.array(nx.random_regular_graph(degree, 200, seed=1).edges, np.int32).reshape(-1, 2)
    graph = build_graph(edges, 400, 0)
    assert len(graph.pool) - graph.counts[POOL_USED] >= 2 * 400

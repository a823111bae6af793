"""`socsim new`, and running plain rules. Each model's tests compare its kernels with `plain.py`."""

import ast
import inspect
import pickle
from pathlib import Path

import cloudpickle
import networkx as nx
import numpy as np
import pytest
from agents import finish_scan_row, observe_row, run_once, start_simulation
from cli import run_socsim as command
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import socsim
from socsim.io.network import Network
from socsim.models.custom_rules import arguments
from socsim.models.network import plain as network
from socsim.models.platform import plain as platform
from socsim.models.spiral import plain as spiral

PLAIN = {"platform": platform, "network": network, "spiral": spiral}
SMALL = {
    "platform": {"agents": 60, "steps": 80, "tail": 30, "schedule": "at 20 close platform=2; at 50 beta=4"},
    "network": {"agents": 300, "degree": 6, "c": 0.95, "rewire_steps": 300},
    "spiral": {"agents": 60, "degree": 5, "rewire_steps": 30, "steps": 60, "tail": 20, "committed1": 4},
}
FOR_EACH_FAMILY = pytest.mark.parametrize("family", PLAIN)


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse_functions(text):
    return {node.name: ast.dump(node) for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}


@FOR_EACH_FAMILY
def test_new_writes_the_plain_model_with_only_public_imports(family):
    assert command("new", "my-model", "--from", family).status == 0
    text = Path("my-model.py").read_text("utf-8")
    sources = [inspect.getsource(module) for module in (PLAIN[family], network)[: 1 + (family == "spiral")]]
    assert parse_functions(text) == parse_functions("\n".join(sources))
    assert {line for line in text.splitlines() if "import " in line} <= {"import socsim", "import numpy as np"}
    assert [model.name for model in socsim.load_model_file("my-model.py")] == ["my-model"]


@pytest.mark.parametrize(
    ("name", "family", "cause"),
    [
        *((name, "spiral", "cannot name") for name in ("Mine", "a b", "sub/mine", "", "2nd", "x" * 41, 'a"')),
        *((name, "spiral", "already the name") for name in ("platform", "echo-chambers")),
        *((name, "spiral", "would hide") for name in ("random", "numpy")),
        ("kept", "spiral", "exists already"),
        ("mine", "spirl", "Did you mean 'spiral'"),
    ],
)
def test_new_rejects_invalid_name_or_family(name, family, cause):
    Path("kept.py").write_text("work")
    result = command("new", name, "--from", family)
    assert (result.status, cause in result.err) == (2, True), result.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kept.py": "work"}


@FOR_EACH_FAMILY
def test_plain_model_has_built_in_columns_and_agent_table(family):
    plain_run, kernel_run = (
        start_simulation(PLAIN[family].MODEL, **SMALL[family]),
        start_simulation(family, **SMALL[family]),
    )
    assert observe_row(plain_run) == pytest.approx(observe_row(kernel_run), nan_ok=True, abs=1e-6)
    assert list(finish_scan_row(plain_run)) == list(finish_scan_row(kernel_run))
    assert (list(plain_run.agents()), plain_run.groups) == (list(kernel_run.agents()), kernel_run.groups)


@FOR_EACH_FAMILY
def test_pickled_model_gives_the_same_row(family):
    model, values = PLAIN[family].MODEL, SMALL[family]
    np.testing.assert_equal(run_once(pickle.loads(cloudpickle.dumps(model)), **values), run_once(model, **values))


@pytest.mark.parametrize(
    ("family", "values", "length", "steps"),
    [
        ("platform", {"mu": 0.6, "tail": 10}, "steps", (5, 60, 3000)),
        ("platform", {"mu": 0.5, "mu_spread": 0.4, "tail": 10}, "steps", (5, 20, 1000)),
        ("network", {"agents": 1000, "n1": 0.2, "c": 0.5, "s11": 0.755}, "rewire_steps", (5, 30, 1000)),
        ("spiral", {"agents": 300, "n1": 0.2, "rewire_steps": 0}, "steps", (5, 200, 2500)),
    ],
)
def test_settled_is_false_until_run_converges(family, values, length, steps):
    assert [run_once(PLAIN[family].MODEL, **values, **{length: each})["settled"] for each in steps] == [0, 0, 1]


def test_plain_model_runs_on_directed_weighted_network():
    Path("g.csv").write_text("source,target,w\na,b,9\na,c,1\nb,a,1\nc,b,1\nd,c,5\n")
    Path("n.csv").write_text("id,side\na,x\nb,x\nc,y\nd,y\n")
    values = {"graph": "g.csv", "nodes": "n.csv", "group": "side", "directed": "true", "weight_column": "w"}
    values |= {"beta": 0, "alpha": 0.002, "steps": 5000}
    plain_run, kernel_run = start_simulation(spiral.MODEL, **values), start_simulation("spiral", **values)
    for run in (plain_run, kernel_run):
        run.advance(5000)
    table = plain_run.agents()
    assert table["q"] == pytest.approx(np.array([0.8, 1, -1, 1]) / 2 - 0.2, abs=0.02)
    for name in ("id", "group", "degree", "audience", "exposure"):
        assert table[name].tolist() == pytest.approx(kernel_run.agents()[name].tolist())
    np.testing.assert_allclose(plain_run.get_attention(0), kernel_run.get_attention(0))


@given(st.lists(st.tuples(st.sampled_from(["add", "add", "remove", "roomy"]), *[st.integers(0, 11)] * 2), min_size=60))
def test_links_change_as_a_networkx_graph_does(changes):
    links, graph = (
        arguments.build_links(Network(np.empty((0, 2), np.int32), np.zeros(12, np.uint8))),
        nx.empty_graph(12),
    )
    for change, i, j in changes:
        if change == "roomy":
            links = arguments.repack_links(links)
        else:
            getattr(links, change)(i, j)
            (graph.add_edges_from if change == "add" else graph.remove_edges_from)([(i, j)] * (i != j))
        assert (links.has(i, j), links.total()) == (graph.has_edge(i, j), graph.number_of_edges())
    assert [sorted(links.neighbours(i)) for i in graph] == [sorted(graph[i]) for i in graph]


@pytest.mark.parametrize("degree", [1, 2, 33, 34, 200])
def test_weighted_search_finds_the_first_cumulative_share_above_the_draw(degree):
    weights = 1 - (np.arange(degree) % 3 == 1)
    shares = weights.cumsum() / weights.sum()
    for draw in [0, *shares, *(shares * 0.999)]:
        expected = min(shares.searchsorted(draw, "right"), degree - 1)
        assert arguments._search_weighted_index(np.append(2.0, shares), 1, degree, draw) == 1 + expected


def mix_values(people, links, v, rng):
    people[0].checksum = (1.5 * people[0].checksum + v.xi1 + v.beta + rng.random()) % 100
    people[0].q += 0 * links.degree(int(v.alpha == 0.5) * 99)


RAMPED_MODEL = socsim.with_rules(
    "spiral",
    "ramped",
    traits=[socsim.Column("checksum", "Depends on the order and the arguments of all calls")],
    **dict.fromkeys(("start", "rewire", "learn", "refresh"), mix_values),
)


@pytest.mark.parametrize(
    "values",
    [
        {"schedule": "from 2 to 15 xi=0.1 beta=2"},
        {"schedule": "from 2 to 15 xi=0.1", "keep_rewiring": True},
        {"schedule": "from 2 to 15 xi=0.1", "committed1": 2, "rewire_steps": 0},
        {"schedule": "from 2 to 15 xi=0.1; at 5 for 3 xi=0.9; from 10 to 12 beta=2"},
    ],
)
def test_ramp_calls_the_rules_as_single_steps_do(values):
    values = {"agents": 10, "degree": 4, "rewire_steps": 6} | values
    chunked, stepped = (socsim.start(RAMPED_MODEL, seed=1, **values) for _ in range(2))
    np.testing.assert_equal(chunked.record(20), np.vstack([stepped.record(1) for _ in range(20)]))


def test_error_during_a_ramp_names_source_line():
    line = mix_values.__code__.co_firstlineno + 2
    with pytest.raises(socsim.SocsimError, match="out of bounds") as raised:
        socsim.run(RAMPED_MODEL, agents=10, degree=4, alpha=0.25, schedule="from 0 to 8 alpha=0.75")
    assert f"line {line}:" in str(raised.value)


def test_random_numbers_have_their_distributions():
    rng = arguments.create_rng(1, 0)
    assert stats.kstest([rng.random() for _ in range(5000)], "uniform").pvalue > 1e-3
    assert stats.kstest([rng.normal() for _ in range(5000)], "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount([rng.integers(7) for _ in range(5000)], minlength=7)).pvalue > 1e-3


FAULTY_MODEL_TEMPLATE = """import numpy as np
import socsim

def rewire(people, links, v, rng):
    people[0].mood = helper(people, links, v, rng)

def helper(people, links, v, rng):
    return {}

MODEL = socsim.with_rules("network", "mine", rewire=rewire, traits=[socsim.Column("mood", "Mood")])
"""


@pytest.mark.parametrize(
    ("mistake", "status", "cause"),
    [
        ("v.s111", 2, "Did you mean 's11'"),
        ("people[0].mod", 2, "Did you mean 'mood'"),
        ("links.degre(0)", 2, "Did you mean 'degree'"),
        ("peple[0].mood", 2, "Did you mean 'people'"),
        ("np.expp(1)", 2, "Did you mean 'exp"),
        ("links.has(0)", 2, "does not fit"),
        ("v.split == 'exact'", 2, "Write v.split.random"),
        ("v.c + 'a'", 2, "cannot compile"),
        ("np.random.random()", 2, "would not follow the seed"),
        ("(links.add(0, links.neighbours(0)[0]), people[int(rng.normal() > 2) * 30].mood)[1]", 1, "out of bounds"),
    ],
)
def test_rule_error_names_source_line(mistake, status, cause):
    Path("mine.py").write_text(FAULTY_MODEL_TEMPLATE.format(mistake))
    result = command("run", "mine", "agents=30", "--model-file", "mine.py", "--seed", 1)
    assert (result.status, "mine.py, line 8: " in result.err, cause in result.err) == (status, True, True), result.err


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ({"lern": spiral.learn}, "Did you mean 'learn'"),
        ({"learn": spiral.update}, r"function of \(people, links, v, rng\)"),
        ({"parameters": [socsim.Real("xi", 0, "")]}, "in use"),
        ({"traits": ["mood"]}, "socsim.Column"),
    ],
)
def test_a_wrong_declaration_is_refused(declaration, cause):
    with pytest.raises(socsim.InputError, match=cause):
        socsim.with_rules("spiral", "mine", **declaration)

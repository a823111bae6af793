"""Every pair of features agrees with a simpler set-up, or is refused with the reason.

A new feature adds a row to FEATURES. It either has a plain equivalent (`simplify`), or it changes how runs are driven,
and then has an `assert_effect`. Pairs that cannot run are listed in REFUSALS.

The base values make agent models deterministic, so that backends with different random streams can be compared.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from binary_tables import write_table
from numpy.testing import assert_allclose

import socsim
from socsim.experiments.study_registry import STUDIES
from socsim.models.registry import find_model, register
from socsim.models.theories import build_theory

SEED = 7
FIRST_STOP_STEP = 21
LEVELS = [0.2, 0.8]
ARM_ALPHA = 0.5
TOLERANCE = 1e-4  # the kernels keep Q in single precision


class Base(NamedTuple):
    """A built-in model, and the names through which features act on it."""

    values: dict
    varied: str  # the parameter that scans and studies vary
    shifted: str  # the parameter that the other group follows, which features change
    columns: tuple[str, ...]  # those that are compared
    cutoff: float  # which the first column crosses between LEVELS


PLATFORM = {"platforms": 2, "silence": False, "learning": "counterfactual", "start": "segregated", "mu": 0.5}
SPIRAL = {"agents": 20, "degree": 4, "rewire_steps": 0, "q1_start": 0.5, "q2_start": 0.5, "xi": 0.5}
SEPARATE_GROUPS = {"t11_start": 1, "t22_start": 1}
# Each agent takes the best option, and its Q is its last reward.
AGENTS = {"agents": 20, "split": "exact", "beta": np.inf, "alpha": 1, "tail": 4}
NOISE = {"beta": 8, "alpha": 0.1}  # these make a run depend on its seed and its history
PLATFORM_NAMES = ("mu_plus", "mu", ("dq_plus", "dq_minus", "reward", "top_share"), -1)
BASES = {
    "platform": Base(PLATFORM | AGENTS, *PLATFORM_NAMES),
    "platform-theory": Base(PLATFORM | {"alpha": 1}, *PLATFORM_NAMES),
    "spiral": Base(SPIRAL | SEPARATE_GROUPS | AGENTS, "xi1", "xi", ("q1", "q2", "share1"), 0.5),
    "spiral-theory": Base(SPIRAL | {"t11_start": 0.9, "t22_start": 0.9}, "xi1", "xi", ("q1", "q2", "t11"), 0.4),
}


@dataclass(frozen=True)
class Setup:
    base_name: str
    values: dict
    derivations: tuple[Callable, ...] = ()  # each makes a model from the previous one
    options: dict = field(default_factory=dict)
    studies: tuple[tuple[str, dict], ...] = ()  # each takes the experiment of the previous one as its target

    @property
    def base(self):
        return BASES[self.base_name]

    def with_values(self, without=(), **values):
        return replace(
            self, values={name: value for name, value in self.values.items() if name not in without} | values
        )

    def with_options(self, **options):
        return replace(self, options=self.options | options)


def build_model(name, derivations):
    model = find_model(name)
    for derive in derivations:
        model = register(derive(model.name))
    return model


def execute_setup(setup):
    """Return the runs of a scan or a study."""
    model = build_model(setup.base_name, setup.derivations)
    arguments = setup.values | setup.options | {"seed": SEED, "workers": 1}
    if not setup.studies:
        return socsim.scan(model, **arguments, **{setup.base.varied: LEVELS}, replicates=2)
    target, arguments = model, arguments | {setup.base.varied: "0.1:0.9"}
    for kind, study_options in setup.studies:
        if "points" in setup.options:
            study_options = study_options | {"runs": 2 * study_options["runs"]}
        runs = socsim.run_study(kind, target, **arguments, **study_options).source
        assert runs.experiment.study.kind == kind
        target, arguments = runs.experiment, {"workers": 1}
    return runs


def add_schedule(setup):
    return setup.with_values(schedule=f"at 0 {setup.base.shifted}=0.3")


def simplify_schedule(setup):
    return setup.with_values(without=["schedule"], **{setup.base.shifted: 0.3})


SURVEY_OPTIONS = {"opinion_columns": "lr=0:10", "share_column": "weight", "population_where": "country == NO"}


def add_population(setup):
    rows = [["country", "lr", "weight"], ["NO", 10, 0.3], ["NO", 0, 0.7], ["NO", 77, 1], ["SE", 5, 1]]
    return setup.with_values(population=str(write_table(Path("survey.dta"), rows)), **SURVEY_OPTIONS)


def simplify_population(setup):
    return setup.with_values(without=["population", *SURVEY_OPTIONS], n_plus=0.3)


def add_network(setup):
    """Two disjoint cliques, of 6 and 14 agents."""
    edges = [*combinations(range(6), 2), *combinations(range(6, 20), 2)]
    Path("edges.csv").write_text("source,target\n" + "".join(f"{source},{target}\n" for source, target in edges))
    Path("nodes.csv").write_text("id,group\n" + "".join(f"{node},{'ab'[node >= 6]}\n" for node in range(20)))
    return setup.with_values(
        without=["agents", "degree", "split", *SEPARATE_GROUPS], graph="edges.csv", nodes="nodes.csv"
    )


def simplify_network(setup):
    generated = {name: value for name, value in setup.base.values.items() if name in ("agents", "degree", "split")}
    return setup.with_values(without=["graph", "nodes"], n1=0.3, **generated, **SEPARATE_GROUPS)


def compute_platform_reward(approval, diversity, mu, activity):
    return (1 - mu) * approval + mu * diversity + 0.2 * activity


def compute_spiral_reward(agreed, disagreed, xi, group):
    return agreed - disagreed - xi - 0.15 * (group == 2)


@cache
def derive_variant(name):
    family = name.removesuffix("-theory")
    reward = compute_spiral_reward if "spiral" in name else compute_platform_reward
    socsim.variant(family, f"varied-{family}", reward=reward)
    return find_model(f"varied-{name}")


def start_platform(people, platforms, q, weight, v, rng):
    for agent in people:
        agent.taste = 0.15 * (agent.opinion < 0)


def start_spiral(people, links, v, rng):
    for agent in people:
        agent.q = v.q1_start if agent.group == 1 else -v.q2_start


@cache
def derive_rules(name):
    return socsim.with_rules(name, f"edited-{name}", start=start_spiral if "spiral" in name else start_platform)


def add_derivation(derive):
    return lambda setup: replace(setup, derivations=(*setup.derivations, derive))


def simplify_variant(setup):
    change = {"size_bonus": 0.2} if "platform" in setup.base_name else {"xi": setup.values["xi"] + 0.15}
    return replace(setup, derivations=()).with_values(**change)


def simplify_rules(setup):
    change = {"mu": setup.values["mu"] + 0.15} if "platform" in setup.base_name else {"q2_start": -0.5}
    return replace(setup, derivations=()).with_values(**change)


def add_stop_condition(setup):
    return setup.with_options(stop_when=f"step >= {FIRST_STOP_STEP} and {setup.base.columns[0]} > {setup.base.cutoff}")


def add_study(kind, build_options):
    return lambda setup: replace(
        setup, studies=(*setup.studies, (kind, build_options(setup.base.columns[0], setup.base.cutoff)))
    )


def assert_some_runs_stop(runs):
    assert set(runs["stopped"]) == {False, True}


def assert_runs_are_paths(runs):
    assert runs.kind == "paths"
    assert runs["step"][:4].tolist() == [0, 12, 24, 30]


def assert_runs_are_loops(runs):
    assert runs.kind == "hysteresis"
    assert runs[runs.axes[0]][:4].tolist() == [*LEVELS, *reversed(LEVELS)]


def assert_replicates_share_seeds(runs):
    assert runs.paired
    if runs.random:
        assert len(set(runs["seed"])) == len(set(zip(runs["replicate"], runs["seed"], strict=True))) == 2


def assert_is_study(runs):
    assert len(set(runs[runs.axes[-1]])) > 2 * len(LEVELS)


def add_topology(setup):
    """A ring on which each group is one arc."""
    ring = {} if "graph" in setup.values else {"degree": 2, "t11_start": 0.9}
    return setup.with_values(without=SEPARATE_GROUPS, topology="lattice", **ring)


def assert_network_is_ring(runs):
    assert set(runs["max_degree"]) == {2}


def add_arms(setup):
    return setup.with_options(points={"arm": ["control", "slow"], "alpha": ["", ARM_ALPHA]})


def assert_runs_have_arms(runs):
    assert set(runs["arm"]) == {"control", "slow"}


def assert_nash_is_empty(runs):
    assert np.isnan(runs.cells["nash"]).all()


def add_finite_theory(setup):
    """The low β avoids limit cycles, on which the last state is arbitrary."""
    return setup.with_values(agents=200, beta=1)


def assert_theory_is_finite(runs):
    assert build_theory(runs.model, runs.get_parameter_values(0)).limit


class Feature(NamedTuple):
    add: Callable[[Setup], Setup]
    simplify: Callable[[Setup], Setup] | None = None  # replaces the feature by plain values with the same effect
    assert_effect: Callable[[socsim.Result], None] | None = None


FEATURES = {
    "schedule": Feature(add_schedule, simplify_schedule),
    "population": Feature(add_population, simplify_population),
    "own network": Feature(add_network, simplify_network),
    "topology": Feature(add_topology, assert_effect=assert_network_is_ring),
    "costs": Feature(
        lambda setup: setup.with_values(xi_spread=0.1, network_seed=3), assert_effect=assert_nash_is_empty
    ),
    "finite theory": Feature(add_finite_theory, assert_effect=assert_theory_is_finite),
    "variant": Feature(add_derivation(derive_variant), simplify_variant),
    "own rules": Feature(add_derivation(derive_rules), simplify_rules),
    "stop condition": Feature(add_stop_condition, assert_effect=assert_some_runs_stop),
    "hysteresis": Feature(lambda s: s.with_options(hysteresis=s.base.varied), assert_effect=assert_runs_are_loops),
    "pairing": Feature(lambda setup: setup.with_options(paired=True), assert_effect=assert_replicates_share_seeds),
    "arms": Feature(add_arms, assert_effect=assert_runs_have_arms),
    "paths": Feature(lambda setup: setup.with_options(every=12), assert_effect=assert_runs_are_paths),
    "threshold": Feature(
        add_study("threshold", lambda column, cutoff: {"of": f"{column} > {cutoff}", "runs": 41}),
        assert_effect=assert_is_study,
    ),
    "sensitivity": Feature(
        add_study("sensitivity", lambda column, cutoff: {"of": column, "runs": 96}), assert_effect=assert_is_study
    ),
    "fit": Feature(
        add_study("fit", lambda column, cutoff: {"to": {column: (cutoff, 0.1)}, "runs": 100}),
        assert_effect=assert_is_study,
    ),
}

# A part of the error message, by the features and the kinds of model that cause it.
REFUSALS = {
    ("own rules", "theory"): "model to start from",
    ("variant", "own rules"): "model to start from",
    ("stop condition", "hysteresis"): "--stop-when cannot be combined with --hysteresis",
    **{("hysteresis", kind): "hysteresis" for kind in STUDIES},
    ("stop condition", "paths"): "--every cannot be combined with --stop-when",
    ("hysteresis", "paths"): "--every cannot be combined with --hysteresis",
    **{("paths", kind): "every" for kind in STUDIES},
    **{("pairing", kind): "paired" for kind in STUDIES},
    ("arms", "fit"): "fit takes no arms",
    ("population", "spiral"): "Unknown parameter of .*population",
    ("own network", "platform"): "Unknown parameter of .*graph",
    ("own network", "topology"): "Give only one",
    **{(name, kind): "Unknown parameter" for name in ("topology", "costs") for kind in ("platform", "theory")},
}


class Case(NamedTuple):
    base_name: str
    features: tuple[str, ...]

    def build_setup(self, without=None):
        setup = Setup(self.base_name, BASES[self.base_name].values | {"steps": 30})
        for name in self.features:
            setup = setup if name == without else FEATURES[name].add(setup)
        return setup

    def find_refusals(self):
        tags = {*self.features, *self.base_name.split("-")}
        return [message for cause, message in REFUSALS.items() if tags.issuperset(cause)]

    def list_simplifiable_features(self):
        return [name for name in self.features if FEATURES[name].simplify]


def list_base_names(pair):
    """Arms, and a study that needs about 100 runs, are checked on one model. Other pairs are checked on all."""
    if "finite theory" in pair:
        return ["platform-theory"]
    if {"arms", "sensitivity", "fit"}.isdisjoint(pair):
        return list(BASES)
    return ["spiral" if {"own network", "topology", "costs"} & {*pair} else "platform"]


CASES = [Case(base_name, pair) for pair in combinations(FEATURES, 2) for base_name in list_base_names(pair)]
ACCEPTED_CASES = [case for case in CASES if not case.find_refusals()]
# On a ring some agents hear both groups, so no set-up is independent of the seed.
SIMPLIFIABLE_CASES = [
    case for case in ACCEPTED_CASES if case.list_simplifiable_features() and "topology" not in case.features
]
DRIVEN_CASES = [case for case in ACCEPTED_CASES if len(case.list_simplifiable_features()) < 2]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.base_name}: {' + '.join(case.features)}")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def skip_advice(monkeypatch):
    """The comparison with the node theory changes no row, and takes up to a second for each request."""
    monkeypatch.setattr("socsim.requests.compare_with_node_theory", lambda experiment: None)


_cells_by_setup = {}  # many pairs share a set-up with one feature


def get_or_compute_cells(setup):
    if (key := repr(setup)) not in _cells_by_setup:
        runs = execute_setup(setup)
        if runs.kind == "paths":  # the plain equivalents act from the first step, but start from another Q
            runs = runs.where(runs["step"] > 0)
        names = [setup.base.varied, *setup.base.columns, *(["stop_step"] if "stop_step" in runs else [])]
        _cells_by_setup[key] = np.array([runs.cells[name] for name in names])
    return _cells_by_setup[key]


def finish_run(simulation):
    names = [column.name for column in simulation.model.get_scan_columns(simulation.values)]
    return dict(zip(names, simulation.finish(), strict=True))


def compute_stopped_row(simulation, base):
    """Return the means over the first steps at which the stop condition has held throughout, or None."""
    names, tail = [each.name for each in simulation.columns], simulation.values.get("tail", 1)
    series = simulation.record(simulation.length)  # its first row is step 1
    for step in range(FIRST_STOP_STEP, len(series) - tail + 2):
        window = series[step - 1 : step - 1 + tail]
        if (window[:, names.index(base.columns[0])] > base.cutoff).all():
            return dict(zip(names, window.mean(axis=0), strict=True)) | {"stop_step": step}
    return None


def compute_expected_row(setup, runs, index):
    """Drive one simulation by hand, from the point and the seed of a row."""
    model, varied = build_model(setup.base_name, setup.derivations), setup.base.varied
    first_index = index - index % (2 * len(LEVELS)) if "hysteresis" in setup.options else index
    first_level, *later_levels = runs[varied][first_index : index + 1].tolist()
    arguments = setup.values | {varied: first_level, "seed": int(runs["seed"][index]) if runs.random else 0}
    if "arm" in runs and runs["arm"][index] == "slow":
        arguments["alpha"] = ARM_ALPHA
    if "stop_when" in setup.options:
        stopped_row = compute_stopped_row(socsim.start(model, **arguments), setup.base)
        return stopped_row or finish_run(socsim.start(model, **arguments)) | {"stop_step": np.nan}
    simulation = socsim.start(model, **arguments)
    if "every" in setup.options:
        simulation.advance(int(runs["step"][index]))
        return dict(zip((column.name for column in simulation.columns), simulation.observe(), strict=True))
    row = finish_run(simulation)
    for level in later_levels:
        simulation.change({varied: level})
        simulation.start_segment()
        row = finish_run(simulation)
    return row


def test_every_registered_study_is_a_feature():
    assert set(STUDIES) <= set(FEATURES)


def test_every_feature_has_a_check():
    assert all(feature.simplify or feature.assert_effect for feature in FEATURES.values())


def test_every_pair_runs_on_some_model_or_is_refused_on_all():
    """A pair must not escape the suite only because each base model lacks one of its features."""
    unchecked = set(combinations(FEATURES, 2)) - {case.features for case in ACCEPTED_CASES} - set(REFUSALS)
    network_features = ("own network", "topology", "costs")  # the other feature of each pair needs a platform model
    expected = {pair for name in network_features for pair in (("population", name), (name, "finite theory"))}
    assert unchecked == expected | {("finite theory", "own rules")}  # a theory takes no rules


@parametrize_cases([case for case in CASES if case.find_refusals()])
def test_pair_is_refused_with_the_reason(case):
    with pytest.raises(socsim.InputError, match="|".join(case.find_refusals())):
        execute_setup(case.build_setup())


@parametrize_cases(SIMPLIFIABLE_CASES)
def test_pair_equals_its_plain_equivalent_and_needs_each_feature(case):
    setup = simplified = case.build_setup()
    for name in case.list_simplifiable_features():
        simplified = FEATURES[name].simplify(simplified)
    cells = get_or_compute_cells(setup)
    assert_allclose(cells, get_or_compute_cells(simplified), atol=TOLERANCE)
    for name in case.list_simplifiable_features():
        cells_without = get_or_compute_cells(case.build_setup(without=name))
        assert np.nanmax(abs(cells - cells_without)) > 100 * TOLERANCE, f"{name} has no effect"


@parametrize_cases(DRIVEN_CASES)
def test_rows_equal_simulations_driven_by_hand(case):
    setup = case.build_setup().with_values(**NOISE)
    runs = execute_setup(setup)
    for name in case.features:
        if FEATURES[name].assert_effect:
            FEATURES[name].assert_effect(runs)
    for index in np.linspace(0, len(runs) - 1, 4, dtype=int):
        expected = compute_expected_row(setup, runs, index)
        for name in {*setup.base.columns, "stop_step"} & set(expected):
            assert_allclose(runs.cells[name][index], expected[name], atol=1e-6, err_msg=f"{name} in row {index}")


@pytest.mark.parametrize(
    ("base_name", "feature"),
    [("platform", name) for name in ("schedule", "population", "variant", "own rules")] + [("spiral", "own network")],
)
def test_a_fit_over_time_and_cases_equals_simulations_driven_by_hand(base_name, feature):
    """Its rows have a cell for each observation instead of the model's columns, so it cannot be one of FEATURES."""
    setup = Case(base_name, (feature,)).build_setup().with_values(**NOISE).with_values(without=["beta"])
    model, varied, column = build_model(base_name, setup.derivations), setup.base.varied, setup.base.columns[0]
    data = {"beta": [2, 9], "step": [7, 3], "column": [column] * 2, "value": [0, 0], "sd": [1, 1]}
    row = socsim.fit(model, **setup.values, **{varied: "0.1:0.9"}, to=data, runs=100, workers=1).source.row(-1)
    for index, (beta, step) in enumerate(zip(data["beta"], data["step"], strict=True)):
        series = socsim.run(model, **setup.values, **{varied: row[varied]}, beta=beta, seed=row["seed"] + index)
        assert row[f"case{index + 1}_{column}_at_{step}"] == pytest.approx(series[column][step])

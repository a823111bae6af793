import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from socsim.models.registry import find_model
from socsim.models.theories import build_theory
from socsim.plotting.theory import build_diagram_chart
from socsim.theory.diagram import compute_bifurcation_diagram
from socsim.theory.equilibria import find_equilibria
from socsim.theory.field import compute_jacobians
from socsim.theory.kernels.stepping import CONVERGED


def build_platform_theory(**values):
    return build_theory(find_model("platform"), {"agents": "inf", **values})


@pytest.mark.parametrize(
    ("platforms", "mu", "counts", "top_shares"),
    [
        (5, 0.3, (23, 245, 6, 32), [0.2, 0.24992, 0.49928]),
        (5, 0.6, (19, 301, 5, 60), [0.24880, 0.48915, 0.71089]),
        (5, 0.7, (25, 421, 5, 90), [0.24581, 0.87237, 0.91991]),
        (5, 0.8, (19, 241, 5, 80), [0.96552, 0.96883, 0.97141]),
        (7, 0.7, (50, 4537, 5, 252), [0.16497, 0.23954, 0.88449]),
    ],
)
def test_reference_kinds(platforms, mu, counts, top_shares):
    points = find_equilibria(build_platform_theory(platforms=platforms, mu=mu))
    stable = points["stable"] == 1
    assert (len(points), points["copies"].sum(), stable.sum(), points["copies"][stable].sum()) == counts
    assert sorted(set(points["top_share"][stable].round(5))) == top_shares
    assert points["complete"].all()


SETTINGS = st.fixed_dictionaries(
    {
        "platforms": st.integers(3, 6),
        "mu_plus": st.floats(0, 1),
        "mu_minus": st.floats(0, 1),
        "beta": st.floats(0, 12),
        "n_plus": st.floats(0.1, 0.9),
        "silence": st.booleans(),
        "minority_bonus": st.sampled_from([0, 0, 0.15]),
        "learning": st.sampled_from(["experienced", "counterfactual"]),
    }
)


@settings(max_examples=40)
@given(SETTINGS)
def test_kinds_are_fixed_points_of_the_whole_flow_with_its_eigenvalues(values):
    points = find_equilibria(theory := build_platform_theory(**values))
    field, states = theory.field, points.states
    assume("degenerate" not in [row["type"] for row in points.iter_records()])
    assert points.notes == ()
    assert np.abs(field.apply(field.flow, states)).max() < 1e-8
    smooth = np.min([np.abs(points[f"opinion_{k + 1}"]) for k in range(values["platforms"])], axis=0) > 1e-5
    full_jacobians = field.speed * field.apply(field.pace, states)[:, :, None] * compute_jacobians(field.system, states)
    expected = np.sort(np.linalg.eigvals(full_jacobians).real)[smooth]
    assert np.sort(points.eigenvalues.real)[smooth] == pytest.approx(expected, rel=2e-3, abs=2e-4)


@settings(max_examples=20)
@given(SETTINGS)
def test_the_flow_ends_in_a_listed_stable_kind(values):
    points = find_equilibria(theory := build_platform_theory(**values | {"learning": "counterfactual"}))
    assume("degenerate" not in [row["type"] for row in points.iter_records()])
    states = np.random.default_rng(1).uniform(-1, 1, (6, len(theory.field.names)))
    listed = np.sort(points.states[points["stable"] == 1].reshape(-1, 2, values["platforms"]))
    for state in states[theory.field.integrate(states) == CONVERGED]:
        assert np.abs(listed - np.sort(state.reshape(2, -1))).max(axis=(1, 2)).min() < 1e-5


@pytest.fixture(scope="module")
def diagram():
    return compute_bifurcation_diagram(build_platform_theory(), "mu", 0, 1)


@pytest.mark.parametrize("mu", [0.31, 0.61, 0.71, 0.81, 0.95])
def test_the_branches_pass_through_every_kind(diagram, mu):
    points = find_equilibria(build_platform_theory(mu=mu))
    crossing = np.flatnonzero(np.diff(diagram["mu"] > mu) & (np.diff(diagram["branch"]) == 0))
    assert sorted(diagram["copies"][crossing]) == sorted(points["copies"])
    assert diagram["stable"][crossing].sum() == points["stable"].sum()
    assert diagram.notes == ()


@pytest.mark.parametrize(("beta", "bonus", "mu"), [(4.3712990562419005, 0, 0.5383), (6.462585948162025, 0.1, 0.7237)])
def test_branches_have_no_duplicates(beta, bonus, mu):
    theory = build_platform_theory(platforms=6, beta=beta, minority_bonus=bonus, mu=mu)
    diagram = compute_bifurcation_diagram(theory, "mu", 0, 1)
    assert (np.diff(diagram["mu"] > mu) & (np.diff(diagram["branch"]) == 0)).sum() == len(find_equilibria(theory))


def test_a_special_point_is_where_a_regime_turns_stable(diagram):
    birth = diagram.find_stable_ranges()["mega"][0][0]
    assert birth in diagram["mu"][diagram["kind"] >= 0]
    regimes = (
        {
            r["regime"]
            for r in find_equilibria(build_platform_theory(mu=birth + by)).iter_records()
            if r["stable"] == "true"
        }
        for by in (-1e-6, 1e-6)
    )
    assert list(regimes) == [{"segregated"}, {"segregated", "mega"}]


def test_the_chart_keeps_saddles_faint(diagram):
    faint = {layer.label: layer.faint for layer in build_diagram_chart(diagram).layers}
    assert (faint["unstable"], faint["mega"], faint["segregated"]) == (True, False, False)


def test_a_discontinuous_flow_has_no_full_search():
    points = find_equilibria(build_platform_theory(beta="inf"))
    assert "no full search" in points.notes[0]
    assert not points["complete"].any()


@pytest.mark.parametrize("beta", [300, 1000, 5000])
def test_steep_beta_loses_no_fixed_point(beta):
    """Four of the seven lie within a few 1/β of an axis, and their indices cancel."""
    values = {"mu": 0.796, "n_plus": 0.269, "size_bonus": -0.448, "beta": beta}
    points = find_equilibria(build_theory(find_model("platform-theory"), values))
    assert (len(points), points.notes) == (7, ())

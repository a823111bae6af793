"""Claims of Castillo and Cozzo about their networks and Monte Carlo runs."""

import numpy as np

from ...array_types import FloatArray
from ...results.result import Result
from .claim import CheckResult, ClaimRegistry, MissingEvidenceError, Results
from .evidence import (
    compute_branch_distances,
    compute_distances,
    compute_loop_width,
    find_stable_range,
    format_true_count,
    select_rows,
)

CLAIMS = ClaimRegistry()
claim = CLAIMS.register
_PLANE = ("q1", "q2")


def _check_near_branches(results: Results, parameter: str) -> CheckResult:
    gaps = compute_branch_distances(results["runs"], results["branches"], parameter, _PLANE)
    is_near = gaps < 0.15
    return is_near.mean() >= 0.8, f"{format_true_count(is_near)}; the median distance is {np.median(gaps):.3f}"


@claim(
    "spiral-fig5",
    "Triadic closure amplifies homophily (§3.3).",
    "Every run with closure ends with a higher mean exposure than every run without.",
)
def _check_homophily_amplified(results: Results) -> CheckResult:
    runs = results["others"]
    mean = (runs["t11"] + runs["t22"]) / 2
    without_closure, with_closure = mean[runs["c"] == 0], mean[runs["c"] > 0]
    return (
        with_closure.min() > without_closure.max(),
        f"{with_closure.mean():.3f} with closure, {without_closure.mean():.3f} without",
    )


@claim(
    "spiral-fig6",
    "The network's two structures are joined by a pitchfork bifurcation (§3.3).",
    "The theory has a pitchfork in c.",
)
def _check_pitchfork(results: Results) -> CheckResult:
    c_values = results["branches"]["c"][results["branches"]["kind"] == "pitchfork"]
    return len(c_values) > 0, f"at c = {c_values[0]:.4f}" if len(c_values) else "there is none"


@claim(
    "spiral-fig6",
    "A core and a periphery can arise by themselves between equal groups (§3.3).",
    "At the highest c, every run ends as core and periphery; at the lowest, none does.",
)
def _check_spontaneous_core(results: Results) -> CheckResult:
    runs = results["others"]
    cores = np.isin(runs["structure"], ("core1", "core2"))
    high, low = (cores[runs["c"] == c] for c in (runs["c"].max(), runs["c"].min()))
    return (
        high.all() and not low.any(),
        f"{format_true_count(high)} at c = {runs['c'].max():g}, {format_true_count(low)} at {runs['c'].min():g}",
    )


def _compute_scatter(runs: Result) -> float:
    """Return the root mean square distance of the runs from the mean of their regime."""
    groups = [
        np.column_stack([select_rows(runs, regime=regime)[name] for name in _PLANE]) for regime in set(runs["regime"])
    ]
    if len(runs) == len(groups):
        raise MissingEvidenceError("too few runs to measure their scatter")
    return float(np.sqrt(sum(((g - g.mean(axis=0)) ** 2).sum() for g in groups) / (len(runs) - len(groups))))


@claim(
    "spiral-fig13",
    "The scatter of the runs shrinks as the network grows (§5.1).",
    "The spread of (Q₁, Q₂) within a regime falls from each size to the next.",
)
def _check_scatter_shrinks(results: Results) -> CheckResult:
    sizes = np.unique(results["runs"]["agents"])
    spreads = [_compute_scatter(select_rows(results["runs"], agents=size)) for size in sizes]
    evidence = ", ".join(f"{spread:.3f} at N = {size:,.0f}" for spread, size in zip(spreads, sizes, strict=True))
    return bool((np.diff(spreads) < 0).all()), evidence


@claim(
    "spiral-fig13",
    "Runs gather round the theory's stable points (§5.1).",
    "At the largest size, the median run ends within 0.1 of one.",
)
def _check_near_stable_points(results: Results) -> CheckResult:
    runs = select_rows(results["runs"], agents=results["runs"]["agents"].max())
    gap = np.median(compute_distances(runs, select_rows(results["theory"], stable=True), _PLANE).min(axis=1))
    return gap < 0.1, f"{gap:.3f} at N = {runs['agents'][0]:,.0f}"


@claim(
    "spiral-fig13",
    "Some of the theory's states, speech or silence of both groups, do not appear among agents (§5.1).",
    "The theory has both as stable points, and no run at the largest size ends in either.",
)
def _check_fragile_states(results: Results) -> CheckResult:
    runs, stable = results["runs"], set(select_rows(results["theory"], stable=True)["regime"])
    fragile = np.isin(runs["regime"], ("EE", "SS"))
    evidence = ", ".join(
        f"{format_true_count(fragile[runs['agents'] == size])} at N = {size:,.0f}" for size in np.unique(runs["agents"])
    )
    holds = {"EE", "SS"} <= stable and not fragile[runs["agents"] == runs["agents"].max()].any()
    return holds, f"runs in either: {evidence}"


@claim(
    "spiral-fig14",
    "Exposure varies widely among agents, above all in the periphery at high closure (§5.1).",
    "Its standard deviation exceeds 0.1 in the two camps, and is greater still in the periphery.",
)
def _check_exposure_variance(results: Results) -> CheckResult:
    def split_exposures(agents: Result) -> list[FloatArray]:
        return [select_rows(agents, member=member)["exposure"] for member in agents.words["member"]]

    camps = np.mean([np.nanstd(group) for group in split_exposures(results["camps"])])
    periphery = np.nanstd(min(split_exposures(results["core"]), key=lambda group: float(np.nanmean(group))))
    return 0.1 < camps < periphery, f"{camps:.3f} in the camps, {periphery:.3f} in the periphery"


@claim(
    "spiral-fig14",
    "Triadic closure gives the degrees a heavier tail (§3.3).",
    "The largest degree of the default network is over twice that without closure.",
)
def _check_heavy_tail(results: Results) -> CheckResult:
    with_closure, without_closure = (results[name]["neighbours"].max() for name in ("camps", "unclosed"))
    return with_closure > 2 * without_closure, f"{with_closure:.0f} against {without_closure:.0f}"


@claim(
    "spiral-fig15",
    "Over β, agents agree well with the theory (§5.2).",
    "Four runs in five end within 0.15 of a stable branch.",
)
def _check_agreement_over_beta(results: Results) -> CheckResult:
    return _check_near_branches(results, "beta")


@claim(
    "spiral-fig15",
    "The state in which both groups speak does not appear among agents (§5.2).",
    "Of the runs at a β where the theory has that state stable, none ends in it.",
)
def _check_no_mutual_expression(results: Results) -> CheckResult:
    low, high = find_stable_range(results["branches"], "beta", "EE")
    runs = results["runs"].where((results["runs"]["beta"] >= low) & (results["runs"]["beta"] <= high))
    both = runs["regime"] == "EE"
    return len(runs) > 0 and not both.any(), f"{format_true_count(both)} runs from β = {low:.2f} on"


@claim(
    "spiral-fig16",
    "Over c, agents behave as the theory says, apart from small deviations at the transitions (§5.2).",
    "Four runs in five end within 0.15 of a stable branch.",
)
def _check_agreement_over_closure(results: Results) -> CheckResult:
    return _check_near_branches(results, "c")


@claim(
    "spiral-fig16",
    "There are ranges of c with several stable outcomes (§5.2).",
    "At some c, runs end in different regimes.",
)
def _check_multistability(results: Results) -> CheckResult:
    runs = results["runs"]
    is_multistable = np.array([len(set(select_rows(runs, c=c)["regime"])) > 1 for c in np.unique(runs["c"])])
    return is_multistable.any(), f"at {format_true_count(is_multistable)} values of c"


@claim(
    "spiral-fig17",
    "Agents show hysteresis too, in a narrower loop than the theory's (§5.3).",
    "The range of c over which the minority's state depends on the direction is over 0.01, and under the theory's.",
)
def _check_narrower_loop(results: Results) -> CheckResult:
    agents, theory = (compute_loop_width(results[name], "c", "q1") for name in ("runs", "theory"))
    return 0.01 < agents < theory, f"{agents:.3f} for agents, {theory:.3f} in the theory"

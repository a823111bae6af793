"""Claims of Castillo and Cozzo about their mean-field figures."""

import numpy as np
from numpy.typing import NDArray

from ...results.result import Result
from .claim import CheckResult, ClaimRegistry, MissingEvidenceError, Results
from .evidence import compute_loop_width, find_stable_range, format_true_count, select_rows

CLAIMS = ClaimRegistry()
claim = CLAIMS.register


def _has_nash_pattern(plane: Result, pattern: str) -> NDArray[np.bool_]:
    """Return a mask of the rows whose Nash equilibria include `pattern`."""
    return np.isin(
        plane.cells["nash"], [index for index, category in enumerate(plane.words["nash"]) if pattern in category]
    )


def _find_minimum(plane: Result, name: str, mask: NDArray[np.bool_], description: str) -> float:
    if not mask.any():
        raise MissingEvidenceError(f"{description} nowhere")
    return float(plane[name][mask].min())


def _find_mutual_expression_thresholds(plane: Result) -> dict[float, float]:
    """Return the minimum s11 at which both groups can speak, for each c that has one."""
    both = _has_nash_pattern(plane, "EE")
    if not both[plane["c"] == 0].any():
        raise MissingEvidenceError("both groups never speak at c = 0")
    return {float(c): float(plane["s11"][both & (plane["c"] == c)].min()) for c in np.unique(plane["c"][both])}


@claim(
    "spiral-fig1",
    "A group in a local minority can speak if the other is silent, but both speak only as local majorities (§2.2).",
    "The least t₁₁ at which group 1 speaks alone is under 0.5, and the least exposure at which both do is over it.",
)
def _check_local_majority(results: Results) -> CheckResult:
    plane = results["main"]
    alone = _find_minimum(plane, "t11", _has_nash_pattern(plane, "ES"), "group 1 speaks")
    both = min(_find_minimum(plane, name, _has_nash_pattern(plane, "EE"), "both speak") for name in ("t11", "t22"))
    return alone < 0.5 < both, f"{alone:.3f} alone, {both:.3f} together"


@claim(
    "spiral-fig2",
    "A group whose exposure to itself is under ξ is silent, whatever the other does (§2.4).",
    "Group 1 speaks at no such point.",
)
def _check_silence_below_cost(results: Results) -> CheckResult:
    plane = results["main"]
    minimum = _find_minimum(plane, "t11", plane["p1"] >= 0.5, "group 1 speaks")
    return minimum > plane["xi"][0], f"it speaks only from t₁₁ = {minimum:.3f} on"


@claim(
    "spiral-fig2",
    "A group that can speak at one temperature can also speak at all lower ones (§2.4).",
    "Starting from speech, a rise in β never silences group 1.",
)
def _check_expression_monotonic_in_beta(results: Results) -> CheckResult:
    plane = select_rows(results["main"], q1_start=1)
    plane = plane.where(np.lexsort((plane["beta"], plane["t11"], plane["xi2"])))
    speaks = plane["p1"] >= 0.5
    rises = (np.diff(plane["beta"]) > 0) & speaks[:-1]
    return rises.any() and speaks[1:][rises].all(), f"it does in {format_true_count(~speaks[1:][rises])} steps of β"


@claim(
    "spiral-fig3",
    "Expression shows hysteresis: once lost, it is not easily regained (§2.4).",
    "Whether group 1 speaks depends on the direction over more than 0.1 of t₁₁.",
)
def _check_expression_hysteresis(results: Results) -> CheckResult:
    width = compute_loop_width(results["loop"], "t11", "q1")
    return width > 0.1, f"over {width:.3f}"


@claim(
    "spiral-fig3",
    "New fixed points arise in saddle-node bifurcations (§2.4).",
    "Every special point of the diagram is a fold.",
)
def _check_only_folds(results: Results) -> CheckResult:
    kinds = results["branches"]["kind"]
    folds = kinds[kinds != ""] == "fold"
    return folds.any() and folds.all(), f"{format_true_count(folds)} are folds"


@claim(
    "spiral-fig7",
    "Whatever the parameters, at least one group can speak (§4.1).",
    "That holds at every point of the four planes.",
)
def _check_one_group_speaks(results: Results) -> CheckResult:
    speaks = np.concatenate([_has_nash_pattern(plane, "E") for plane in results.values()])
    return speaks.all(), f"at {format_true_count(speaks)} points"


@claim(
    "spiral-fig7",
    "Silence of both groups is an equilibrium only at a cost ξ above 0.5 (§4.1, against its own eq. 8).",
    "At ξ = 0.2 it is an equilibrium nowhere.",
)
def _check_no_mutual_silence(results: Results) -> CheckResult:
    silent = np.concatenate([_has_nash_pattern(plane, "SS") for plane in results.values()])
    return not silent.any(), f"it is one at {format_true_count(silent)} points, always beside others"


@claim(
    "spiral-fig7",
    "Moderate triadic closure helps a minority to speak (§4.1, §6).",
    "In the first plane, the s₁₁ needed for both to speak is over 0.05 lower at some c than at c = 0.",
)
def _check_moderate_closure(results: Results) -> CheckResult:
    thresholds = _find_mutual_expression_thresholds(results["minority"])
    best = min(thresholds, key=lambda c: thresholds[c])
    holds = thresholds[0] - thresholds[best] > 0.05
    return holds, f"{thresholds[0]:.3f} at c = 0, and {thresholds[best]:.3f} at c = {best:.2f}"


@claim(
    "spiral-fig7",
    "High triadic closure silences a disadvantaged minority (§4.1, §6).",
    "In the first plane, where s₁₁ ≤ s₂₂, the minority can mostly speak at c = 0 and never at c ≥ 0.9.",
)
def _check_high_closure(results: Results) -> CheckResult:
    plane = results["minority"].where(results["minority"]["s11"] <= results["minority"]["s22"])
    low, high = _has_nash_pattern(plane, "ES")[plane["c"] == 0], _has_nash_pattern(plane, "ES")[plane["c"] >= 0.9]
    return (
        low.mean() > 0.5 and not high.any(),
        f"it can at {format_true_count(low)} points at c = 0, and {format_true_count(high)} above 0.9",
    )


@claim(
    "spiral-fig8",
    "Between equal groups, closure reinforces the links within each, and more than in proportion (§4.1).",
    "At the largest s, t₁₁ gains more from c = 0.4 to 0.8 than from 0 to 0.4, and both gains are positive.",
)
def _check_superlinear_amplification(results: Results) -> CheckResult:
    plane = results["main"]
    exposures = [select_rows(plane, s11=plane["s11"].max(), c=c)["t11"][0] for c in (0, 0.4, 0.8)]
    first, second = np.diff(exposures)
    return 0 < first < second, "t₁₁ = {:.3f}, {:.3f} and {:.3f}".format(*exposures)


@claim(
    "spiral-fig8",
    "Between equal groups, raising closure always leads to a state in which both can speak (§4.1).",
    "For every s above 0.5 there is a c at which both can.",
)
def _check_mutual_expression_reachable(results: Results) -> CheckResult:
    thresholds = _find_mutual_expression_thresholds(results["main"])
    minimum = min(thresholds.values())
    holds = minimum == results["main"]["s11"].min()
    return holds, f"only from s = {minimum:.3f} on; without closure, from {thresholds[0]:.3f}"


@claim(
    "spiral-fig9",
    "Other starting networks can end in other equilibria at the same parameters (§4.1).",
    "Two starts give different Nash equilibria at over 1% of the points.",
)
def _check_start_dependence(results: Results) -> CheckResult:
    first, second = results["minority-core"], results["majority-core"]
    differ = first["nash"] != second["nash"]
    return (
        differ.mean() > 0.01,
        f"at {format_true_count(differ)} points, from c = {_find_minimum(first, 'c', differ, 'they differ'):.2f} on",
    )


@claim(
    "spiral-fig10",
    "Lowering and raising c gives a loop between two states, each of which silences one group (§4.2).",
    "One group alone speaks at each end, and the minority's state depends on the direction over more than 0.03 of c.",
)
def _check_closure_hysteresis(results: Results) -> CheckResult:
    loop = results["main"]
    ends = [select_rows(loop, direction="forward", c=c)["regime"][0] for c in (loop["c"].max(), loop["c"].min())]
    width = compute_loop_width(loop, "c", "q1")
    return sorted(ends) == ["ES", "SE"] and width > 0.03, f"{ends[0]} to {ends[1]}; the loop is {width:.3f} wide"


@claim(
    "spiral-fig11",
    "The silent group escapes at intermediate c, the more easily the higher the temperature (§4.2).",
    "The part of the loop on which both speak grows as β falls.",
)
def _check_temperature_effect(results: Results) -> CheckResult:
    betas = np.unique(results["loops"]["beta"])[::-1]
    shares = [(select_rows(results["loops"], beta=beta)["regime"] == "EE").mean() for beta in betas]
    evidence = ", ".join(f"{share:.0%} at β = {beta:g}" for share, beta in zip(shares, betas, strict=True))
    return bool((np.diff(shares) > 0).all()), evidence


@claim(
    "spiral-fig11",
    "A group that is both smaller and less homophilic stays silent at any closure (§4.2).",
    "With n₁ = 0.2, s₁₁ = 0.6 and s₂₂ = 0.65, the majority alone speaks all round the loop, at each β.",
)
def _check_minority_stays_silent(results: Results) -> CheckResult:
    alone = results["outmatched"]["regime"] == "SE"
    return alone.all(), f"at {format_true_count(alone)} points"


@claim(
    "spiral-fig12",
    "States with one voice outlast noise best; speech or silence of both needs lower temperatures (§4.2).",
    "ES and SE both become stable at a lower β than SS and EE do.",
)
def _check_onset_order(results: Results) -> CheckResult:
    onset = {regime: find_stable_range(results["main"], "beta", regime)[0] for regime in ("ES", "SE", "SS", "EE")}
    evidence = ", ".join(f"{regime} from β = {beta:.2f}" for regime, beta in onset.items())
    return max(onset["ES"], onset["SE"]) < min(onset["SS"], onset["EE"]), evidence

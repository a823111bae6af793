"""Claims of Banisch, Jacob, Willaert and Olbrich about their figures."""

import numpy as np

from ...array_types import FloatArray
from ...plotting.series import expand_column_names
from ...results.result import Result
from .claim import CheckResult, ClaimRegistry, MissingEvidenceError, Results
from .evidence import compute_branch_distances, compute_distances, find_stable_range, format_true_count, select_rows

CLAIMS = ClaimRegistry()
claim = CLAIMS.register
_PLANE = ("dq_plus", "dq_minus")


def _stack_trajectories(trails: Result, name: str) -> FloatArray:
    """Return the per-platform columns of `name` as an array of shape (runs, recorded steps, platforms)."""
    values = np.column_stack([trails[member] for member in expand_column_names([f"{name}_k"], trails.names)])
    return values.reshape(len(np.unique(trails["run"])), -1, values.shape[1])


def _compute_tail_means(trails: Result, name: str) -> FloatArray:
    """Return the mean of `name` over the last fifth of each run, ignoring NaN, with shape (runs, platforms)."""
    trajectories = _stack_trajectories(trails, name)
    return np.ma.masked_invalid(trajectories[:, -(trajectories.shape[1] // 5) :]).mean(axis=1).filled(np.nan)


def _select_final_rows(trails: Result) -> Result:
    return select_rows(trails, step=trails["step"].max())


def _select_runs_ending_in(trails: Result, regime: str) -> Result:
    return trails.where(np.isin(trails["run"], select_rows(_select_final_rows(trails), regime=regime)["run"]))


def _get_mu(result: Result) -> float:
    return float(result.get_parameter_values()["mu"])


@claim(
    "platform-fig2",
    "At μ = 0 the platforms polarise, and very few agents are silent (§3.1).",
    "Every run ends with segregation above 0.95 and under 1% silent.",
)
def _check_polarisation(results: Results) -> CheckResult:
    ends = _select_final_rows(results["others"])
    min_segregation, max_silent = ends["segregation"].min(), ends["silent"].max()
    return (
        min_segregation > 0.95 and max_silent < 0.01,
        f"segregation at least {min_segregation:.3f}; at most {max_silent:.1%} silent",
    )


@claim(
    "platform-fig2",
    "Each camp ends up spread evenly over the platforms on its side (§3.1).",
    "After 50,000 steps, platforms of one side differ in activity by under 0.05 in the median run.",
)
def _check_even_activity(results: Results) -> CheckResult:
    activity = _compute_tail_means(results["others"], "activity")
    side = _compute_tail_means(results["others"], "opinion") > 0
    gaps = np.abs(activity[:, :, None] - activity[:, None]) * (side[:, :, None] == side[:, None])
    gap = float(np.median(gaps.max(axis=(1, 2))))
    return gap < 0.05, f"they differ by {gap:.3f}"


@claim(
    "platform-fig3",
    "At μ = 1 every platform has an opinion near 0 and about a fifth of the agents (§3.1).",
    "Over the last fifth of the runs, a platform is on average within 0.1 of opinion 0 and 0.03 of activity 0.2.",
)
def _check_neutral_platforms(results: Results) -> CheckResult:
    opinion = np.abs(_compute_tail_means(results["others"], "opinion")).mean()
    activity = np.abs(_compute_tail_means(results["others"], "activity") - 0.2).mean()
    return opinion < 0.1 and activity < 0.03, f"opinion off by {opinion:.3f}, activity by {activity:.3f}"


@claim(
    "platform-fig4",
    "At μ = 0.7 the same start leads to segregation or to a mega-platform (§3.1).",
    "Each outcome takes at least a tenth of the runs.",
)
def _check_two_outcomes(results: Results) -> CheckResult:
    segregated, mega = (results["others"]["regime"] == regime for regime in ("segregated", "mega"))
    holds = min(segregated.mean(), mega.mean()) >= 0.1
    return holds, f"segregated in {format_true_count(segregated)}, mega in {format_true_count(mega)}"


@claim(
    "platform-fig4",
    "In the segregated outcome, silence is clearly above zero (§3.1).",
    "More than 1% are silent, on average over those runs.",
)
def _check_nonzero_silence(results: Results) -> CheckResult:
    silent = select_rows(results["others"], regime="segregated")["silent"].mean()
    return silent > 0.01, f"{silent:.1%} are silent"


@claim(
    "platform-fig5",
    "The mega-platform is mixed and has over 80% of the activity; the others are one-sided (§3.1).",
    "On average over such runs: activity above 0.8 and opinion within 0.1 of 0, and beyond 0.5 on the others.",
)
def _check_mega_dominance(results: Results) -> CheckResult:
    runs = _select_runs_ending_in(results["others"], "mega")
    activity, abs_opinion = _compute_tail_means(runs, "activity"), np.abs(_compute_tail_means(runs, "opinion"))
    top = activity == activity.max(axis=1, keepdims=True)
    share, mega_opinion, others = activity[top].mean(), abs_opinion[top].mean(), np.nanmean(abs_opinion[~top])
    holds = share > 0.8 and mega_opinion < 0.1 and others > 0.5
    return holds, f"activity {share:.3f}; opinion off 0 by {mega_opinion:.3f}, and by {others:.2f} on the others"


@claim(
    "platform-fig6",
    "At μ = 0.75 two busy, mixed platforms can compete until one alone survives (§3.1).",
    "Some runs have two platforms with activity over 0.25 and opinion within 0.4 of 0 for 200 steps, and end mega.",
)
def _check_platform_competition(results: Results) -> CheckResult:
    runs = results["others"]
    is_busy = _stack_trajectories(runs, "activity") > 0.25
    is_mixed = np.abs(_stack_trajectories(runs, "opinion")) < 0.4
    has_two_competitors = (is_busy & is_mixed).sum(axis=2) >= 2
    contested_steps = has_two_competitors.sum(axis=1) * runs["step"][1]
    contested = (contested_steps >= 200) & (_select_final_rows(runs)["regime"] == "mega")
    return contested.any(), f"{format_true_count(contested)} runs"


@claim("platform-fig7", "Under segregation the reward approaches 1 − μ (§3.2).", "The mean is within 0.03 of it.")
def _check_segregated_reward(results: Results) -> CheckResult:
    runs = _select_runs_ending_in(results["others"], "segregated")
    reward, expected = np.nanmean(_compute_tail_means(runs, "reward")), 1 - _get_mu(runs)
    return abs(reward - expected) < 0.03, f"{reward:.3f} for 1 − μ = {expected:.3f}"


@claim("platform-fig7", "On a mega-platform the reward is close to μ (§3.2).", "The mean is within 0.03 of it.")
def _check_mega_reward(results: Results) -> CheckResult:
    runs = _select_runs_ending_in(results["others"], "mega")
    activity = _compute_tail_means(runs, "activity")
    reward = _compute_tail_means(runs, "reward")[activity == activity.max(axis=1, keepdims=True)].mean()
    return abs(reward - _get_mu(runs)) < 0.03, f"{reward:.3f} for μ = {_get_mu(runs):.3f}"


@claim(
    "platform-fig7",
    "Agents are much better rewarded with a mega-platform than under segregation (§3.2).",
    "The mean reward at the end is higher by over 0.2.",
)
def _check_reward_difference(results: Results) -> CheckResult:
    mega, segregated = (
        select_rows(_select_final_rows(results["others"]), regime=name)["reward"].mean()
        for name in ("mega", "segregated")
    )
    return mega - segregated > 0.2, f"{mega:.3f} against {segregated:.3f}"


@claim(
    "platform-fig8",
    "At μ = 0.7 the theory has six stable points: four mega-platforms and two of segregation (§4.2).",
    "Exactly those.",
)
def _check_six_attractors(results: Results) -> CheckResult:
    regimes = list(select_rows(results["theory"], stable=True)["regime"])
    counts = len(regimes), regimes.count("mega"), regimes.count("segregated")
    return counts == (6, 4, 2), "{} stable: {} mega, {} segregated".format(*counts)


@claim(
    "platform-fig8",
    "All runs end near a stable point, and all six are reached (§4.2).",
    "Every run ends within 0.2 of one, and each of six has a run.",
)
def _check_attractors_reached(results: Results) -> CheckResult:
    gaps = compute_distances(_select_final_rows(results["runs"]), select_rows(results["theory"], stable=True), _PLANE)
    near = gaps.min(axis=1) < 0.2
    visits = np.bincount(gaps.argmin(axis=1)[near], minlength=gaps.shape[1])
    holds = near.all() and len(visits) == 6 and visits.all()
    return holds, f"{format_true_count(near)} end near one; the points get {', '.join(map(str, visits))} runs"


def _compare_threshold(computed: float, stated: float, decimals: int) -> CheckResult:
    return round(computed, decimals) == stated, f"μ = {computed:.5f}"


@claim("platform-fig9", "Mega-platforms become possible at μ = 0.64 (§4.3).", "The fold rounds to that.")
def _check_mega_onset(results: Results) -> CheckResult:
    return _compare_threshold(find_stable_range(results["branches"], "mu", "mega")[0], 0.64, 2)


@claim("platform-fig9", "Segregation loses its stability at μ = 0.79 (§1, §4.3).", "The point rounds to that.")
def _check_segregation_limit(results: Results) -> CheckResult:
    return _compare_threshold(find_stable_range(results["branches"], "mu", "segregated")[1], 0.79, 2)


@claim(
    "platform-fig9",
    "Segregation stays stable up to μ = 0.875 (one sentence of §4.3, against the rest of the paper).",
    "The point rounds to that.",
)
def _check_higher_segregation_limit(results: Results) -> CheckResult:
    holds, evidence = _compare_threshold(find_stable_range(results["branches"], "mu", "segregated")[1], 0.875, 3)
    return holds, f"it loses its stability at {evidence}"


@claim("platform-fig9", "Above μ = 0.875 only the origin is stable (§4.3).", "The last other point rounds to that.")
def _check_only_origin_stable(results: Results) -> CheckResult:
    diagram = results["branches"]
    central = np.hypot(*(diagram[name] for name in _PLANE)) < 1e-4
    above = diagram["mu"] > diagram["mu"][(diagram["kind"] != "") | ~central].max(initial=0)
    if not above.any() or not diagram["stable"][above].all():
        raise MissingEvidenceError("the origin is never the one stable point")
    return _compare_threshold(diagram["mu"][~above].max(initial=0), 0.875, 3)


@claim(
    "platform-fig9",
    "The mega-platform branches end by collapsing into the origin (§4.3).",
    "The special point at which they end is within 0.01 of the origin.",
)
def _check_mega_ends_at_origin(results: Results) -> CheckResult:
    diagram = results["branches"]
    mega_branches = diagram.where(
        np.isin(diagram["branch"], select_rows(diagram, regime="mega", stable=True)["branch"])
    )
    special = diagram.where(diagram["kind"] != "")
    if not len(special):
        raise MissingEvidenceError("there is no special point")
    end = compute_distances(
        mega_branches.where(np.argsort(mega_branches["mu"])[-1:]), special, ("mu", *_PLANE)
    ).argmin()
    plus, minus, mu = (float(special[name][end]) for name in (*_PLANE, "mu"))
    location = "the segregated branch" if abs(plus + minus) < 1e-3 < abs(plus) else "a point"
    gap = np.hypot(plus, minus)
    return gap < 0.01, f"they end on {location} at μ = {mu:.5f}, {gap:.3f} from the origin"


@claim(
    "platform-fig9",
    "The runs match the theory's stable branches closely (§4.3).",
    "Nine runs in ten end within 0.1 of a stable branch.",
)
def _check_runs_match_branches(results: Results) -> CheckResult:
    gaps = compute_branch_distances(results["runs"], results["branches"], "mu", _PLANE)
    return (gaps < 0.1).mean() >= 0.9, f"{format_true_count(gaps < 0.1)}; the median distance is {np.median(gaps):.3f}"

"""The rules of platform choice. The kernels and the mean-field theory both call them.

Equation numbers are those of Banisch, Jacob, Willaert and Olbrich (arXiv:2411.04681). In one step everybody
chooses a platform or silence, the platforms are counted, and every speaker learns from its reward. `plain.py` has
that as one program. Eqs. 2 and 8 are the columns `activity_k` and `reward_k`, and eqs. 9 to 15 are in `equations.py`.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...compute.boltzmann import compute_odds
from ...compute.jit import jitable
from . import RANK_COUNT, STARTS

_ZERO, _MEGA, _FAVOURED = map(STARTS.index, ("zero", "mega", "favoured"))
_RANKED_NAMES = [f"{name}_top{rank}" for name in ("activity", "opinion") for rank in range(1, RANK_COUNT + 1)]


@jitable
def compute_choice_weight(q: float, best: float, beta: float) -> float:
    """Return the weight exp(β Q) of eq. 1. Subtracting the maximum Q, `best`, prevents overflow."""
    return compute_odds(q - best, beta)


@jitable
def compute_platform_opinion(plus: float, minus: float) -> float:
    """Return a platform's mean opinion (eqs. 3 and 10) from the numbers who hold +1 and −1, or NaN if it is empty."""
    return (plus - minus) / (plus + minus)


@jitable
def compute_approval_and_diversity(opinion: float, own_opinion: float) -> tuple[float, float]:
    """Return eqs. 4 and 5 for an agent who sees the mean `opinion`. `population.py` generalises them."""
    return opinion * own_opinion, 1 - abs(opinion)


@jitable
def compute_mixed_reward(approval: float, diversity: float, mu: float) -> float:
    """Return the reward for speaking (eq. 6), in which `mu` weights `diversity` against `approval`."""
    return (1 - mu) * approval + mu * diversity


@jitable
def compute_q_change(q: float, reward: float, alpha: float) -> float:
    """Return the change of `q` by eq. 7: a share `alpha` of its distance to the reward."""
    return alpha * (reward - q)


# The remaining rules are our extensions.


@jitable
def compute_extra_reward(
    in_minority: float, minority_bonus: float, appeal: float, size_bonus: float, activity: float
) -> float:
    """Return the terms that are added to eq. 6: for dissent, for a platform's appeal, and for its size."""
    return minority_bonus * in_minority + appeal + size_bonus * activity


@jitable
def compute_feed_mean(platform_mean: float, other: float, share: float) -> float:
    """Return the mean over a feed, of which the given `share` has the mean `other` instead of the platform's."""
    return (1 - share) * platform_mean + share * other


@jitable
def compute_curated_opinion(opinion: float, own_opinion: float, curation: float, overall_opinion: float) -> float:
    """Return a feed's mean opinion. A share `curation` comes from the agent's kind or, if negative, from all agents."""
    return compute_feed_mean(opinion, own_opinion if curation > 0 else overall_opinion, abs(curation))


@jitable
def compute_initial_q(start: int, k: int, own_opinion: Any, mu: Any) -> Any:
    """Return the initial Q of the platform with index `k`. `start` is an index into STARTS.

    The agent's opinion and `mu` are both numbers, or both arrays.
    """
    if k == 0 and start in (_MEGA, _FAVOURED):
        return mu
    if start in (_ZERO, _FAVOURED):
        return 0.0 * mu
    owner = 1 if k % 2 == 0 else -1  # odd platform numbers belong to +1
    return np.sign(own_opinion) * owner * (1 - mu) + 0.0  # the sum turns −0 into 0


@jitable
def compute_mega_threshold(open_count: float) -> float:
    """Return the lowest `top_share` of the regime `mega`: midway between an even split and a monopoly."""
    return (1 + 1 / max(open_count, 1)) / 2


def compute_mean_mega_threshold(open_counts: Sequence[Sequence[int]], start: int, stop: int) -> float:
    """Return the mean threshold of `mega` over the steps after `start`, up to and including `stop`.

    `open_counts` has a (step, number of open platforms) pair for step 0 and for each change. Steps without an open
    platform have no `top_share`, so they are excluded here too.
    """
    if open_counts[-1][0] <= start:
        return compute_mega_threshold(open_counts[-1][1])
    steps, counts = np.array(open_counts).T
    durations = np.diff(np.append(steps, stop).clip(start, stop)) * (counts > 0)
    if not durations.any():
        return compute_mega_threshold(counts[-1])
    return float(np.average([compute_mega_threshold(count) for count in counts], weights=durations))


@jitable
def classify_regime(
    silent_plus: float, silent_minus: float, segregation_net: float, top_share: float, mega_threshold: float
) -> float:
    """Return the index of the category of `regime`. The silent share of an empty group is NaN."""
    if silent_plus > 0.5 or silent_minus > 0.5:
        return 3.0
    if segregation_net >= 0.5:
        return 0.0
    if top_share >= mega_threshold:
        return 1.0
    return 2.0 if top_share >= 0 else top_share


def classify_means(means: Mapping[str, float], mega_threshold: float) -> float:
    """Return the `regime` of a scan row, from its tail means."""
    silent = means["silent_plus"], means["silent_minus"]
    return classify_regime(*silent, means["segregation_net"], means["top_share"], mega_threshold)


def compute_ranked_columns(row: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `activity_top1`, `opinion_top1` and so on, from the cells of `row`, which may be arrays of runs.

    A rank or a tracked platform beyond the number of platforms in `values` gets NaN.
    """
    platform_count = values["platforms"]
    activity, opinion = (np.array([row[name] for name in names]) for names in _list_column_names(platform_count))
    order = (-activity).argsort(axis=0, kind="stable")[:RANK_COUNT]
    indices = order, *map(np.arange, activity.shape[1:])  # in a batch, each run has its own order
    missing = activity[0] * np.nan
    padding = [missing] * (RANK_COUNT - len(order))
    result = dict(zip(_RANKED_NAMES, [*activity[indices], *padding, *opinion[indices], *padding], strict=True))
    for k in range(platform_count + 1, values.get("track", 0) + 1):
        result[f"activity_{k}"] = result[f"opinion_{k}"] = missing
    return result


@cache
def _list_column_names(platform_count: int) -> list[list[str]]:
    return [[f"{name}_{k}" for k in range(1, platform_count + 1)] for name in ("activity", "opinion")]

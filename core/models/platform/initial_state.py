"""The initial Q-values of the agents and of the theory: a named `start`, or observed shares (`start_shares`)."""

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.jit import kernel
from ...modelling.parameters import Values
from . import STARTS, rules
from .inputs import START_SHARES_LOADER
from .kernels.market import compute_reward
from .population import SIZE, SUMS, SWEEP_FIELDS, fill_approval_and_diversity, sort_opinions
from .rows import build_parameter_table

_MIN_WEIGHT = 1e-6  # replaces a share of 0, which would need an infinite Q


def build_initial_q(values: Values, opinions: FloatArray, shares: FloatArray, mu: FloatArray) -> FloatArray:
    """Return the initial Q-values, with the shape (kinds, platforms).

    Parameters
    ----------
    values : mapping
        The run's values.
    opinions : array of shape (kinds, issues)
        Each kind's opinions.
    shares, mu : arrays of shape (kinds,)
        Each kind's share of the population, and its μ.
    """
    own_opinion = np.ascontiguousarray(opinions[:, 0], float)
    if not values["start_shares"]:
        start = STARTS.index(values["start"])
        return np.column_stack([rules.compute_initial_q(start, k, own_opinion, mu) for k in range(values["platforms"])])

    observed = START_SHARES_LOADER.get_data(values).data
    # Without observed opinions, every platform has the population's mix.
    leaning = np.zeros_like(observed.activity) if observed.opinion is None else observed.opinion
    weights = np.maximum(observed.activity * (1 + np.sign(own_opinion)[:, None] * leaning), _MIN_WEIGHT)
    busiest = weights.argmax(axis=1)
    opinion = np.full(len(busiest), shares @ own_opinion) if observed.opinion is None else observed.opinion[busiest]
    if opinions.shape[1] == 1 and (abs(own_opinion) == 1).all():
        approval, diversity = np.vectorize(rules.compute_approval_and_diversity)(opinion, own_opinion)
    else:
        approval, diversity = _measure_population(*sort_opinions(opinions), shares)
    inputs = np.column_stack([opinion, own_opinion, approval, diversity, mu, observed.activity[busiest]])
    rewards = _compute_rewards(build_parameter_table(values)[0], busiest, inputs)
    beta = values["beta"] or 1  # a run cannot start at 0, but a theory's field is rebuilt if β changes to it
    return np.asarray(rewards[:, None] + np.log(weights / weights.max(axis=1, keepdims=True)) / beta)


@kernel
def _measure_population(order: NDArray[np.uint32], position: FloatArray, shares: FloatArray) -> FloatArray:
    """Return each kind's approval and diversity on a platform that has the population's mix."""
    (kind_count, issue_count), sums = position.shape, np.zeros((SUMS, 1))
    sums[SIZE, 0] = 1.0
    measures, scratch = np.empty((2, kind_count)), np.empty((issue_count, 1, SWEEP_FIELDS))
    platform = np.zeros(kind_count, np.uint16)
    fill_approval_and_diversity(order, position, platform, shares, sums, scratch, measures[0], measures[1])
    return measures


@kernel
def _compute_rewards(parameters: FloatArray, platform: FloatArray, inputs: FloatArray) -> FloatArray:
    """Return each kind's reward on the platform whose index `platform` gives, from its row of `inputs`."""
    rewards = np.empty(len(platform))
    for kind, k in enumerate(platform):
        opinion, own_opinion, approval, diversity, mu, activity = inputs[kind]
        in_minority = opinion * own_opinion < 0
        rewards[kind] = compute_reward(
            parameters, k, opinion, own_opinion, approval, diversity, mu, activity, in_minority, 0.0
        )
    return rewards

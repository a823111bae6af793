"""Approval and diversity with a population or a curated feed, for plain rules. `population.py` defines them."""

from typing import Any

import numpy as np

from ...array_types import FloatArray
from ...compute.jit import jitable
from ...compute.symbols import link_address
from ...theory.kernels.compiling import get_address
from ...theory.kernels.system import apply_to_rows
from .population import CURATED, SIZE, SUMS, SWEEP_FIELDS, fill_approval_and_diversity


@jitable
def measure_feeds(people: Any, platforms: Any) -> FloatArray:
    """Compute every agent's approval and diversity on every platform, inside a rule of `platform`.

    It uses all of the agents' opinions and each platform's `curation`. Call it after the agents have chosen.

    Parameters
    ----------
    people, platforms : arrays of records
        The rule's arguments of those names.

    Returns
    -------
    array of shape (agents, platforms + 1, 2)
        Element [i, k] holds agent i's approval and diversity on platform k. Both are NaN if that platform is empty.

    Examples
    --------
    >>> def step(people, platforms, q, weight, v, rng):
    ...     for agent in people:
    ...         agent.platform = 1
    ...     feeds = socsim.measure_feeds(people, platforms)
    ...     for i in range(len(people)):
    ...         people[i].reward = feeds[i, 1, 1]
    >>> together = socsim.with_rules("platform", "together", step=step)
    >>> socsim.run(together, agents=10, split="exact", steps=1)["reward"][-1].item()
    1.0
    """
    agent_count, option_count, issue_count = len(people), len(platforms), 1 + len(people[0].other_opinions)
    agents, settings = np.empty((1, agent_count * (1 + issue_count))), np.empty((1, 1 + option_count))
    for i in range(agent_count):
        agents[0, i], agents[0, agent_count + i] = people[i].platform, people[i].opinion
        for issue in range(1, issue_count):
            agents[0, (1 + issue) * agent_count + i] = people[i].other_opinions[issue - 1]
    settings[0, 0] = agent_count
    for k in range(option_count):
        settings[0, 1 + k] = platforms[k].curation
    feeds = np.empty((1, agent_count * option_count * 2))
    apply_to_rows(_get_kernel_address(), agents, settings, feeds)
    return feeds.reshape(agent_count, option_count, 2)


@link_address
def _get_kernel_address() -> int:
    """Return the kernel's address. Linking the kernel into the rules would add two seconds to every compilation."""
    return get_address(_fill_feeds)


def _fill_feeds(agents: FloatArray, settings: FloatArray, feeds: FloatArray) -> None:
    """Fill `feeds` with the approval and diversity of each agent on each platform.

    `agents` has all choices, then all opinions by issue. `settings` has the agent count, then each platform's curation.
    """
    agent_count, curation = int(settings[0]), settings[1:]
    choice, issue_count, option_count = agents[:agent_count], len(agents) // agent_count - 1, len(curation)
    order, position = np.empty((agent_count, issue_count), np.uint32), np.empty((agent_count, issue_count))
    for issue in range(issue_count):
        opinions = agents[(1 + issue) * agent_count : (2 + issue) * agent_count]
        for rank, agent in enumerate(np.argsort(opinions, kind="mergesort")):
            order[rank, issue], position[rank, issue] = agent, opinions[agent]
    sums, entry_count = np.zeros((SUMS, option_count)), agent_count * option_count
    platform, weight = np.empty(entry_count, np.uint16), np.empty(entry_count)
    for k in range(option_count):
        size, mixed_share = 0, max(-curation[k], 0.0)
        for agent in range(agent_count):
            size += choice[agent] == k
        sums[SIZE, k], sums[CURATED, k] = size, max(curation[k], 0.0)
        for agent in range(agent_count):
            entry = agent * option_count + k
            platform[entry] = k
            weight[entry] = (1 - mixed_share) * (choice[agent] == k) + mixed_share * size / agent_count
    measures, scratch = np.empty((2, entry_count)), np.empty((issue_count, option_count, SWEEP_FIELDS))
    fill_approval_and_diversity(order, position, platform, weight, sums, scratch, measures[0], measures[1])
    for entry in range(entry_count):
        feeds[2 * entry], feeds[2 * entry + 1] = measures[0, entry], measures[1, entry]

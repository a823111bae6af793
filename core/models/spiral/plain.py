"""The spiral of silence, as one plain program. Sections and equations are Castillo and Cozzo's (arXiv:2510.14098).

The network forms by `rewire`. Then it stands still, and agents `learn` whether to speak.
socsim compiles these functions with numba, so they may use numbers, loops, `math`, NumPy and one another.

    people   people[i] has group (1 or 2), q, p (its probability of speaking), reward (its last), committed,
             and xi_offset (what xi_spread and xi_column add to its group's cost)
    links    degree(i), neighbours(i), random_neighbour(i, rng), has(i, j), add(i, j), remove(i, j)
    v        the parameters' values, such as v.beta. A choice is true at its option, as in v.update.speaking
    rng      random(), integers(n), normal(); any other source of chance would escape the seed
"""

import numpy as np

import socsim
from socsim.models.network.plain import rewire


def start(people, links, v, rng):
    """Set each agent's first Q. This runs once, when the groups and the first links have been drawn."""
    for agent in people:
        agent.q = v.q1_start if agent.group == 1 else v.q2_start


def learn(people, links, v, rng):
    """One step is as many updates as there are agents. Each is of a random agent, and sees the updates before it."""
    for _ in range(len(people)):
        i = rng.integers(len(people))
        if links.degree(i):
            update(i, people, links, v, rng)


def update(i, people, links, v, rng):
    """§2.3: an agent tries speaking, and learns from how its neighbours respond."""
    agent, support = people[i], 0
    for _ in range(v.encounters):  # the paper's text has one encounter, and the authors' program 20
        other = people[links.random_neighbour(i, rng)]
        speaks = rng.random() < other.p
        support += speaks * (1 if other.group == agent.group else -1)
    agent.reward = support / v.encounters - (v.xi1 if agent.group == 1 else v.xi2)  # its mean is eqs. 10 and 11
    agent.reward -= agent.xi_offset  # ours: costs that differ between agents
    if v.update.always or rng.random() < agent.p:
        agent.q += v.alpha * (agent.reward - agent.q)  # eq. 9
        agent.p = chance_of_speaking(agent, v)


def chance_of_speaking(agent, v):
    """§2.3: a Boltzmann choice between speaking, which is worth Q, and silence, which is worth 0."""
    if agent.committed:  # ours: committed speakers always speak
        return 1.0
    return 1 / (1 + np.exp(-v.beta * agent.q)) if agent.q else 0.5  # even at β = ∞


def refresh(people, links, v, rng):
    """Recompute each agent's p. This runs after `start`, and after every parameter change or action."""
    for agent in people:
        agent.p = chance_of_speaking(agent, v)


MODEL = socsim.with_rules(
    "spiral",
    "plain-spiral",
    start=start,
    rewire=rewire,
    learn=learn,
    refresh=refresh,
    parameters=[],  # new ones, such as socsim.Real("courage", 0.1, "What it means", live=True), which is v.courage
    traits=[],  # new numbers for each agent, such as socsim.Column("mood", "What it means"), which is people[i].mood
)

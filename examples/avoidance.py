"""The spiral of silence among people who drop hostile neighbours. The rule is ours, not the paper's.

An agent who has heard dissent acts with probability `avoidance`. It meets somebody at random, and if that is a
stranger, trades its link to the last dissenter for one to that person. The silent offend nobody, so nobody drops them.
With avoidance=0 this is the paper's model.

Made with `socsim new avoidance --from spiral`. The rules that are left out below are the paper's.

    socsim tui avoidance --model-file avoidance.py
"""

import numpy as np

import socsim


def learn(people, links, v, rng):
    """One step is as many updates as there are agents. Each is of a random agent, and sees the updates before it."""
    for _ in range(len(people)):
        i = rng.integers(len(people))
        if links.degree(i):
            update(i, people, links, v, rng)


def update(i, people, links, v, rng):
    """§2.3: an agent tries speaking, and learns from how its neighbours respond."""
    agent, support, hostile = people[i], 0, -1
    for _ in range(v.encounters):  # the paper's text has one encounter, and the authors' program 20
        j = links.random_neighbour(i, rng)
        other = people[j]
        speaks = rng.random() < other.p
        support += speaks * (1 if other.group == agent.group else -1)
        hostile = j if speaks & (other.group != agent.group) else hostile  # ours
    agent.reward = support / v.encounters - (v.xi1 if agent.group == 1 else v.xi2)  # its mean is eqs. 10 and 11
    if v.update.always or rng.random() < agent.p:
        agent.q += v.alpha * (agent.reward - agent.q)  # eq. 9
        agent.p = chance_of_speaking(agent, v)
    if v.avoidance and hostile >= 0 and rng.random() < v.avoidance:  # ours
        stranger = rng.integers(len(people))
        if stranger != i and not links.has(i, stranger):
            links.add(i, stranger)
            links.remove(i, hostile)


def chance_of_speaking(agent, v):
    """§2.3: a Boltzmann choice between speaking, which is worth Q, and silence, which is worth 0."""
    if agent.committed:  # ours: committed speakers always speak
        return 1.0
    return 1 / (1 + np.exp(-v.beta * agent.q)) if agent.q else 0.5  # even at β = ∞


def refresh(people, links, v, rng):
    """Runs after `start`, and whenever a parameter changes or an action is done."""
    for agent in people:
        agent.p = chance_of_speaking(agent, v)


MODEL = socsim.with_rules(
    "spiral",
    "avoidance",
    summary="The spiral of silence among people who drop hostile neighbours",
    learn=learn,
    refresh=refresh,
    parameters=[
        socsim.Real(
            "avoidance",
            0.02,
            "Chance of dropping a neighbour who has dissented aloud",
            usual=(0, 0.2),
            live=True,
            ours=True,
        )
    ],
)

"""The spiral of silence among people who say what they do not believe. The rule is ours, not the paper's.

Agents also learn what voicing the other opinion would earn, at the same cost. One who would have kept silent thinks of
that with probability `pretence`, and then chooses between it and silence as in §2.3. Listeners take it at its word.
With pretence=0 this is the paper's model. The columns p1 and p2 count only sincere speech.

Made with `socsim new pretending --from spiral`. The rules that are left out below are the paper's.

    socsim tui pretending --model-file pretending.py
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
    agent, support = people[i], 0
    for _ in range(v.encounters):  # the paper's text has one encounter, and the authors' program 20
        other = people[links.random_neighbour(i, rng)]
        draw = rng.random()
        sincere, pretends = draw < other.p, draw >= 1 - other.pretending  # ours
        support += (sincere - pretends) * (1 if other.group == agent.group else -1)
    cost = v.xi1 if agent.group == 1 else v.xi2
    agent.reward = support / v.encounters - cost
    if v.update.always or rng.random() < agent.p + agent.pretending:
        agent.q += v.alpha * (agent.reward - agent.q)  # eq. 9
        agent.q_pretend += v.alpha * (-support / v.encounters - cost - agent.q_pretend)  # ours
        set_chances(agent, v)


def chance_of_speaking(q, v):
    """§2.3: a Boltzmann choice between speaking, which is worth Q, and silence, which is worth 0."""
    return 1 / (1 + np.exp(-v.beta * q)) if q else 0.5  # even at β = ∞


def set_chances(agent, v):
    agent.p = 1.0 if agent.committed else chance_of_speaking(agent.q, v)
    agent.pretending = (1 - agent.p) * v.pretence * chance_of_speaking(agent.q_pretend, v)  # ours


def refresh(people, links, v, rng):
    """Runs after `start`, and whenever a parameter changes or an action is done."""
    for agent in people:
        set_chances(agent, v)


MODEL = socsim.with_rules(
    "spiral",
    "pretending",
    summary="The spiral of silence among people who say what they do not believe",
    learn=learn,
    refresh=refresh,
    parameters=[
        socsim.Real(
            "pretence", 0.5, "Chance that a silent agent considers voicing the other opinion", live=True, ours=True
        )
    ],
    traits=[
        socsim.Column("pretending", "Probability of voicing the other opinion", limits=(0, 1), ours=True),
        socsim.Column("q_pretend", "Value of voicing the other opinion", ours=True),
    ],
)

"""The spiral of silence among people who change their opinion. The rule is ours, not the paper's.

After listening, an agent joins the other group with probability `persuasion` times the margin by which dissent
outweighed agreement in its encounters. It then knows nothing of the value of speaking, so its Q is 0.
With persuasion=0 this is the paper's model.

Made with `socsim new persuasion --from spiral`. The rules that are left out below are the paper's.

    socsim tui persuasion --model-file persuasion.py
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
        speaks = rng.random() < other.p
        support += speaks * (1 if other.group == agent.group else -1)
    agent.reward = support / v.encounters - (v.xi1 if agent.group == 1 else v.xi2)  # its mean is eqs. 10 and 11
    if v.update.always or rng.random() < agent.p:
        agent.q += v.alpha * (agent.reward - agent.q)  # eq. 9
        agent.p = chance_of_speaking(agent, v)
    if v.persuasion and not agent.committed and rng.random() < v.persuasion * -support / v.encounters:  # ours
        agent.group, agent.q, agent.converted = 3 - agent.group, 0.0, 1 - agent.converted
        agent.p = chance_of_speaking(agent, v)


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
    "persuasion",
    summary="The spiral of silence among people who change their opinion",
    learn=learn,
    refresh=refresh,
    parameters=[
        socsim.Real(
            "persuasion",
            0.002,
            "Chance of changing one's opinion on hearing only dissent",
            nudge=0.001,
            usual=(0, 0.02),
            live=True,
            ours=True,
        )
    ],
    traits=[socsim.Column("converted", "Share who no longer hold their first opinion", limits=(0, 1), ours=True)],
)

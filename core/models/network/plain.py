"""Rewiring by triadic closure and homophily, as one plain program (§3.1 of Castillo and Cozzo, arXiv:2510.14098).

socsim compiles these functions with numba, so they may use numbers, loops, `math`, NumPy and one another.

    people   people[i].group is 1 or 2
    links    degree(i), neighbours(i), random_neighbour(i, rng), has(i, j), add(i, j), remove(i, j)
    v        the parameters' values, such as v.c
    rng      random(), integers(n), normal(); any other source of chance would escape the seed
"""

import socsim


def rewire(people, links, v, rng):
    """One step is as many attempts as there are agents. Each is made by a random agent that has neighbours."""
    for _ in range(len(people) if links.total() else 0):
        focal = rng.integers(len(people))
        while not links.degree(focal):
            focal = rng.integers(len(people))
        attempt(focal, people, links, v, rng)


def attempt(focal, people, links, v, rng):
    """§3.1: meet somebody, and perhaps trade an old link for one to that person."""
    if rng.random() < v.c:  # triadic closure: a friend of a friend
        other = links.random_neighbour(links.random_neighbour(focal, rng), rng)
    else:
        other = rng.integers(len(people))
    if other != focal and rng.random() < acceptance(people[focal], people[other], v) and not links.has(focal, other):
        dropped = links.random_neighbour(focal, rng)
        links.add(focal, other)
        links.remove(focal, dropped)


def acceptance(agent, other, v):
    """§3.1, choice homophily: the probability that an agent accepts a link to another."""
    s = ((v.s11, v.s12), (v.s21, v.s22))
    return s[agent.group - 1][other.group - 1]


MODEL = socsim.with_rules(
    "network",
    "plain-network",
    rewire=rewire,
    parameters=[],  # new ones, such as socsim.Real("loyalty", 0.1, "What it means", live=True), which is v.loyalty
    traits=[],  # new numbers for each agent, such as socsim.Column("mood", "What it means"), which is people[i].mood
)

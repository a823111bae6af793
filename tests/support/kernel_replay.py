"""Helpers that give the plain models a tuned kernel's state and random numbers, so that both must agree exactly."""

import numpy as np

from socsim.models.custom_rules import arguments
from socsim.models.custom_rules.spiral import RuleSpiralBackend


class ScriptedRng:
    """An `rng` that returns the given uniform numbers, in order."""

    def __init__(self, *draws):
        self.random = iter(draws).__next__

    def integers(self, n):
        return int(self.random() * n)


def build_plain_state(simulation):
    """Return the initial `people`, `links` and `v` of a built-in `simulation`, for plain rules that run in Python."""
    lists, group = get_adjacency_lists(simulation)
    people = np.zeros(len(group), list(RuleSpiralBackend.fields.items()))
    people["group"], people["p"] = group + 1, 0.5
    links = arguments._pack_links(
        np.array(list(map(len, lists))), [other for neighbours in lists for other in neighbours], 0
    )
    v = arguments.build_value_record(arguments.build_value_dtype(simulation.model.parameters), simulation.values)
    return people.view(np.recarray), links, np.array([v]).view(np.recarray)[0]


def get_adjacency_lists(simulation):
    """Return each agent's neighbours, in the order of `simulation`, and each agent's group."""
    graph = simulation.backend.graph
    links = [graph.pool[start : start + degree].tolist() for start, degree, *_ in graph.agents.tolist()]
    return links, (np.arange(len(links)) >= graph.first_size).astype(int)


def generate_vector_words(state, count):
    """Return `count` rows of xoshiro128++ output from `state`, of shape (4, lanes), without modifying it."""
    a, b, c, d = state.copy()
    rows = []
    for _ in range(count):
        rows.append(((a + d) << 7 | (a + d) >> 25) + a)
        shifted = b << 9
        c ^= a
        d ^= b
        b ^= c
        a ^= d
        c ^= shifted
        d = d << 11 | d >> 21
    return np.array(rows)

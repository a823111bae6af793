"""Committed speakers, an extension of the paper: recruiting by parameters, and the actions that override it.

`roles` has one byte for each agent, made of the bits below.
"""

import numpy as np
from numpy.typing import NDArray

from ...modelling.parameters import Values
from ..network.backend import Indices
from ..network.start import get_committed_column
from .backend import SpiralBackend

Roles = NDArray[np.uint8]
RECRUITED, _COMMITTED, _RELEASED = 1, 2, 4  # the actions `commit` and `release` set the last two


def rank_candidates(backend: SpiralBackend, values: Values, group: int) -> tuple[Indices, Indices]:
    """Return the members of group 1 or 2, and those who can be recruited on the current network, best first.

    An agent without listeners or without a score is never recruited, so there may be fewer recruits than requested.
    Ties are broken by the random order of `backend.get_members`.
    """
    members = backend.get_members(group - 1)
    listener_counts, column = backend.count_listeners(members), get_committed_column(values)
    scores = listener_counts.astype(float) if column is None else column[members]
    eligible = np.flatnonzero((listener_counts > 0) & ~np.isnan(scores))
    if values["committed_by"] != "random":
        eligible = eligible[np.argsort(-scores[eligible], kind="stable")]
    return members, members[eligible]


def recruit_speakers(roles: Roles, members: Indices, candidates: Indices, count: int) -> None:
    """Make the first `count` of `candidates` the only recruits among `members`."""
    roles[members] &= _COMMITTED | _RELEASED
    roles[candidates[:count]] |= RECRUITED


def apply_action(roles: Roles, row: int, action: str) -> None:
    """Apply `commit` or `release` to one agent. Each undoes the other, and otherwise overrides all later recruiting."""
    recruited = roles[row] & RECRUITED
    opposite, role = (_RELEASED, _COMMITTED) if action == "commit" else (_COMMITTED, _RELEASED)
    is_undo = roles[row] & opposite and bool(recruited) == (action == "commit")
    roles[row] = recruited | (0 if is_undo else role)


def select_committed(roles: Roles) -> NDArray[np.bool_]:
    """Return a mask of the agents that are recruited or committed, and not released."""
    return (roles > 0) & (roles < _RELEASED)

"""The starts from which the fixed points of a finite population are searched for.

The exhaustive search of `fixed_points.py` needs a reward that depends only on a platform's opinion, and here it also
depends on the platform's size. A start gives each platform one of a few templates of Q-values.
"""

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....theory.field import SearchResult, VectorField
from ....theory.multistart import search_from_starts
from ....theory.symmetry import Symmetry
from .. import rules
from ..equations import FieldConstants

_MAX_STARTS, _MIN_STARTS = 130, 8
_MAX_SADDLE_KINDS = 4  # with more, each attempt of Newton's method takes a large part of a second
_DRAW_COUNT = 3000  # of random assignments, which usually include every distinct one
_LEANING = 0.45  # the opinion of a platform between a mixed and a one-sided one, where saddles lie
_NOTE = "A finite population has no full search, so points may be missing."


def build_symmetry(setting: FieldConstants, classes: NDArray[np.intp]) -> Symmetry:
    """Return the symmetry that sorts the platforms of each of `classes` by opinion, descending, and then by size."""
    members = np.arange(setting.shares.size * setting.open.size).reshape(len(setting.shares), -1).T
    key_weights = np.linspace(-1.001, 0.999, len(setting.shares))
    return Symmetry(members, classes, key_weights, "opinion", odd_columns=("dq_plus", "dq_minus"))


def _build_templates(setting: FieldConstants) -> FloatArray:
    """Return each kind's Q on a mixed platform, on a deserted one, and on one that each kind dominates."""
    approval = setting.compute_approval()
    return np.vstack([np.maximum(setting.mu, 0.5), np.zeros(len(approval)), approval * np.maximum(1 - setting.mu, 0.3)])


def _build_saddle_templates(setting: FieldConstants) -> FloatArray:
    """Return the rewards of the paper's two kinds at five opinions."""
    opinions = np.array([[0], [1], [-1], [_LEANING], [-_LEANING]])
    approval, diversity = np.vectorize(rules.compute_approval_and_diversity)(opinions, setting.first_opinions)
    return np.asarray(np.vectorize(rules.compute_mixed_reward)(approval, diversity, setting.mu))


def _assign_templates(templates: FloatArray, classes: NDArray[np.intp], is_open: FloatArray, count: int) -> FloatArray:
    """Return up to `count` states, each with another assignment of `templates` to the platforms of `classes`.

    Every second draw has a single mixed platform, the first template, since that is rare among many platforms.
    """
    random, platform_count = np.random.default_rng(0), len(classes)
    probabilities = random.dirichlet(np.ones(len(templates)), _DRAW_COUNT)
    probabilities[1::2, 0] = 0
    thresholds = probabilities.cumsum(axis=1)[:, None] / probabilities.sum(axis=1)[:, None, None]
    choices = (random.random((_DRAW_COUNT, platform_count, 1)) > thresholds[:, :, :-1]).sum(axis=2)
    choices[0], choices[1:3] = 0, np.where(np.arange(platform_count) % 2, len(templates) - 1, 2)
    choices[np.arange(1, _DRAW_COUNT, 2), random.integers(platform_count, size=_DRAW_COUNT // 2)] = 0
    choices[:, is_open == 0] = 0  # their Q-values affect nothing, so they add no distinct start
    for value in np.unique(classes):
        choices[:, classes == value] = np.sort(choices[:, classes == value], axis=1)
    distinct = np.array(list(dict.fromkeys(map(tuple, choices.tolist())))[:count])
    return np.asarray(templates[distinct].transpose(0, 2, 1).reshape(len(distinct), -1))


def search_fixed_points(
    field: VectorField, coarse_field: VectorField, setting: FieldConstants, includes_saddles: bool
) -> SearchResult:
    """Return the fixed points of `field` that are found from templates, and a note that there may be more."""
    assert field.symmetry
    classes, size = field.symmetry.classes, len(field.names)
    count = min(max(3000 // size // max(len(setting.shares) - 1, 1) ** 2, _MIN_STARTS), _MAX_STARTS)
    starts = _assign_templates(_build_templates(setting), classes, setting.open, count)
    guesses = field.to_rows([])
    if includes_saddles and len(setting.shares) <= _MAX_SADDLE_KINDS:
        guesses = (
            starts
            if setting.order.size
            else _assign_templates(_build_saddle_templates(setting), classes, setting.open, count)
        )
    return search_from_starts(field, coarse_field, starts, guesses), (_NOTE,)

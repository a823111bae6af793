"""The vector field of a finite population, as a modification of that of the limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....modelling.parameters import Value, Values
from ....theory.field import VectorField
from ....theory.kernels.compiling import get_address
from ....theory.theory import CONTINUED
from ..equations import FieldConstants
from . import equations
from .count_distribution import MAX_EXACT_DEVIATION
from .custom_rewards import average_custom_reward
from .rewards import fill_rewards, interpolate_rewards, list_cuts
from .search import build_symmetry, search_fixed_points

_LIMIT: dict[str, Value] = {"agents": math.inf}
_MAX_SUMS = 600  # cuts × kinds × platforms, which allows an 11-point scale on five platforms
# Terms of a sum per standard deviation
_MIN_RESOLUTION = 3.0  # for a continuous reward
_POPULATION_RESOLUTION = 4.0  # the maximum for a population, which needs many more sums
_COARSE_RESOLUTION = 1.6  # for the first stage of a search


@dataclass(frozen=True, eq=False)
class _Constants(Sequence[float]):
    """The constants that `rewards.py` unpacks. They include addresses, so the first access compiles the rewards."""

    setting: FieldConstants
    platform_classes: NDArray[np.intp]  # equal for platforms with the same rules
    has_custom_reward: bool
    interpolates: bool  # between whole sizes, for a branch along `agents`
    resolution: tuple[float, float]  # as in `build_count_distribution`
    agents: float

    @cached_property
    def _values(self) -> list[float]:
        cuts = list_cuts(self.setting)
        outer = interpolate_rewards if self.interpolates else fill_rewards
        addresses = map(get_address, (outer, fill_rewards, average_custom_reward if self.has_custom_reward else None))
        trailer = [*cuts.ravel(), *self.platform_classes, len(cuts), *addresses, *self.resolution, self.agents]
        return [*self.setting.pack(), *map(float, trailer)]

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]


def uses_finite_theory(values: Values, setting: FieldConstants) -> bool:
    """Return whether `agents` is finite, and the population has few enough kinds for the sums."""
    if math.isinf(values["agents"]):
        return False
    return len(list_cuts(setting)) * setting.shares.size * setting.open.size <= _MAX_SUMS


def explain_limit(values: Values, setting: FieldConstants) -> str:
    """Return a message if the theory is the limit although `agents` is finite, else ""."""
    if math.isinf(values["agents"]) or uses_finite_theory(values, setting):
        return ""
    return (
        f"{values['population']} has too many kinds of people for the theory of a finite population, "
        "so the theory is the limit agents=inf. Round the opinions to fewer values."
    )


def _build_constants(values: Values, setting: FieldConstants, classes: NDArray[np.intp]) -> _Constants:
    """Return the constants, with the sizes of `split=exact`. Along a branch, sizes change continuously instead."""
    continued = values.get(CONTINUED, ())
    if {"agents", "n_plus"}.isdisjoint(continued):
        sizes = np.diff(np.rint(np.cumsum(setting.shares) * values["agents"]), prepend=0)
        setting = setting._replace(shares=sizes / values["agents"])
    has_custom_reward = bool(values.get("custom_reward"))
    may_jump = has_custom_reward or values["minority_bonus"] or "minority_bonus" in continued
    max_resolution = _POPULATION_RESOLUTION if setting.order.size else MAX_EXACT_DEVIATION
    resolution = max_resolution if may_jump else _MIN_RESOLUTION, max_resolution
    interpolates = "agents" in continued and not setting.order.size
    return _Constants(setting, classes, has_custom_reward, interpolates, resolution, values["agents"])


def build_finite_plane(
    limit_field: VectorField, values: Values, setting: FieldConstants, classes: NDArray[np.intp]
) -> VectorField:
    """Return the counterpart of `limit_field`, which is eq. 15. Platforms with equal `classes` have the same rules."""
    flow, constants = equations.compute_difference_flow, _build_constants(values, setting, classes)
    return replace(limit_field, flow=flow, constants=constants, observe=equations.observe_differences, limit=_LIMIT)


def build_finite_field(
    limit_field: VectorField, values: Values, setting: FieldConstants, classes: NDArray[np.intp]
) -> VectorField:
    """Return the counterpart of `limit_field`, which is eq. 11. Platforms with equal `classes` have the same rules."""
    constants = _build_constants(values, setting, classes)
    field = replace(
        limit_field,
        flow=equations.compute_flow,
        constants=constants,
        observe=equations.observe_state,
        jacobian=None if limit_field.jumps else equations.compute_jacobian,
        symmetry=build_symmetry(setting, classes),
        partial=True,
        limit=_LIMIT,
    )
    coarse_field = replace(field, constants=replace(constants, resolution=(_COARSE_RESOLUTION,) * 2))
    return replace(
        field,
        search=lambda: search_fixed_points(field, coarse_field, setting, includes_saddles=True),
        attractor_search=lambda: search_fixed_points(field, coarse_field, setting, includes_saddles=False),
    )

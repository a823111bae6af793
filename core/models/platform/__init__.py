"""Platform choice (Banisch, Jacob, Willaert and Olbrich, arXiv:2411.04681)."""

from typing import TYPE_CHECKING

from ...modelling.parameters import Values
from .inputs import POPULATION_LOADER

if TYPE_CHECKING:
    from ...io.population import Population

MAX_PLATFORMS, MAX_THEORY_PLATFORMS = 1000, 100
RANK_COUNT = 5  # number of platforms that a scan row ranks by activity
_MIN_KIND_SIZE = 8  # minimum mean number of agents per kind, for kinds to get separate blocks
_MIN_SURVEY_KIND_SIZE = 16  # the same where `survey_rewards.py` is the alternative, since it is faster
_MAX_FEW_KINDS = 16  # so few kinds keep the lower minimum, because short runs in separate blocks can be batched
STARTS = ("zero", "segregated", "mega", "favoured")
SIDES = ("plus", "minus", "neither")  # by the sign of the first opinion
# The names under which `mean_field` gives `Market.closed` and the rows of `Market.modifiers`.
PLATFORM_STATE_NAMES = ("closed", *(f"appeal_{side}" for side in SIDES), "curate")


def get_population(values: Values) -> "Population | None":
    """Return the loaded population that `values` name, if they name one."""
    return POPULATION_LOADER.get_data(values).data if values.get("population") else None


def get_custom_population(values: Values) -> "Population | None":
    """Return the loaded population, or None if there is none or it equals the paper's two opinions."""
    population = get_population(values)
    return None if population is None or population.is_polar else population


def uses_kind_kernel(values: Values) -> bool:
    """Return True if rewards must be computed for each kind of agent, and not for each of the two sides."""
    return bool(get_custom_population(values) or (values["mu_spread"] and values.get("custom_reward")))


def uses_group_kernel(values: Values) -> bool:
    """Return True if all members of a side keep equal Q-values."""
    return values["learning"] == "counterfactual" and not values["mu_spread"] and not get_custom_population(values)


def needs_kind_per_agent(values: Values, kind_count: int) -> bool:
    """Return True if rewards must be computed per agent: `mu_spread` is set, or kinds are too small for blocks."""
    is_survey = kind_count > _MAX_FEW_KINDS and not values.get("custom_reward")
    min_size = _MIN_SURVEY_KIND_SIZE if is_survey else _MIN_KIND_SIZE
    return bool(values["mu_spread"] or values["agents"] < min_size * kind_count)

"""The parameter `arm`, which a table of points adds to a model to name its rows. No run depends on it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from .model import Model
from .parameters import Choice

ARM = "arm"


@dataclass(frozen=True, kw_only=True)
class Arm(Choice):
    """The name of a row in a table of points. The first option is the control."""


@lru_cache(maxsize=8)  # models compare by identity, so a result that is opened again must get the same one
def add_arm_parameter(model: Model, names: tuple[str, ...]) -> Model:
    """Return `model` with a first parameter `arm`, whose options are `names`."""
    arm = Arm(ARM, names[0], "The row of the table of points; the first is the control", options=names)
    return replace(model, parameters=(arm, *model.parameters), unscheduled=model.get_unscheduled())


def has_arms(model: Model | None) -> bool:
    """Return whether `add_arm_parameter` made `model`. A user's own parameter may also be called `arm`."""
    return model is not None and isinstance(model.parameters_by_name.get(ARM), Arm)

"""Validating a run's values, and creating its simulation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

from ..errors import InputError
from ..system_resources import get_usable_memory
from .loading import load_values
from .model import Model
from .parameters import SEED, ResolvedValues
from .schedule import add_schedule_parameters, parse_events

if TYPE_CHECKING:
    from .simulation import Simulation


def validate_values(model: Model, values: ResolvedValues) -> None:
    """Raise InputError unless the resolved `values` are consistent for `model`, and the run fits in memory."""
    for loader in model.loaders:
        if values[loader.files[0]]:
            loader.get_data(values)  # values that were resolved before loading would lack those measured from the files
    if model.check:
        model.check(values)
    parse_events(model, values)
    if (needed := model.memory(values)) > get_usable_memory():
        raise InputError(
            f"This run needs about {needed / 1e9:,.1f} GB of memory, and there are "
            f"{get_usable_memory() / 1e9:,.1f} GB. Make it smaller."
        )


def start_simulation(model: Model, provided: Mapping[str, object] | None = None, seed: int = 0) -> "Simulation":
    """Return a simulation at step 0. Every run is created here.

    Parameters
    ----------
    model : Model
        The model to run.
    provided : mapping, optional
        Parameter values, either as a user provided them or from `Model.resolve`.
    seed : int
        The seed of the random streams.
    """
    if not isinstance(provided, ResolvedValues):
        model, seed = add_schedule_parameters(model, str((provided or {}).get("schedule", ""))), int(SEED.check(seed))
        provided = model.resolve(load_values(model, model.check_values(provided or {})), seed)
    validate_values(model, provided)
    return cast("Simulation", model.simulation(model, provided, seed))

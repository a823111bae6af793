"""The effects of the actions of `platform`. `model.py` declares them."""

import numpy as np

from ...array_types import FloatArray
from ...modelling.parameters import Values
from . import SIDES
from .kernels.market import CURATION, Market


def apply_action(market: Market, action: str, settings: Values) -> FloatArray:
    """Apply an action to `market`, and return the amount that it adds to each side's Q-values of its platform."""
    k, is_target = settings["platform"] - 1, np.array([settings.get("group") in (side, "both") for side in SIDES])
    if action == "promote":
        return np.asarray(settings["by"] * is_target, float)
    if action == "appeal":
        market.modifiers[np.flatnonzero(is_target), k] = settings["by"]
    elif action == "curate":
        market.modifiers[CURATION, k] = settings["by"]
    else:
        market.closed[k] = action == "close"
    return np.zeros(len(SIDES))

"""The parameter type for a number of agents that a theory can take to infinity, or vary continuously."""

import math
from dataclasses import dataclass

from .parameters import Value, Whole


@dataclass(frozen=True, kw_only=True)
class PopulationSize(Whole):
    """A whole number, or `inf` for a theory's limit. A model that simulates agents must refuse `inf` in its `check`."""

    def check(self, raw: object) -> Value:
        is_infinite = isinstance(raw, str | float) and str(raw).strip().lower() in ("inf", "infinity")
        return math.inf if is_infinite else super().check(raw)

    @property
    def allowed_text(self) -> str:
        return f"{super().allowed_text}, or inf in a theory"

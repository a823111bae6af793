"""The values that `at STEP for LENGTH` has overridden, and to which the parameters return.

After its duration, a parameter has the value that it would have had without the clause. Of overlapping durations, the
one that started last applies. A permanent change, scheduled or live, cancels the pending returns of its parameters.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from .model import Model
from .parameters import ResolvedValues, Value, Values


@dataclass
class OverrideStacks:
    """For each overridden parameter, a stack of (expiry step, value), whose top is the current value.

    The bottom never expires. Its value is None if the parameter followed its derived default.
    """

    by_name: dict[str, list[tuple[float, Value | None]]] = field(default_factory=dict)

    def push(self, values: ResolvedValues, changes: Values, expiry_step: int) -> None:
        """Record that `changes` override `values` until `expiry_step`."""
        for name, value in changes.items():
            earlier = None if name in values.derived_names else values[name]
            self.by_name.setdefault(name, [(math.inf, earlier)]).append((expiry_step, value))

    def discard(self, names: Iterable[str]) -> None:
        """Cancel the pending returns of the parameters `names`."""
        for name in names:
            self.by_name.pop(name, None)

    def replace_earlier_values(self, changes: Values) -> dict[str, Value]:
        """Make the overridden parameters in `changes` return to those values, and return the other `changes`."""
        for name in changes.keys() & self.by_name.keys():
            self.by_name[name][0] = (math.inf, changes[name])
        return {name: value for name, value in changes.items() if name not in self.by_name}

    def restore_expired(
        self, model: Model, values: ResolvedValues, names: Iterable[str], step: int, seed: int = 0
    ) -> ResolvedValues:
        """Return `values` without the overrides of the parameters `names` that have expired by `step`."""
        restored = {}
        for name in self.by_name.keys() & names:
            stack = self.by_name[name]
            while stack[-1][0] <= step:
                stack.pop()
            restored[name] = stack[-1][1]
            if len(stack) == 1:
                del self.by_name[name]
        values = values.copy_with({name: value for name, value in restored.items() if value is not None})
        values.derived_names |= {name for name, value in restored.items() if value is None}
        return model.apply_changes(values, {}, seed)

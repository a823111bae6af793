"""The actions of a run in order, indexed so that checking all of them takes linear time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from .parameters import Value, Values


class ActionHistory(list[tuple[str, Values]]):
    """Each action's name and settings, as `Action.idle` receives them. It must not be modified."""

    def __init__(self, actions: Iterable[tuple[str, Values]]) -> None:
        super().__init__(actions)
        self._indices: defaultdict[tuple[str, str, Value], list[int]] = defaultdict(list)
        for index, (action, settings) in enumerate(self):
            for name, value in settings.items():
                self._indices[action, name, value].append(index)

    def find_last(self, action: str, name: str, value: Value, stop: int) -> int:
        """Return the index of the last `action` before index `stop` whose setting `name` is `value`, or -1."""
        indices = self._indices.get((action, name, value), [])
        position = bisect_left(indices, stop)
        return indices[position - 1] if position else -1

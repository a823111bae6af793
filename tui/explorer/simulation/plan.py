"""The inputs that determine a live run, as one editable list of scheduled events and live changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from socsim.experiments.experiment import Experiment
from socsim.modelling.schedule import SCHEDULE, format_clause, list_clauses, parse_events

from ..run_config import RunConfig
from .changes import Change, build_experiment, find_agent_name, validate_edit


class PlanEvent(NamedTuple):
    """One row of the schedule editor."""

    step: int
    text: str  # a clause of the schedule syntax
    is_live: bool
    indices: tuple[int, ...]  # into the plan's `changes` if `is_live`, otherwise into its `clauses`
    agent_name: str  # the id in the network file of the agent that it acts on, or empty


@dataclass(frozen=True, eq=False)
class RunPlan:
    """A run's initial configuration, which includes its schedule, and its live changes."""

    config: RunConfig
    changes: tuple[Change, ...] = ()

    @property
    def clauses(self) -> list[str]:
        return list_clauses(self.config.values.get(SCHEDULE.name, ""))

    def is_same(self, other: "RunPlan") -> bool:
        return self.config is other.config and self.changes == other.changes

    def list_events(self) -> list[PlanEvent]:
        """Return the events in execution order. Repeated changes of the same parameters at one step are merged."""
        events: list[PlanEvent] = []
        previous_key = None
        for index, change in enumerate(self.changes):
            key = None if change.action else (change.step, set(change.values))
            merged_indices = events.pop().indices if key and key == previous_key else ()
            text = format_clause(change.step, change.values, change.action)
            agent_name = find_agent_name(self.config, change.values)
            events.append(PlanEvent(change.step, text, True, (*merged_indices, index), agent_name))
            previous_key = key
        clauses = self.clauses
        for event in parse_events(self.config.model, self.config.values) if clauses else ():
            if not event.is_return:
                index, agent_name = event.clause_index, find_agent_name(self.config, event.values)
                events.append(PlanEvent(event.start, clauses[index], False, (index,), agent_name))
        return sorted(events, key=lambda event: event.step)

    def replace_event(self, event: PlanEvent | None, text: str) -> "RunPlan":
        """Return a plan with the clauses `text` instead of `event`. None adds them, and empty `text` removes `event`.

        An edited live change becomes a scheduled event.
        """
        clauses, changes = self.clauses, self.changes
        if event and not event.is_live:
            clauses[event.indices[0]] = text
        else:
            clauses.append(text)
        if event and event.is_live:
            changes = tuple(change for index, change in enumerate(changes) if index not in event.indices)
        return RunPlan(self.config, changes).replace_schedule("; ".join(filter(None, clauses)))

    def replace_schedule(self, schedule: object) -> "RunPlan":
        """Return a plan with the same live changes and another `schedule`. None clears the schedule."""
        config = self.config.apply_edits({SCHEDULE.name: schedule or None})
        return build_plan(replace(config, until=self.config.until, legs=self.config.legs), self.changes)

    def build_experiment(self, max_step: int) -> Experiment:
        """Return the experiment that reproduces the run up to its end or `max_step`, whichever is later."""
        start = self.config.schedule_legs()
        end_step = start.model.count_steps(start.values) if start.until is None else start.until
        return build_experiment(start, self.changes, end_step, max_step)

    def validate_against(self, previous: "RunPlan", max_step: int) -> None:
        """Raise InputError if `socsim run` refuses this plan, unless it refuses `previous` too."""
        validate_edit(previous.build_experiment(max_step), self.build_experiment(max_step))

    def find_first_difference(self, other: "RunPlan") -> float:
        """Return the first step with an event that only one of the plans has, or infinity."""
        own_events, other_events = (Counter(event[:2] for event in plan.list_events()) for plan in (self, other))
        differing = (own_events - other_events) + (other_events - own_events)
        return min((step for step, _ in differing), default=float("inf"))


def build_plan(config: RunConfig, changes: Sequence[Change]) -> RunPlan:
    """Return the plan that applies `changes` to a run of `config`, with each change's configuration recomputed."""
    current, rebased = config, []
    for change in changes:
        if not change.action:
            current = current.apply_edits(change.values)
        rebased.append(change if change.action else replace(change, config=current))
    return RunPlan(config, tuple(rebased))

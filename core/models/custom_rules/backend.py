"""The base of every family's custom-rule backend: the agents' records, and calling the compiled rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...modelling.backend import Backend, BackendSimulation
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.schedule import Event
from ...modelling.simulation import Simulation
from .arguments import build_value_record, build_value_records
from .compiling import Compiled, Rule, compile_rule, has_same_code, locate_error
from .step_loop import REFRESHED_INDEX, Chunk, create_chunk


@dataclass(frozen=True)
class Rules:
    """A custom model's rule functions, and the record types that they are compiled for."""

    functions: Mapping[str, Rule]  # by rule name, such as "learn"
    new_parameters: frozenset[str]
    traits: tuple[str, ...]
    agent_type: np.dtype[Any]
    value_type: np.dtype[Any]
    load_paper_rules: Callable[[], Mapping[str, Rule]]

    def is_edited(self, name: str, optional: tuple[str, ...] = ()) -> bool:
        """Return whether the rule `name` differs from the paper's. It may lack the lines that use `optional` fields."""
        return not has_same_code(self.functions[name], self.load_paper_rules()[name], optional)


class RuleBackend(Backend, ABC):
    """Runs a user's rules. A subclass builds their other arguments, and then calls the rules `start` and `refresh`."""

    fields: ClassVar[dict[str, Any]]  # of an agent's record
    argument_names: ClassVar[tuple[str, ...]]  # of every rule
    step_rules: ClassVar[tuple[str, ...]]  # the rules other than `start` and `refresh`
    # Parameters and actions that act only through the rules, each with the names of which the rules must use one.
    features: ClassVar[dict[str, tuple[str, ...]]] = {}
    snapshot_array_count: ClassVar[int] = 0  # the leading arguments that `Chunk.snapshots` holds
    supports_ramps = True
    _chunk: Chunk  # for the `step_rules`: see `start_chunk`

    def __init__(self, rules: Rules, values: Values) -> None:
        Backend.__init__(self, values)
        self.rules, self.value_record = rules, build_value_record(rules.value_type, values)
        self.people: NDArray[Any] = np.zeros(values["agents"], rules.agent_type)
        self._compiled: dict[str, Compiled] = {}

    @classmethod
    @abstractmethod
    def build_simulation(cls, rules: Rules, model: Model, values: ResolvedValues, seed: int) -> Simulation:
        """Return the family's simulation, with this backend."""

    @classmethod
    @abstractmethod
    def build_example_arguments(cls, rules: Rules) -> tuple[Any, ...]:
        """Return arguments of the types that the rules receive, to compile them before a run starts."""

    @classmethod
    def get_constant_option_count(cls, rule: str, values: Values) -> int:
        """Return the `option_count` of `compile_rule` for the rule with that name."""
        return 0

    @classmethod
    def compile_loop(cls, rules: Rules, rule: str, values: Values) -> Compiled:
        """Return the step loop of the rule with that name, for the record types of `rules`."""
        arguments = cls.build_example_arguments(rules)
        chunk = create_chunk(np.empty(0, rules.value_type), arguments[-1], cls.snapshot_array_count)
        refresh = rules.functions.get("refresh") if rule in cls.step_rules else None
        option_count = cls.get_constant_option_count(rule, values)
        return compile_rule(rules.functions[rule], refresh, arguments, chunk, option_count)

    @abstractmethod
    def get_arguments(self, rule: str) -> tuple[Any, ...]:
        """Return the arguments of the rule with that name."""

    def get_q_values(self, arguments: tuple[Any, ...]) -> NDArray[np.float64]:
        """Return the Q-values within `arguments`, which are checked for NaN after each call."""
        return np.empty(0)

    def set_values(self, values: Values) -> None:
        """Adopt changed parameter values. The caller then runs the rule `refresh`."""
        self.values, self.value_record = values, build_value_record(self.rules.value_type, values)

    def _create_chunk(self, ramped: Values) -> Chunk:
        records = build_value_records(self.value_record, ramped)
        return create_chunk(records, self.get_arguments("refresh")[-1], self.snapshot_array_count)

    def start_chunk(self, ramped: Values) -> None:
        """Prepare `run_steps` for a chunk with `Simulation.ramped`. `refresh` must have run for its first step."""
        self._chunk = self._create_chunk(ramped)

    def call_rule(self, rule: str) -> None:
        """Call `start` or `refresh`, if the model has that rule."""
        if rule in self.rules.functions:
            self._run_loop(rule, 0, 1, self._create_chunk({}))

    def run_steps(self, rule: str, start: int, stop: int) -> None:
        """Call one of `step_rules` for the chunk's steps from index `start` to `stop`."""
        self._run_loop(rule, start, stop, self._chunk)

    def _run_loop(self, rule: str, start: int, stop: int, chunk: Chunk) -> int:
        """Return the index that the compiled loop has reached, which is `stop` unless `links` is full."""
        if start == stop:
            return stop
        if rule not in self._compiled:
            self._compiled[rule] = self.compile_loop(self.rules, rule, self.values)

        def run_checked(start: int, stop: int, arguments: tuple[Any, ...], chunk: Chunk) -> int:
            reached = self._compiled[rule](start, stop, arguments, chunk)
            if np.isnan(self.get_q_values(arguments)).any():
                raise ValueError("Q is no longer a number")
            return reached

        try:
            return run_checked(start, stop, self.get_arguments(rule), chunk)
        except Exception as error:  # a user's code can raise anything
            if len(chunk.records):
                self.value_record = chunk.records[chunk.progress[REFRESHED_INDEX]]
                if not np.isnan(self.get_q_values(self.get_arguments(rule))).any():
                    self.call_rule("refresh")  # locates the error, if it came from this rule
            run_step = partial(run_checked, 0, 1, chunk=self._create_chunk({}))
            raise locate_error(error, self.rules.functions[rule], self.get_arguments(rule), run_step) from None

    def compute_trait_means(self) -> dict[str, float]:
        return {name: float(compute_nan_mean(self.people[name])) for name in self.rules.traits}

    def copy_traits(self) -> dict[str, NDArray[Any]]:
        return {name: self.people[name].copy() for name in self.rules.traits}


class RuleSimulation(BackendSimulation[Any]):
    """Runs a ramp in chunks, where that calls the rule `refresh` exactly as single steps would: once before each."""

    def _needs_single_steps(self, ramp: Event) -> bool:
        """Return whether a step of `ramp` does more than set `v` and call `refresh`."""
        # A user's own derived default might not accept a ramp's arrays.
        custom_defaults = self.values.derived_names & self.model.live_names & self.backend.rules.new_parameters
        return bool(self._overrides.by_name or custom_defaults)

    def _apply_ramps(self, stop: int, ramps: list[Event]) -> int:
        if len(ramps) > 1 or self._needs_single_steps(ramps[0]):
            return self.step + 1
        return super()._apply_ramps(stop, ramps)

    def _set_last_ramp_values(self, changes: Values) -> None:
        self.values = self.model.apply_changes(self.values, self.model.check_values(changes), self.seed)
        RuleBackend.set_values(self.backend, self.values)


def compute_nan_mean(values: NDArray[Any]) -> Any:
    """Return `numpy.nanmean` along the last axis of `values`, without its warning if all are NaN."""
    is_number = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_number, values, 0).sum(-1) / is_number.sum(-1)

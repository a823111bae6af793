"""A model's declaration, from which parsing, forms, result files and reference pages all derive."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from ..errors import build_unknown_name_error
from .action_history import ActionHistory
from .columns import SETTLED, STABLE, Column, expand_columns
from .inputs import InputLoader
from .parameters import Derived, File, Parameter, ResolvedValues, Values


@dataclass(frozen=True)
class Panel:
    """One chart of columns over time, in the explorer and in the plot of a time series.

    Parameters
    ----------
    title : str
        The chart's title.
    columns : tuple of str
        The columns' names. `activity_k` stands for every platform's.
    limits : (float, float), optional
        The range of the vertical axis.

    Examples
    --------
    >>> socsim.Panel("Opinion", ("east", "west"), (-1, 1)).columns
    ('east', 'west')
    """

    title: str
    columns: tuple[str, ...]
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Action:
    """Something that can be done to a running model, at once or from a schedule. `Simulation.perform` does it.

    Parameters
    ----------
    name : str
        The word in a schedule.
    help : str
        What it does.
    parameters : tuple of parameters
        Its settings.
    check : callable, optional
        Takes the settings and the model's values, and raises InputError if they do not fit.
    idle : callable, optional
        Takes a run's actions as (name, settings) in order, and this one's index. Returns the reason, if any, why
        it changes nothing.

    Examples
    --------
    >>> shock = socsim.Action("shock", "Turn some people round", (socsim.Real("share", 0.1, "How many"),))
    >>> shock.parameters[0].default
    0.1
    """

    name: str
    help: str
    parameters: tuple[Parameter, ...] = ()
    check: Callable[[Values, Values], None] | None = None
    idle: Callable[[ActionHistory, int], str] = lambda history, index: ""


@dataclass(frozen=True)
class Batching:
    """How a model executes many short runs in one compiled call, which releases the GIL.

    Both functions take values in which numbers that are not `shared` may be arrays, with an element for each run.
    None of such a model's defaults may depend on the seed.
    """

    shared: frozenset[str]  # the numeric parameters in which the runs of one call must agree
    # The approximate duration of each run; infinite where batching does not apply
    estimate_seconds: Callable[[Values], Any]
    # Also takes the seeds, and returns the scan rows' values by column name. If the values include a `stop_monitor`,
    # the result's `last_step` is the step at which it ended each run, or 0.
    run: "Callable[[Model, ResolvedValues, Any], Mapping[str, Any]]"


class _AccessRecorder(dict[str, Any]):
    """Values that record which of their names are read."""

    names: set[str]

    def __getitem__(self, name: str) -> Any:
        self.names.add(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.names.add(name)
        return super().get(name, default)


@dataclass(frozen=True, eq=False)
class Model:
    """A model's declaration. Its commands, its form in the explorer and its result files all follow from it.

    Parameters
    ----------
    name : str
        In lower case.
    summary : str
        One line.
    parameters : tuple
        Of `Real`, `Whole`, `Choice` and `Switch`. With one called `tail`, a scan row is the mean of that many last
        steps. With `SCHEDULE`, the live ones can change during a run.
    columns : tuple of Column
        What `Simulation.observe` gives, in that order.
    simulation : callable
        Makes a `Simulation` from the model, its values and a seed. A subclass of `Simulation` does.
    description, citation : str, optional
        Text for people.
    panels : tuple of Panel, optional
        Its charts over time.
    actions : tuple of Action, optional
        What can be done to a run.
    headline : tuple of str, optional
        The numeric columns that matter most, in descending order of importance.
    random : bool
        Whether the seed matters.
    revision : int
        Raise it when the same values and seed give other numbers, so that old and new rows never share a file.
    theory : str, optional
        The name of the model that predicts this one. Parameters carry over by name.
    node_theory : str, optional
        The name of the theory that has an equation for each agent on this model's network.
    vector_field : callable, optional
        For a theory: makes its `VectorField` from the values.
    measure : callable, optional
        From the values that were given, gives those that follow from them and cannot be set.
    check : callable, optional
        Raises InputError if the values do not fit together.
    memory : callable, optional
        From the values, gives the bytes that a run needs.
    phases : tuple of str
        The parameters that give the lengths of a run's parts, in order.
    settling_lengths : mapping of str to int, optional
        For each of the `phases`, a length within which most runs settle. The explorer's default scan runs that long.
    idle : callable, optional
        From the values and a step, gives the parameters that have no effect then, each with the reason.
    start_inputs : callable, optional
        From the values, gives the live parameters on which the state at step 0 depends. By default, any may.
    reward_inputs : tuple of str, optional
        What the model can tell a reward function of `variant`.
    extras : tuple of str, optional
        Parameters that get a column in a scan's file only if they are set. Those declared `extra` are added.
    batching, unscheduled, ignores_seed : optional
        Set by socsim: for a built-in model's short runs, when a schedule adds parameters, and where the values that
        were given leave the seed nothing to decide.

    Examples
    --------
    >>> class Growth(socsim.Simulation):
    ...     size = 1.0
    ...     def evolve(self, steps):
    ...         self.size *= self.values["rate"] ** steps
    ...     def observe(self):
    ...         return [self.size]
    >>> parameters = (socsim.Real("rate", 2, "Growth in a step", high=9), socsim.Whole("steps", 3, "Steps"))
    >>> columns = (socsim.Column("size", "How many there are"),)
    >>> model = socsim.Model("growth", "It grows", parameters=parameters, columns=columns, simulation=Growth)
    >>> socsim.run(model)["size"].tolist()
    [1.0, 2.0, 4.0, 8.0]
    """

    name: str
    summary: str
    _: KW_ONLY
    parameters: tuple[Parameter, ...]
    columns: tuple[Column, ...]
    simulation: "Callable[[Model, ResolvedValues, int], Any]"
    description: str = ""
    citation: str = ""
    panels: tuple[Panel, ...] = ()
    actions: tuple[Action, ...] = ()
    headline: tuple[str, ...] = ()
    random: bool = True
    revision: int = 1
    theory: str = ""
    node_theory: str = ""
    vector_field: Callable[[Values], Any] | None = None
    measure: Callable[[Values], Values] | None = None
    check: Callable[[Values], None] | None = None
    memory: Callable[[Values], float] = lambda values: 0
    phases: tuple[str, ...] = ("steps",)
    settling_lengths: Mapping[str, int] = field(default_factory=dict)
    idle: Callable[[ResolvedValues, int], Mapping[str, str]] = lambda values, step: {}
    start_inputs: Callable[[ResolvedValues], Collection[str]] = lambda values: values.keys()
    reward_inputs: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    batching: Batching | None = field(default=None, repr=False)
    unscheduled: "Model | None" = field(default=None, repr=False)
    ignores_seed: Callable[[Mapping[str, object]], bool] = field(default=lambda provided: False, repr=False)
    _layouts: dict[tuple[Any, ...], tuple[Column, ...]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        declared_extras = (parameter.name for parameter in self.parameters if parameter.extra)
        object.__setattr__(self, "extras", tuple(dict.fromkeys((*self.extras, *declared_extras))))
        if self.vector_field:  # a flow's scan row needs these columns, so they are added automatically
            taken = {*self.parameters_by_name, *(column.name for column in self.columns)}
            missing = (column for column in (SETTLED, STABLE) if column.name not in taken)
            object.__setattr__(self, "columns", (*self.columns, *missing))

    @cached_property
    def parameters_by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def derived_defaults(self) -> dict[str, Derived]:
        return {p.name: p.default for p in self.parameters if isinstance(p.default, Derived)}

    @cached_property
    def loaders(self) -> tuple[InputLoader, ...]:
        """The loaders that its `File` parameters declare."""
        return tuple(p.loader for p in self.parameters if isinstance(p, File) and p.loader)

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        return {p.name: None if p.name in self.derived_defaults else p.check(p.default) for p in self.parameters}

    @property
    def is_node_theory(self) -> bool:
        return self.node_theory == self.name

    def get_parameter(self, name: str) -> Parameter:
        """Return the parameter `name`, ignoring case and surrounding spaces. Raise InputError if it is unknown."""
        found = self.parameters_by_name.get(name) or self.parameters_by_name.get(name.strip().lower())
        if found is None:
            raise build_unknown_name_error(f"parameter of {self.name}:", name, self.parameters_by_name)
        return found

    def get_unscheduled(self) -> "Model":
        """Return the model without the parameters that a schedule's placeholders added."""
        return self.unscheduled or self

    def check_values(self, provided: Mapping[str, object]) -> dict[str, Any]:
        """Return the values in `provided` under their declared names, each validated separately."""
        parameters = map(self.get_parameter, provided)
        return {p.name: p.check(raw) for p, raw in zip(parameters, provided.values(), strict=True)}

    def get_implied_defaults(self, provided: Mapping[str, object]) -> dict[str, Any]:
        """Return the defaults that `provided` changes in every run, for example by naming an input file."""
        return {
            name: value
            for name, (triggers, value) in self._defaults_with.items()
            if any(trigger in provided and all(self._compare_levels(trigger, provided)) for trigger in triggers)
        }

    def list_varying_defaults(self, settings: Mapping[str, object]) -> list[str]:
        """Return the parameters whose default the `settings` of a scan change in only some of its runs."""
        implied = self.get_implied_defaults(settings)
        return [
            name
            for name, (triggers, _) in self._defaults_with.items()
            if name not in implied
            and any(trigger in settings and any(self._compare_levels(trigger, settings)) for trigger in triggers)
        ]

    def _compare_levels(self, name: str, provided: Mapping[str, object]) -> list[bool]:
        """Return whether each value of `name` differs from its default.

        A scan's axis has its levels as `values`. A column of points has None in `column` where it keeps the default.
        """
        setting = provided[name]
        levels = getattr(setting, "column", None) or getattr(setting, "values", (setting,))
        return [level not in (None, self._defaults.get(name)) for level in levels]

    @cached_property
    def _defaults_with(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        return {p.name: (p.default_triggers, p.default_with[1]) for p in self.parameters if p.default_with}

    def resolve(self, checked: Values, seed: int = 0) -> ResolvedValues:
        """Return every parameter's value in declared order, from the validated values `check_values` and the `seed`.

        It reads no file, and is called for each run of a scan.
        """
        values = ResolvedValues(self._defaults, **{**self.get_implied_defaults(checked), **checked, "seed": seed})
        if self.measure:
            values.update(self.measure(checked))
        values.derived_names = frozenset([name for name in self.derived_defaults if values[name] is None])
        for name, default in self.derived_defaults.items():
            if name in values.derived_names:
                values[name] = default.compute(values)
        del values["seed"]
        return values

    def apply_changes(self, values: ResolvedValues, changes: Values, seed: int = 0) -> ResolvedValues:
        """Return a running model's values after validated changes, with the live derived defaults recomputed.

        Parameters
        ----------
        values : Resolved
            The current values, which are not modified.
        changes : mapping
            New values, from `check_values`.
        seed : int
            The run's seed, which derived defaults may use.
        """
        values = self.update_derived(values.copy_with(changes), seed)
        # A summary parses stored schedules without loading the input files, which `check` may read.
        if self.check and all(loader.find_data(values) for loader in self.loaders if values[loader.files[0]]):
            self.check(values)
        return values

    def update_derived(self, values: ResolvedValues, seed: int = 0) -> ResolvedValues:
        """Recompute the live derived defaults of `values` in place, which may use `seed`, and return `values`."""
        values["seed"] = seed
        for name, default in self.derived_defaults.items():
            if name in values.derived_names and name in self.live_names:
                values[name] = default.compute(values)
        del values["seed"]
        return values

    def find_influences(self, values: ResolvedValues, names: Collection[str]) -> set[str]:
        """Return `names`, together with the parameters that their defaults follow, as `mu_plus` follows `mu`."""
        recorder = _AccessRecorder(values, seed=0)
        recorder.names = set(names)
        # A default reads only parameters declared before it
        for name, default in reversed(self.derived_defaults.items()):
            if name in recorder.names and name in values.derived_names:
                default.compute(recorder)
        return recorder.names

    @cached_property
    def live_names(self) -> frozenset[str]:
        """The parameters that can change while the model runs."""
        return frozenset(parameter.name for parameter in self.parameters if parameter.live)

    def count_steps(self, values: Values) -> int:
        """Return the number of steps in one segment: the sum of the `phases` in `values`."""
        return int(sum(map(values.__getitem__, self.phases)))

    def get_series_columns(self, values: Values) -> tuple[Column, ...]:
        """Return the columns of a time series at `values`, excluding `step`."""
        return self._get_layout("scan", values)

    def get_scan_columns(self, values: Values) -> tuple[Column, ...]:
        """Return the observed columns of a scan row at `values`."""
        return self._get_layout("series", values)

    @cached_property
    def layout_parameters(self) -> tuple[str, ...]:
        """The parameters whose values determine the number of columns."""
        return tuple({column.per: None for column in self.columns if column.per})

    def _get_layout(self, excluded_kind: str, values: Values) -> tuple[Column, ...]:
        key = (excluded_kind, *[values[name] for name in self.layout_parameters])
        if key not in self._layouts:
            self._layouts[key] = expand_columns(
                (column for column in self.columns if column.only != excluded_kind), values
            )
        return self._layouts[key]

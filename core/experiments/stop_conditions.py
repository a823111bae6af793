"""Stop conditions: their columns, and their validation against an experiment."""

from collections.abc import Iterable, Sequence

from ..colours import Colour
from ..errors import InputError
from ..modelling.columns import SETTLED, Category, Column
from ..modelling.model import Model
from ..modelling.parameters import Values
from ..models.registry import get_built_in_models
from .checks import iter_corners
from .conditions import Condition, parse_condition
from .experiment import Experiment

STEP = Column("step", "The step", whole=True)
STOPPED = Column(
    "stopped",
    "Whether the condition of --stop-when ended the run",
    categories=(Category("false", "ran to the end", Colour.GREY), Category("true", "stopped", Colour.BLUE)),
)
STOP_STEP = Column("stop_step", "The step at which that condition began to hold", whole=True)
_ALREADY_CONVERGED_MESSAGE = "A theory's scan row is already its equilibrium, so leave out --stop-when settled."


def compute_max_shape(model: Model, runs: Iterable[Values]) -> dict[str, int]:
    """Return the maximum over `runs` of each parameter that determines the column count of `model`."""
    shapes = list(runs)
    return {name: max(values[name] for values in shapes) for name in model.layout_parameters}


def list_common_columns(experiment: Experiment, series: bool = False) -> Sequence[Column]:
    """Return the columns that every run of `experiment` has, in its time series or else in its scan row."""
    model = experiment.model
    shapes = list(iter_corners(experiment)) if model.layout_parameters else []
    min_shape = {name: min(values[name] for values in shapes) for name in model.layout_parameters}
    return (model.get_series_columns if series else model.get_scan_columns)(min_shape)


def parse_stop_condition(experiment: Experiment) -> Condition:
    """Parse the `stop_when` of `experiment`, or raise InputError.

    The condition refers to time series columns or, if it uses `settled`, to scan columns.
    """
    model, text = experiment.model, experiment.stop_when
    series, rows = [STEP, *list_common_columns(experiment, series=True)], list_common_columns(experiment)
    condition = parse_condition(text, [*series, *rows, SETTLED])
    uses_settled = SETTLED.name in condition.names
    if uses_settled and model.vector_field:
        raise InputError(_ALREADY_CONVERGED_MESSAGE)
    if uses_settled and SETTLED.name not in (column.name for column in rows):
        raise InputError(f"{model.name} has no column settled. Stop its runs by a condition on its own columns.")
    for name in sorted(condition.names - {column.name for column in (rows if uses_settled else series)}):
        reason = "cannot be combined with settled" if uses_settled else "is known only when a run has ended"
        raise InputError(f"A run cannot stop on {name}, which {reason}.")
    return condition


def compute_stop_check_start(model: Model, values: Values, condition: Condition) -> int:
    """Return the step after which a stop condition is checked.

    A model's first phases may be another model, as `spiral` starts with `network`. Its additional columns are
    undefined until those phases end.

    Parameters
    ----------
    model, values
        The run's model and resolved values.
    condition : Condition
        The stop condition.
    """
    for prefix_model in get_built_in_models().values():
        if prefix_model.phases != model.phases[:-1] or not prefix_model.random:
            continue
        prefix_columns = {column.name for column in (STEP, *prefix_model.columns)} - {SETTLED.name} | {"phase"}
        if condition.names - prefix_columns:
            return prefix_model.count_steps(values)
    return 0


def get_hold_steps(values: Values) -> int:
    """Return the number of consecutive steps for which a stop condition must hold in a run with `values`."""
    return max(int(values.get("tail", 1)), 1)


def check_stop_condition(experiment: Experiment) -> None:
    """Raise InputError if `experiment` has a `stop_when` that cannot end any run."""
    if not experiment.stop_when:
        return
    model, condition = experiment.model, parse_stop_condition(experiment)
    if experiment.hysteresis:
        raise InputError(
            "The legs of a hysteresis loop run to their ends, so --stop-when cannot be combined with --hysteresis."
        )
    for name in {STOPPED.name, STOP_STEP.name} & {
        *model.parameters_by_name,
        *(column.name for column in model.columns),
    }:
        raise InputError(f"--stop-when adds a column {name}, and {model.name} has one of that name.")
    runs = list(iter_corners(experiment))
    rewires = any(values.get("keep_rewiring") or "keep_rewiring" in values.get("schedule", "") for values in runs)
    if model.is_node_theory and SETTLED.name in condition.names and not (rewires or experiment.as_stored):
        raise InputError(_ALREADY_CONVERGED_MESSAGE)
    if all(
        model.count_steps(values) - compute_stop_check_start(model, values, condition) < get_hold_steps(values)
        for values in runs
    ):
        raise InputError(
            f"No run could stop: the condition must hold for tail={get_hold_steps(runs[0])} steps, and the runs are "
            f"shorter. Raise {model.phases[-1]}."
        )

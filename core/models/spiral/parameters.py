"""The parameters and actions of `spiral` and its theories, with the checks of their values."""

from dataclasses import dataclass, field

from ...errors import InputError
from ...modelling.action_history import ActionHistory
from ...modelling.model import Action
from ...modelling.parameters import Choice, Derived, Parameter, Real, ResolvedValues, Switch, Value, Values, Whole
from .. import shared
from ..network import model as network
from ..network.inputs import NO_COST_COLUMN, RECRUITING
from ..network.start import NOT_REWIRED, get_committed_column, is_fixed
from .costs import get_cost_column


@dataclass(frozen=True)
class _ColumnParameter(Parameter):
    """One of `keywords`, or the name of a column of the nodes. Unlike a text parameter, it can be scanned."""

    keywords: tuple[str, ...] = field(kw_only=True)

    def check(self, raw: object) -> Value:
        if isinstance(raw, bool) or not isinstance(raw, str | int) or not (text := str(raw).strip()):
            raise self._build_error(raw)
        return text.casefold() if text.casefold() in self.keywords else text

    @property
    def allowed_text(self) -> str:
        return " or ".join([*self.keywords, "a column"])


_AS_XI = Derived("xi", lambda values: values["xi"])
LEARNING_PARAMETERS = (
    Real("xi", 0.2, "Cost of speaking", label="Cost of speaking", symbol="ξ", low=-1, high=2, usual=(0, 1), live=True),
    shared.declare_alpha(0.01),
    shared.declare_beta(10),
    Whole(
        "encounters",
        20,
        "Neighbours heard in an update; the paper's text has 1",
        label="Voices heard",
        rare=True,
        low=1,
        high=1000,
        usual=(1, 50),
        live=True,
    ),
    Choice(
        "update",
        "always",
        "always: a chosen agent learns. speaking: only if it speaks, as in Gaisbauer's model",
        label="Who learns",
        rare=True,
        options=("always", "speaking"),
        live=True,
    ),
    Real(
        "q1_start",
        0,
        "Starting Q of group 1",
        label="Group 1's first hopes",
        rare=True,
        low=-10,
        high=10,
        nudge=0.1,
        usual=(-1, 1),
    ),
    Real(
        "q2_start",
        0,
        "Starting Q of group 2",
        label="Group 2's first hopes",
        rare=True,
        low=-10,
        high=10,
        nudge=0.1,
        usual=(-1, 1),
    ),
    shared.declare_steps(3000),
    shared.TAIL,
    Real(
        "xi1",
        _AS_XI,
        "Group 1's cost of speaking",
        label="Cost for group 1",
        rare=True,
        symbol="ξ₁",
        low=-1,
        high=2,
        usual=(0, 1),
        live=True,
        ours=True,
    ),
    Real(
        "xi2",
        _AS_XI,
        "Group 2's cost of speaking",
        label="Cost for group 2",
        rare=True,
        symbol="ξ₂",
        low=-1,
        high=2,
        usual=(0, 1),
        live=True,
        ours=True,
    ),
    Real(
        "xi_spread",
        0,
        "How far an agent's own cost may lie from its group's. It is drawn uniformly",
        label="Spread of costs",
        rare=True,
        extra=True,
        high=2,
        usual=(0, 1),
        live=True,
        ours=True,
    ),
    _ColumnParameter(
        "xi_column",
        NO_COST_COLUMN,
        "The column of your nodes that is added to each agent's cost",
        label="Costs' column",
        keywords=(NO_COST_COLUMN,),
        rare=True,
        extra=True,
        live=True,
        ours=True,
    ),
    Whole(
        "committed1",
        0,
        "Members of group 1 who always speak",
        label="Committed in group 1",
        rare=True,
        nudge=10,
        usual=(0, 500),
        live=True,
        ours=True,
    ),
    Whole(
        "committed2",
        0,
        "Members of group 2 who always speak",
        label="Committed in group 2",
        rare=True,
        nudge=10,
        usual=(0, 500),
        live=True,
        ours=True,
    ),
    _ColumnParameter(
        "committed_by",
        "random",
        "Who they are: random members, those of highest degree, or those highest in a column of your nodes",
        label="Who is committed",
        keywords=RECRUITING,
        rare=True,
        extra=True,
        live=True,
        ours=True,
    ),
    Switch(
        "keep_rewiring",
        False,
        "Whether rewiring goes on while agents learn",
        label="Keep rewiring",
        rare=True,
        live=True,
        ours=True,
    ),
)


def find_idle_cost(values: ResolvedValues, step: int) -> dict[str, str]:
    """Report `xi` as inactive if neither `xi1` nor `xi2` follows it, since it acts only through them."""
    if values.derived_names.isdisjoint(("xi1", "xi2")):
        return {"xi": "xi1 and xi2 are both set, so neither follows it. Change those instead"}
    return {}


def find_idle_parameters(values: ResolvedValues, step: int) -> dict[str, str]:
    """Return the reason for each parameter that has no effect at `step`."""
    switch, no_recruits_reason = values["rewire_steps"], "nobody is recruited. Give committed1 or committed2 a value"
    unused = {} if values["committed1"] or values["committed2"] else {"committed_by": no_recruits_reason}
    unused |= network.find_idle_start_parameters(values)
    if step < switch:
        reason = f"learning begins only at step {switch:,}. Count its steps from there"
        return dict.fromkeys((parameter.name for parameter in LEARNING_PARAMETERS), reason) | unused
    inactive = find_idle_cost(values, step) | unused
    if values["keep_rewiring"]:
        return inactive
    alternative = f"act before step {switch:,}" if switch else "give rewire_steps a value, such as 3000"
    reason = f"the network stands still while agents learn. Add keep_rewiring=true, or {alternative}"
    return inactive | dict.fromkeys(network.REWIRING, NOT_REWIRED if is_fixed(values) else reason)


def check_values(values: Values) -> None:
    """Raise InputError if `values` describe an impossible network or an invalid `committed_by` or `xi_column`."""
    network.check_values(values)
    get_committed_column(values)
    get_cost_column(values)


def _check_agent(settings: Values, values: Values) -> None:
    if settings["agent"] > values["agents"]:
        raise InputError(f"There is no agent {settings['agent']:,}: they count from 1 to {values['agents']:,}.")


def _describe_repeated_action(history: ActionHistory, index: int) -> str:
    action, settings = history[index]
    previous_index = max(history.find_last(each.name, "agent", settings["agent"], index) for each in ACTIONS)
    is_repeated = previous_index >= 0 and history[previous_index][0] == action
    return f"it repeats the one before it for agent {settings['agent']:,}" if is_repeated else ""


_AGENT = Whole("agent", 1, "Its row in the table of agents, counted from 1", low=1, high=10**9)
ACTIONS = (
    Action("commit", "Make one agent a committed speaker", (_AGENT,), _check_agent, _describe_repeated_action),
    Action("release", "Let a committed speaker choose again", (_AGENT,), _check_agent, _describe_repeated_action),
)

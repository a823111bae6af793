"""The parameters of `platform` and `platform-theory`. A new one reaches the theory and the kernels automatically."""

import math
from dataclasses import replace
from typing import Any

from ...modelling.parameters import Choice, Derived, File, Real, Switch, Text, Whole
from ...modelling.population_size import PopulationSize
from ...modelling.schedule import SCHEDULE
from .. import shared
from . import MAX_PLATFORMS, MAX_THEORY_PLATFORMS, STARTS
from .inputs import POPULATION_LOADER, START_SHARES_LOADER

_AS_MU = Derived("mu", lambda values: values["mu"])
PARAMETERS = (
    PopulationSize(**vars(shared.declare_agents(500))),
    Whole(
        "platforms", 5, "Number of platforms", label="Platforms", symbol="M", low=1, high=MAX_PLATFORMS, usual=(2, 10)
    ),
    Real("mu", 0.7, "Weight of diversity against approval", label="Love of diversity", symbol="μ", live=True),
    shared.declare_alpha(0.1),
    shared.declare_beta(8),
    Real("n_plus", 0.5, "Share holding opinion +1", label="Share holding +1", symbol="n₊"),
    shared.SPLIT,
    Choice(
        "start",
        "zero",
        "Starting Q. zero: as in the paper. Ours: segregated gives odd platforms to +1 and even ones to −1; "
        "mega is the same, but with Q = μ on platform 1 for everybody; favoured has that Q on platform 1 and 0 "
        "elsewhere",
        label="Starting point",
        rare=True,
        options=STARTS,
    ),
    Switch(
        "silence",
        True,
        "Whether agents may stay silent, an option with Q fixed at 0",
        label="Silence allowed",
        rare=True,
    ),
    Choice(
        "learning",
        "experienced",
        "experienced: agents learn about the platform they chose. counterfactual: about every platform",
        label="Learning",
        rare=True,
        options=("experienced", "counterfactual"),
    ),
    shared.declare_steps(5000),
    shared.TAIL,
    Real(
        "mu_plus",
        _AS_MU,
        "μ of those holding +1",
        label="Diversity, for +1",
        rare=True,
        symbol="μ₊",
        live=True,
        ours=True,
    ),
    Real(
        "mu_minus",
        _AS_MU,
        "μ of those holding −1",
        label="Diversity, for −1",
        rare=True,
        symbol="μ₋",
        live=True,
        ours=True,
    ),
    Real(
        "mu_spread",
        0,
        "How far an agent's own μ may lie from its group's. It is drawn uniformly, and kept within 0…1",
        label="Spread of tastes",
        rare=True,
        ours=True,
    ),
    Real(
        "minority_bonus",
        0,
        "Extra reward for speaking as a platform's minority",
        label="Bonus for minorities",
        rare=True,
        live=True,
        ours=True,
    ),
    Real(
        "size_bonus",
        0,
        "Extra reward, times the platform's share of all agents",
        label="Bonus for size",
        rare=True,
        extra=True,
        low=-10,
        high=10,
        usual=(-1, 1),
        live=True,
        ours=True,
    ),
    File(
        "population",
        "",
        "A table of people, with opinions on one or more issues",
        label="Table of opinions",
        loader=POPULATION_LOADER,
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "opinion_columns",
        "",
        "The population's columns of opinions with their scales, as in lrscale=0:10 outlook=left|centre|right",
        label="Opinions' columns",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "share_column",
        "",
        "The population's column that weights its rows; none to count them equally",
        label="Shares' column",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "population_where",
        "",
        "Which of the population's rows to keep, as in country == NO and age >= 18",
        label="Rows kept",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "population_sheet",
        "",
        "The sheet to read, if the population is a workbook in which several have its columns",
        label="Workbook's sheet",
        rare=True,
        extra=True,
        ours=True,
    ),
    File(
        "start_shares",
        "",
        "A table of observed shares to start from, with a row for each platform: activity, and optionally opinion",
        label="Starting shares",
        loader=START_SHARES_LOADER,
        rare=True,
        extra=True,
        ours=True,
    ),
    Whole(
        "track",
        0,
        "How many platforms a scan reports by number, starting from platform 1",
        label="Platforms tracked",
        rare=True,
        extra=True,
        high=MAX_PLATFORMS,
        ours=True,
    ),
    Whole(
        "steps_per_row",
        1,
        "In a fit over time, the steps of a run that one row or step of the data stands for",
        label="Steps per row of data",
        rare=True,
        extra=True,
        low=1,
        high=10**6,
        usual=(1, 50),
        ours=True,
    ),
    SCHEDULE,
)

_BY_NAME = {parameter.name: parameter for parameter in PARAMETERS}


def _copy_parameters(*names: str, **changes: Any) -> list[Any]:
    return [replace(_BY_NAME[name], **changes) for name in names]


def _declare_initial_difference(name: str, default: float, group: str) -> Real:
    description = f"Starting Q(2) − Q(1) of those holding {group}, on top of `start`"
    label = f"{group}'s first leaning"
    parameter = Real(name, default, description, label=label, rare=True, low=-10, high=10, nudge=0.05, usual=(-1, 1))
    return replace(parameter, default_with=("start_shares", 0.0))


_LEADING_THEORY_PARAMETERS = (
    *_copy_parameters("mu", "alpha", "beta", "n_plus"),
    *_copy_parameters("learning", default="counterfactual", help="counterfactual: eq. 15. experienced: eq. 11"),
    _declare_initial_difference("dq_plus_start", 0.1, "+1"),
    _declare_initial_difference("dq_minus_start", -0.05, "−1"),
    *_copy_parameters("steps"),
    *_copy_parameters("platforms", default=2, high=MAX_THEORY_PLATFORMS, ours=True),
    *_copy_parameters("silence", default=False, ours=True),
    *_copy_parameters(
        "agents",
        default=math.inf,
        help="Number of agents, over whom rewards are averaged. inf is the paper's limit",
        extra=True,
        ours=True,
    ),
)
_AGENTS_ONLY = ("split", "tail", "mu_spread", "track")
_EXCLUDED = {*_AGENTS_ONLY, *(parameter.name for parameter in _LEADING_THEORY_PARAMETERS)}
THEORY_PARAMETERS = (*_LEADING_THEORY_PARAMETERS, *(p for p in PARAMETERS if p.name not in _EXCLUDED))

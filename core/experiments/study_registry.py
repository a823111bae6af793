"""The registered studies. Commands, request checks, stored formats and the explorer's form derive from this table.

It imports no implementation and no NumPy, because `socsim --help` reads it.
"""

from typing import NamedTuple

from ..errors import build_unknown_name_error


class StudyInput(NamedTuple):
    """What a study needs besides its parameter ranges."""

    option: str  # its name as a command-line option, a Python keyword and a key in a preset
    label: str  # in the explorer's form
    metavar: str
    help: str
    is_table: bool = False  # a table of observations, as opposed to an expression in the model's columns
    accepts_numbers: bool = False  # the expression may be numeric


CONDITION = StudyInput("of", "condition", "CONDITION", "Such as 'regime == mega'.")
OUTCOME = StudyInput(
    "of", "outcome", "COLUMN|CONDITION", "Such as top_share, or 'regime == mega'.", accepts_numbers=True
)
OBSERVATIONS = StudyInput(
    "to",
    "data",
    "FILE",
    "The data: a table with the headings column, value and sd, and optionally step, case and parameters.",
    is_table=True,
)
SERIES_OPTIONS = ("shares", "sd", "holdout")  # the further options of a study that takes a table


class StudyRegistration(NamedTuple):
    """What front ends know about a study before its implementation is imported."""

    name: str  # of its command, and its `kind` in stored files
    class_path: str  # "module:Class" of its `Study`
    title: str  # the question, in the explorer
    summary: str
    input: StudyInput
    input_prompt: str  # in the explorer
    default_runs: str  # in the help of --runs
    default_precision: float
    precision_goal: str  # a noun phrase, with a field for the precision
    help: str  # of its command; the first line is listed by `socsim --help`
    examples: tuple[str, ...]
    has_single_range: bool = False  # one parameter is a range, and the others are lists of levels
    reuses_runs: bool = False  # its runs do not depend on `of`, so they also serve for another
    design_format: int = 1  # the earliest sidecar format whose runs were placed by the present sampler

    def describe_precision(self, precision: float | str) -> str:
        """Return `precision_goal` for `precision`, which is a number or a placeholder."""
        return self.precision_goal.format(precision if isinstance(precision, str) else f"{precision:g}")


_REGISTRATIONS = (
    StudyRegistration(
        "threshold",
        "socsim.study_types.threshold:ThresholdStudy",
        title="Where does it tip?",
        summary="Find where a condition starts to hold",
        input=CONDITION,
        input_prompt="The condition whose tipping point to find",
        default_runs="1000, or 400 for each search if that is more",
        default_precision=0.005,
        precision_goal="every interval within ±{} of the range",
        help="Find where a condition holds in half of the runs.\n\n"
        "One parameter is searched, from LOW to HIGH. With several values of another, each gets a search, and "
        "together they draw a boundary.",
        examples=(
            "platform mu=0.5:0.8 --of 'regime == segregated'",
            "platform mu=0.5:0.9 beta=6:16:2 --of 'regime == segregated' -o boundary.csv",
        ),
        has_single_range=True,
        design_format=3,
    ),
    StudyRegistration(
        "sensitivity",
        "socsim.study_types.sensitivity:SensitivityStudy",
        title="What matters?",
        summary="Weigh the parameters, and chance",
        input=OUTCOME,
        input_prompt="The column or condition whose causes to weigh",
        default_runs="6000 to 12288",
        default_precision=0.1,
        precision_goal="every index's interval within ±{}",
        help="Find how much each parameter, and chance, matters.\n\n"
        "It gives Sobol' indices: the share of the outcome's variance that a parameter explains alone (first), with "
        "all its interactions (total), and with all but those with chance (total_mean).",
        examples=("platform mu=0.6:0.8 beta=4:16 agents=100:1000 split=random,exact --of segregation",),
        reuses_runs=True,
    ),
    StudyRegistration(
        "fit",
        "socsim.study_types.fit:FitStudy",
        title="What fits my data?",
        summary="Estimate parameters from a table",
        input=OBSERVATIONS,
        input_prompt="A table with column, value and sd",
        default_runs="8000",
        default_precision=0.04,
        precision_goal="a Monte Carlo error below {} of the posterior's standard deviation",
        help="Find the values of parameters that fit your data.\n\n"
        "It gives each parameter's likely value, with an interval. It says when the data do not pin a value down, "
        "when no setting comes near them, and when the runs are too few to tell.",
        examples=(
            "platform mu=0.5:1 beta=2:16 --to observed.csv -o fitted.csv",
            "platform mu=0.5:1 alpha=0.01:0.5:log --shares monthly.csv --sd 0.01 --holdout 12",
        ),
        design_format=3,
    ),
)
STUDIES = {registration.name: registration for registration in _REGISTRATIONS}


def get_registration(kind: object) -> StudyRegistration:
    """Return the registration of a study, or raise InputError if there is none.

    Parameters
    ----------
    kind : str
        The study's name.
    """
    if not isinstance(kind, str) or kind not in STUDIES:
        raise build_unknown_name_error("kind of study", str(kind), STUDIES)
    return STUDIES[kind]

"""`socsim equilibria`: the fixed points of a theory."""

import cmath
from collections import Counter
from typing import TYPE_CHECKING, Any

from . import theory_output
from .options import Assignments, ModelFile, Output, Overwrite, Target

if TYPE_CHECKING:
    from socsim.theory.equilibria import Equilibria

_MAX_LISTED_POINTS = 12


def run_command(
    target: Target,
    values: Assignments = None,
    output: Output = None,
    overwrite: Overwrite = False,
    model_file: ModelFile = None,
) -> None:
    """Find the states in which a theory rests, stable or not.

    Each of these fixed points gets a row, with its regime and its stability. Points that differ only in the numbering
    of the platforms share a row. A file or a pipe gets CSV. A terminal gets a table and, if the state has two numbers,
    a picture of where each start leads. If you name an agent model, its theory is used.

    \b
    Examples:
      socsim equilibria platform-theory mu=0.7
      socsim equilibria platform mu=0.7
      socsim equilibria expression-theory beta=25 -o points.csv
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.requests import prepare_theory

    prepared = prepare_theory(target, parse_assignments(values or ()), output=output, overwrite=overwrite)

    from socsim.plotting import theory as charts
    from socsim.theory.equilibria import find_equilibria
    from socsim.theory.portrait import build_portrait

    theory, experiment, output = prepared.theory, prepared.experiment, prepared.output_path
    phase_portrait = build_portrait(theory, detail=4) if len(theory.names) == 2 else None
    points = phase_portrait.equilibria if phase_portrait else find_equilibria(theory)
    if theory_output.is_terminal_output(output):
        chart = charts.build_portrait_chart(phase_portrait) if phase_portrait else charts.build_equilibria_chart(points)
        theory_output.print_result(chart, *_tabulate_points(points), [*_describe_stable_counts(points), *points.notes])
    else:
        theory_output.write_result(points, "equilibria", experiment, output, overwrite)


def _tabulate_points(points: "Equilibria") -> tuple[list[str], list[list[str]]]:
    """Return the header and rows, sinks first. Above `_MAX_LISTED_POINTS` symmetry classes, list only stable ones."""
    state_names, units = theory_output.select_state_columns(points), points.theory.symmetry
    listed = (points["stable"] == 1) | (not units or len(points) <= _MAX_LISTED_POINTS)
    regime = [points.regime.name] if points.regime else []
    basin = ["basin"] if "basin" in points.header else []
    eigenvalue_count = 2 if len(points.theory.names) <= 2 else 1
    rows = [
        [
            str(row["type"]),
            *(f"{row[name]: .6f}" for name in state_names),
            *(str(row[name] or "") for name in regime),
            *("" if row[name] is None else f"{row[name]:5.1%}" for name in basin),
            *(
                [_format_count(row["copies"]), _format_clusters(row, units.summary_column)]
                if units
                else [_format_eigenvalues(eigenvalues[:eigenvalue_count])]
            ),
        ]
        for row, eigenvalues in zip(points.iter_records(listed), points.eigenvalues[listed].tolist(), strict=True)
    ]
    trailing_header = (
        ["copies", units.summary_column]
        if units
        else ["eigenvalues" if eigenvalue_count == 2 else "leading" if points.eigenvalues.size else ""]
    )
    return ["type", *state_names, *regime, *basin, *trailing_header], sorted(
        rows, key=lambda row: (row[0] != "sink", row[0])
    )


def _format_clusters(row: dict[str, Any], prefix: str) -> str:
    """Return the number of units at each value of the columns `prefix`_N, such as `3×0.99 2×-0.99`."""
    values = (value for name, value in row.items() if name.rpartition("_")[0] == prefix and value is not None)
    counts = Counter(f"{round(value, 2) + 0.0:g}" for value in values)
    return " ".join(f"{count}×{text}" for text, count in counts.items())


def _format_count(number: float) -> str:
    return f"{number:,.0f}" if number < 1e12 else f"{number:.3g}"


def _describe_stable_counts(points: "Equilibria") -> list[str]:
    if "copies" not in points.header or (stable := points["stable"] == 1).all():
        return []
    hint = " -o FILE lists the unstable ones too." if len(points) > _MAX_LISTED_POINTS else ""
    return [
        f"{stable.sum():,} of {len(points):,} kinds are stable. With their copies, that is "
        f"{_format_count(points['copies'][stable].sum())} of {_format_count(points['copies'].sum())} fixed points."
        f"{hint}"
    ]


def _format_eigenvalues(values: list[complex]) -> str:
    if not values or cmath.isnan(values[0]):
        return ""
    if values[0].imag:
        return f"{values[0].real: .3g} ± {abs(values[0].imag):.2g}i"
    return " ".join(f"{value.real: .3g}" for value in values)

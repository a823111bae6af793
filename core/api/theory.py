"""The theory tools."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from ..experiments.experiment import Experiment
from ..experiments.overrides import normalize_keys
from ..requests import Target, prepare_theory
from ..results.loading import build_result_from_rows
from ..results.result import Kind, Result

if TYPE_CHECKING:
    from ..theory.theory import TheoryTable

_log = logging.getLogger("socsim.api")


def equilibria(target: Target, /, **values: object) -> Result:
    """Find the fixed points of a model's theory, stable or not.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    **values
        Parameters of the model, by name. `socsim models MODEL` lists them.

    Returns
    -------
    Result
        A row for each fixed point. If the search may have missed one, it is not `complete`, and the reason is logged.

    Examples
    --------
    >>> points = socsim.equilibria("platform-theory", mu=0.7)
    >>> len(points), int(points["stable"].sum())
    (11, 6)
    """
    from ..theory.equilibria import find_equilibria

    prepared = prepare_theory(target, values)
    return _build_theory_result("equilibria", find_equilibria(prepared.theory), prepared.experiment)


def branches(target: Target, name: str, low: float, high: float, /, *, log: bool = False, **values: object) -> Result:
    """Follow the fixed points of a model's theory along a parameter: its bifurcation diagram.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    name : str
        The parameter to vary.
    low, high : float
        The ends of its range.
    log : bool
        Whether to cover the range evenly in the logarithm.
    **values
        Parameters of the model, by name. `socsim models MODEL` lists them.

    Returns
    -------
    Result
        The points of each `branch` in order. The column `kind` names the special points, such as folds.

    Examples
    --------
    >>> diagram = socsim.branches("platform-theory", "mu", 0.5, 0.7)
    >>> float(diagram["mu"][diagram["kind"] == "fold"][0].round(4))
    0.6405
    """
    name = str(name).strip().lower()
    prepared = prepare_theory(
        target, {**normalize_keys(values), name: f"{low}:{high}:log" if log else f"{low}:{high}"}, max_ranges=1
    )
    diagram = prepared.compute_diagram(name)
    return _build_theory_result("bifurcations", diagram, prepared.experiment)


def _build_theory_result(kind: Kind, table: "TheoryTable", experiment: Experiment) -> Result:
    for note in table.notes:
        _log.warning("%s", note)
    result = build_result_from_rows(
        table.header, table.iter_rows(), model=table.theory.model, kind=kind, complete=not table.notes
    )
    return replace(result, experiment=experiment)

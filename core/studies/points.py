"""Select and bin the axes of a summary."""

from collections.abc import Sequence

import numpy as np

from ..array_types import FloatArray
from ..errors import build_unknown_name_error
from ..experiments.experiment import Draw, Interval
from ..experiments.syntax import is_logarithmic
from ..results.result import Result


def select_axes(result: Result, by: Sequence[str] | None) -> list[str]:
    """Return the axes of `result` that `by` names, ignoring case and duplicates.

    If `by` is None, return the axes that are not randomly drawn or, if all are drawn, the first two.
    """
    if by is None:
        return [axis for axis in result.axes if axis not in result.drawn] or list(result.drawn[:2])
    canonical_names = {name.casefold(): name for name in (*result.parameters, *result.axes)}
    for name in by:
        if name.strip().casefold() not in canonical_names:
            raise build_unknown_name_error("parameter", name, result.axes or canonical_names.values())
    return list(dict.fromkeys(canonical_names[name.strip().casefold()] for name in by))


def compute_bin_edges(result: Result, axis: str, bins: int) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper edges of each run's bin, for `bins` equal bins over the requested range of `axis`.

    The bins of a logarithmic range are equal in the logarithm.
    """
    values = result.cells[axis]
    setting = result.experiment.settings.get(axis) if result.experiment else None
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if not 0 < high - low < np.inf:
        return values, values
    spacing = np.geomspace if is_logarithmic(setting) and low > 0 else np.linspace
    if isinstance(setting, Draw | Interval):
        low, high = min(low, setting.low), max(high, setting.high)
    elif spacing is np.linspace:  # the requested range is unknown, so round the observed one outwards
        unit = 10 ** np.floor(np.log10(high - low)) / 2
        low, high = np.floor(low / unit + 1e-9) * unit, np.ceil(high / unit - 1e-9) * unit
    edges = np.array([float(f"{edge:.12g}") for edge in spacing(low, high, bins + 1)])
    bin_indices = np.clip(np.searchsorted(edges, values, side="right") - 1, 0, bins - 1)
    return edges[bin_indices], edges[bin_indices + 1]

"""The charts and exports of the selected result, or of the marked ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from socsim.errors import InputError
from socsim.plotting.chart import Figure
from socsim.results.loading import open_result
from socsim.results.result import Result

from ..session.exports import ChartSelection, Export, list_picture_exports, list_result_exports

MAX_AUTOMATIC_BYTES = 50 * 10**6  # a larger file is read only on request, and not because the cursor passes it


@dataclass(frozen=True, eq=False)
class Preview:
    """The figure of some results. If they have none, its caption gives the reason."""

    results: Sequence[Result]
    figure: Figure

    def list_exports(self, charts: ChartSelection) -> list[Export]:
        """Return the exports of one result, or else the pictures of the comparison."""
        if len(self.results) == 1:
            return list_result_exports(self.results[0], charts._replace(remark=self.figure.caption))
        return list_picture_exports("comparison", charts._replace(remark=self.figure.caption), "")


def load_preview(paths: Sequence[Path], versions: object) -> Preview:
    """Read the results at `paths`, and build their figure as `socsim plot` does.

    `versions` is unused here. It changes with the files, which makes `AsyncValue` read them again.
    """
    from socsim.plotting.comparison import build_results_figure

    results = [open_result(path, streams_paths=True) for path in paths]
    try:
        return Preview(results, build_results_figure(results))
    except InputError as error:
        return Preview(results, Figure("", [], caption=str(error)))

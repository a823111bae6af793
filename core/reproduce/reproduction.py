"""Generation of figures into a directory. It prints nothing and handles no signals, so any front end can use it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from threading import Event

from ..errors import InputError, build_unknown_name_error
from ..experiments.presets import Preset, list_shipped_presets, read_preset
from ..experiments.target import open_target
from ..models.network.sharing import cache_networks
from ..plotting.picture import FORMATS, render_picture
from ..results.loading import open_result
from ..results.locks import acquire_write_lock
from ..results.output import translate_write_errors
from ..scans.pools import choose_worker_count
from .claims import list_claims
from .claims.claim import evaluate_claim
from .claims.structural_noise import compute_gaps
from .data import DataFile, ProgressCallback
from .drawing import build_recipe_figure, check_charts
from .output_directory import MANIFEST_NAME, OutputDirectory
from .recipe import Recipe
from .report import Entry

# Takes a data file's name, and returns a context manager that provides the file's progress callback.
ProgressContextFactory = Callable[[str], AbstractContextManager[ProgressCallback | None]]


def list_paper_figures() -> dict[str, Path]:
    """Return the path of each shipped figure preset, by name."""
    return {name: path for name, path in list_shipped_presets().items() if path.parent.name == "figures"}


def find_figures(names: Sequence[str]) -> list[Preset]:
    """Return the presets for `names`, which are preset names or paths.

    `platform` and `spiral` select all figures of one paper. No names select the figures of both.
    """
    shipped, by_name = list_paper_figures(), dict[str, Preset]()
    for name in names or [""]:
        paper = [path for key, path in shipped.items() if not name or key.startswith(f"{name.strip().lower()}-")]
        for preset in map(read_preset, paper) if paper else [open_target(name)]:
            if by_name.setdefault(preset.name, preset).path != preset.path:
                raise InputError(f"Two of the figures are called {preset.name}, and would share their files.")
    return list(by_name.values())


class Reproduction:
    """A set of figures to generate. The constructor validates them and writes no files.

    Parameters
    ----------
    recipes : sequence of Recipe
        The figures.
    output_directory : Path
        The output directory. Matching data files in it are reused or resumed.
    picture_format : str
        One of `FORMATS`.
    overwrite : bool
        Whether files that were edited, or that hold another experiment, may be replaced.
    workers : int, optional
        The number of workers for each scan.
    scheduler : str
        The address of a cluster's scheduler, or "" to run locally.
    """

    def __init__(
        self,
        recipes: Sequence[Recipe],
        output_directory: Path,
        *,
        picture_format: str = "png",
        overwrite: bool = False,
        workers: int | None = None,
        scheduler: str = "",
    ) -> None:
        if (file_format := picture_format.lower().removeprefix(".")) not in FORMATS:
            raise build_unknown_name_error("format", picture_format, FORMATS)
        choose_worker_count(workers, 0)
        self.recipes = recipes
        self.output_directory = OutputDirectory(output_directory, overwrite)
        self._format = file_format
        self._files: dict[str, dict[str, DataFile]] = {}
        for recipe in recipes:
            name = recipe.preset.name
            check_charts(recipe)
            files = self._files[name] = {}
            for key, part in recipe.parts.items():
                if not key.replace("-", "_").isidentifier():
                    raise InputError(
                        f"The experiment {key!r} is part of a file name, so use only letters, digits and hyphens."
                    )
                path = output_directory / (f"{name}-{key}.csv" if files else f"{name}.csv")
                files[key] = DataFile(part, path, overwrite, workers, scheduler)
                self.output_directory.check_unedited(path.name)
            self.output_directory.check_replaceable(f"{name}.{file_format}")

    def run(
        self, track_progress: ProgressContextFactory = lambda name: nullcontext(), stop: Event | None = None
    ) -> Iterator[tuple[str, Entry]]:
        """Generate each figure, update the report, and yield the figure's name and report entry.

        `track_progress` provides each data file's progress callback. `StopRequestedError` is raised once `stop` is set.
        """
        with translate_write_errors(self.output_directory.path):
            self.output_directory.path.mkdir(parents=True, exist_ok=True)
        with acquire_write_lock(self.output_directory.path / MANIFEST_NAME):
            self.output_directory.load_manifest()  # another process may have written since the constructor ran
            for recipe in self.recipes:
                # Remove old verdicts before their data change
                if self.output_directory.figures.pop(recipe.preset.name, None):
                    self.output_directory.write_report()
                has_node_theory = any(part.experiment.model.is_node_theory for part in recipe.parts.values())
                with cache_networks() if has_node_theory else nullcontext():
                    for file in self._files[recipe.preset.name].values():
                        self._generate_file(file, track_progress, stop)
                yield recipe.preset.name, self._finish_figure(recipe)

    def _generate_file(self, file: DataFile, track_progress: ProgressContextFactory, stop: Event | None) -> None:
        self.output_directory.record_file(file.path.name, finished=False)
        with track_progress(file.path.name) as on_progress:
            file.generate(on_progress, stop)
        # Scans detect edits themselves
        self.output_directory.record_file(file.path.name, finished=file.part.product != "scan")

    def _finish_figure(self, recipe: Recipe) -> Entry:
        preset, files = recipe.preset, self._files[recipe.preset.name]
        results = {key: open_result(file.path) for key, file in files.items()}
        figure, picture = build_recipe_figure(recipe, results), f"{preset.name}.{self._format}"
        self.output_directory.write(picture, render_picture(figure, self._format))
        claims = list_claims(preset.name) if preset.path == list_paper_figures().get(preset.name) else []
        judged_claims = [] if recipe.changed else claims
        gaps = compute_gaps(preset.name, results) if judged_claims else []
        entry = self.output_directory.figures[preset.name] = {
            "title": preset.title,
            "caption": figure.caption,
            "watch": preset.watch,
            "settings": recipe.settings,
            "scaled": bool(recipe.scaled),
            "changed": bool(claims and recipe.changed),
            "unsettled": sum(
                int(each.match_label("settled", "false").sum()) for each in results.values() if "settled" in each
            ),
            "picture": picture,
            "data": [file.path.name for file in files.values()],
            "claims": [asdict(evaluate_claim(claim, results)) for claim in judged_claims],
            "gaps": [gap.format_row() for gap in gaps],
        }
        self.output_directory.write_report()
        return entry

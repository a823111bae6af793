"""The runs of a scan, in a fixed order. Each run is computed from its position, so a plan needs constant memory."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from ..experiments.checks import iter_corners
from ..experiments.experiment import Draw, Experiment, Follows, Interval, Levels, count_points, get_point_columns
from ..experiments.paths import count_path_rows
from ..experiments.points import get_point
from ..experiments.runs import apply_ties, sort_ties
from ..experiments.syntax import DecimalRange
from ..modelling.arms import ARM, has_arms
from ..modelling.parameters import ResolvedValues, Value, Whole
from ..modelling.state import Arrays
from .seeds import PointSample, SeedGenerator, interpolate_range

if TYPE_CHECKING:
    from ..results.result import Result

MAX_ROWS = 10**12
MAX_LOOP_VALUES = 10_000  # a hysteresis loop's rows stay in memory until it ends
_MAX_PATH_LENGTHS = 100_000  # each is computed before the first run
_MAX_CACHED_POINTS = 20_000
_SAMPLE_AXIS = "--samples"  # these two names cannot collide with a parameter's
_TABLE_AXIS = "--points"
POINT_ID = "point_id"  # a column that some plans add


class Run(NamedTuple):
    """The inputs of one run."""

    position: int
    replicate: int
    seed: int
    legs: list[ResolvedValues]  # the parameter values of each row; only a hysteresis loop has several
    labels: tuple[float, ...] = ()  # the values of the plan's `labels` columns
    checkpoint: Arrays | None = None  # the checkpoint of an earlier attempt


def build_membership_test(levels: Sequence[Value]) -> Callable[[Any], bool]:
    """Return a fast test of whether a value is in `levels`."""
    if isinstance(levels, range):
        return levels.__contains__
    if not isinstance(levels, DecimalRange):
        return frozenset(levels).__contains__
    ascending: Sequence[Any] = levels if levels.numerators.step > 0 else levels[::-1]
    return lambda value: value <= ascending[-1] and ascending[bisect_left(ascending, value)] == value


class Plan:
    """The runs of one experiment, ordered by replicate and then by point.

    The last axis varies fastest, and the axis of a sample is last.
    """

    def __init__(self, experiment: Experiment, hashes: Mapping[str, str]) -> None:
        assert experiment.seed is not None
        self.experiment = experiment
        settings = experiment.settings
        self._table = get_point_columns(experiment)
        self.axes: dict[str, Sequence[Value]] = {n: s.values for n, s in settings.items() if type(s) is Levels}
        self.loop = self.axes.pop(experiment.hysteresis, ())
        self._fixed = {n: s for n, s in settings.items() if not isinstance(s, Levels | Draw | Interval | Follows)}
        self._intervals = {n: s for n, s in sorted(settings.items()) if isinstance(s, Interval)}
        self._ties = sort_ties(settings)
        self._seeds = SeedGenerator(experiment, hashes)
        self.labels = (POINT_ID,) if self._table else ()
        if self._table:
            columns = [
                each.column for name, each in self._table.items() if name != ARM or not has_arms(experiment.model)
            ]
            self._table_repeats = _RepeatCounts(lambda row: tuple(column[row] for column in columns))
            self.axes[_TABLE_AXIS] = range(count_points(experiment))
        parameters = experiment.model.parameters_by_name
        self._is_discrete_sample = {isinstance(parameters[name], Whole) for name in self._intervals} == {True}
        if self._intervals:
            self.axes[_SAMPLE_AXIS] = range(experiment.samples)
            self._sample = PointSample(experiment.sample, experiment.samples, len(self._intervals), experiment.seed)
            self._sample_repeats = _RepeatCounts(lambda index: tuple(self._get_sample_values(index).values()))
        self._reversed_axes = [(name, levels, len(levels)) for name, levels in reversed(self.axes.items())]
        self.point_count = math.prod(map(len, self.axes.values()))
        self.size = self.point_count * experiment.replicates
        drawn = self._table or self._ties or any(isinstance(setting, Draw) for setting in settings.values())
        is_plain_grid = not (drawn or self._is_discrete_sample)
        self._can_cache_points = bool(experiment.model.batching and experiment.replicates > 1 and is_plain_grid)
        self.rows_per_run = 2 * len(self.loop) or 1  # the maximum, if runs with `--every` differ in length
        if len(self.loop) > MAX_LOOP_VALUES:
            raise InputError(
                f"A hysteresis loop has at most {MAX_LOOP_VALUES:,} values, and this has {len(self.loop):,}."
            )
        self.row_count = self.size * self.rows_per_run
        if experiment.scan_every:
            counts = self._count_path_rows()
            self.rows_per_run, self.row_count = max(counts), sum(counts) * (self.size // len(counts))
        if self.row_count > MAX_ROWS:
            raise InputError(
                f"This scan has {self.row_count:,} rows, and the limit is {MAX_ROWS:,}. Use coarser steps."
            )

    def _count_path_rows(self) -> list[int]:
        """Return the row counts of the first runs of a scan with `--every`. The later runs repeat them."""
        experiment, settings = self.experiment, self.experiment.settings
        counts = {count_path_rows(experiment, values) for values in iter_corners(experiment)}
        if len(counts) == 1 and all(isinstance(settings.get(name, 0), Value) for name in experiment.model.phases):
            return [*counts]
        run_count = self.size if any(isinstance(each, Draw) for each in settings.values()) else self.point_count
        if run_count > _MAX_PATH_LENGTHS:
            raise InputError(
                f"With --every, at most {_MAX_PATH_LENGTHS:,} runs may differ in length. "
                f"Give {' and '.join(experiment.model.phases)} one value."
            )
        return [count_path_rows(experiment, run.legs[0]) for run in islice(self.iter_runs(0), run_count)]

    def locate_run(self, index: int) -> tuple[int, dict[str, Any]]:
        """Return the replicate (from 1) of the run at `index`, and its value on each axis."""
        point = dict(self._fixed)
        for name, levels, count in self._reversed_axes:
            index, level = divmod(index, count)
            point[name] = levels[level]
        return index + 1, point

    def iter_runs(self, start: int) -> Iterator[Run]:
        cached_points: dict[int, tuple[Run, str]] = {}  # a point's replicates may differ only in their seeds
        for index in range(start, self.size):
            if (cached := cached_points.get(index % self.point_count)) is None:
                yield (run := self.build_run(index, *self.locate_run(index)))
                if self._can_cache_points and len(cached_points) < _MAX_CACHED_POINTS:
                    cached_points[index % self.point_count] = run, self._seeds.build_seed_key(run.legs[0])
            else:
                replicate = index // self.point_count + 1
                yield Run(index, replicate, self._seeds.compute_seed_from_key(replicate, cached[1]), cached[0].legs)

    def _get_sample_values(self, index: int) -> dict[str, Value]:
        parameters = self.experiment.model.parameters_by_name
        return {
            name: interpolate_range(interval, fraction, isinstance(parameters[name], Whole))
            for (name, interval), fraction in zip(self._intervals.items(), self._sample[index], strict=True)
        }

    def build_run(self, position: int, replicate: int, point: dict[str, Any]) -> Run:
        model, hysteresis_axis = self.experiment.model, self.experiment.hysteresis
        stream = str(replicate)  # a repeated point adds a suffix, and so gets a different seed
        labels: tuple[int, ...] = ()
        if self._intervals:
            index = point.pop(_SAMPLE_AXIS)
            point.update(self._get_sample_values(index))
            if self._is_discrete_sample and not self.experiment.paired and self._sample_repeats[index]:
                stream += f"*{self._sample_repeats[index]}"
        if self._table:
            row = point.pop(_TABLE_AXIS)
            point.update(get_point(self._table, row))
            labels = (row + 1,)
            if not self.experiment.paired and self._table_repeats[row]:
                stream += f"+{self._table_repeats[row]}"
        point.update(self._seeds.draw_values(stream, point))
        legs = [{**point, hysteresis_axis: value} for value in self.loop] if hysteresis_axis else [point]
        if self._ties:
            legs = [apply_ties(self.experiment, leg, 0, self._ties) for leg in legs]
        seed = self._seeds.compute_run_seed(stream, legs[0])
        resolved = [model.resolve(leg, seed) for leg in legs]
        return Run(position, replicate, seed, resolved + resolved[::-1] if hysteresis_axis else resolved, labels)

    def build_coverage_test(self, wider: "Plan") -> Callable[[int, Mapping[str, Any]], bool]:
        """Return a test of whether this plan contains a replicate and point of the plan `wider`."""
        own_levels = {
            name: self.axes.get(name) or [get_setting_or_default(self.experiment, name)] for name in wider.axes
        }
        tests = [
            (name, build_membership_test(levels))
            for name, levels in own_levels.items()
            if len(levels) < len(wider.axes[name])
        ]
        last_replicate = self.experiment.replicates
        return lambda replicate, point: replicate <= last_replicate and all(test(point[name]) for name, test in tests)


class _RepeatCounts:
    """For each index, the number of earlier indices for which `get_point` gives an equal point. Counted on demand."""

    def __init__(self, get_point: Callable[[int], Hashable]) -> None:
        self._get_point = get_point
        self._totals: Counter[Hashable] = Counter()
        self._counts: list[int] = []

    def __getitem__(self, index: int) -> int:
        while len(self._counts) <= index:
            point = self._get_point(len(self._counts))
            self._counts.append(self._totals[point])
            self._totals[point] += 1
        return self._counts[index]


def get_setting_or_default(experiment: Experiment, name: str) -> Any:
    """Return the setting of the parameter `name`, or else its default. A default that may vary gives None.

    Parameters
    ----------
    experiment : Experiment
        Its model declares the parameter.
    name : str
        The parameter's name.
    """
    model, settings = experiment.model, experiment.settings
    if name in settings or name in model.derived_defaults or name in model.list_varying_defaults(settings):
        return settings.get(name)
    parameter = model.parameters_by_name[name]
    return model.get_implied_defaults(settings).get(name, parameter.check(parameter.default))


class StagedPlan:
    """The plans of a scan that has been extended, each a subset of the next. Each stage adds only its new runs."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self.plans = plans
        self.size = sum(plan.size for plan in plans)
        self.labels, self.rows_per_run = plans[-1].labels, plans[-1].rows_per_run
        self.max_run_count, self.row_count = plans[-1].size, plans[-1].row_count

    def iter_rounds(self, load_rows: Callable[[], "Result"]) -> Iterator[int]:
        """Yield the cumulative run count after each round. A plain scan has one round."""
        yield self.max_run_count

    def iter_runs(self, start: int = 0) -> Iterator[Run]:
        offset = 0
        for stage, plan in enumerate(self.plans):
            if stage:
                is_covered = self.plans[stage - 1].build_coverage_test(plan)
                for index in range(max(start - offset, 0), plan.size):
                    if not is_covered(*(location := plan.locate_run(index))):
                        yield plan.build_run(offset + index, *location)
            else:
                yield from plan.iter_runs(start)
            offset += plan.size

    def build_run(self, position: int) -> Run:
        index = position
        for plan in self.plans:
            if index < plan.size:
                return plan.build_run(position, *plan.locate_run(index))
            index -= plan.size
        raise IndexError(position)

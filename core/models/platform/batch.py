"""The scan rows of many short runs, from one call of a kernel in `kernels/batch.py`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.rng import create_streams
from ...compute.simd import WIDTH
from ...modelling.accumulator import TailAccumulator, compute_sample_steps
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from . import STARTS, get_custom_population, rules, uses_group_kernel
from .kernel_backends import require_linear_in_mu
from .kernels import batch, convergence
from .kernels.agents import allocate_agents
from .kernels.kind_table import FIRST_OPINION, FIXED_MU, build_entries, build_kinds
from .kernels.market import allocate_market, stack_markets
from .kernels.stop_checks import add_run_axis, allocate_monitor
from .rows import build_parameter_table
from .timeline import TimelineRecorder


def run_batch(model: Model, values: ResolvedValues, seeds: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """Return the scan row's columns by name, and `last_step`, each with one value per seed. See `Batching`."""
    run_count, platform_count = len(seeds), values["platforms"]
    initial_rows, recorder = build_parameter_table(values), TimelineRecorder(model, values)
    runs = batch.Batch(
        seeds=seeds,
        agents=np.full(run_count, values["agents"], np.int64),
        n_plus=np.full(run_count, values["n_plus"], float),
        initial_rows=np.full((run_count, initial_rows.shape[1]), initial_rows),
        means=np.empty((run_count, len(recorder.columns))),
        settled=np.empty(run_count),
        last_steps=np.zeros(run_count, np.int64),
        exact=values["split"] == "exact",
        start=STARTS.index(values["start"]),
        mu_spread=float(values["mu_spread"]),
        undisturbed_steps=recorder.count_undisturbed_steps(0, values["steps"]),
        timeline=recorder.record_timeline(),
        sides=np.array([0, 1], np.uint8),
        scratch=np.empty((convergence.SCRATCH_ROWS, platform_count)),
    )
    _run_kernel(runs, values)
    batch.classify_runs(runs.means, platform_count, _compute_mega_thresholds(runs, values, recorder.open_counts))
    cells = dict(zip([column.name for column in recorder.columns], runs.means.T, strict=True))
    return cells | rules.compute_ranked_columns(cells, values) | {"settled": runs.settled, "last_step": runs.last_steps}


def _run_kernel(runs: batch.Batch, values: Values) -> None:
    """Allocate the work buffers, and fill the outputs of `runs`."""
    platform_count, steps, elapsed = values["platforms"], values["steps"], runs.undisturbed_steps
    population = get_custom_population(values)
    kind_count = len(population.shares) if population else 2
    market = allocate_market(platform_count, kind_count)
    monitor = allocate_monitor(values["stop_monitor"], market, values) if values.get("stop_monitor") else None
    run_axis = (batch.INTERLEAVED_RUNS,) if uses_group_kernel(values) else ()
    table = np.empty((*run_axis, np.diff(runs.timeline.first_rows).max(), runs.initial_rows.shape[1]))
    sample_steps = compute_sample_steps(steps, elapsed, convergence.compute_max_samples(elapsed))
    sums, samples = (np.empty((*run_axis, row_count, len(market.row))) for row_count in (2, len(sample_steps)))
    accumulator = TailAccumulator(max(steps - values["tail"], 0), sums, sample_steps, samples)
    stream, vector_stream = create_streams(0)  # the kernel seeds them again for each run
    if run_axis:
        q, probabilities = np.empty((2, *run_axis, 2, platform_count))
        markets, streams = stack_markets(market, *run_axis), np.empty((*run_axis, 1), np.uint64)
        monitors = monitor and add_run_axis(monitor, *run_axis)
        blocks = q.reshape(*q.shape, 1)
        batch.run_groups(runs, markets, table, q, blocks, probabilities, streams, vector_stream, accumulator, monitors)
        return
    agents = allocate_agents(int(runs.agents.max()) // WIDTH + kind_count, kind_count, platform_count, vector_stream)
    if population:
        traits = np.zeros((kind_count, 4))
        traits[:, FIRST_OPINION] = population.opinions[:, 0]
        traits[:, FIXED_MU] = np.nan if population.mu is None else population.mu
        kind_table = build_kinds(population.opinions, traits, np.zeros(kind_count, np.int64), platform_count)
        runs = runs._replace(sides=kind_table.side)
        entries = build_entries(population.opinions, kind_table, platform_count)
        batch.run_kinds(
            runs, market, table, agents, kind_table, entries, population.shares, stream, accumulator, monitor
        )
        return
    offsets = None
    if runs.mu_spread:
        require_linear_in_mu()
        offsets = np.empty_like(agents.chosen_q)
    batch.run_individuals(runs, market, table, agents, offsets, stream, accumulator, monitor)


def _compute_mega_thresholds(runs: batch.Batch, values: Values, open_counts: list[list[int]]) -> FloatArray:
    """Return the threshold of the regime `mega` for each run, over its last `tail` steps."""
    if len(open_counts) == 1:
        return np.full(len(runs.seeds), rules.compute_mega_threshold(values["platforms"]))
    ends, indices = np.unique(np.where(runs.last_steps, runs.last_steps, values["steps"]), return_inverse=True)
    thresholds = [
        rules.compute_mean_mega_threshold([c for c in open_counts if c[0] < end], max(end - values["tail"], 0), end)
        for end in ends.tolist()
    ]
    return np.take(thresholds, indices)

"""Times reading an edge list of ten million lines, and summarising and plotting a million rows.

Run `python benchmarks/reading.py`; add `--cpu` on a busy machine, and `--results` to skip the edge list. Each job runs
in a separate process. Reading is timed without imports, against the minimal pandas code that gives the same answer.
Commands are timed including startup. `--learning` times only learning on such an edge list, with and without
directions and weights.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import scipy.special  # noqa: F401
from timing import measure_min_seconds, print_measurement

import socsim
from socsim.io.networks import reader  # noqa: F401
from socsim.modelling.loading import load_values
from socsim.modelling.parameters import format_value
from socsim.models.network import attention  # noqa: F401
from socsim.models.registry import find_model, get_built_in_models
from socsim.results import csv_reader  # noqa: F401
from socsim.results.loading import open_result
from socsim.studies.summary import summarise

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
COMMANDS = ("summary", "plot", "plot -o chart.png", "plot -o chart.pdf", "plot -o chart.svg")
get_built_in_models()  # imports the models


def write_graph(directory: Path, lines: int) -> None:
    """Write nodes.csv, and edges.csv with `lines` random edges."""
    random, agents = np.random.default_rng(1), lines // 10
    ids = "user_" + pl.Series(np.arange(agents)).cast(pl.String)
    labels = pl.Series(["left", "right"]).gather(random.integers(2, size=agents))
    pl.DataFrame({"id": ids, "side": labels}).write_csv(directory / "nodes.csv")
    endpoints = {name: ids.gather(random.integers(agents, size=lines)) for name in ("source", "target")}
    pl.DataFrame(endpoints).write_csv(directory / "edges.csv")


def benchmark_learning(directory: Path) -> None:
    """Measure the overhead of directed and weighted links in learning."""
    variants = {"directed": {"directed": True}, "weighted": {"weight_column": "weight"}}
    variants["directed and weighted"] = variants["directed"] | variants["weighted"]
    for lines in (2 * 10**4, 10**5, 10**6, 10**7):
        write_graph(directory, lines)
        weights = np.random.default_rng(1).pareto(2, lines) + 0.01
        pl.read_csv(directory / "edges.csv").with_columns(weight=weights).write_csv(directory / "edges.csv")
        files = {"graph": directory / "edges.csv", "nodes": directory / "nodes.csv"}
        runs = [socsim.start("spiral", **files, **values) for values in ({}, *variants.values())]
        plain, *others = measure_min_seconds(
            5, *(partial(run.advance, 2 * 10**7 // lines) for run in runs), clock=CLOCK
        )
        for variant, seconds in zip(variants, others, strict=True):
            print_measurement(
                f"Learning on {lines:,} links, {variant}", f"{seconds / plain:.2f} × the time without", "2 at most"
            )


def write_scan(directory: Path, rows: int) -> None:
    """Write a scan result of uniform noise, which fills the chart and is the worst case for plotting."""
    random, model, row = np.random.default_rng(1), find_model("platform"), np.arange(rows)
    values = model.resolve({})
    columns = {name: format_value(value) or None for name, value in values.items()}
    columns |= dict.fromkeys(("mu", "mu_plus", "mu_minus"), row % 1000 / 1000)
    columns |= {"replicate": row // 1000 + 1, "seed": random.integers(10**15, size=rows)}
    for column in model.get_scan_columns(values):
        categories = pl.Series([category.name for category in column.categories])
        column_values = (
            categories.gather(random.integers(len(categories), size=rows))
            if len(categories)
            else random.random(rows).round(9)
        )
        columns[column.name] = column_values
    (directory / "result.csv.json").unlink(missing_ok=True)
    pl.DataFrame(columns).write_csv(directory / "result.csv")


def write_series(directory: Path, rows: int) -> None:
    """Write a time series of `rows` steps to result.csv."""
    time_command(directory, f"run platform steps={rows} --seed 1 -o result.csv")


def load_graph_with_socsim(directory: Path) -> None:
    """Load the graph with socsim."""
    load_values(find_model("network"), {"graph": str(directory / "edges.csv"), "nodes": str(directory / "nodes.csv")})


def load_graph_with_pandas(directory: Path) -> None:
    """Load the graph and deduplicate its edges with pandas."""
    ids = pd.Index(pd.read_csv(directory / "nodes.csv", dtype=str)["id"])
    edges = pd.read_csv(directory / "edges.csv", dtype=str)
    sources, targets = ids.get_indexer(edges["source"]), ids.get_indexer(edges["target"])
    pd.unique((np.minimum(sources, targets) * len(ids) + np.maximum(sources, targets))[sources != targets])


def summarise_with_socsim(directory: Path) -> None:
    """Summarise result.csv with socsim."""
    summarise(open_result(directory / "result.csv"))


def summarise_scan_with_pandas(directory: Path) -> None:
    """Compute a scan's statistics per point with pandas."""
    rows = pd.read_csv(directory / "result.csv")
    points = rows.groupby("mu")
    points[list(rows.loc[:, "seed":].select_dtypes(float))].agg(["mean", "std"])
    points["regime"].value_counts(normalize=True)


def summarise_series_with_pandas(directory: Path) -> None:
    """Compute a time series' statistics with pandas."""
    pd.read_csv(directory / "result.csv").select_dtypes(float).agg(["mean", "std"])


def measure_job(job: Callable[..., None], *arguments: object) -> tuple[float, float]:
    """Run `job`, and return its duration in seconds and the peak memory of the process in MB."""
    (seconds,) = measure_min_seconds(1, lambda: job(*arguments), clock=CLOCK)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def time_command(directory: Path, arguments: str) -> float:
    """Return the duration of a socsim command in seconds."""
    line, start = [sys.executable, "-m", "socsim.tui", *arguments.split(), "--overwrite"], time.perf_counter()
    process = subprocess.Popen(line, cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"socsim {arguments} failed.")
    return usage.ru_utime + usage.ru_stime if "--cpu" in sys.argv else time.perf_counter() - start


def main() -> None:
    """Run the benchmarks that `sys.argv` selects."""
    jobs = (
        ("Edge list of {:,} lines", write_graph, load_graph_with_socsim, load_graph_with_pandas, (10**6, 10**7), ()),
        (
            "Summarising a scan of {:,} rows",
            write_scan,
            summarise_with_socsim,
            summarise_scan_with_pandas,
            (10**5, 10**6),
            COMMANDS,
        ),
        (
            "Summarising a series of {:,} rows",
            write_series,
            summarise_with_socsim,
            summarise_series_with_pandas,
            (10**5, 10**6),
            COMMANDS,
        ),
    )
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, executor:
        directory = Path(name)
        if "--learning" in sys.argv:
            benchmark_learning(directory)
            return
        selected_jobs = jobs[1:] if "--results" in sys.argv else jobs
        for title, write, socsim_job, pandas_job, sizes, commands in selected_jobs:
            for size in sizes:
                executor.submit(write, directory, size).result()
                seconds, peak = executor.submit(measure_job, socsim_job, directory).result()
                baseline, _ = executor.submit(measure_job, pandas_job, directory).result()
                measurement = f"{seconds:.2f} s, {peak:,.0f} MB, {baseline / seconds:.1f} × as fast as pandas"
                print_measurement(title.format(size), measurement, "" if commands else "under 2000 MB")
                for arguments in commands:
                    print_measurement(
                        f"  socsim {arguments}", f"{time_command(directory, arguments + ' result.csv'):.2f} s"
                    )


if __name__ == "__main__":
    main()

"""Measures the coverage of the studies' 95% intervals, and their cost: `python benchmarks/studies.py PART [N]`.

PART is threshold, shapes, grid, sensitivity, fit, series, cases, modes, lifetime or effort, and N is the study count
per case. `estimate N` compares --dry-run with the true duration on N workers.
"""

import logging
import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas

import socsim
from socsim.requests import prepare_scan
from socsim.scans.estimate import estimate_cost
from socsim.study_types.crossings import OutcomeCounts, find_crossings
from socsim.study_types.sensitivity import INDICES

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from crossing_curves import CURVES, HELD_OUT_CURVES, simulate_search
from known_models import (
    DECAY,
    DECOY,
    HIMMELBLAU,
    ISHIGAMI,
    LOGISTIC,
    NORMAL,
    compute_ishigami_indices,
    sample_himmelblau_posterior,
)

ANGLE_RANGE = f"{-math.pi}:{math.pi}"
START_SHARES, STEPS_PER_ROW = (0.4, 0.25, 0.15, 0.12, 0.08), 5


def report_coverage(case: str, low: object, truth: object, high: object, suffix: str = "") -> None:
    """Print the fraction of intervals [`low`, `high`] that contain `truth`, and their median width."""
    covered = np.less_equal(low, truth) & np.less_equal(truth, high)
    width = np.nanmedian(np.subtract(high, low))
    print(f"{case:34} covered {covered.mean():.1%} of {covered.size}, median width {width:.3g}{suffix}", flush=True)


def run_searches(count: int, **options: float) -> tuple[np.ndarray, list[socsim.Result]]:
    """Return `count` random true thresholds, and the answer of a threshold study for each."""
    centres = np.random.default_rng(0).uniform(0.3, 0.7, count)
    return centres, [
        socsim.threshold(LOGISTIC, x="0:1", centre=centre, of="on > 0", seed=seed, workers=1, **options)
        for seed, centre in enumerate(centres)
    ]


def benchmark_threshold(count: int) -> None:
    """Measure the coverage and the false alarm rate of threshold studies."""
    for width, runs in ((0.002, 200), (0.02, 400), (0.02, 1000), (0.15, 400)):
        centres, answers = run_searches(count, width=width, runs=runs)
        low, high = ([result[f"threshold_{end}"][0] for result in answers] for end in ("low", "high"))
        false_alarm_rate = np.mean([bool(result.notes) for result in answers])
        report_coverage(f"width {width}, {runs} runs", low, centres, high, f", false alarms {false_alarm_rate:.1%}")


def benchmark_shapes(count: int) -> None:
    """Measure the coverage of threshold searches of 400 runs, on curves of many shapes."""
    for name, curve in (CURVES | HELD_OUT_CURVES).items():
        rng = np.random.default_rng([1, *name.encode()])
        centres = rng.uniform(0.3, 0.7, count)
        searches = [simulate_search(curve, centre, 400, rng) for centre in centres]
        low, high = np.transpose([crossings[0][1:3] if crossings else (np.nan, np.nan) for crossings in searches])
        report_coverage(name, low, centres, high)


def benchmark_grid(count: int) -> None:
    """Compare the adaptive search with uniform grids on a sharp transition, using the same interval method."""
    rng = np.random.default_rng(1)
    for width in (0.002, 0.01):
        centres, answers = run_searches(count, width=width, runs=400)
        low, high = ([result[f"threshold_{end}"][0] for result in answers] for end in ("low", "high"))
        report_coverage(f"width {width}, search of 400", low, centres, high)
        for runs in (2000, 4000, 8000, 16_000):
            x = np.linspace(0, 1, runs)
            grid_crossings = [
                find_crossings(OutcomeCounts.from_runs(x, rng.logistic(centre, width, runs) < x))[0]
                for centre in centres
            ]
            report_coverage(
                f"width {width}, grid of {runs}",
                [result.low for result in grid_crossings],
                centres,
                [result.high for result in grid_crossings],
            )


def benchmark_sensitivity(count: int) -> None:
    """Measure the coverage of the Sobol indices on the Ishigami function."""
    for noise in (0, 3):
        options = {
            "x": ANGLE_RANGE,
            "y": ANGLE_RANGE,
            "z": ANGLE_RANGE,
            "noise": noise,
            "of": "value",
            "runs": 1280,
            "workers": 1,
        }
        answers = [socsim.sensitivity(ISHIGAMI, seed=seed, **options) for seed in range(count)]
        first, total = compute_ishigami_indices(noise)  # additive noise interacts with no parameter
        for index, truth in zip(INDICES, (first, total, total), strict=True):
            low, high = (np.array([result[f"{index}_{end}"] for result in answers]) for end in ("low", "high"))
            for row_index, name in enumerate(answers[0]["parameter"]):
                report_coverage(
                    f"noise {noise}, {index} of {name}", low[:, row_index], truth[row_index], high[:, row_index]
                )


def benchmark_fit(count: int) -> None:
    """Measure the coverage of fits, with true values drawn from the prior and data drawn from the model."""
    rng = np.random.default_rng(2)
    for sd in (0.3, 0.03):
        truths, answers = rng.uniform(-5, 5, (count, 2)), []
        for seed, (x, y) in enumerate(truths):
            data = {"value": (rng.normal(x, math.hypot(0.4, sd)), sd), "both": (rng.normal(x + y, sd), sd)}
            answers.append(socsim.fit(NORMAL, x="-5:5", y="-5:5", noise=0.4, to=data, runs=1500, seed=seed, workers=1))
        report_coverage(
            f"errors of {sd}", [result["low"] for result in answers], truths, [result["high"] for result in answers]
        )


def simulate_share_table(rng: np.random.Generator, sd: float, **values: float) -> pandas.DataFrame:
    """Return 100 rows of the shares of five platforms in a run of `platform`. Every row has errors, the first too."""
    start = pandas.DataFrame({"activity": START_SHARES})
    simulation = socsim.start("platform", start_shares=start, seed=int(rng.integers(2**40)), **values)
    activity = np.vstack([START_SHARES, simulation.record(99, STEPS_PER_ROW)[:, : len(START_SHARES)]])
    shares = np.maximum(activity / activity.sum(axis=1, keepdims=True) + rng.normal(0, sd, activity.shape), 0)
    steps = pandas.Index(STEPS_PER_ROW * np.arange(100), name="step")
    return pandas.DataFrame(shares / shares.sum(axis=1, keepdims=True), steps, list("ABCDE"))


def report_fits(case: str, truths: list[tuple[float, float]], answers: list[socsim.Result]) -> None:
    """Print the coverage of each parameter in `answers`, with the count of each verdict."""
    for index, name in enumerate(answers[0]["parameter"]):
        low, high, verdicts = ([answer[column][index] for answer in answers] for column in ("low", "high", "verdict"))
        report_coverage(f"{case}, {name}", low, np.array(truths)[:, index], high, f", {dict(Counter(verdicts))}")


def benchmark_series(count: int) -> None:
    """Measure the coverage of fits to 100 rows of shares, with true values drawn from the prior."""
    rng, truths, answers = np.random.default_rng(3), [], []
    for seed in range(count):
        mu, alpha = rng.uniform(0.3, 0.95), 0.01 * 30 ** rng.random()
        table = simulate_share_table(rng, 0.01, agents=200, mu=mu, alpha=alpha)
        options = {"agents": 200, "shares": table, "sd": 0.01, "runs": 1500, "seed": seed, "workers": 1}
        answer = socsim.fit("platform", mu="0.3:0.95", alpha="0.01:0.3:log", **options)
        truths.append((mu, alpha))
        answers.append(socsim.Result(answer.kind, answer.cells, answer.words))  # without its runs, to save memory
        if len(answers) % 20 == 0 or len(answers) == count:
            report_fits("100 rows", truths, answers)


def benchmark_cases(count: int) -> None:
    """Measure the coverage of fits to five steps of segregation in each of three cases."""
    rng, truths, answers = np.random.default_rng(4), [], []
    for seed in range(count):
        alpha, beta, rows = rng.uniform(0.02, 0.3), rng.uniform(4, 16), []
        for mu in (0.1, 0.4, 0.6):
            run = socsim.run(
                "platform", agents=100, mu=mu, alpha=alpha, beta=beta, steps=75, every=15, seed=int(rng.integers(2**40))
            )
            values = run["segregation"][1:] + rng.normal(0, 0.03, 5)
            rows += [
                (mu, step, "segregation", value, 0.03) for step, value in zip(run["step"][1:], values, strict=True)
            ]
        table = pandas.DataFrame(rows, columns=["mu", "step", "column", "value", "sd"])
        options = {"agents": 100, "to": table, "runs": 1000, "seed": seed, "workers": 1}
        truths.append((alpha, beta))
        answers.append(socsim.fit("platform", alpha="0.02:0.3", beta="4:16", **options))
    report_fits("3 cases", truths, answers)


def sample_decoy_posterior(count: int = 20_000) -> tuple[np.ndarray, np.ndarray]:
    """Return weighted samples for distance = gap = 0 ± 0.1: two normal modes, of widths 0.5 and 0.05."""
    offsets = np.random.default_rng(0).standard_normal((2, count))
    samples = np.hstack([0.5 * offsets - 2, 0.05 * offsets + [[3], [2.5]]])
    weights = np.repeat([0.5**2 * math.exp(-4.5), 0.05**2], count)
    return samples, weights / weights.sum()


def benchmark_modes(count: int) -> None:
    """Measure the true posterior mass inside each interval of a multimodal fit, at the default number of runs."""
    for model, observations, (samples, weights) in (
        (HIMMELBLAU, {"f": (0, 0.3), "g": (0, 0.3)}, sample_himmelblau_posterior(0.3)),
        (DECOY, {"distance": (0, 0.1), "gap": (0, 0.1)}, sample_decoy_posterior()),
    ):
        answers = [socsim.fit(model, x="-5:5", y="-5:5", to=observations, seed=s, workers=1) for s in range(count)]
        lows, highs = (np.array([answer[end] for answer in answers])[..., None] for end in ("low", "high"))
        masses = ((lows <= samples) & (samples <= highs)) @ weights
        passed_count = ((masses >= 0.9) & (masses <= 0.99)).all(axis=1).sum()
        verdicts = Counter(verdict for answer in answers for verdict in answer["verdict"])
        print(
            f"{model.name:12} both intervals hold 90 to 99% in {passed_count} of {count} seeds; "
            f"masses {masses.min():.1%} to {masses.max():.1%}; verdicts {dict(verdicts)}",
            flush=True,
        )


def benchmark_lifetime(count: int) -> None:
    """Measure the coverage of the median lifetime under exponential decay."""
    for runs in (20, 100):
        scans = (socsim.scan(DECAY, stop_when="alive == 0", steps=60, replicates=runs, seed=s) for s in range(count))
        rows = [socsim.summarise(scan).row(0) for scan in scans]
        low, high = (np.array([row[f"lifetime_{end}"] for row in rows], float) for end in ("low", "high"))
        report_coverage(f"{runs} runs", low, math.ceil(math.log(2) / 0.02), np.nan_to_num(high, nan=np.inf))


def benchmark_cost(count: int) -> None:
    """Measure the run count and the CPU time of each study on `platform`, with default options."""
    data = {"top_share": (0.9, 0.03), "reward": (0.55, 0.02)}
    socsim.run("platform", steps=1)
    for study, options in (
        (socsim.threshold, {"of": "regime == segregated"}),
        (socsim.sensitivity, {"beta": "4:16", "of": "segregation"}),
        (socsim.fit, {"beta": "4:16", "to": data}),
        (socsim.fit, {"beta": "4:16", "shares": simulate_share_table(np.random.default_rng(0), 0.01), "sd": 0.01}),
    ):
        start_time = time.process_time()
        runs = len(study("platform", mu="0.5:0.9", seed=1, **options).source)
        print(f"{study.__name__:12} {runs:6} runs, {time.process_time() - start_time:.1f} s of CPU", flush=True)


def benchmark_estimate(worker_count: int) -> None:
    """Compare the duration that --dry-run estimates with the true one, for scans and studies of a second or two."""
    tiny, short = {"agents": 30, "steps": 50}, {"agents": 100, "steps": 500}
    ranges, levels = {"mu": "0.5:0.9", "beta": "2:9"}, {"mu": "0:1:0.05"}
    spiral = {"agents": 200, "rewire_steps": 1000, "steps": 100}

    def configure(kind: str, **options: object) -> dict[str, object]:
        return {"study": kind, "study_options": options}

    for case, model, values, options in (
        ("tiny runs", "platform", tiny | levels, {"replicates": 1000}),
        ("short runs", "platform", short | levels, {"replicates": 100}),
        ("default runs", "platform", levels, {"replicates": 4}),
        ("sample", "platform", tiny | ranges, {"sample": "sobol", "samples": 8192}),
        ("stop condition", "platform", short | levels, {"replicates": 100, "stop_when": "top_share > 0.8"}),
        ("time series", "platform", short | levels, {"replicates": 5, "every": 1}),
        ("network", "network", {"agents": 30, "rewire_steps": 100, "c": "0:1:0.1"}, {"replicates": 100}),
        ("paired spiral", "spiral", spiral | {"xi": "0:0.6:0.1"}, {"replicates": 40, "paired": True}),
        ("threshold", "platform", short | {"mu": "0.5:0.9"}, configure("threshold", of="regime == mega", runs=1000)),
        ("sensitivity", "platform", tiny | ranges, configure("sensitivity", of="segregation", runs=8192)),
        ("fit", "platform", short | ranges, configure("fit", to={"reward": (0.55, 0.05)}, runs=2000)),
        ("spiral study", "spiral", spiral | {"xi": "0:0.6"}, configure("sensitivity", of="p1", runs=192)),
    ):
        with tempfile.TemporaryDirectory() as directory:
            options |= {"seed": 1, "workers": worker_count, "output": Path(directory, "runs.csv")}
            estimated_seconds = estimate_cost(prepare_scan(model, values, **options)).seconds
            scan, start_time = prepare_scan(model, values, **options), time.perf_counter()
            scan.run()
            seconds = time.perf_counter() - start_time
        print(f"{case:16} {seconds:5.2f} s, estimated {estimated_seconds / seconds:.2f} times that", flush=True)


if __name__ == "__main__":
    logging.getLogger("socsim").setLevel(logging.ERROR)
    parts = {
        "threshold": benchmark_threshold,
        "shapes": benchmark_shapes,
        "grid": benchmark_grid,
        "sensitivity": benchmark_sensitivity,
        "fit": benchmark_fit,
        "series": benchmark_series,
        "cases": benchmark_cases,
        "modes": benchmark_modes,
        "lifetime": benchmark_lifetime,
        "effort": benchmark_cost,
        "estimate": benchmark_estimate,
    }
    parts[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 200)

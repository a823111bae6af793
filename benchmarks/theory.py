"""Compares the theory tools with plain SciPy loops on one core, excluding startup and compilation.

python benchmarks/theory.py
"""

import csv
import io
import time
from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import fsolve
from timing import measure_min_seconds, print_measurement

from socsim.experiments.target import load_target_experiment
from socsim.models.registry import find_model
from socsim.models.theories import build_theory
from socsim.plotting.theory import build_diagram_chart, build_portrait_chart
from socsim.scans.scan import Scan
from socsim.theory.coexistence import map_coexistence
from socsim.theory.diagram import compute_bifurcation_diagram
from socsim.theory.equilibria import find_equilibria
from socsim.theory.portrait import build_portrait

N1, S22, XI, DEGREE, STEPS = 0.2, 0.65, 0.2, 20, 30_000
SAMPLE_STRIDE = 67  # SciPy solves every 67th point of the map


def measure_cpu_seconds(repeats: int, *functions: Callable[[], object]) -> list[float]:
    """Return the minimum CPU seconds of each of `functions`, after a warm-up call."""
    for function in functions:
        function()
    return measure_min_seconds(repeats, *functions, clock=time.process_time)


def compute_exposures(links: list[float]) -> tuple[float, float]:
    """Return (t11, t22) for the within-group link shares `links`."""
    cross_share = 1 - links[0] - links[1]
    return 2 * links[0] / (2 * links[0] + cross_share), 2 * links[1] / (2 * links[1] + cross_share)


def compute_rewiring_rates(links: list[float], c: float, s11: float) -> list[float]:
    """Return the time derivatives of the within-group link shares `links`."""
    t11, t22 = compute_exposures(links)
    rates = []
    for own, other, s, n in ((t11, t22, s11, N1), (t22, t11, S22, 1 - N1)):
        same_group_probability = c * (own * own + (1 - own) * (1 - other)) + (1 - c) * n
        rates.append(
            2 / DEGREE * n * (s * same_group_probability * (1 - own) - (1 - s) * (1 - same_group_probability) * own)
        )
    return rates


def solve_equilibrium_with_scipy(c: float, s11: float, method: str) -> tuple[float, float]:
    """Return the equilibrium exposures, from `solve_ivp` with `method` and then `fsolve`."""
    start = [N1**2, (1 - N1) ** 2]
    path = solve_ivp(
        lambda _, links: compute_rewiring_rates(links, c, s11), (0, STEPS), start, method, rtol=1e-6, atol=1e-9
    )
    return compute_exposures(fsolve(compute_rewiring_rates, path.y[:, -1], (c, s11), full_output=True)[0])


def benchmark_nash_map() -> None:
    """Compare a 100 × 99 scan of `spiral-theory` with SciPy."""

    def run_scan(*extra_arguments: str) -> str:
        arguments = [f"n1={N1}", f"s22={S22}", "s11=0.5:0.995:0.005", "c=0:0.98:0.01", *extra_arguments]
        Scan(load_target_experiment("spiral-theory", arguments), text := io.StringIO(), workers=1).run()
        return text.getvalue()

    rows = list(csv.DictReader(io.StringIO(run_scan("steps=0"))))
    sample = [(float(row["c"]), float(row["s11"])) for row in rows[::SAMPLE_STRIDE]]
    baseline = np.array([solve_equilibrium_with_scipy(*point, "RK45") for point in sample])
    max_error = np.abs(baseline - [(float(row["t11"]), float(row["t22"])) for row in rows[::SAMPLE_STRIDE]]).max()
    print_measurement("Largest difference in exposure from SciPy's", f"{max_error:.1e}")
    loops = [
        lambda method=method: [solve_equilibrium_with_scipy(*point, method) for point in sample]
        for method in ("RK45", "LSODA")
    ]
    rewiring_seconds, learning, *plain = measure_cpu_seconds(2, lambda: run_scan("steps=0"), run_scan, *loops)
    plain, stiff = (seconds * len(rows) / len(sample) for seconds in plain)
    print_measurement(
        "Nash map, 100 × 99, beside solve_ivp and fsolve",
        f"{rewiring_seconds:.2f} s, {plain / rewiring_seconds:.0f} × as fast",
        "50",
    )
    print_measurement("  beside the same loop with LSODA", f"{stiff / rewiring_seconds:.0f} × as fast")
    print_measurement(
        "  with learning brought to rest too, which the loop omits", f"{learning:.2f} s, {plain / learning:.0f} ×"
    )


def compute_platform_rates(dq: list[float], mu: float = 0.7, beta: float = 8) -> list[float]:
    """Return the time derivative of `dq` in the two-platform mean field."""
    plus, minus = 1 / (1 + np.exp(-beta * np.asarray(dq)))
    first, second = (minus - plus) / (2 - plus - minus), (plus - minus) / (plus + minus)
    approval, diversity = (1 - mu) * (second - first), mu * (abs(first) - abs(second))
    return [diversity + approval - dq[0], diversity - approval - dq[1]]


def find_equilibria_with_scipy() -> set[tuple[float, ...]]:
    """Return the distinct roots that `fsolve` finds from an 11 × 11 grid of initial guesses."""
    with np.errstate(all="ignore"):
        solutions = (
            fsolve(compute_platform_rates, initial_guess, full_output=True)
            for initial_guess in product(np.linspace(-1, 1, 11), repeat=2)
        )
        return {tuple(root.round(6)) for root, _, status, _ in solutions if status == 1}


def benchmark_tools() -> None:
    """Time equilibria, portraits, bifurcation diagrams and coexistence maps."""
    platform = build_theory(find_model("platform-theory"))
    measured, baseline = measure_cpu_seconds(10, lambda: find_equilibria(platform), find_equilibria_with_scipy)
    counts = (
        f"{len(find_equilibria(platform))} equilibria, "
        f"beside fsolve from 11 × 11 starts ({len(find_equilibria_with_scipy())})"
    )
    print_measurement(counts, f"{1e3 * measured:.1f} ms, {baseline / measured:.0f} × as fast")
    for model, overrides, parameter_range in (
        ("platform-theory", {}, ("mu", 0, 1)),
        ("platform-theory", {"beta": 30, "n_plus": 0.4}, ("mu", 0, 1)),
        ("network-theory", {"c": 0.9}, ("c", 0, 1)),
        ("expression-theory", {"beta": 25}, ("beta", 0, 30)),
        ("spiral-theory", {"n1": 0.2, "s11": 0.755}, ("c", 0, 1)),
    ):
        theory = build_theory(find_model(model), overrides)
        picture, diagram = measure_cpu_seconds(
            3,
            lambda theory=theory: build_portrait_chart(build_portrait(theory)),
            lambda theory=theory, parameter_range=parameter_range: build_diagram_chart(
                compute_bifurcation_diagram(theory, *parameter_range)
            ),
        )
        description = " ".join([model, *(f"{name}={value}" for name, value in overrides.items())])
        print_measurement(f"{description}: portrait", f"{1e3 * picture:.0f} ms", "20 ms")
        print_measurement(f"{description}: diagram in {parameter_range[0]}", f"{diagram:.2f} s", "0.3 s")
    axes = {"mu": np.linspace(0.5, 1, 51), "beta": np.linspace(0, 30, 31)}
    for label, theory in (
        ("2 platforms", platform),
        ("5 platforms", build_theory(find_model("platform"), {"agents": "inf"})),
    ):
        start = time.process_time()
        coexistence_map, grid = map_coexistence(theory, axes), time.process_time()
        points, curves = len(coexistence_map.boundaries), time.process_time()
        times = f"{grid - start:.1f} s, and {curves - grid:.1f} s for {points} points of its boundaries"
        print_measurement(f"Coexistence over μ and β, 51 × 31, {label}", times)


def benchmark_many_platforms() -> None:
    """Time equilibria and bifurcation diagrams with 5 and 20 platforms."""
    for platforms, goals in ((5, ("20 ms", "0.5 s")), (20, ("200 ms", "5 s"))):
        theory = build_theory(find_model("platform"), {"platforms": platforms, "agents": "inf"})
        functions = (
            lambda theory=theory: find_equilibria(theory.replace_values({})),
            lambda theory=theory: compute_bifurcation_diagram(theory, "mu", 0, 1),
        )
        points, diagram = measure_cpu_seconds(2, *functions)
        print_measurement(
            f"{platforms} platforms: {len(find_equilibria(theory))} kinds of fixed point",
            f"{1e3 * points:.1f} ms",
            goals[0],
        )
        print_measurement(f"{platforms} platforms: diagram in mu", f"{diagram:.2f} s", goals[1])


if __name__ == "__main__":
    benchmark_nash_map()
    benchmark_tools()
    benchmark_many_platforms()

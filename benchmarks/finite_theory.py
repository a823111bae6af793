"""The accuracy and speed of the platform theory for a finite population: `python benchmarks/finite_theory.py`."""

import logging
import time
from collections import Counter, defaultdict
from functools import partial
from typing import Any

import numpy as np
from timing import measure_min_seconds, print_measurement

import socsim
from socsim.modelling.initialisation import start_simulation
from socsim.models.platform.columns import REGIME
from socsim.models.platform.rules import classify_means, compute_mega_threshold
from socsim.models.registry import find_model
from socsim.models.theories import build_prediction

SETTING_COUNT, RUN_COUNT, STEPS = 300, 9, 20_000
# Shares fluctuate over hundreds of steps, so the maximum of their means over the default tail is biased upwards.
TAIL, SAMPLE_INTERVAL = 5000, 1000


def draw_setting(random: np.random.Generator) -> dict[str, Any]:
    """Return random values of `platform`."""
    return {
        "agents": int(random.integers(50, 501)),
        "platforms": int(random.integers(2, 9)),
        "mu": random.uniform(0.55, 0.95),
        "beta": random.uniform(5, 11),
        "n_plus": random.uniform(0.4, 0.5),
        "start": str(random.choice(["segregated", "mega"])),  # from `zero`, only chance tells the platforms apart
        "split": "exact",
    }


def format_proportion(count: int) -> str:
    """Return `count` as a percentage of the settings, with its standard error."""
    proportion = count / SETTING_COUNT
    return f"{proportion:.1%} ± {np.sqrt(proportion * (1 - proportion) / SETTING_COUNT):.1%}"


def measure_accuracy() -> None:
    """Print how often each theory agrees with the agents, both averaged over the last `TAIL` steps.

    Both theories start from the agents' Q-values after one step, whose noise breaks the platforms' symmetry.
    """
    random, model = np.random.default_rng(0), find_model("platform")
    regime_matches, share_errors = Counter[str](), defaultdict[str, list[float]](list)
    for seed in range(SETTING_COUNT):
        values = draw_setting(random)
        runs = socsim.scan(model, **values, steps=STEPS, tail=TAIL, replicates=RUN_COUNT, seed=seed, workers=1)
        [(regime, _)] = Counter(runs["regime"].tolist()).most_common(1)
        simulation = start_simulation(model, values, seed)
        simulation.advance(1)
        prediction = build_prediction(simulation)
        flows = {
            "finite": prediction.compute_trajectory(STEPS, STEPS // SAMPLE_INTERVAL),
            "infinite": prediction.compute_limit_trajectory(STEPS, STEPS // SAMPLE_INTERVAL),
        }
        for name, flow in flows.items():
            means = {column: series[flow["step"] > STEPS - TAIL].mean() for column, series in flow.items()}
            regime_index = classify_means(means, compute_mega_threshold(values["platforms"]))
            regime_matches[name] += REGIME.categories[int(regime_index)].name == regime
            share = max(means[f"activity_{k}"] for k in range(1, values["platforms"] + 1))
            share_errors[name].append(abs(share - np.median(runs["activity_top1"])))
    for name, errors in share_errors.items():
        is_finite = name == "finite"
        print_measurement(
            f"{name} theory: regimes", format_proportion(regime_matches[name]), "90%" if is_finite else ""
        )
        for tolerance, goal in ((0.03, "85%"), (0.01, "")):
            count = sum(error <= tolerance for error in errors)
            print_measurement(
                f"{name} theory: busiest platform's share within {tolerance}",
                format_proportion(count),
                goal if is_finite else "",
            )


def measure_speed() -> None:
    """Print the time of the equilibria and of a diagram, for several sizes."""
    socsim.branches("platform", "mu", 0.1, 0.11, agents=10)  # loads the kernels
    for agents in (100, 500, 2000, 10_000, 10**6):
        equilibria, diagram = measure_min_seconds(
            1,
            partial(socsim.equilibria, "platform", agents=agents),
            partial(socsim.branches, "platform", "mu", 0.5, 1, agents=agents),
            clock=time.process_time,
        )
        print_measurement(f"agents={agents}: equilibria", f"{equilibria:.2f} s", "0.2 s" if agents == 500 else "")
        print_measurement(f"agents={agents}: diagram over mu=0.5:1", f"{diagram:.1f} s", "2 s" if agents == 500 else "")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    measure_accuracy()
    measure_speed()

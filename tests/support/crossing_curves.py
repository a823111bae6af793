"""Probabilities that cross one half at the distance 0, and a threshold search on them without the scan engine."""

import numpy as np
from scipy.special import expit, ndtr

from socsim.study_types.crossings import OutcomeCounts, find_crossings, propose_values

CURVES = {
    "logistic": lambda d: expit(d / 0.02),
    "sharp": lambda d: expit(d / 0.002),
    "shallow": lambda d: expit(d / 0.15),
    "Gumbel": lambda d: -np.expm1(-np.log(2) * np.exp(d / 0.03)),
    "linear": lambda d: np.clip(0.5 + d / 0.15, 0, 1),
    "exponential": lambda d: np.clip(1 - 0.5 * np.exp(-d / 0.04), 0, 1),
    "Cauchy": lambda d: 0.5 + np.arctan(d / 0.02) / np.pi,
    "saturating at 0.7": lambda d: 0.7 * expit(d / 0.02 + np.log(2.5)),
    "plateau at 0.35": lambda d: 0.35 * expit((d + 0.2) / 0.01) + 0.65 * expit(d / 0.01 + np.log(0.3)),
    "kink, slopes 1 to 4": lambda d: expit(np.where(d < 0, d / 0.06, d / 0.015)),
    "jump from 0.3": lambda d: np.where(d < 0, 0.3, 0.95),
    "ramp, then jump": lambda d: np.where(d < 0, np.clip(0.42 + 2 * d, 0, 1), 1),
    "square root": lambda d: np.sqrt(np.clip(0.25 + d / 0.2, 0, 1)),
    "kink, slopes 10 to 1": lambda d: np.clip(0.5 + np.where(d < 0, 40 * d, 4 * d), 0, 1),
}
HELD_OUT_CURVES = {  # the prior and the design were chosen without these
    "normal": lambda d: ndtr(d / 0.05),
    "log-normal": lambda d: ndtr(np.log(np.maximum(1 + d / 0.08, 1e-9)) / 0.6),
    "cube": lambda d: np.clip(0.5 ** (1 / 3) + d / 0.3, 0, 1) ** 3,
    "from 0.2 to 0.9": lambda d: 0.2 + 0.7 * expit(d / 0.015 + np.log(0.75)),
    "two steps": lambda d: 0.6 * expit(d / 0.008 + np.log(5)) + 0.4 * expit((d - 0.15) / 0.01),
    "kink, slopes 2 to 1": lambda d: expit(np.where(d < 0, d / 0.01, d / 0.02)),
    "kink, slopes 1 to 6": lambda d: ndtr(np.where(d < 0, d / 0.12, d / 0.02)),
    "jump to 0.65": lambda d: np.where(d < 0, 0.05, np.clip(0.65 + d, 0, 1)),
}


def simulate_search(curve, centre, run_count, rng):
    """Return the crossings that a search of the range 0 to 1 finds, with the rounds of `ThresholdStudy`."""
    x = np.linspace(0, 1, 41)
    outcomes = rng.random(41) < curve(x - centre)
    while len(x) < run_count:
        proposed = propose_values(OutcomeCounts.from_runs(x, outcomes), 0, 1, max(24, len(x) // 6))
        x, outcomes = np.append(x, proposed), np.append(outcomes, rng.random(len(proposed)) < curve(proposed - centre))
    return find_crossings(OutcomeCounts.from_runs(x[:run_count], outcomes[:run_count]))

"""Models whose thresholds, indices, lifetimes and posteriors are known. It also serves as a --model-file."""

import math
import os
import random

import numpy as np

from socsim import Choice, Column, Model, Real, Simulation, Whole


def build_formula_model(name, parameters, columns, compute, is_random=True):
    """Return a model whose row is `compute(values, rng)`."""

    class Formula(Simulation):
        def __init__(self, model, values, seed):
            super().__init__(model, values, seed)
            if os.environ.get("KNOWN_FAILS_ABOVE") and values["x"] > float(os.environ["KNOWN_FAILS_ABOVE"]):
                raise ArithmeticError("too high")
            self.cells = compute(values, random.Random(seed))

        def evolve(self, steps):
            pass

        def observe(self):
            return self.cells

    columns = tuple(Column(column, column) for column in columns.split())
    parameters = (*parameters, Whole("steps", 1, "Steps"))
    return Model(name, name, parameters=parameters, columns=columns, simulation=Formula, random=is_random)


def build_real_parameters(**defaults):
    return [Real(name, default, name, low=-100, high=100) for name, default in defaults.items()]


def compute_sigmoid(x, centre, width):
    return (1 + math.tanh((x - centre) / width / 2)) / 2


def compute_logistic(values, rng):
    """Return 1 with a probability that rises through one half at `centre`, and falls through it at `back`."""
    return [
        float(
            rng.random()
            < compute_sigmoid(values["x"], values["centre"], values["width"])
            - compute_sigmoid(values["x"], values["back"], values["width"])
        )
    ]


def compute_ishigami(values, rng):
    x, y, z = values["x"], values["y"], values["z"]
    return [math.sin(x) + 7 * math.sin(y) ** 2 + 0.1 * z**4 * math.sin(x) + rng.gauss(0, values["noise"])]


def compute_normal(values, rng):
    """Return the row of `NORMAL`. `side` is x or −x with equal probability, so its mean is 0 for every x."""
    x = values["x"] + values["count"] + (values["shift"] == "up")
    return [x + rng.gauss(0, values["noise"]), x + values["y"], x * x, rng.choice([x, -x])]


def compute_himmelblau(values, rng):
    """Both columns vanish at four points."""
    x, y = values["x"], values["y"]
    return [x**2 + y - 11, x + y**2 - 7]


def compute_decoy(values, rng):
    """A broad basin at (-2, -2) misses (0, 0) by 0.3 in `gap`, and a narrow one at (3, 2.5) reaches it."""
    broad = math.hypot(values["x"] + 2, values["y"] + 2) / 5, 0.3
    narrow = 2 * math.hypot(values["x"] - 3, values["y"] - 2.5), 0.0
    return list(min(broad, narrow, key=lambda columns: math.hypot(*columns)))


def compute_spread(values, rng):
    return [values["offset"] + values["x"] + values["y"] * rng.gauss(0, 1)]


class Decay(Simulation):
    """Dies with probability `rate` at each step. Before that, `alive` is 0 for a single step in every ten."""

    def __init__(self, model, values, seed):
        super().__init__(model, values, seed)
        self.death, self.age = math.ceil(random.Random(seed).expovariate(values["rate"])), 0

    def evolve(self, steps):
        self.age += steps

    def observe(self):
        return [float(self.age < self.death and (self.age % 10 != 5 or self.age + 1 == self.death)), self.death]


class Walk(Simulation):
    """A random walk from 0, whose steps are normal with the mean `drift` and the sd `noise`."""

    def __init__(self, model, values, seed):
        super().__init__(model, values, seed)
        self.position, self.rng = 0.0, random.Random(seed)

    def evolve(self, steps):
        for _ in range(steps):
            self.position += self.rng.gauss(self.values["drift"], self.values["noise"])

    def observe(self):
        return [self.position]


WALK = Model(
    "walk",
    "A random walk with drift",
    parameters=(*build_real_parameters(drift=0, noise=1), Whole("steps", 100, "Steps")),
    columns=(Column("position", "Where it is"),),
    simulation=Walk,
)
LOGISTIC = build_formula_model(
    "logistic", build_real_parameters(x=0, centre=0.37, width=0.01, back=100), "on", compute_logistic
)
SQUARE = build_formula_model(
    "square", build_real_parameters(x=0), "value", lambda values, rng: [values["x"] ** 2], is_random=False
)
ISHIGAMI = build_formula_model("ishigami", build_real_parameters(x=0, y=0, z=0, noise=0), "value", compute_ishigami)
NORMAL = build_formula_model(
    "normal",
    [
        *build_real_parameters(x=0, y=0, noise=0),
        Whole("count", 0, "Added"),
        Choice("shift", "none", "Adds 1", options=("none", "up")),
    ],
    "value both square side",
    compute_normal,
)
HIMMELBLAU = build_formula_model(
    "himmelblau", build_real_parameters(x=0, y=0), "f g", compute_himmelblau, is_random=False
)
DECOY = build_formula_model("decoy", build_real_parameters(x=0, y=0), "distance gap", compute_decoy, is_random=False)
SPREAD = build_formula_model(
    "spread", [*build_real_parameters(x=0, y=0), Real("offset", 0, "Added", high=1e12)], "value", compute_spread
)
DECAY = Model(
    "decay",
    "Exponential lifetimes",
    parameters=(Real("rate", 0.02, "Of dying"), Whole("steps", 100, "Steps"), Whole("tail", 3, "Steps that count")),
    columns=(Column("alive", "1 or 0"), Column("death", "The step of its death")),
    simulation=Decay,
)


def compute_ishigami_indices(noise=0.0):
    """Return the first-order and total indices of x, y, z and chance, on −π to π (Sobol' and Levitan 1999)."""
    x_variance, y_variance, interaction_variance = (
        (1 + 0.1 * math.pi**4 / 5) ** 2 / 2,
        49 / 8,
        0.01 * math.pi**8 * 8 / 225,
    )
    variance = x_variance + y_variance + interaction_variance + noise**2
    parts = (
        [x_variance, y_variance, 0, noise**2],
        [x_variance + interaction_variance, y_variance, interaction_variance, noise**2],
    )
    return [[part / variance for part in variances] for variances in parts]


def sample_himmelblau_posterior(sd, count=20_000):
    """Return weighted (x, y) samples of the exact posterior for f = g = 0 ± sd, by inverting the map in each basin."""
    f, g = np.random.default_rng(0).normal(0, sd, (2, count))
    x, y = np.array([[3, -2.805, -3.779, 3.584], [2, 3.131, -3.283, -1.848]])[..., None]
    for _ in range(10):  # Newton's method
        f_error, g_error, determinant = x * x + y - 11 - f, x + y * y - 7 - g, 4 * x * y - 1
        x, y = x - (2 * y * f_error - g_error) / determinant, y - (2 * x * g_error - f_error) / determinant
    weights = 1 / abs(determinant.ravel())
    return np.array([x.ravel(), y.ravel()]), weights / weights.sum()

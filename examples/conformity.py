"""A model of one's own: two towns whose people follow the crowd.

socsim tui conformity --model-file conformity.py
"""

import numpy as np

from socsim import SCHEDULE, Colour, Column, FlowSimulation, Model, Panel, Real, Simulation, VectorField, Whole

PARAMETERS = (
    Real("beta", 2, "How strongly people follow the crowd", high=20, nudge=0.1, usual=(0, 4), live=True),
    Real("mixing", 0.1, "Share of attention paid to the other town", live=True),
    Real("alpha", 0.05, "Chance of thinking again in a step", live=True),
    Whole("steps", 400, "Steps to run"),
    SCHEDULE,
)
AGENTS = Whole("agents", 1000, "People in each town", low=1)
COLUMNS = (
    Column("east", "Mean opinion in the east", limits=(-1, 1)),
    Column("west", "Mean opinion in the west", limits=(-1, 1), colour=Colour.ORANGE),
)
SHARED = {"columns": COLUMNS, "panels": (Panel("Opinion", ("east", "west"), (-1, 1)),), "headline": ("east", "west")}


class Towns(Simulation):
    def __init__(self, model, values, seed):
        super().__init__(model, values, seed)
        self.random = np.random.default_rng(seed)
        self.ayes = self.random.binomial(values["agents"], [0.5, 0.5])

    def observe(self):
        return 2 * self.ayes / self.values["agents"] - 1

    def evolve(self, steps):
        agents, alpha, beta, mixing = (self.values[name] for name in ("agents", "alpha", "beta", "mixing"))
        for _ in range(steps):
            opinion = self.observe()
            aye = (1 + np.tanh(beta * ((1 - mixing) * opinion + mixing * opinion[::-1]))) / 2
            won = self.random.binomial(agents - self.ayes, alpha * aye)
            self.ayes += won - self.random.binomial(self.ayes, alpha * (1 - aye))

    def mean_field(self):
        return dict(zip(("east", "west"), self.observe(), strict=True))


def flow(state, constants, rates):
    east, west = state
    beta, mixing = constants
    rates[0] = np.tanh(beta * ((1 - mixing) * east + mixing * west)) - east
    rates[1] = np.tanh(beta * ((1 - mixing) * west + mixing * east)) - west


def field(values):
    constants, box = (values["beta"], values["mixing"]), ((-1, 1), (-1, 1))
    return VectorField(
        flow, names=("east", "west"), constants=constants, start=(0.1, -0.05), bounds=box, speed=values["alpha"]
    )


MODEL = Model(
    "conformity",
    "Two towns follow the crowd",
    parameters=(AGENTS, *PARAMETERS),
    simulation=Towns,
    theory="conformity-theory",
    **SHARED,
)
THEORY = Model(
    "conformity-theory",
    "The mean field of conformity",
    parameters=PARAMETERS,
    simulation=FlowSimulation,
    vector_field=field,
    random=False,
    **SHARED,
)

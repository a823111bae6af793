"""A model for testing scans, with known answers. It also serves as a --model-file."""

import os
import random
import time
from pathlib import Path

from socsim.modelling.columns import Category, Column
from socsim.modelling.model import Model
from socsim.modelling.parameters import Derived, File, Real, Text, Whole
from socsim.modelling.schedule import SCHEDULE
from socsim.modelling.simulation import Simulation


class Relay(Simulation):
    """A switch that goes on above x = 0.6 and off below 0.4, beside a random walk."""

    def __init__(self, model, values, seed):
        super().__init__(model, values, seed)
        self.stream, self.walk, self.on = random.Random(seed), 0.0, 0.0
        self.read = len(Path(values["data"]).read_bytes()) if values["data"] else float("nan")

    def evolve(self, steps):
        x = self.values["x"]
        if str(x) in os.environ.get("RELAY_FAILS_AT", "").split():
            raise ArithmeticError("the relay burnt out")
        if self.values["nap"]:
            time.sleep(self.values["nap"] * steps)
        self.on = 1.0 if x > 0.6 else 0.0 if x < 0.4 else self.on
        for _ in range(steps):
            self.walk += self.stream.random() - 0.5

    def observe(self):
        return [self.walk, self.values["y"], self.read, *range(self.values["parts"]), self.on]

    @property
    def step_seconds(self):
        return self.values["nap"] or 1e-6


RELAY = Model(
    "relay",
    "A switch with memory",
    parameters=(
        Real("x", 0.5, "The input", live=True),
        Real("y", Derived("x", lambda values: values["x"]), "Reported as it is", live=True),
        Real("z", 0, "Unused", low=-10, high=10),
        Whole("parts", 1, "Number of part columns", low=1, high=9),
        Whole("steps", 1, "Steps"),
        Real("nap", 0, "Seconds that a step sleeps"),
        Real("size", 0, "Bytes that a run claims to need", high=1e18),
        File("data", "", "A file, whose length is reported"),
        Text("label", "", "Unused"),
        SCHEDULE,
    ),
    columns=(
        Column("walk", "The random walk"),
        Column("seen", "The value of y"),
        Column("read", "Bytes in the file"),
        Column("part_k", "k − 1", per="parts"),
        Column("state", "The switch", categories=(Category("off", "Off"), Category("on", "On"))),
    ),
    headline=("walk",),
    simulation=Relay,
    memory=lambda values: values["size"],
)

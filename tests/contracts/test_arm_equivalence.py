"""With every other design, the rows of an arm or a listed file equal those of a paired scan of it alone."""

from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import socsim

BASE = {"agents": 20, "platforms": 2, "steps": 20, "tail": 3, "seed": 7, "workers": 1, "paired": True}
ARMS = {
    "arm": ["control", "temporary", "survey"],
    "schedule": ["", "at 4 for 6 mu=0.1", ""],
    "population": ["", "", "people.csv"],
}
PLAIN_VALUES = {
    "control": {},
    "temporary": {"schedule": "at 4 mu=0.1; at 10 mu=0.7"},
    "survey": {"population": "people.csv"},
}
DESIGNS = {
    "grid": {"beta": [2, 8]},
    "batches": {"replicates": 70},
    "draws": {"beta": "2~8", "replicates": 2},
    "sample": {"beta": "2:8", "sample": "lhs", "samples": 3},
    "hysteresis": {"beta": [2, 8], "hysteresis": "beta"},
    "stop condition": {"stop_when": "step > 12"},
    "paths": {"every": 5},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_arm_equals_its_plain_scan(design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("people.csv").write_text("opinion,share\n1,0.2\n0,0.3\n-1,0.5\n")
    runs = socsim.scan("platform", points=ARMS, **BASE, **DESIGNS[design])
    for arm, values in PLAIN_VALUES.items():
        expected = socsim.scan("platform", **values, **BASE, **DESIGNS[design])
        assert_array_equal(runs["reward"][runs["arm"] == arm], expected["reward"], err_msg=arm)


@pytest.mark.parametrize("design", DESIGNS)
def test_listed_file_equals_its_plain_scan(design, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("opinion,share\n1,0.2\n0,0.3\n-1,0.5\n")
    Path("b.csv").write_text("opinion,share\n1,0.6\n-1,0.4\n")
    runs = socsim.scan("platform", population="a.csv,b.csv", **BASE, **DESIGNS[design])
    for name in ("a.csv", "b.csv"):
        expected = socsim.scan("platform", population=name, **BASE, **DESIGNS[design])
        assert_array_equal(runs["reward"][runs["population"] == name], expected["reward"], err_msg=name)

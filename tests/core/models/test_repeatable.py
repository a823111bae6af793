"""A seed gives the same bytes, however a run is driven and wherever it runs."""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from agents import ALIGNED, start_simulation

SMALL = {"agents": 803, "degree": 8, "rewire_steps": 20}
SURVEY_PATH = Path(__file__).parents[2] / "fixtures" / "pinned-survey.csv"
SURVEY_FEEDS = "at 20 curate by=0.3; at 40 curate platform=2 by=-0.3"
CASES = {
    "platform": ("platform", {"agents": 77, "steps": 60, "tail": 9}),
    "steep": ("platform", {"agents": 77, "steps": 60, "beta": 150, "platforms": 2, "mu_spread": 0.2}),
    "scheduled": ("platform", {"steps": 60, "schedule": "from 5 to 20 beta=100; at 25 beta=3; at 30 promote"}),
    "aligned": ("platform", {**ALIGNED, "steps": 60, "tail": 9}),
    "survey": ("platform", {"agents": 150, "steps": 60, "population": str(SURVEY_PATH), "schedule": SURVEY_FEEDS}),
    "network": ("network", {**SMALL, "rewire_steps": 60}),
    "spiral": ("spiral", {**SMALL, "steps": 40, "tail": 9, "schedule": "at 7 c=0.1; at 30 committed1=50"}),
}
# The columns whose values are pinned since release 0.1.0. The others derive from these, and have separate tests.
MEASURED = re.compile(
    r"(activity|opinion|reward)_\d+|silent|plus_share|segregation|top_share|reward|dq_\w+|share1|t11|t22"
    r"|(exposure|clustering|q|p)[12]|max_degree|isolated|phase|nash"
)
PINNED = {
    "platform": "90368684ab1c",
    "steep": "660ef34071fe",
    "scheduled": "ab8f2c3ff10d",
    "aligned": "551f2e56868a",
    "survey": "3f9a7c8312f9",
    "network": "06c0e3a993c7",
    "spiral": "6c1a1e2cf78e",
}


def start_case(case):
    model, values = CASES[case]
    return start_simulation(model, 42, **values)


def collect_measurements(case):
    run = start_case(case)
    columns = (run.columns, run.model.get_scan_columns(run.values))
    series, row = (np.array([bool(MEASURED.fullmatch(column.name)) for column in each]) for each in columns)
    return np.append(run.record(60)[:, series], start_case(case).finish()[row])


def compute_fingerprints():
    """Return a hash for each case. NaN is normalised, since its sign bit differs between processors."""
    return {
        case: hashlib.sha256(np.nan_to_num(collect_measurements(case), nan=9).tobytes()).hexdigest()[:12]
        for case in CASES
    }


def test_seed_reproduces_pinned_fingerprints():
    assert compute_fingerprints() == PINNED


def test_a_processor_without_wide_vectors_gives_the_same_bytes():
    paths = os.pathsep.join(map(str, (Path(__file__).parent, Path(__file__).parents[2] / "support")))
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "PYTHONPATH": paths}
    command = [sys.executable, "-c", "import test_repeatable as t; print(t.compute_fingerprints())"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == str(compute_fingerprints())


@pytest.mark.parametrize(("case", "column"), [("platform", "segregation"), ("aligned", "dq_plus"), ("spiral", "p1")])
def test_a_scan_row_is_the_mean_of_the_tail(case, column):
    run = start_case(case)
    tail = run.record(60)[-9:, [c.name for c in run.columns].index(column)]
    row = dict(zip((c.name for c in run.model.get_scan_columns(run.values)), start_case(case).finish(), strict=True))
    assert row[column] == pytest.approx(tail.mean(), rel=1e-12)

import statistics
import tracemalloc

import pytest
from cli import run_socsim
from hypothesis import given
from hypothesis import strategies as st
from relay_scans import MODEL_FILE, run_scan
from scipy import stats

from socsim.experiments.overrides import apply_options
from socsim.experiments.syntax import parse_setting
from socsim.experiments.target import load_target_experiment
from socsim.modelling.parameters import Real
from socsim.scans.plan import Plan, StagedPlan, build_membership_test
from socsim.scans.seeds import PointSample


def scan_column(line, name, *extra_arguments):
    outcome = run_scan(f"{line} --seed 1", *extra_arguments)
    assert outcome.status == 0, outcome.err
    return [row[name] for row in outcome.rows]


def scan_numeric_column(line, name):
    return list(map(float, scan_column(line, name)))


@pytest.mark.parametrize(
    ("range_text", "expected"), [("0.2:0.3:0.025", "0.2 0.225 0.25 0.275 0.3"), ("0.9:0.7:-0.1", "0.9 0.8 0.7")]
)
def test_ranges_give_clean_decimals(range_text, expected):
    assert scan_column(f"x={range_text}", "x") == expected.split()


def test_all_points_of_a_replicate_come_before_the_next():
    rows = run_scan("x=0,1 z=2,3 --replicates 2").rows
    assert [r["replicate"] + r["x"] + r["z"] for r in rows] == ["102", "103", "112", "113", "202", "203", "212", "213"]


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_replicates_differ_on_any_number_of_workers(workers):
    rows = run_scan("--replicates 3 --workers", workers).rows
    assert len({row["seed"] for row in rows}) == len({row["walk"] for row in rows}) == 3
    assert all(len(row["seed"]) <= 15 for row in rows)


def test_bytes_do_not_depend_on_workers():
    one, two = (run_scan("x=0:1:0.01 z=-1~1 --replicates 30 --seed 4 --workers", n).out for n in (1, 2))
    assert one == two
    assert one.count("\n") == 3031


def test_a_seed_follows_from_the_values_that_differ_from_the_defaults():
    [seed] = scan_column("x=0.7 z=1", "seed")
    for same in ("z=1 x=0.7", "x=0.7,0.8 z=1,2", "x=0.7 z=1 parts=1", "x=0.7 z=1 y=0.7", "x=0.7 z=1 y=@x"):
        assert scan_column(same, "seed")[0] == seed
    for other in ("x=0.7", "x=0.7 z=1 y=0.6", "x=0.7 z=1 label=a"):
        assert scan_column(other, "seed") != [seed]
    assert run_scan("x=0.7 z=1 --seed 2").rows[0]["seed"] != seed


def test_paired_points_share_their_seed_and_draws():
    rows = run_scan("x=0,1 z=0~1 --paired --replicates 2").rows
    first, second, third, fourth = ((row["seed"], row["z"], row["walk"]) for row in rows)
    assert first == second != third == fourth


def test_draws_are_uniform_and_independent():
    rows = run_scan("x=0.2~0.4 z=-1~1 parts=2~4 --replicates 3000 --seed 1").rows
    x, z, walk = ([float(row[name]) for row in rows] for name in ("x", "z", "walk"))
    assert stats.kstest(x, stats.uniform(0.2, 0.2).cdf).pvalue > 0.001
    assert abs(statistics.correlation(x, z)) < 0.06
    assert abs(statistics.correlation(x, walk)) < 0.06
    assert all(900 < sum(row["parts"] == count for row in rows) < 1100 for count in "234")


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_a_sample_has_one_point_in_each_stratum_and_replicates_share_it(method):
    line = f"x=0:1 z=-8:8 --sample {method} --samples 16 --replicates 2"
    x, z = scan_numeric_column(line, "x"), scan_numeric_column(line, "z")
    assert x[:16] == x[16:]
    assert sorted(int(16 * value) for value in x[:16]) == sorted(int(value + 8) for value in z[:16]) == list(range(16))


def test_a_sample_of_whole_numbers_gives_each_repeated_point_another_seed():
    seeds = scan_column("parts=2:5 --sample sobol --samples 16 --replicates 2", "seed")
    assert len(set(seeds)) == 32
    assert set(scan_column("parts=2,3,4,5 --replicates 2", "seed")) < set(seeds)


def test_sobol_blocks_join_into_one_sequence():
    sample = PointSample("sobol", 2**15, 2, seed=3)
    assert sorted(int(sample[index][1] * 2**15) for index in range(2**15)) == list(range(2**15))


def test_a_tied_parameter_follows_draws_too():
    assert scan_column("x=0~1 z=@x --replicates 5", "z") == scan_column("x=0~1 z=@x --replicates 5", "x")


def test_hysteresis_keeps_the_state_in_both_directions():
    rows = run_scan("x=0.3:0.7:0.2 z=0,1 --hysteresis x").rows
    assert [(row["x"], row["direction"], row["state"]) for row in rows[:6]] == [
        ("0.3", "forward", "off"),
        ("0.5", "forward", "off"),
        ("0.7", "forward", "on"),
        ("0.7", "back", "on"),
        ("0.5", "back", "on"),
        ("0.3", "back", "off"),
    ]
    assert [len({row["seed"] for row in part}) for part in (rows[:6], rows)] == [1, 2]
    assert all(row["seen"] == row["y"] == row["x"] for row in rows)


def test_explicit_value_stays_fixed_during_a_loop():
    assert set(scan_column("x=0.3:0.7:0.2 y=0.5 --hysteresis x", "seen")) == {"0.5"}


def test_schedule_placeholders_can_be_scanned():
    assert scan_column("steps=3 when=1,5 to=0.9", "state", "schedule=at @when x=@to") == ["on", "off"]


def test_one_header_fits_every_row():
    rows = run_scan("parts=1,3,2").rows
    assert [[row[f"part_{k}"] for k in "123"] for row in rows] == [["0", "", ""], ["0", "1", "2"], ["0", "1", ""]]
    assert {row["state"] for row in rows} == {"off"}
    platforms = run_socsim("scan", "platform", "platforms=2,5", "steps=3").rows
    assert [bool(row["dq_plus"]) for row in platforms] == [True, False]


def test_a_row_replays_with_run():
    row = run_scan("x=0~1 steps=7 --replicates 3").rows[2]
    replay = run_socsim("run", "relay", f"x={row['x']}", "steps=7", "--seed", row["seed"], "--model-file", MODEL_FILE)
    assert (replay.rows[-1]["walk"], replay.rows[-1]["seen"]) == (row["walk"], row["seen"])


def test_a_plan_of_a_billion_runs_takes_no_memory():
    experiment = apply_options(load_target_experiment("platform", ["mu=0:1:1e-7"]), replicates=100, seed=1)
    tracemalloc.start()
    stages = StagedPlan([Plan(experiment, {})])
    last = next(stages.iter_runs(stages.size - 1))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (last.replicate, last.legs[0]["mu"]) == (100, 1)
    assert peak < 10**6


@given(st.integers(-50, 50), st.integers(-9, 9).filter(bool), st.integers(1, 20), st.integers(-250, 250))
def test_membership_of_a_range_agrees_with_its_list(start, step, count, probe):
    text = f"{start / 100}:{(start + step * count) / 100}:{step / 100}"
    levels = parse_setting(Real("x", 0, "", low=-9, high=9), text).values
    assert build_membership_test(levels)(probe / 100) == (probe / 100 in list(levels))
    assert all(map(build_membership_test(levels), levels))

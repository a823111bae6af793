"""What every registered study must provide. A new study joins these tests through its registration."""

import subprocess
import sys

import pytest
from known_models import NORMAL

import socsim
from socsim.errors import InputError
from socsim.experiments.study_registry import STUDIES
from socsim.requests import prepare_scan, validate_scan
from socsim.scans.estimate import estimate_cost
from socsim.studies.base import create_study

RUN_COUNT = 300


def run_study(kind, **arguments):
    study_input = STUDIES[kind].input
    value = {"value": (1, 0.5)} if study_input.is_table else "value" if study_input.accepts_numbers else "value > 1"
    defaults = {study_input.option: value, "x": "-3:3", "noise": 0.3, "runs": RUN_COUNT, "seed": 1, "workers": 1}
    return socsim.run_study(kind, NORMAL, **defaults | arguments)


@pytest.fixture(scope="module", params=STUDIES)
def answer(request):
    return run_study(request.param)


def test_a_study_stays_within_its_budget(answer):
    assert 0 < len(answer.source) <= RUN_COUNT


def test_a_smaller_budget_gives_the_first_runs_of_a_larger_one(answer):
    runs = run_study(answer.kind, runs=RUN_COUNT // 2).source
    assert runs["value"].tolist() == answer.source["value"][: len(runs)].tolist()


@pytest.mark.parametrize("kind", STUDIES)
def test_a_study_ends_at_its_precision_and_more_runs_extend_it(kind, tmp_path):
    path = tmp_path / "runs.csv"
    options = {"output": path, "noise": 0.05, "runs": None, "precision": 0.1}
    answer = run_study(kind, **options)
    study, run_count = create_study(answer.experiment), len(answer.source)
    assert study.measure_precision(answer.source) <= 0.1
    assert (run_count < study.max_run_count, answer.source.complete) == (True, True)
    assert f"{study.precision:g}" in study.describe_stopping_rule() in socsim.methods(answer)
    assert len(run_study(kind, **options).source) == run_count
    extended = run_study(kind, **options | {"runs": run_count + 60, "precision": None}).source
    assert len(extended) == run_count + 60
    assert extended["seed"][:run_count].tolist() == answer.source["seed"].tolist()


def test_the_default_precision_applies_only_without_a_budget():
    studies = [run_study("threshold", noise=0.01, runs=runs).source for runs in (None, 300)]
    assert [(len(runs) < 300, runs.experiment.study.precision) for runs in studies] == [(True, 0.005), (False, 0)]


def test_a_finer_precision_adds_runs_and_a_coarser_one_keeps_them(tmp_path):
    counts = [
        len(run_study("threshold", noise=0.1, runs=None, precision=precision, output=tmp_path / "runs.csv").source)
        for precision in (0.02, 0.003, 0.02)
    ]
    assert counts[0] < counts[1] == counts[2]


@pytest.mark.parametrize("kind", STUDIES)
def test_a_study_has_a_cost_estimate(kind):
    scan = prepare_scan(run_study(kind, runs=120).experiment)
    cost = estimate_cost(scan)
    assert (cost.rows, cost.seconds > 0, cost.bytes > 20 * cost.rows) == (120, True, True)


def test_a_fit_over_time_has_a_cost_estimate():
    data = {"column": ["value", "value"], "step": [0, 1], "value": [1, 1], "sd": [0.5, 0.5]}
    assert estimate_cost(prepare_scan(run_study("fit", to=data, runs=120).experiment)).rows == 120


@pytest.mark.parametrize("run_count", [1, 5, RUN_COUNT])
def test_any_number_of_runs_gives_tables_and_charts(answer, run_count):
    study = create_study(answer.experiment)
    partial = study.compute_answer(answer.source.where(slice(run_count)))
    tables = list(study.format_tables(partial))
    assert tables and all(len(row) == len(header) for header, rows in tables for row in rows)
    assert list(study.build_charts(partial))


def test_the_methods_give_the_number_of_runs(answer):
    assert f"{len(answer.source)} runs" in socsim.methods(answer)


@pytest.mark.parametrize("kind", STUDIES)
def test_the_input_of_another_kind_of_study_is_refused(kind):
    with pytest.raises(InputError, match=f"{kind} takes"):
        run_study(kind, of="value > 1", to={"value": (1, 0.5)})


def test_an_unknown_kind_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match="threshold"):
        socsim.run_study("treshold", NORMAL, x="0:1")


def test_the_commands_are_built_without_numpy():
    code = "import sys; from socsim.tui.commands.app import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("kind", STUDIES)
def test_every_is_refused_by_name(kind):
    with pytest.raises(InputError, match=f"{kind} reads one row for each run"):
        run_study(kind, every=10)


def test_a_fit_refuses_arms_that_its_cases_would_replace():
    arms = {"arm": ["a", "b"], "noise": [0.1, 0.2]}
    data = {"case": ["n", "s"], "y": [0, 1], "column": ["value"] * 2, "value": [1, 1], "sd": [0.5, 0.5]}
    with pytest.raises(InputError, match="fit takes no arms"):
        socsim.fit(NORMAL, x="0:1", points=arms, to=data)
    with pytest.raises(InputError, match="fit takes no arms"):
        socsim.fit(validate_scan(NORMAL, points=arms), x="0:1", to=data)

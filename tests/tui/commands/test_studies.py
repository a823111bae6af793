import shlex
from dataclasses import replace
from pathlib import Path
from threading import Event

import known_models
import pytest
from cli import run_socsim

from socsim import load, load_model_file, methods, register, scan, summarise
from socsim.experiments.study_specs import configure_study
from socsim.models.registry import find_model
from socsim.plotting.selection import choose_figure
from socsim.requests import build_experiment
from socsim.studies.base import create_study
from socsim.studies.runner import StudyScan

STUDIES = {
    "threshold": ("logistic x=0:1 centre=0.3,0.6 --of 'on > 0'", 130, 200),
    "sensitivity": ("normal x=0:1 count=0:3 noise=0.5 --of value", 128, 256),
    "fit": ("normal x=-5:5 y=0:1 noise=0.2 --to data.csv", 300, 600),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("Survey;;\nColumn;Value;SD\nValue;1,5;0,3\n")


def run_with_known_models(line):
    return run_socsim(*shlex.split(line), "--model-file", known_models.__file__)


@pytest.mark.parametrize("kind", STUDIES)
def test_output_is_independent_of_workers_and_resuming(kind):
    line, initial_runs, runs = STUDIES[kind]
    reference = run_with_known_models(f"{kind} {line} --runs {runs} --seed 1 --workers 1 -o whole.csv")
    assert (reference.status, len(reference.rows) > 1) == (0, True), reference.err
    run_with_known_models(f"{kind} {line} --runs {initial_runs} --seed 1 -o parts.csv")
    assert run_with_known_models(f"{kind} parts.csv --runs {runs} --workers 3 -o parts.csv").out == reference.out
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert (
        run_with_known_models(f"{kind} whole.csv.json").out
        == run_with_known_models("summary whole.csv").out
        == reference.out
    )
    assert run_with_known_models("plot whole.csv").status == 0
    assert f"{runs} runs" in run_with_known_models("summary whole.csv --methods").out


def test_stopped_study_gives_a_partial_answer_and_resumes():
    load_model_file(known_models.__file__)
    experiment = configure_study(build_experiment("logistic", {"x": "0:1"}, seed=1), "threshold", of="on > 0", runs=200)
    stop = Event()
    partial_answer = StudyScan(experiment, Path("a.csv")).compute_result(
        lambda progress: progress.done > 60 and stop.set(), stop
    )
    assert (len(partial_answer.source) < 200, "unfinished" in choose_figure(load("a.csv")).caption) == (True, True)
    StudyScan(experiment, Path("a.csv")).run()
    StudyScan(experiment, Path("b.csv")).run()
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_failed_runs_halt_a_study_until_they_succeed(monkeypatch):
    line = "threshold logistic x=0:1 --of 'on > 0' --runs 100 --seed 1"
    monkeypatch.setenv("KNOWN_FAILS_ABOVE", "0.99")
    failed = run_with_known_models(f"{line} -o a.csv")
    assert (failed.status, "too high" in failed.err, failed.rows[0]["runs"]) == (1, True, "40")
    monkeypatch.delenv("KNOWN_FAILS_ABOVE")
    assert run_with_known_models(f"{line} -o a.csv").out == run_with_known_models(line).out


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("threshold platform mu=0:1", "--of CONDITION"),
        ("threshold platform mu=0:1 --of mega", "regime == mega"),
        ("threshold platform mu=0:1:0.1 --of settled", "NAME=LOW:HIGH"),
        ("threshold platform mu=0:1 beta=1:2 --of settled", "one range"),
        ("threshold platform mu=0:2 --of settled", "mu"),
        ("threshold platform mu=0:1 --of settled --runs 5", "--runs 41"),
        ("sensitivity platform mu=0:1 --of regime", "regime == "),
        ("sensitivity platform mu=0:1 platforms=2:9 --of 'activity_9 > 0'", "activity_9"),
        ("threshold platform mu=0:1 track=1 --of 'activity_2 > 0.5'", "add track=2"),
        ("threshold platform mu=0:1 --of settled --every 10", "cannot be combined with --every"),
        ("fit platform mu=0:1 --to data.csv --points data.csv", "fit takes no arms or other points"),
        ("fit platform mu=0:1", "--to FILE"),
        ("fit platform mu=0:1 --to data.csv", "in the data"),
        ("fit platform mu=0:1 --to absent.csv", "absent.csv"),
        ("scan platform --stop-when 'activity_top1 > 0.5'", "only when a run has ended"),
        ("scan platform steps=50 --stop-when 'silent > 0.5'", "Raise steps"),
    ],
)
def test_bad_input_is_refused_before_any_run(line, expected_message):
    refused = run_socsim(*shlex.split(line), "-o", "out.csv")
    assert (refused.status, expected_message in refused.err, Path("out.csv").exists()) == (2, True, False), refused.err


def test_resume_refuses_a_different_study():
    run_with_known_models("threshold logistic x=0:1 --of 'on > 0' --runs 50 -o a.csv")
    for line in ("threshold a.csv --of 'on < 1'", "threshold a.csv x=0:2", "sensitivity a.csv --of on", "scan a.csv"):
        assert run_with_known_models(f"{line} -o a.csv").status == 2, line


def test_the_methods_name_every_value_the_design_and_the_sources():
    line = (
        "scan platform mu=0.6:0.8:0.1 agents=20 steps=150 --stop-when 'silent > 0.5' --replicates 2 --seed 7 -o a.csv"
    )
    run_socsim(*shlex.split(line))
    text, model = run_socsim("summary", "a.csv", "--methods").out, load("a.csv").model
    expected = ("agents = 20", "beta = 8", "mu from 0.6 to 0.8 in steps of 0.1", "2 runs at each", "seed 7", "Kaplan")
    assert [part for part in (*expected, model.citation, "silent > 0.5", "in socsim 0.") if part not in text] == []
    omitted = {each.name for each in model.parameters if each.name not in text and each.default != ""}
    assert omitted <= set(model.extras)


def test_study_file_is_a_scan_target_and_its_answer_cannot_be_plotted():
    run_with_known_models("threshold logistic x=0:1 centre=0.6 --of 'on > 0' --runs 50 -o a.csv")
    assert [(row["centre"], row["on"]) for row in run_with_known_models("scan a.csv x=0.1,0.9").rows] == [
        ("0.6", "0"),
        ("0.6", "1"),
    ]
    run_with_known_models("summary a.csv -o answer.csv")
    assert "plot the file of its runs" in run_with_known_models("plot answer.csv").err


def test_a_preset_may_be_a_study_for_reproduce_too():
    Path("tip.toml").write_text(
        'model = "logistic"\nseed = 1\nvalues = { x = "0:1" }\nstudy = { kind = "threshold", of = "on > 0", runs = 50 }'
    )
    assert run_with_known_models("reproduce tip.toml -o made").status == 0
    assert run_with_known_models("summary made/tip.csv").out == run_with_known_models("threshold tip.toml").out != ""


def test_the_methods_do_not_credit_additions_to_the_paper():
    register(replace(find_model("platform"), name="altered"))
    text = methods(scan("altered", agents=20, steps=5, size_bonus=0.1, minority_bonus=0, track=1))
    assert "altered (our own variant of the model in Banisch" in text
    assert "beyond the cited paper in using size_bonus." in text
    assert "beyond" not in methods(scan("platform", agents=20, steps=5))


@pytest.mark.parametrize(
    "line",
    [
        "fit platform mu=0:1 --to reward.csv --runs 100",
        "fit platform --to reward.csv --runs 100",
        "threshold platform mu=0:1 --of 'segregation > 0.3' --runs 123",
        "sensitivity platform mu=0:1 --of reward --runs 128",
    ],
)
def test_infinite_levels_have_tables_and_charts(line):
    Path("reward.csv").write_text("column,value,sd\nreward,0.6,0.2\n")
    finished = run_socsim(*shlex.split(line), "beta=1,8,inf", "agents=20", "steps=100", "--seed", "1", "-o", "a.csv")
    assert finished.status == 0, finished.err
    answer = summarise(load("a.csv"))
    assert all(rows for _, rows in create_study(answer.experiment).format_tables(answer))
    assert run_socsim("plot", "a.csv").status == 0


@pytest.mark.parametrize("line", ["fit normal x=0:1 --to data.csv", "scan normal --points points.csv"])
def test_input_table_is_not_overwritten(line):
    Path("points.csv").write_text("x\n1\n")
    original = (input_path := Path(line.split()[-1])).read_text()
    assert (run_with_known_models(f"{line} -o ./{input_path} --overwrite").status, input_path.read_text()) == (
        2,
        original,
    )

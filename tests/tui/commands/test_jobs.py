"""`--detach` and `socsim jobs`, with real job processes."""

import dataclasses
import socket
import stat
import threading
from pathlib import Path

import psutil
import pytest
from cli import run_socsim
from job_records import wait_for_rows, write_job_record

import socsim
from socsim.job_queue.execution import _acquire_queue_lock
from socsim.job_queue.records import get_job, get_jobs_directory, list_jobs
from socsim.requests import prepare_scan

SMALL_SCAN = ("scan", "platform", "agents=50", "steps=40", "mu=0.2,0.9", "--seed", 1, "--workers", 1)
ENDLESS_SCAN = (*SMALL_SCAN, "--replicates", 10**7)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def list_states():
    return [row["state"] for row in run_socsim("jobs").rows]


def hold_queue():
    get_jobs_directory().mkdir(parents=True, exist_ok=True)
    return _acquire_queue_lock(socket.gethostname())


def kill_job_process():
    children = psutil.Process().children()  # `as_dict` gives None for a zombie from an earlier test
    [process] = (child for child in children if "job_process" in " ".join(child.as_dict(["cmdline"])["cmdline"] or ()))
    process.kill()


@pytest.mark.parametrize(
    "arguments",
    [
        ("scan", "spiral", "graph=./links.csv", "nodes=people.csv", "--points", "points.csv", "--seed", 1),
        ("run", "platform", "agents=50", "steps=40", "--every", 7, "--seed", 1),
        ("threshold", "platform", "agents=50", "steps=40", "mu=0:1", "--of", "reward > 0.5", "--runs", 50, "--seed", 1),
    ],
    ids=lambda arguments: arguments[0],
)
def test_detached_command_writes_the_same_bytes(arguments):
    Path("links.csv").write_text("source,target\na,b\nb,c\nc,d\n")
    Path("people.csv").write_text("id,side\na,x\nb,x\nc,y\nd,y\n")
    Path("points.csv").write_text("beta\n2\n3\n")
    assert run_socsim(*arguments, "-o", "foreground.csv").status == 0
    assert run_socsim(*arguments, "-o", "detached.csv", "--detach").out == "1\n"
    assert run_socsim("jobs", "wait", "detached.csv").status == 0
    assert Path("detached.csv").read_bytes() == Path("foreground.csv").read_bytes()
    [row] = run_socsim("jobs").rows
    assert (row["state"], row["done"], row["output"]) == ("finished", row["total"], str(Path("detached.csv").resolve()))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("scan", "platform", "mu=0,2", "-o", "a.csv"), "mu must be"),
        (("scan", "platform", "mu=0,1"), "needs an output file"),
        (("run", "platform", "-o", "-"), "needs an output file"),
        (("run", "platform", "-o", "existing.csv"), "exists"),
        (("sensitivity", "platform", "mu=0:1", "--of", "nonsense", "-o", "a.csv"), "nonsense"),
        (("reproduce", "platform-fig99", "-o", "figures"), "platform-fig99"),
    ],
)
def test_invalid_request_is_refused_before_detaching(arguments, expected_message):
    Path("existing.csv").write_text("data")
    outcome = run_socsim(*arguments, "--detach")
    assert (outcome.status, expected_message in outcome.err, list_jobs()) == (2, True, [])


def test_queued_job_waits_its_turn_and_keeps_the_values_it_was_given():
    Path("design.toml").write_text('model="platform"\n[values]\nmu="0.1,0.2"\nsteps=40')
    run_socsim(*ENDLESS_SCAN, "-o", "first.csv", "--detach")
    run_socsim("scan", "design.toml", "-o", "second.csv", "--detach")
    Path("design.toml").unlink()
    wait_for_rows("first.csv")
    assert list_states() == ["running", "queued"]
    assert run_socsim("jobs", "stop", 1).status == 0
    assert run_socsim("jobs", "wait", 2).status == 0
    assert list_states() == ["stopped", "finished"]
    assert socsim.load("second.csv")["mu"].tolist() == [0.1, 0.2]


def test_killed_job_is_stopped_and_resumes_without_overwriting_again():
    Path("a.csv").write_text("old content")
    run_socsim(*ENDLESS_SCAN, "-o", "a.csv", "--overwrite", "--detach")
    wait_for_rows("a.csv")
    kill_job_process()
    assert run_socsim("jobs", "wait", 1).status == 1
    stopped = get_job(1)
    assert (stopped.state, stopped.overwrite) == ("stopped", False)
    assert run_socsim("jobs", "resume", "a.csv").status == 0
    wait_for_rows(1, stopped.done + 1)


def test_second_job_for_the_same_output_is_refused():
    run_socsim(*ENDLESS_SCAN, "-o", "a.csv", "--detach")
    outcome = run_socsim(*SMALL_SCAN, "-o", "a.csv", "--overwrite", "--detach")
    assert (outcome.status, "socsim jobs stop 1" in outcome.err) == (2, True)


def test_resuming_a_complete_result_says_so():
    run_socsim(*SMALL_SCAN, "-o", "a.csv")
    outcome = run_socsim("jobs", "resume", "a.csv")
    assert (outcome.status, "a.csv is complete" in outcome.err) == (2, True)


def test_records_are_private():
    run_socsim(*ENDLESS_SCAN, "-o", "a.csv", "--detach")
    job = socsim.stop_job(1)
    paths = get_jobs_directory(), job.directory, job.record_path, job.experiment_path, job.log_path
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths] == [0] * len(paths)


def test_new_job_replaces_the_record_for_the_same_output():
    write_job_record("a.csv")
    run_socsim(*ENDLESS_SCAN, "-o", "a.csv", "--detach")
    assert [job.id for job in socsim.jobs()] == [2]


def test_failed_job_reports_its_error():
    write_job_record("a.csv", arguments=("platform", "mu=2", "--output=a.csv"))
    run_socsim("jobs", "resume", 1)
    outcome = run_socsim("jobs", "wait", 1)
    assert (outcome.status, list_states()) == (1, ["failed"])
    assert get_job(1).message == "mu must be a number from 0 to 1, not '2'."


def test_python_detaches_a_scan():
    job = socsim.scan("platform", agents=50, steps=40, mu=[0.2, 0.9], seed=1, output="a.csv", detach=True)
    assert socsim.wait_for_job(job).state == "finished"
    assert job.output.read_text() == run_socsim(*SMALL_SCAN).out


@pytest.mark.parametrize(
    ("study", "options"),
    [(socsim.threshold, {"of": "reward > 0.5", "runs": 82}), (socsim.sensitivity, {"of": "reward", "runs": 192})],
)
def test_python_detaches_a_study_of_arms(study, options):
    arms = {"arm": ["none", "brief"], "schedule": ["", "at 5 for 10 beta=2"]}
    arguments = {"agents": 20, "steps": 30, "mu": "0.1:0.9:log", "points": arms, "seed": 1, "workers": 1, **options}
    job = study("platform", **arguments, output="a.csv", detach=True)
    study("platform", **arguments, output="b.csv")
    assert socsim.wait_for_job(job).state == "finished"
    assert job.output.read_text() == job.output.with_name("b.csv").read_text()


def test_model_without_a_file_cannot_be_detached():
    model = dataclasses.replace(socsim.start("platform").model, name="mine")
    with pytest.raises(socsim.InputError, match="load_model_file"):
        socsim.run(model, output="a.csv", detach=True)


def test_stopped_job_is_finished_once_the_foreground_completes_its_scan():
    write_job_record("a.csv", done=1, total=2)
    run_socsim(*SMALL_SCAN, "-o", "a.csv")
    assert [(job.state, job.done) for job in list_jobs()] == [("finished", 2)]


def test_result_interrupted_in_the_foreground_resumes_as_a_job():
    stop = threading.Event()
    stop.set()
    prepare_scan("platform", {"agents": 50, "steps": 40, "mu": "0.2,0.9"}, seed=1, output="a.csv").run(None, stop)
    write_job_record("a.csv", "finished")  # an earlier experiment in the same file
    assert socsim.wait_for_job(socsim.resume_job("a.csv")).id == 2
    assert Path("a.csv").read_text() == run_socsim(*SMALL_SCAN).out


def test_job_fails_if_its_model_file_is_edited_while_it_is_queued():
    source = (Path(__file__).parents[3] / "examples" / "conformity.py").read_text()
    Path("model.py").write_text(source)
    with hold_queue():
        run_socsim("scan", "conformity", "steps=5", "--model-file", "model.py", "-o", "a.csv", "--detach")
        Path("model.py").write_text(source.replace("2 * self.ayes", "1 * self.ayes"))
    job = socsim.wait_for_job(1)
    assert (job.state, "conformity has changed" in job.message, job.output.exists()) == ("failed", True, False)


def test_overwrite_keeps_a_file_that_was_written_after_submission():
    with hold_queue():
        run_socsim(*SMALL_SCAN, "-o", "a.csv", "--overwrite", "--detach")
        Path("a.csv").write_text("newer work")
    assert (socsim.wait_for_job(1).state, Path("a.csv").read_text()) == ("failed", "newer work")

import json
import random
import resource
import signal
import subprocess
import time

import pytest
from dask_scans import wait_until
from relay_scans import get_file_size, read_rows, run_scan, spawn_scan

LONG_SCAN = "x=0:1:0.01 z=0~1 nap=0.002 --replicates 30 --workers 2"


def resume_and_get_reference_csv(line, path):
    seed = json.loads(path.with_suffix(".csv.json").read_text())["experiment"]["seed"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.sleep", lambda seconds: None)
        assert run_scan(line, "-o", path).status == 0
        return run_scan(line, "--seed", seed).out


def test_real_processes_killed_at_random_moments_end_with_the_same_bytes(tmp_path):
    path, rng = tmp_path / "a.csv", random.Random(1)
    for signal_number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGHUP, signal.SIGTERM, signal.SIGKILL):
        previous_size = max(get_file_size(path), 200)
        with spawn_scan(LONG_SCAN, "-o", path, preexec_fn=reset_signal_handlers) as process:
            wait_until(lambda previous_size=previous_size: get_file_size(path) > previous_size)
            time.sleep(rng.uniform(0, 0.25))
            process.send_signal(signal_number)
            _, stderr = process.communicate(timeout=30)
        if signal_number != signal.SIGKILL:
            assert process.returncode == 128 + signal_number
            assert stderr.startswith(f"Stopped with {len(read_rows(path)):,} of 3,030 rows")
    expected = resume_and_get_reference_csv(LONG_SCAN, path)
    assert path.read_text() == expected
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.csv", "a.csv.json"]


def reset_signal_handlers():
    """Restore the default handlers, since the test process may ignore these signals, as under nohup."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def test_a_full_disk_loses_nothing(tmp_path):
    path, line = tmp_path / "a.csv", "x=0:1:0.01 --replicates 20"
    with spawn_scan(
        line, "-o", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000,) * 2)
    ) as process:
        _, stderr = process.communicate(timeout=60)
    assert (process.returncode, get_file_size(path)) == (1, 50_000)
    assert stderr.startswith(f"Error: Cannot write {path}: File too large. The rows so far are safe.")
    expected = resume_and_get_reference_csv(line, path)
    assert path.read_text() == expected


def test_ten_million_runs_start_at_once_and_a_closed_pipe_ends_them_quietly():
    with spawn_scan("x=0:1:0.0001 --replicates 1000", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith("x,y,")
        assert process.stdout.readline().startswith("0,0,")
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, "")


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("x=0:1:0", "must not be 0"),
        ("x=", "x has no value"),
        ("x=0 x=1", "given twice"),
        ("x=0,7", "decimal point"),
        ("x=0:1", "has no step"),
        ("x=0.1:1:log", "x=0.1:1:x2"),
        ("--replicates 0", "replicates must be"),
        ("--workers 0", "--workers must be"),
        ("--workers 2 --scheduler s.json", "--workers counts local threads"),
        ("z=0,1 --hysteresis z", "cannot change while"),
        ("size=1,1e17", "GB of memory"),
        ("data=absent.txt", "absent.txt"),
        ("x=0:1:1e-8 z=0:1:1e-8", "the limit is 1,000,000,000,000"),
        ("x=0:1:1e-5 --hysteresis x", "at most 10,000 values"),
        ("x=0:1 --sample lhs --samples 1000000000", "--sample sobol"),
    ],
)
def test_bad_input_is_refused_before_any_file_is_touched(tmp_path, line, expected_message):
    outcome = run_scan(line, "-o", tmp_path / "a.csv")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert expected_message in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_dry_run_writes_nothing(tmp_path):
    outcome = run_scan("x=0:1:0.0001 --replicates 1000 --dry-run -o", tmp_path / "a.csv")
    assert outcome.out.startswith("Rows  10,001,000: 10,001 points × 1,000 replicates\nTime  about ")
    assert "\nDisk  about " in outcome.out
    assert not list(tmp_path.iterdir())


def test_label_is_escaped_in_csv_and_in_messages(monkeypatch):
    assert run_scan("", 'label==HYPERLINK("a",1)').rows[0]["label"] == '\'=HYPERLINK("a",1)'
    monkeypatch.setenv("RELAY_FAILS_AT", "0.5")
    assert "label='\\x1b[2J $(ls)'" in run_scan("", "label=\x1b[2J $(ls)").err

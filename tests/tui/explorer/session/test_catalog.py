import json
import os
from datetime import datetime
from pathlib import Path

import pytest
from cli import run_socsim
from job_records import write_job_record

import socsim
from socsim.tui.explorer.session.catalog import Catalog, format_date, format_state


def write_scan(name="mu.csv"):
    socsim.scan("platform", agents=20, mu=[0.2, 0.9], steps=10, seed=1, workers=1, output=name)


def list_rows(catalog=None):
    entries = (catalog or Catalog()).list_entries()
    return {str(entry.path): (entry.description, format_state(entry)) for entry in entries}


def test_a_scan_is_described_with_its_varied_values_first():
    write_scan()
    assert list_rows() == {"mu.csv": ("platform scan mu=0.2,0.9 agents=20 steps=10", "2 rows")}


def test_arms_and_lists_of_files_are_described_as_on_the_command_line():
    for name in ("a.csv", "b.csv"):
        Path(name).write_text(f"left\n0\n{5 + (name == 'a.csv')}\n")
    values = {"opinion_columns": "left=0:10", "population": ["a.csv", "b.csv"], "silence": False, "steps": 10}
    arms = {"arm": ["low", "high"], "mu": [0.2, 0.9]}
    socsim.scan("platform", points=arms, **values, seed=1, workers=1, output="arms.csv")
    description, _ = list_rows()["arms.csv"]
    assert description.startswith("platform scan arm=low,high population=a.csv,b.csv ")
    assert "silence=false" in description


def test_a_summary_is_not_said_to_lack_a_sidecar():
    write_scan()
    run_socsim("summary", "mu.csv", "-o", "summary.csv")
    assert list_rows()["summary.csv"][0] == "platform summary"


def test_foreign_files_are_left_out():
    Path("budget.csv").write_text("month,step,cost\n1,2,3\n")
    Path("arms.csv").write_text("arm,schedule,mu\nnone,,\nhigh,,0.8\n")
    Path("binary.csv").write_bytes(bytes(range(256)) * 100)
    Path("binary.csv.json").write_text("[" * 100_000)
    Path("directory.csv").mkdir()
    if hasattr(os, "mkfifo"):
        os.mkfifo("pipe.csv")
        os.mkfifo("budget.csv.json")
        Path("dangling.csv").symlink_to("nowhere")
    assert list_rows() == {}


@pytest.mark.parametrize("key", ["format", "kind", "experiment", "progress", "complete"])
@pytest.mark.parametrize("value", [None, [], {"values": 3, "study": {"kind": []}, "written": {"rows": 1e999}}])
def test_a_result_with_a_damaged_sidecar_is_still_listed(key, value):
    write_scan()
    sidecar = Path("mu.csv.json")
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | {key: value}))
    assert list(list_rows()) == ["mu.csv"]


def test_a_changed_file_is_read_again():
    write_scan()
    list_rows(catalog := Catalog())
    Path("mu.csv.json").unlink()
    assert list_rows(catalog) == {"mu.csv": ("platform scan, without a sidecar", "finished")}


def test_only_unfinished_jobs_of_other_directories_are_listed(tmp_path):
    (tmp_path / "other").mkdir()
    write_job_record(tmp_path / "other" / "a.csv", "stopped", model="spiral", reached=2, total=5)
    write_job_record(tmp_path / "other" / "b.csv", "finished")
    assert list_rows() == {str(tmp_path / "other" / "a.csv"): ("spiral scan", "stopped, 40%")}


def test_a_stopped_job_whose_result_was_deleted_is_left_out():
    write_job_record("deleted.csv", "stopped", done=2, total=5)
    assert list_rows() == {}


@pytest.mark.parametrize(
    ("then", "expected"),
    [("03-05 00:01", "00:01"), ("03-04 23:59", "yesterday"), ("01-03 12:00", "3 Jan")],
)
def test_dates_follow_the_calendar(then, expected):
    assert (
        format_date(datetime.fromisoformat(f"2026-{then}").timestamp(), datetime(2026, 3, 5, 1).timestamp()) == expected
    )


@pytest.mark.parametrize("byte_count", [0, 100])
def test_a_truncated_result_is_not_listed_as_finished(byte_count):
    write_scan()
    os.truncate("mu.csv", byte_count)
    assert list_rows()["mu.csv"][1] == "edited or damaged"


def test_a_damaged_sidecar_is_distinguished_from_a_missing_one():
    write_scan()
    Path("mu.csv.json").write_text("{")
    assert list_rows()["mu.csv"][0] == "platform scan, with a damaged sidecar"

import json
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import pytest
from cli import run_socsim
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from relay_scans import MODEL_FILE, read_rows, run_scan
from toy_scans import RELAY, Relay

from socsim.errors import SocsimError
from socsim.experiments.experiment import Experiment
from socsim.experiments.overrides import apply_options, apply_settings
from socsim.experiments.target import load_target_experiment
from socsim.models.registry import load_model_file, register
from socsim.results.journal import Journal, compute_sidecar_checksum
from socsim.results.locks import acquire_write_lock
from socsim.results.provenance import get_software_versions
from socsim.scans.scan import Scan
from socsim.scans.worker import BatchRunner

SCAN_ARGUMENTS = "x=0:1:0.25 --replicates 2"


@pytest.fixture
def output_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("my scan é.csv")


def read_sidecar(path):
    return json.loads(Path(f"{path}.json").read_text())


def read_directory():
    return {path: path.read_bytes() for path in Path().iterdir()}


def assert_scan_refused(line, out, *more):
    before = read_directory()
    outcome = run_scan(line, *more, "-o", out)
    assert outcome.status == 2
    assert read_directory() == before
    return outcome.err


def create_unfinished_scan(path):
    """Simulate a crash after the last block. Return the file's bytes and the offset of that block."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "mark_complete", lambda self: None)
        run_scan(SCAN_ARGUMENTS, "--seed", 1, "-o", path)
    return path.read_bytes(), read_sidecar(path)["progress"]["before"]["bytes"]


def test_complete_scan_is_not_modified(output_path):
    run_scan(SCAN_ARGUMENTS, "-o", output_path)
    before = read_directory()
    assert "10 of them already there" in run_scan(SCAN_ARGUMENTS, "-o", output_path).err
    assert read_directory() == before
    assert sorted(map(str, before)) == [str(output_path), f"{output_path}.json"]
    assert read_sidecar(output_path)["complete"] is True


@given(st.floats(0, 1), st.sampled_from([b"", b"0.5,0.", b"\0\0\0"]))
def test_resume_after_a_partial_block_gives_the_same_bytes(fraction, trailing_bytes):
    with TemporaryDirectory() as directory:
        complete_output, start = create_unfinished_scan(path := Path(directory, "a.csv"))
        cut = start + round(fraction * (len(complete_output) - start))
        # A damaged block of full length cannot be told from an edit. The next test covers that case.
        assume(not cut < len(complete_output) <= cut + len(trailing_bytes))
        path.write_bytes(complete_output[:cut] + trailing_bytes)
        assert run_scan(SCAN_ARGUMENTS, "-o", path).status == 0
        assert path.read_bytes() == complete_output


@pytest.mark.parametrize("trailing_bytes", [b"0.5,0.", b"\0\0\0"])
def test_a_damaged_block_of_full_length_is_refused(output_path, trailing_bytes):
    complete_output, _ = create_unfinished_scan(output_path)
    output_path.write_bytes(complete_output[:-3] + trailing_bytes)
    assert "has been edited" in assert_scan_refused(SCAN_ARGUMENTS, output_path)


EDITS = {
    "a cell": lambda text: text[:-20] + text[-20:].replace(b"on", b"ok"),
    "the header": lambda text: text.replace(b"walk", b"step"),
    "a row more": lambda text: text + text.splitlines(keepends=True)[-1],
    "a row less": lambda text: b"".join((rows := text.splitlines(keepends=True))[:3] + rows[4:]),
    "line ends": lambda text: text.replace(b"\n", b"\r\n"),
    "emptied": lambda text: b"",
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("finished", [True, False])
def test_an_edited_file_is_refused(output_path, edit, finished):
    run_scan(SCAN_ARGUMENTS, "-o", output_path) if finished else create_unfinished_scan(output_path)
    output_path.write_bytes(EDITS[edit](output_path.read_bytes()))
    assert "has been edited" in assert_scan_refused(SCAN_ARGUMENTS, output_path)


def test_an_edited_sidecar_stops_a_resume_but_still_describes_a_scan(output_path):
    run_scan(SCAN_ARGUMENTS, "-o", output_path)
    sidecar_path = Path(f"{output_path}.json")
    sidecar_path.write_text(sidecar_path.read_text().replace("0:1:0.25", "0:0.4:0.1"))
    assert "has been edited" in assert_scan_refused("x=0:0.4:0.1 --replicates 2", output_path)
    assert run_socsim("scan", sidecar_path).rows[1]["x"] == "0.1"


def test_more_replicates_give_the_bytes_of_a_scan_that_had_them_from_the_start(output_path):
    run_scan(SCAN_ARGUMENTS, "--seed", 1, "-o", output_path)
    assert "10 of them already there" in run_scan("x=0:1:0.25 --replicates 5 -o", output_path).err
    assert output_path.read_text() == run_scan("x=0:1:0.25 --replicates 5 --seed 1").out


ORDERS = st.permutations(["0", "0.25", "0.5", "1"])


@settings(max_examples=20)
@given(st.lists(st.tuples(ORDERS, st.booleans()), min_size=2, max_size=3), st.data())
def test_extension_appends_each_new_run_once(steps, data):
    load_model_file(MODEL_FILE)
    values, z, replicates = set(), "0", 1
    with TemporaryDirectory() as directory:
        path, before = Path(directory, "a.csv"), ""
        for order, more in steps:
            values |= set(order[:2])
            z, replicates = data.draw(st.sampled_from([z, "1,0"])), replicates + more
            arguments = [f"x={','.join(v for v in order if v in values)}", f"z={z}", "y=0~1"]
            experiment = apply_options(load_target_experiment("relay", arguments), replicates=replicates, seed=1)
            stop, stops = Event(), data.draw(st.booleans())
            Scan(experiment, path).run(lambda _, stop=stop, stops=stops: stops and stop.set(), stop)
            assert path.read_text().startswith(before)
            before = path.read_text()
        assert Scan(experiment, path).run().complete
        expected = run_scan(" ".join(arguments), "--seed", 1, "--replicates", replicates).out
        assert sorted(path.read_text().splitlines()) == sorted(expected.splitlines())


def test_a_sobol_sample_can_grow_and_a_hypercube_cannot(output_path):
    run_scan("x=0:1 --sample sobol --samples 4 --replicates 2 --seed 1 -o", output_path)
    assert "8 of them" in run_scan("x=0:1 --sample sobol --samples 8 --replicates 2 -o", output_path).err
    expected = run_scan("x=0:1 --sample sobol --samples 8 --replicates 2 --seed 1").out
    assert sorted(output_path.read_text().splitlines()) == sorted(expected.splitlines())
    run_scan("x=0:1 --sample lhs --samples 4 --overwrite -o", output_path)
    assert "--samples 4, not 8" in assert_scan_refused("x=0:1 --sample lhs --samples 8", output_path)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        (f"{SCAN_ARGUMENTS} z=1", "it has z=0, and this has z=1"),
        (f"{SCAN_ARGUMENTS} y=0.5", "it has y unset, and this has y=0.5"),
        (f"{SCAN_ARGUMENTS} --seed 2", "it has --seed 1, and this has --seed 2"),
        (f"{SCAN_ARGUMENTS} --paired", "it has no --paired, and this has --paired"),
        (f"{SCAN_ARGUMENTS} --hysteresis x", "this has --hysteresis x"),
        (f"{SCAN_ARGUMENTS} parts=1,2", "other columns"),
        ("x=0:1:0.25", "--replicates 2, more than 1"),
        ("x=0:1:0.1 --replicates 2", "it has x=0:1:0.25, and this has x=0:1:0.1"),
        ("x=0~1 --replicates 2", "this has x=0~1"),
    ],
)
def test_resume_error_names_the_differing_setting(output_path, line, expected_message):
    run_scan(SCAN_ARGUMENTS, "--seed", 1, "-o", output_path)
    assert expected_message in assert_scan_refused(line, output_path)


def test_resume_refuses_another_model_or_a_missing_sidecar(output_path):
    run_socsim("scan", "platform", "steps=1", "-o", output_path)
    assert "its model is platform, not relay" in assert_scan_refused(SCAN_ARGUMENTS, output_path)
    Path(f"{output_path}.json").unlink()
    assert "no sidecar" in assert_scan_refused(SCAN_ARGUMENTS, output_path)
    assert run_scan(SCAN_ARGUMENTS, "--overwrite", "-o", output_path).status == 0
    assert len(read_rows(output_path)) == 10


def test_a_second_writer_is_refused_even_with_overwrite(output_path):
    create_unfinished_scan(output_path)
    with acquire_write_lock(output_path):
        assert "Another socsim is writing" in assert_scan_refused(SCAN_ARGUMENTS, output_path)
        assert "Another socsim is writing" in assert_scan_refused(SCAN_ARGUMENTS, output_path, "--overwrite")


def test_the_sidecar_repeats_the_scan(output_path):
    run_scan("x=0~1 z=1,2 y=@x label=é --replicates 2 -o", output_path)
    assert run_socsim("scan", f"{output_path}.json", "-o", "again.csv").status == 0
    assert Path("again.csv").read_bytes() == output_path.read_bytes()


def test_rows_of_an_edited_model_are_not_mixed_in(output_path):
    run_scan(SCAN_ARGUMENTS, "-o", output_path)
    Path("edited.py").write_text(MODEL_FILE.read_text().replace("- 0.5", "- 0.4"))
    outcome = run_socsim(
        "scan", "relay", "x=0:1:0.25", "--replicates", 3, "-o", output_path, "--model-file", "edited.py"
    )
    assert (outcome.status, "that relay uses has changed" in outcome.err) == (2, True)


def test_resume_after_an_upgrade_verifies_the_first_row(output_path, monkeypatch):
    run_scan(SCAN_ARGUMENTS, "-o", output_path)
    monkeypatch.setattr(
        "socsim.results.sidecar.get_software_versions", lambda: get_software_versions() | {"numpy": "99"}
    )
    assert run_scan("x=0:1:0.25 --replicates 3 -o", output_path).status == 0
    monkeypatch.setattr(
        "socsim.results.sidecar.get_software_versions", lambda: get_software_versions() | {"numpy": "100"}
    )
    monkeypatch.setattr("random.Random.random", lambda self: 0.25)
    assert "may give other numbers" in assert_scan_refused("x=0:1:0.25 --replicates 4", output_path)


def test_resume_after_an_upgrade_verifies_one_leg_of_a_loop(output_path, monkeypatch):
    run_scan(f"{SCAN_ARGUMENTS} --hysteresis x -o", output_path)
    monkeypatch.setattr(
        "socsim.results.sidecar.get_software_versions", lambda: get_software_versions() | {"numpy": "99"}
    )
    legs, batch = [], BatchRunner.execute_batch
    monkeypatch.setattr(
        BatchRunner,
        "execute_batch",
        lambda runner, tasks, *more: legs.extend(len(t.legs) for t in tasks) or batch(runner, tasks, *more),
    )
    assert "Checking its first row" in run_scan("x=0:1:0.25 --replicates 3 --hysteresis x -o", output_path).err
    assert (legs, len(read_rows(output_path))) == ([1, 10], 30)


def test_input_files_are_compared_by_content(output_path):
    Path("a.txt").write_text("one")
    run_scan("data=a.txt -o", output_path)
    assert read_sidecar(output_path)["files"]["data"]["sha256"].startswith("7692c3ad3540bb80")
    shutil.copy("a.txt", "b.txt")
    assert run_scan("data=b.txt --replicates 2 -o", output_path).status == 0
    assert [(row["data"], row["read"]) for row in read_rows(output_path)] == [("a.txt", "3")] * 2
    Path("b.txt").write_text("two")
    assert "b.txt has changed" in assert_scan_refused("data=b.txt --replicates 3", output_path)
    assert "b.txt has changed" in run_socsim("scan", f"{output_path}.json").err
    assert "the model reads that file" in assert_scan_refused("data=a.txt --overwrite", "a.txt")


def test_an_input_that_changes_midway_stops_the_scan(output_path):
    load_model_file(MODEL_FILE)
    Path("a.txt").write_text("one")
    planned = Scan(load_target_experiment("relay", ["data=a.txt", "x=0,1"]), output_path)
    with pytest.raises(SocsimError, match="changed while the scan ran"):
        planned.run(lambda _: Path("a.txt").write_text("three"))
    assert read_rows(output_path) == []


def test_failed_runs_are_reported_and_retried(output_path, monkeypatch):
    complete_output = run_scan(SCAN_ARGUMENTS, "--seed", 1)
    monkeypatch.setenv("RELAY_FAILS_AT", "0.25")
    for _ in range(2):
        outcome = run_scan(SCAN_ARGUMENTS, "--seed", 1, "-o", output_path)
        assert outcome.status == 1
        assert (
            f"relay x=0.25 --seed {complete_output.rows[1]['seed']} (replicate 1): ArithmeticError: the relay"
            in outcome.err
        )
        assert "2 runs failed" in outcome.err
        assert read_rows(output_path) == [row for row in complete_output.rows if row["x"] != "0.25"]
    assert (read_sidecar(output_path)["complete"], len(read_sidecar(output_path)["failures"])) == (False, 2)
    monkeypatch.delenv("RELAY_FAILS_AT")
    assert run_scan(SCAN_ARGUMENTS, "-o", output_path).status == 0
    assert sorted(output_path.read_text().splitlines()) == sorted(complete_output.out.splitlines())
    assert (read_sidecar(output_path)["complete"], "failures" in read_sidecar(output_path)) == (True, False)


def test_resume_reuses_runs_that_finished_out_of_order(output_path, monkeypatch):
    monkeypatch.setattr("socsim.scans.pools.get_usable_core_count", lambda: 2)
    started, stop = [], Event()

    def create_simulation(model, values, seed):
        started.append(values["z"])
        steps = 1 if stop.is_set() else 10**9 if values["z"] == 0 else 4
        return Relay(model, {**values, "steps": steps, "nap": 0.03}, seed)

    model = register(replace(RELAY, simulation=create_simulation))
    experiment = apply_settings(Experiment(model), {"z": "0,1,2"})
    progress = Scan(experiment, output_path).run(
        lambda _: len(read_sidecar(output_path)["progress"]["early"]) == 2 and stop.set(), stop
    )
    assert progress.done == 0
    assert Scan(experiment, output_path).run().complete
    assert sorted(started) == [0, 0, 1, 2]
    assert [(row["z"], row["read"], row["state"]) for row in read_rows(output_path)] == [(z, "", "off") for z in "012"]


INVALID_VALUES = st.sampled_from([None, -1, 1.5, 10**30, "x", [], [1], {}, {"a": 1}, True])


@given(st.data())
def test_a_damaged_sidecar_gives_a_message_or_the_right_rows(data):
    with TemporaryDirectory() as directory:
        complete_output, _ = create_unfinished_scan(path := Path(directory, "a.csv"))
        part = record = read_sidecar(path)
        while isinstance(part[key := data.draw(st.sampled_from(list(part)))], dict) and part[key]:
            if data.draw(st.booleans()):
                break
            part = part[key]
        part[key] = data.draw(INVALID_VALUES)
        Path(f"{path}.json").write_text(json.dumps(record))
        status = run_scan(SCAN_ARGUMENTS, "-o", path).status
        assert status == 2 or (status == 0 and record["seal"] == compute_sidecar_checksum(record))
        assert path.read_bytes() == complete_output

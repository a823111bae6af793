import os
import socket
import socketserver
import threading
from pathlib import Path

import dask.config
import pandas as pd
import psutil
import pytest
from cli import run_socsim
from dask_scans import LoopbackCluster, wait_until
from relay_scans import get_file_size, run_scan, spawn_scan

import socsim as api
from socsim.models import registry

FAULTY_MODELS = Path(__file__).parents[2] / "support" / "faulty_models.py"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler that abandons a batch after one worker death instead of four, so that fewer workers are needed."""
    with LoopbackCluster(tmp_path_factory.mktemp("dask"), DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0") as started:
        yield started


@pytest.fixture
def scan_faulty_model(monkeypatch):
    monkeypatch.setattr(registry, "_registered_models", dict(registry._registered_models))
    return lambda line, *extra_arguments: run_socsim(
        "scan", *line.split(), *extra_arguments, "--model-file", FAULTY_MODELS
    )


def test_memory_is_guarded_and_a_fatal_run_fails_alone(cluster, scan_faulty_model):
    workers = cluster.add_workers(2, "--nthreads", "2", "--memory-limit", "2GB")
    try:
        large_runs = scan_faulty_model("counter x=1:4:1 size=1.2e9 --scheduler", cluster.address)
        assert [row["y"] for row in large_runs.rows] == ["1"] * 4, large_runs.err
        refused = scan_faulty_model("counter size=2.1e9 --scheduler", cluster.address)
        assert (refused.status, refused.out, "has 2.0 GB" in refused.err) == (2, "", True)

        # So x = 3 is deep in a large batch
        outcome = scan_faulty_model("crashing x=-600:600:1 --scheduler", cluster.address)
        assert [int(row["y"]) for row in outcome.rows] == [x for x in range(-600, 601) if x != 3]
        assert (outcome.status, "x=3 " in outcome.err, "(exit status 7)" in outcome.err) == (1, True, True)
        assert sorted(worker.poll() is None for worker in workers) == [False, True]
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def test_cluster_end_to_end(cluster, tmp_path, monkeypatch):
    """One test, since starting Dask is slow and each part leaves the cluster changed."""
    monkeypatch.chdir(tmp_path)
    first, _ = cluster.add_workers(2)

    line = ["scan", "platform", "mu=0.6,0.7", "steps=50", "--replicates", 3, "--seed", 1]
    assert run_socsim(*line, "--scheduler", cluster.address).out == run_socsim(*line).out != ""
    line += ["--every", 20]
    assert run_socsim(*line, "--scheduler", cluster.address).out == run_socsim(*line).out != ""
    line = ["threshold", "platform", "mu=0:1", "steps=50", "--of", "reward > 0.6", "--runs", 70, "--seed", 1]
    line += ["tail=5", "--stop-when", "silent < 0.05"]
    assert run_socsim(*line, "--scheduler", cluster.address).out == run_socsim(*line).out != ""
    assert "on 2 workers" in run_scan("x=0,1 --dry-run --scheduler", cluster.file).out

    # A worker loads a file from disk, and gets a data frame with the job.
    (tmp_path / "edges.csv").write_text("a,b\nb,c\nc,d\n")
    values = {"graph": "edges.csv", "nodes": pd.DataFrame({"id": [*"abcd"], "side": [*"LLRR"]}), "seed": 1}
    assert api.scan("network-theory", scheduler=cluster.address, **values)["t11"] == pytest.approx(2 / 3)

    # Each case of a fit gets its own network.
    values["nodes"].to_csv("nodes.csv", index=False)
    (tmp_path / "other.csv").write_text("a,c\nb,d\n")
    data = {"graph": ["edges.csv", "other.csv"], "step": [2, 2], "column": ["t11"] * 2, "value": [0, 0], "sd": [1, 1]}
    runs = api.fit("spiral", nodes="nodes.csv", xi="0:1", to=data, runs=100, scheduler=cluster.address).source
    assert (runs["case1_t11_at_2"], runs["case2_t11_at_2"]) == (pytest.approx(2 / 3), pytest.approx(0))

    # Each run gets its own combination of files.
    tables = [values["nodes"], pd.DataFrame({"id": [*"abcd"], "side": [*"LRLR"]})]
    runs = api.scan("network-theory", scheduler=cluster.address, **values | {"nodes": tables})
    assert runs["t11"] == pytest.approx([2 / 3, 0])

    # A custom model and a relative path, in a subprocess, while a worker is killed.
    (tmp_path / "input.txt").write_text("four")
    line, path = "x=0:1:0.01 data=input.txt nap=0.01 --replicates 2 --seed 1", tmp_path / "a.csv"
    with spawn_scan(line, "--scheduler", cluster.file, "-o", path) as process:
        wait_until(lambda: get_file_size(path) > 300 or process.poll() is not None)
        assert psutil.CONN_LISTEN not in {link.status for link in psutil.Process(process.pid).net_connections()}
        first.kill()
        assert process.wait(60) == 0, process.stderr.read()
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    assert path.read_text() == run_scan(line).out
    monkeypatch.undo()

    info = tmp_path / "other" / "socsim_explorer-0.0.1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: socsim-explorer\nVersion: 0.0.1\n")
    [other] = cluster.add_workers(1, PYTHONPATH=os.pathsep.join([str(info.parent), os.getenv("PYTHONPATH", "")]))
    outcome = run_scan("--scheduler", cluster.address, "-o", tmp_path / "b.csv")
    assert (outcome.status, "has socsim 0.0.1+" in outcome.err) == (1, True)
    assert not (tmp_path / "b.csv").exists()
    other.kill()
    other.wait()

    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "2s")
    with spawn_scan("x=0:1:0.001 nap=0.02 --scheduler", cluster.address, "-o", tmp_path / "c.csv") as process:
        wait_until(lambda: get_file_size(tmp_path / "c.csv") > 300 or process.poll() is not None)
        cluster.scheduler.kill()
        _, stderr = process.communicate(timeout=90)
    assert (process.returncode, "was lost" in stderr, "Traceback" in stderr) == (1, True, False), stderr


def test_unpicklable_model_is_refused(cluster, scan_faulty_model):
    outcome = scan_faulty_model("unpicklable --scheduler", cluster.address)
    assert (outcome.status, "cannot be sent" in outcome.err, "_thread.lock" in outcome.err) == (2, True, True)


@pytest.mark.parametrize(
    ("address", "settings", "expected_message"),
    [
        ("tls://127.0.0.1:{}", {}, "demands TLS. Set distributed.comm.tls.ca-file"),
        ("tcp://127.0.0.1:{}", {"require-encryption": True}, "configuration demands TLS"),
        ("127.0.0.1:{}", {"require-encryption": True}, "configuration demands TLS"),
        ("tls://127.0.0.1:{}", {"tls.ca-file": "absent.pem", "tls.client.cert": "absent.pem"}, "the certificates"),
        ("tpc://127.0.0.1:{}", {}, "unknown address scheme"),
    ],
)
def test_address_that_conflicts_with_tls_settings_is_refused(address, settings, expected_message):
    settings = {f"distributed.comm.{key}": value for key, value in settings.items()}
    with socket.socket() as reserved, dask.config.set(settings):
        reserved.bind(("127.0.0.1", 0))
        outcome = run_scan("--scheduler", address.format(reserved.getsockname()[1]))
    assert (outcome.status, expected_message in outcome.err) == (2, True), outcome.err


def test_closed_connection_error_suggests_tls():
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        outcome = run_scan("--scheduler", f"tcp://127.0.0.1:{server.server_address[1]}")
        server.shutdown()
    assert (outcome.status, "If it demands TLS" in outcome.err) == (1, True), outcome.err


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_an_unreachable_scheduler_is_named(tmp_path, listening):
    with socket.socket() as reserved, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        reserved.bind(("127.0.0.1", 0))
        if listening:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        outcome = run_scan("--scheduler", address, "-o", tmp_path / "a.csv")
    assert (outcome.status, f"Cannot reach a Dask scheduler at {address}" in outcome.err) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "expected_message"), [(None, "Cannot read the scheduler file"), ("[]", "not a Dask scheduler")]
)
def test_a_bad_scheduler_file_is_named(tmp_path, text, expected_message):
    if text:
        (tmp_path / "s.json").write_text(text)
    outcome = run_scan("--scheduler", tmp_path / "s.json")
    assert (outcome.status, expected_message in outcome.err) == (2, True)

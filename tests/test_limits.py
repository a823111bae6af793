"""Input beyond each limit in docs/limits.md is refused, in one process with memory and CPU time limits."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on memory")

LIMITED_SCRIPT = """
import json, resource, shlex, sys
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from cli import run_socsim
outcomes = {line: run_socsim(*shlex.split(line), "-o", "out.csv") for line in sys.argv[1:]}
print(json.dumps({line: [outcome.status, outcome.err] for line, outcome in outcomes.items()}))
"""
EXPECTED_MESSAGES = {
    "run platform agents=2e9": "1,000,000,000",
    "run platform platforms=1001": "1,000",
    "run platform steps=1e13": "1,000,000,000,000",
    "run platform agents=1e9": "GB of memory",
    "scan spiral agents=100,1e7": "GB of memory",
    "run network agents=1e8": "500,000,000",
    "run network agents=2e5 topology=scale-free": "2,000,000",
    "run network agents=1000 degree=900 topology=small-world": "200 agents",
    "run network agents=2e5 --save-network n.gexf": "2,000,000",
    "equilibria platform platforms=101": "100",
    "bifurcations platform-theory mu=0:1:1e-4 beta=0:10:1e-3": "1,000,000",
    "scan platform mu=0:1:1e-10": "1,000,000,000",
    "scan platform mu=0:0.5:1e-9,1": "1,000,000",
    "scan platform mu=0:1:1e-8 --replicates 100000": "1,000,000,000,000",
    "scan platform mu=0:1:1e-8 --hysteresis mu": "10,000",
    "scan platform mu=0:1 --sample lhs --samples 5000000": "4,000,000",
    "scan platform mu=0:1 --sample sobol --samples 2000000000": "1,000,000,000",
    "scan platform --points points.csv": "1,000,000 cells",
    "threshold platform mu=0:1 --of settled --runs 2000000": "1,000,000",
    "threshold platform mu=0:1 alpha=0:1:1e-8 --of settled": "1,000,000",
    "scan platform --workers 5000": "4,096",
    "run huge.toml": "64 MB",
    "run huge.json": "64 MB",
    "summary huge.csv": "1,500 MB",
    "summary bomb.csv.gz": "250 times",
    "summary line.csv": "500,000",
    "run network graph=huge.csv nodes=nodes.csv": "2,000 MB",
    "run network graph=lines.csv nodes=nodes.csv": "50,000,000",
    "run network graph=nodes.csv nodes=wide.csv": "500",
    "run network graph=huge.gml": "300 MB",
    "run network graph=many.gml": "2,000,000",
    "run network graph=many.net": "2,000,000",
    "run network graph=many.mtx nodes=nodes.csv": "has 2 nodes",
    "run network graph=bomb.bz2 nodes=nodes.csv": "250 times",
    "run network graph=bomb.xz nodes=nodes.csv": "250 times",
    "run network graph=entities.graphml": "entities",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    for suffix in ("toml", "json", "csv", "gml"):
        with (directory / f"huge.{suffix}").open("wb") as sparse:
            sparse.truncate(10**10)
    contents = {
        "bomb.csv.gz": gzip.compress(b"0,0\n" * 10**6) * 2500,
        "bomb.bz2": bz2.compress(b"0" * 10**6) * 10**4,
        "bomb.xz": lzma.compress(b"0" * 10**6) * 10**4,
        "many.net": b"*Vertices 1000000000\n",
        "many.mtx": b"%%MatrixMarket matrix coordinate pattern general\n1000000000 1000000000 1\n1 2\n",
        "line.csv": b"step," * 10**6,
        "lines.csv": b"\n" * (5 * 10**7 + 1),
        "points.csv": b"mu,alpha\n" + b"0,0\n" * 500_001,
        "nodes.csv": b"a,x\nb,y\n",
        "wide.csv": b"a" + b",x" * 500 + b"\n",
        "many.gml": b"graph [" + b"node[]" * (2 * 10**6 + 1),
        "entities.graphml": b'<!DOCTYPE graphml [<!ENTITY a "aaaa">]><graphml>&a;</graphml>',
    }
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    input_paths = set(directory.iterdir())
    # Each thread reserves address space, so that the cap would otherwise depend on the number of cores.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
    environment = os.environ | threads | {"PYTHONPATH": str(Path(__file__).parent / "support")}
    printed = subprocess.check_output(
        [sys.executable, "-c", LIMITED_SCRIPT, *EXPECTED_MESSAGES], cwd=directory, env=environment
    )
    yield json.loads(printed), set(directory.iterdir()) - input_paths
    for path in input_paths:
        path.unlink()


def test_oversized_input_reports_the_limit_and_writes_nothing(outcomes):
    results, written = outcomes
    assert {
        line: result for line, result in results.items() if result[0] != 2 or EXPECTED_MESSAGES[line] not in result[1]
    } == {}
    assert not written

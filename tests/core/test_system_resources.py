"""Resource limits, with the control groups of each kind of system simulated in a temporary directory."""

import os
import platform
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from cli import run_socsim

from socsim import system_resources

GB, NO_LIMIT = 10**9, 9223372036854771712
JOB = "slurm/uid_7/job_9"
V1 = [("/", "memory", "cgroup", "rw,memory"), ("/", "cpu,cpuacct", "cgroup", "rw,cpu,cpuacct")]
V2 = [("/", "unified", "cgroup2", "rw,nsdelegate")]


def build_quota_files(directory, microseconds):
    return {f"{directory}/cpu.cfs_quota_us": microseconds, f"{directory}/cpu.cfs_period_us": 100_000}


# Each has /proc/self/cgroup, the mounts, the limit files, and the expected gigabytes and cores.
SYSTEMS = {
    "no control groups": ("", [], {}, 64, 16),
    "version 1 without limits": (
        "4:memory:/\n2:cpu,cpuacct:/",
        V1,
        {"memory/memory.limit_in_bytes": NO_LIMIT, **build_quota_files("cpu,cpuacct", -1)},
        64,
        16,
    ),
    "SLURM on version 1": (
        f"4:memory:/{JOB}/step_0/task_0\n2:cpu,cpuacct:/{JOB}/step_0\n1:name=systemd:/system.slice/slurmd.service",
        V1,
        {
            f"memory/{JOB}/memory.limit_in_bytes": 4 * GB,
            f"memory/{JOB}/step_0/memory.limit_in_bytes": 6 * GB,
            f"memory/{JOB}/step_0/task_0/memory.limit_in_bytes": NO_LIMIT,
            f"memory/{JOB}/step_1/memory.limit_in_bytes": GB,
            **build_quota_files(f"cpu,cpuacct/{JOB}", 250_000),
            **build_quota_files(f"cpu,cpuacct/{JOB}/step_0", -1),
        },
        4,
        3,
    ),
    "SLURM on version 2": (
        "0::/job_9/step_0/user/task_0",
        V2,
        {
            "unified/job_9/memory.max": 8 * GB,
            "unified/job_9/step_0/user/memory.max": 5 * GB,
            "unified/job_9/step_0/user/task_0/memory.max": "max",
            "unified/job_9/cpu.max": "400000 100000",
            "unified/job_9/step_0/cpu.max": "max 100000",
        },
        5,
        4,
    ),
    "hybrid": (
        "5:cpuset:/other\n4:memory:/a\n0::/b",
        [*V1, *V2, ("/", "cpuset", "cgroup", "rw,cpuset")],
        {
            "memory/a/memory.limit_in_bytes": 2 * GB,
            "memory/b/memory.limit_in_bytes": GB,
            "unified/b/cpu.max": "50000 100000",
        },
        2,
        1,
    ),
    "a container's own mounts": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
        [("/docker/abc", *mount[1:]) for mount in V1],
        {"memory/memory.limit_in_bytes": 3 * GB, **build_quota_files("cpu,cpuacct", 200_000)},
        3,
        2,
    ),
    "a limit above the container": (
        "4:memory:/pod/abc",
        [("/pod/abc", *V1[0][1:])],
        {
            "memory/memory.limit_in_bytes": NO_LIMIT,
            "memory/memory.stat": f"rss 5\nhierarchical_memory_limit {7 * GB}\nhierarchical_memsw_limit {9 * GB}",
        },
        7,
        16,
    ),
    "a namespace": ("0::/", V2, {"unified/memory.max": GB, "unified/cpu.max": "6400000 100000"}, 1, 16),
    "another container's mount": (
        "4:memory:/docker/abc",
        [("/docker/ab", *V1[0][1:])],
        {"memory/memory.limit_in_bytes": GB},
        64,
        16,
    ),
    "colons in a name": ("0::/pod.slice:cri:abc", V2, {"unified/pod.slice:cri:abc/memory.max": 2 * GB}, 2, 16),
}


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    def create_cgroups(groups, mounts, files):
        mount_root = tmp_path / "control groups"
        escaped = str(mount_root).replace(" ", r"\040")
        lines = [b"20 1 8:1 / /media/caf\xe9 rw - ext4  rw\n"]  # not UTF-8, and with no source
        for root, directory, kind, options in mounts:
            lines.append(f"30 20 0:9 {root} {escaped}/{directory} rw shared:4 - {kind} cgroup {options}\n".encode())
        (tmp_path / "mountinfo").write_bytes(b"".join(lines))
        (tmp_path / "cgroup").write_text(f"{groups}\n")
        for name, content in files.items():
            (mount_root / name).parent.mkdir(parents=True, exist_ok=True)
            (mount_root / name).write_text(f"{content}\n")

    monkeypatch.setattr(system_resources, "_PROC_SELF", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB, available=64 * GB))
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    system_resources.get_usable_memory.cache_clear()
    yield create_cgroups
    system_resources.get_usable_memory.cache_clear()


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_tightest_limit_is_found(create_cgroups, system):
    *layout, gigabytes, cores = SYSTEMS[system]
    create_cgroups(*layout)
    assert (system_resources.get_usable_memory(), system_resources.get_usable_core_count()) == (gigabytes * GB, cores)


def test_a_run_too_large_for_its_job_is_refused(create_cgroups):
    create_cgroups(*SYSTEMS["SLURM on version 1"][:3])
    outcome = run_socsim("run", "platform", "agents=5e8")
    assert (outcome.status, "there are 4.0 GB" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("variables", "expected_bytes", "expected_cores"),
    [
        ({"CPUS_ON_NODE": "4", "MEM_PER_NODE": "2000"}, 2000 * 2**20, 4),
        ({"CPUS_ON_NODE": "6", "CPUS_PER_TASK": "3", "MEM_PER_CPU": "500"}, 3000 * 2**20, 3),
        ({"CPUS_ON_NODE": "128", "MEM_PER_NODE": "0"}, 64 * GB, 16),
        ({"CPUS_PER_TASK": "", "MEM_PER_NODE": "unknown"}, 64 * GB, 16),
    ],
)
def test_a_slurm_allocation_applies_without_control_groups(
    create_cgroups, monkeypatch, variables, expected_bytes, expected_cores
):
    create_cgroups("", [], {})
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (system_resources.get_usable_memory(), system_resources.get_usable_core_count()) == (
        expected_bytes,
        expected_cores,
    )


@pytest.mark.parametrize(
    ("extensions", "environment", "expected_runtime"),
    [(["X86_V3"], {}, "32"), (["AVX", "AVX2"], {}, "32"), (["AVX"], {"POLARS_PREFER_PKG": "32"}, "compat")],
)
def test_polars_uses_its_slow_runtime_only_without_avx2(monkeypatch, extensions, environment, expected_runtime):
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": extensions}})
    system_resources.configure_polars()
    assert os.environ["POLARS_PREFER_PKG"] == expected_runtime


def test_polars_is_configured_before_a_request_imports_it():
    code = "import sys, socsim; socsim.run; print('socsim.results' in sys.modules, 'polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]

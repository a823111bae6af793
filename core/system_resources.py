"""The cores and memory that this process may use, within a container's or a batch job's limits.

The control groups' files are those of the Linux kernel's guides "Control Groups version 1" and "Control Group v2".
"""

import math
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil

_PROC_SELF = Path("/proc/self")


def get_usable_core_count() -> int:
    """Return the number of cores allowed by the CPU affinity, the control groups and SLURM."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for directory in _iter_cgroup_directories("cpu"):
        for file_names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(ValueError):  # absent, or "max" for no limit
                quota, period = (
                    int(token) for name in file_names for token in _read_text_or_empty(directory / name).split()
                )
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(*limits, get_slurm_core_count() or limits[0])


def get_slurm_core_count() -> int:
    """Return the number of cores that SLURM allocated to this task, or 0 outside a job.

    SLURM enforces an allocation only if the site turns that on, but it always sets these variables.
    """
    counts = map(_read_slurm_variable, ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))
    return min(filter(None, counts), default=0)


def _get_slurm_memory() -> int:
    """Return the bytes that SLURM allocated to the job on this node, or 0 for no limit."""
    core_count = _read_slurm_variable("SLURM_CPUS_ON_NODE") or get_slurm_core_count() or 1
    mebibytes = _read_slurm_variable("SLURM_MEM_PER_NODE") or _read_slurm_variable("SLURM_MEM_PER_CPU") * core_count
    return mebibytes * 2**20


def _read_slurm_variable(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0


@cache
def get_usable_memory() -> int:
    """Return the bytes allowed by the physical memory, the control groups, SLURM and `RLIMIT_AS`."""
    limits = [psutil.virtual_memory().total, _get_slurm_memory()]
    for directory in _iter_cgroup_directories("memory"):
        tokens = (
            _read_text_or_empty(directory / "memory.max").split()
            + _read_text_or_empty(directory / "memory.limit_in_bytes").split()
        )
        # Version 1 also reports the limits of ancestor groups that a container's mount hides.
        tokens += re.findall(
            r"^hierarchical_memory_limit (\d+)", _read_text_or_empty(directory / "memory.stat"), re.MULTILINE
        )
        limits += [int(token) for token in tokens if token.isdecimal()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def configure_polars() -> None:
    """Select polars' runtime and thread count. This takes effect only before polars is imported.

    On x86-64 two runtimes are installed. The fast one crashes without AVX2, so polars defaults to the slow one.
    """
    if platform.machine().lower() in ("x86_64", "amd64"):
        if not _has_avx2():  # overrides a value that a batch job inherited from a newer processor
            os.environ["POLARS_PREFER_PKG"] = "compat"
        else:
            os.environ.setdefault("POLARS_PREFER_PKG", "64" if find_spec("_polars_runtime_64") else "32")
    if get_slurm_core_count():
        os.environ.setdefault("POLARS_MAX_THREADS", str(get_usable_core_count()))


def _has_avx2() -> bool:
    import numpy as np

    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    supported = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return not supported.isdisjoint({"AVX2", "X86_V3"})  # NumPy 2.4 replaced the first name with the second


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's control groups, of either version, and of their ancestors.

    SLURM sets the limit on the job or its step, and places the process in a task group below them.
    """
    groups = {}
    for controllers, group in re.findall(
        r"^\d+:([^:]*):(.*)", _read_text_or_empty(_PROC_SELF / "cgroup"), re.MULTILINE
    ):
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _read_text_or_empty(_PROC_SELF / "mountinfo").split("\n")[:-1]:
        fields = line.split(" ")
        root = _unescape_mount_path(fields[3])
        mount = _unescape_mount_path(fields[4])
        file_system_type = fields[-3]
        options = fields[-1].split(",")
        # A container mounts only the subtree at `root`.
        if (
            file_system_type in groups
            and (file_system_type == "cgroup2" or controller in options)
            and groups[file_system_type].is_relative_to(root)
        ):
            relative_path = groups[file_system_type].relative_to(root)
            yield from (mount / directory for directory in (relative_path, *relative_path.parents))


def _unescape_mount_path(field: str) -> Path:
    return Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field))


def _read_text_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""

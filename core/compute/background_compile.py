"""Compiling kernels in a second process while this one compiles others, since numba compiles on one core.

This module does not import numba, so a front end can register a task at no cost.
"""

import atexit
import multiprocessing
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..system_resources import get_usable_core_count

_pending_tasks: dict[str, str] = {}  # the trigger package of each
_is_enabled = True


def compile_in_background(task: str, trigger_package: str) -> None:
    """Arrange for a second process to compile kernels into the cache, if the cache turns out to be cold.

    Parameters
    ----------
    task : str
        A key of `precompile.BACKGROUND_TASKS`, followed by `=MODEL` if the task takes a model's name. Its kernels
        should be the last that this process needs. Nothing waits for them: this process compiles any that are not
        ready.
    trigger_package : str
        The task starts at the first cache miss of a function in this package, if there is a second core.
    """
    _pending_tasks[task] = trigger_package


def disable_background_tasks() -> None:
    """Start no background task in this process, because it is a precompiler or one of several workers."""
    global _is_enabled
    _is_enabled = False


def start_triggered_tasks(function: Callable[..., Any]) -> None:
    """Start one process for the tasks that a cache miss of the built-in `function` triggers."""
    names = function.__module__, function.__name__  # the C wrapper of a theory's equations is named after their module
    tasks = [task for task, package in _pending_tasks.copy().items() if any(name.startswith(package) for name in names)]
    for task in tasks:
        del _pending_tasks[task]
    is_pool_worker = multiprocessing.parent_process() is not None  # its siblings use the other cores
    if tasks and _is_enabled and not is_pool_worker and get_usable_core_count() > 1:
        with suppress(OSError):
            start_precompiler(*tasks)


def start_precompiler(*tasks: str) -> "subprocess.Popen[bytes]":
    """Start a process that runs `tasks`. It exits when its stdin is closed, so it never outlives this one."""
    command, devnull = [sys.executable, "-P", "-m", "socsim.models.precompile", *tasks], subprocess.DEVNULL
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=devnull, stderr=devnull)
    atexit.register(_stop_process, process)
    return process


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    with process:
        process.kill()  # a cache file that it was writing fails its checksum, and is written again

"""Ahead-of-time compilation of the built-in models: `python -m socsim.models.precompile`."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from ..compute.background_compile import disable_background_tasks
from ..modelling import initialisation
from ..modelling.accumulator import NULL_ACCUMULATOR
from ..modelling.model import Model
from ..modelling.parameters import Real, Value
from ..system_resources import get_usable_core_count
from ..theory.diagram import compute_bifurcation_diagram
from ..theory.equilibria import find_equilibria
from ..theory.field import NoTheoryError
from ..theory.kernels.arclength import extend_path
from ..theory.kernels.newton import solve_newton
from ..theory.kernels.system import System, fill_jacobians
from ..theory.portrait import build_portrait
from .platform.simulation import PlatformSimulation
from .registry import get_built_in_models
from .theories import build_prediction, build_theory

CompileTask = Callable[[Model, dict[str, Value]], None]
_SMALL_VALUES: dict[str, Value] = {"agents": 60, "steps": 8, "rewire_steps": 8}


def compile_models(last: str = "") -> None:
    """Fill the kernel cache by running and analysing each model at a small size. The model named `last` is last."""
    for task, name in _list_tasks(last):
        _run_task(task, name)


def compile_on_all_cores() -> None:
    """Run `compile_models` in a process pool, since a process compiles only one function at a time."""
    with ProcessPoolExecutor(min(get_usable_core_count(), 4)) as pool:
        list(pool.map(_run_task, *zip(*_list_tasks(""), strict=True)))


def _list_tasks(last: str) -> list[tuple[CompileTask, str]]:
    names = sorted(get_built_in_models(), key=lambda name: name == last)
    return [
        (task, name)
        for task in (_compile_simulation, _compile_theory, _compile_batch, _compile_aligned_variant)
        for name in names
    ]


def _run_task(task: CompileTask, name: str) -> None:
    model = get_built_in_models()[name]
    with suppress(NoTheoryError):
        task(model, {name: value for name, value in _SMALL_VALUES.items() if name in model.parameters_by_name})


def _compile_batch(model: Model, overrides: dict[str, Value]) -> None:
    if model.batching:
        model.batching.run(model, model.resolve(overrides), np.zeros(1, np.int64))


def _compile_aligned_variant(model: Model, overrides: dict[str, Value]) -> None:
    if model.name == "platform":  # the paper's aligned variant uses separate kernels
        for task in (_compile_simulation, _compile_batch):
            task(model, overrides | {"learning": "counterfactual"})


def _compile_simulation(model: Model, overrides: dict[str, Value]) -> None:
    initialisation.start_simulation(model, overrides).finish()
    simulation = initialisation.start_simulation(model, overrides)
    simulation.record(simulation.length)
    simulation.advance(1)
    simulation.agents()
    if model.theory:
        prediction = build_prediction(simulation)
        prediction.compute_trajectory(8, 2)
        prediction.compute_equilibrium()


def _compile_theory(model: Model, overrides: dict[str, Value]) -> None:
    theory = build_theory(model, overrides)
    find_equilibria(theory)
    if theory.limit:  # charts draw it beside a finite population
        find_equilibria(theory.limit)
    for parameter in theory.continuous_parameters[:1]:
        if isinstance(parameter, Real):
            compute_bifurcation_diagram(theory, parameter.name, *(parameter.usual or (parameter.low, parameter.high)))
    build_portrait(theory, 1)


def list_solver_signatures() -> list[tuple[Any, tuple[Any, ...]]]:
    """Return the kernels of every search and diagram, each with its argument types, in the order of first use."""
    vector, matrix = np.empty(2), np.empty((2, 2))
    system = System(0, 0, vector, matrix, vector, 0, False, 0)
    calls = [
        (solve_newton, (system, vector, vector, 0.0, matrix)),
        (fill_jacobians, (system, matrix, np.empty((2, 2, 2)), matrix)),
        (extend_path, (system, matrix, False, 0.0, matrix, 0, vector, matrix)),
    ]
    return [(solver, tuple(map(numba.typeof, arguments))) for solver, arguments in calls]


def _compile_solvers() -> None:
    for solver, signature in list_solver_signatures():
        solver.compile(signature)


def _compile_learning() -> None:
    initialisation.start_simulation(get_built_in_models()["spiral"], _SMALL_VALUES | {"rewire_steps": 0}).finish()


def _compile_platform_convergence() -> None:
    simulation = initialisation.start_simulation(get_built_in_models()["platform"], {})
    assert isinstance(simulation, PlatformSimulation)
    simulation.backend.has_settled(NULL_ACCUMULATOR, 0)


def _compile_platform_limit() -> None:
    limit = build_theory(get_built_in_models()["platform"], {"agents": np.inf})
    compute_bifurcation_diagram(limit, "mu", 0, 0.01, stable_only=True)
    find_equilibria(limit)


def _compile_models_when_idle(last: str) -> None:
    if os.name == "posix":
        os.nice(19)
    compile_models(last)


# In the order in which a command needs them.
BACKGROUND_TASKS: dict[str, Callable[..., None]] = {
    "learning": _compile_learning,
    "platform-convergence": _compile_platform_convergence,
    "solvers": _compile_solvers,
    "platform-limit": _compile_platform_limit,
    "all": _compile_models_when_idle,
}


def _exit_with_parent() -> None:
    os.read(0, 1)  # the parent keeps stdin open
    os._exit(0)


def _run_background_tasks(tasks: list[str]) -> None:
    """Run `tasks`, as `compile_in_background` takes them, until they end or the parent process does."""
    disable_background_tasks()
    gc.set_threshold(100_000)  # as on the command line
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    arguments = {name: rest for name, *rest in (task.split("=", 1) for task in tasks)}
    for name, run_task in BACKGROUND_TASKS.items():
        if name in arguments:
            run_task(*arguments[name])


if __name__ == "__main__":
    if sys.argv[1:]:
        _run_background_tasks(sys.argv[1:])
    else:
        compile_on_all_cores()

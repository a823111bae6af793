import pytest

from socsim.compute import background_compile
from socsim.models import precompile
from socsim.models.platform.kernels.convergence import has_settled
from socsim.theory.kernels.newton import solve_newton


def test_precompiled_solvers_have_the_signatures_that_theories_use():
    precompile._run_task(precompile._compile_theory, "network")
    signatures = precompile.list_solver_signatures()
    assert [solver for solver, signature in signatures if signature not in solver.signatures] == []


def test_the_precompiled_convergence_test_has_the_signature_that_scans_use(monkeypatch):
    signatures = []
    monkeypatch.setattr(
        "socsim.models.platform.kernels.convergence.has_settled",
        lambda *arguments: signatures.append(tuple(map(has_settled.typeof_pyval, arguments))),
    )
    precompile._compile_platform_convergence()
    precompile._run_task(precompile._compile_simulation, "platform")
    assert signatures[0] == signatures[1]


@pytest.mark.parametrize(("core_count", "expected"), [(1, []), (2, [("solvers", "all=spiral")])])
def test_background_tasks_start_once_at_a_cache_miss_in_their_package(monkeypatch, core_count, expected):
    started = []
    monkeypatch.setattr(background_compile, "_pending_tasks", {})
    monkeypatch.setattr(background_compile, "get_usable_core_count", lambda: core_count)
    monkeypatch.setattr(background_compile, "start_precompiler", lambda *tasks: started.append(tasks))
    background_compile.compile_in_background("solvers", "socsim.theory.kernels")
    background_compile.compile_in_background("learning", "socsim.models.spiral")
    background_compile.compile_in_background("all=spiral", "socsim")
    for _ in range(2):
        background_compile.start_triggered_tasks(solve_newton.py_func)
    assert started == expected


def test_the_precompiler_exits_with_its_parent(monkeypatch, tmp_path):
    monkeypatch.setenv("SOCSIM_CACHE", str(tmp_path))  # an empty cache keeps the process running for a minute
    process = background_compile.start_precompiler("all=platform")
    process.stdin.close()
    assert process.wait(30) == 0

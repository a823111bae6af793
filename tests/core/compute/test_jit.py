import importlib
import os
import subprocess
import sys
import types
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.extending import is_jitted

from socsim.compute import cache, jit
from socsim.compute.fingerprint import Fingerprint
from socsim.compute.jit import compile_user_function
from socsim.errors import InputError

SOURCES = {
    "settings": "FACTOR = {factor}\n",
    "callee": "from socsim.compute.jit import inline_jit\n@inline_jit\ndef offset():\n    return {offset}\n",
    "caller": (
        "from socsim.compute.jit import kernel\nfrom callee import offset\nfrom settings import FACTOR\n"
        "@kernel\ndef add(x):\n    return FACTOR * x + offset()\n"
    ),
}
SCALAR_SIGNATURE = numba.float64(numba.float64)


@pytest.fixture
def module_loader(tmp_path, monkeypatch, caplog):
    """Write modules and import the last, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(cache, "_get_cache_directory", lambda: tmp_path / "cache")
    monkeypatch.setattr(cache.log, "handlers", [caplog.handler])
    caplog.set_level("INFO", cache.log.name)

    def write_and_import(**sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        caplog.clear()
        return importlib.import_module(name)

    return write_and_import


@pytest.fixture
def kernel_runner(module_loader, caplog):
    """A function that returns a kernel's result, and whether compilation was logged."""

    def call_kernel(offset, factor=1):
        caller = module_loader(**{name: text.format(offset=offset, factor=factor) for name, text in SOURCES.items()})
        return caller.add(1), "Compiling" in caplog.text

    return call_kernel


def test_a_kernel_compiles_once_and_again_when_a_callee_or_a_constant_in_another_file_changes(kernel_runner, caplog):
    assert [kernel_runner(1), kernel_runner(1), kernel_runner(5), kernel_runner(5, factor=3)] == [
        (2, True),
        (2, False),
        (6, True),
        (8, True),
    ]
    assert "once" in caplog.text


def test_the_order_of_a_named_tuple_is_part_of_the_key(module_loader):
    source = "from collections import namedtuple\nPair = namedtuple('Pair', '{}')\n"
    first = "from socsim.compute.jit import kernel\nimport pair\n@kernel\ndef first(p):\n    return p.a\n"
    for fields in ("a b", "b a"):
        module = module_loader(pair=source.format(fields), caller=first)
        assert module.first(module.pair.Pair(a=1, b=2)) == 1


@pytest.mark.parametrize("damage", [lambda stored: stored[:-9], lambda stored: stored[:999] + b"?" * 9 + stored[1008:]])
def test_corrupt_cache_file_is_rewritten(kernel_runner, tmp_path, damage):
    kernel_runner(1)
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [kernel_runner(1), kernel_runner(1)] == [(2, True), (2, False)]


def test_unwritable_cache_recompiles_and_names_the_environment_variable(kernel_runner, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file where the directory should be")
    assert [kernel_runner(1), kernel_runner(1)] == [(2, True), (2, True)]
    assert "variable SOCSIM_CACHE" in caplog.text
    assert "once" not in caplog.text


def test_every_built_in_kernel_can_be_cached():
    core = Path(cache.__file__).parents[1]
    paths = [path for path in core.rglob("*.py") if "compute.jit import" in path.read_text()]
    modules = [importlib.import_module(".".join(("socsim", *p.relative_to(core).with_suffix("").parts))) for p in paths]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    assert len(kernels) > 50
    assert [(kernel, opaque) for kernel in kernels if (opaque := Fingerprint(kernel).opaque)] == []


@pytest.mark.parametrize(
    "source",
    [
        "def f(): return {}",
        "K = {}\ndef f(): return K",
        "K = {}\ndef f(): return [K for _ in range(2)]",
        "K = (0, (np.float32({}), 'a'))\ndef f(): return K",
        "K = np.zeros(9999)\nK[5000] = {}\ndef f(): return K",
        "module.K = {}\ndef f(): return module.K",
        "module.K = {}\ndef f(): return getattr(module, 'K')",
        "def f(k={}): return k",
        "f = (lambda k: lambda: k)({})",
        "K = {}\nmodule.g = njit(lambda: K + f())\ndef f(): return module.g()",
        "g = njit(fastmath={} > 1)(lambda: 0)\ndef f(): return g()",
    ],
)
def test_a_fingerprint_changes_with_whatever_numba_freezes_and_with_nothing_else(source):
    def compute_digest(text):
        exec(text, names := {"np": np, "njit": numba.njit, "module": types.ModuleType("own")})
        return Fingerprint(names["f"]).digest

    assert (
        compute_digest(source.format(1))
        == compute_digest("UNUSED = 1\n" + source.format(1))
        != compute_digest(source.format(2))
    )


def test_user_function_tracks_globals_and_helpers(module_loader):
    helper = "import numba\nfrom settings import K\n@numba.njit(cache=True)\ndef target():\n    return K\n"
    own = "import helper\nOFFSET = 0.0\ndef reward(x):\n    return x + helper.target() + OFFSET\n"
    assert module_loader(settings="K = 1.0", helper=helper).target() == 1  # which fills numba's own cache
    module = module_loader(settings="K = 2.0", helper=helper, own=own)
    compiled = compile_user_function(module.reward, SCALAR_SIGNATURE, "")
    assert compiled(0) == 2
    assert compile_user_function(module.reward, SCALAR_SIGNATURE, "") is compiled
    module.OFFSET, module.helper.K = 10.0, 3.0  # as in a notebook
    assert compile_user_function(module.reward, SCALAR_SIGNATURE, "")(0) == 13


@pytest.fixture
def user_function_runner(module_loader, monkeypatch, caplog):
    """A function that returns `reward(0)` of the last source, as in a new process, and whether it was compiled."""

    def call_reward(**sources):
        monkeypatch.setattr(jit, "_user_functions", {})
        header = "import numba\nimport numpy as np\n"
        module = module_loader(**{name: header + source for name, source in sources.items()})
        monkeypatch.delitem(sys.modules, module.__name__)  # a model file cannot be imported
        return compile_user_function(module.reward, SCALAR_SIGNATURE, "")(0), "Compiling" in caplog.text

    return call_reward


@pytest.mark.parametrize(
    ("helper", "own"),
    [
        ("", "def reward(x): return {}"),
        ("@numba.njit\ndef get(): return {}", "def reward(x): return helper.get()"),
        ("K = np.array([0, {}])", "def reward(x): return helper.K[1]"),
        ("K = {}", "read = numba.njit(lambda module: module.K)\ndef reward(x): return read(helper)"),
    ],
)
def test_user_function_is_loaded_from_disk_until_it_changes(user_function_runner, helper, own):
    results = [
        user_function_runner(helper=helper.format(value), own=f"import helper\n{own.format(value)}")
        for value in (1, 1, 2, 1)
    ]
    assert results == [(1, True), (1, False), (2, True), (1, False)]


def test_explicit_signature_of_a_helper_is_part_of_the_key(user_function_runner):
    source = "@numba.njit('{}()')\ndef get(): return 1.5\ndef reward(x): return get()"
    assert [user_function_runner(own=source.format(name))[0] for name in ("float64", "int64")] == [1.5, 1]


@pytest.mark.parametrize(
    "helper",
    [
        "def __getattr__(name):\n    if name != 'K': raise AttributeError(name)\n    return np.ones(1)",
        "K = np.ones(200_000)",  # numba freezes the address of so large an array
    ],
)
def test_user_function_that_cannot_be_stored_is_compiled_again(user_function_runner, helper):
    own = "import helper\ndef reward(x): return helper.K[0]"
    assert [user_function_runner(helper=helper, own=own) for _ in range(2)] == [(1, True), (1, True)]


def test_edited_overload_is_compiled_again(user_function_runner):
    registry = numba.core.typing.templates.builtin_registry
    source = (
        "def get(): pass\n@numba.extending.overload(get)\ndef select(): return lambda: {}\ndef reward(x): return get()"
    )
    try:
        assert [user_function_runner(own=source.format(value))[0] for value in (1, 2)] == [1, 2]
    finally:  # numba cannot unregister an overload, and it would disable the cache in later tests
        for template in registry.functions:
            if getattr(getattr(template, "_overload_func", None), "__module__", "") == "own":
                template._overload_func.__module__ = "numba"


def test_least_recently_used_user_function_is_evicted(user_function_runner, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "MAX_USER_FILE_COUNT", 2)
    compilations = [user_function_runner(own=f"def reward(x): return {value}")[1] for value in (1, 2, 1, 3, 1, 2)]
    assert compilations == [True, True, False, True, False, True]
    assert len(list((tmp_path / "cache" / "user").iterdir())) == 2


def test_versions_that_two_processes_cached_can_be_loaded_together(tmp_path):
    program = (
        "import sys, numba\nfrom socsim.compute.jit import compile_user_function\n"
        "for value in sys.argv[1:]:\n"
        "    exec(f'def reward(x): return {value}')\n"
        "    print(compile_user_function(reward, numba.int64(numba.int64), '')(0), end='')\n"
    )
    environment = {**os.environ, "SOCSIM_CACHE": str(tmp_path)}
    outputs = [
        subprocess.check_output([sys.executable, "-c", program, *values], env=environment, text=True)
        for values in ("1", "2", "12")
    ]
    assert outputs == ["1", "2", "12"]


def test_uncompilable_function_raises_input_error():
    with pytest.raises(InputError, match=r"cannot compile <lambda>\. It takes x\."):
        compile_user_function(lambda x, y: x, SCALAR_SIGNATURE, "It takes x.")

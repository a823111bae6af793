"""Results of a user's model are not extended after the model's code has changed."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path
from threading import Event

import cloudpickle
import numpy as np
import pytest
from cli import run_socsim as run_command

import socsim
from socsim.models.custom_reward import CustomReward, PinnedReward
from socsim.models.registry import get_built_in_models
from socsim.models.user_code import compute_code_hashes, find_changed_modules
from socsim.requests import prepare_run

HELPER = """
COST = 0.0
SETTINGS = {"cost": 0.0}
CACHE = {}

def get_cost():
    return 0.0

class Prices:
    def get_cost(self):
        return 0.0

def get_unused():
    return "unused"
"""
MODEL = """
import socsim
{imports}

class Costly(socsim.Simulation):
    def evolve(self, steps):
        pass

    def observe(self):
        {statement}
        return [self.values["weight"] * {expression}]

parameters = (socsim.Real("weight", 0, "Weight of the cost"), socsim.Whole("steps", 100, "Steps"))
MODEL = socsim.Model(
    "costly", "", parameters=parameters, columns=(socsim.Column("cost", "The cost"),), simulation=Costly
)
"""
USAGES = {  # the import at the top of the file, a statement in the method, and the expression for the cost
    "function": ("from cost_helper import get_cost", "", "get_cost()"),
    "constant": ("from cost_helper import COST", "", "COST"),
    "dictionary": ("from cost_helper import SETTINGS", "", "SETTINGS['cost']"),
    "attribute": ("import cost_helper", "", "cost_helper.COST"),
    "method": ("from cost_helper import Prices", "", "Prices().get_cost()"),
    "computed name": ("import cost_helper", "name = 'cost'", "getattr(cost_helper, 'get_' + name)()"),
}
SCAN = ("scan", "costly", "weight=0,1", "--model-file", "model.py", "-o", "a.csv")  # the first row has no cost


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("cost_helper.py").write_text(HELPER)
    yield
    sys.modules.pop("cost_helper", None)


def write_model(imports, statement, expression):
    Path("model.py").write_text(MODEL.format(imports=imports, statement=statement, expression=expression))


def edit_helper(old="0.0", new="5.0"):
    Path("cost_helper.py").write_text(HELPER.replace(old, new))


def execute_cell(source, namespace):
    """Run code as a notebook does: in `__main__`, with no file."""
    namespace["__name__"] = "__main__"
    exec(source, namespace)
    return namespace


@pytest.mark.parametrize("usage", USAGES)
def test_a_scan_is_not_extended_after_its_helper_has_changed(usage):
    write_model(*USAGES[usage])
    assert run_command(*SCAN).status == 0
    rows = Path("a.csv").read_bytes()
    edit_helper()
    outcome = run_command(*SCAN, "--replicates", 2)
    assert (outcome.status, "uses has changed" in outcome.err, Path("a.csv").read_bytes()) == (2, True, rows)


def test_a_helper_that_is_imported_inside_a_method_counts():
    write_model("", "from cost_helper import get_cost", "get_cost()")
    run_command(*SCAN)
    edit_helper()
    del sys.modules["cost_helper"]  # as in a new process
    assert "changed in the module cost_helper" in run_command(*SCAN, "--replicates", 2).err


@pytest.mark.parametrize(
    ("old", "new"), [('"unused"', '"edited"'), ("def get_cost():", "# A comment\ndef get_cost():")]
)
def test_an_edit_that_the_model_does_not_reach_is_accepted(old, new):
    write_model(*USAGES["function"])
    run_command(*SCAN)
    edit_helper(old, new)
    assert "2 of them already there" in run_command(*SCAN, "--replicates", 2).err


def test_a_series_is_not_resumed_after_its_helper_has_changed(monkeypatch):
    monkeypatch.setattr(socsim.Simulation, "chunk_steps", 1)
    write_model(*USAGES["function"])
    socsim.load_model_file("model.py")
    (stop := Event()).set()
    assert not prepare_run("costly", {}, output=Path("a.csv")).write(stop)
    edit_helper()
    socsim.load_model_file("model.py")
    with pytest.raises(socsim.InputError, match="changed in the module cost_helper"):
        socsim.run("costly", output="a.csv")


def test_a_study_is_not_extended_after_a_notebook_constant_has_changed():
    notebook = execute_cell(MODEL.format(imports="COST = 1.0", statement="", expression="COST"), {})
    request = {"weight": "0:1", "of": "cost > 0.5", "output": "a.csv"}
    socsim.threshold(notebook["MODEL"], runs=100, **request)
    execute_cell("COST = 2.0", notebook)
    with pytest.raises(socsim.InputError, match="uses has changed"):
        socsim.threshold(notebook["MODEL"], runs=200, **request)


def test_caches_and_counters_that_runs_change_do_not_prevent_an_extension():
    statement = "global CALLS; CALLS += 1"
    source = MODEL.format(imports="CACHE, CALLS = {}, 0", statement=statement, expression="CACHE.setdefault(CALLS, 1)")
    model = execute_cell(source, {})["MODEL"]
    socsim.scan(model, output="a.csv")
    assert len(socsim.scan(model, replicates=2, output="a.csv")) == 2


@pytest.mark.parametrize(
    "declaration",
    [
        "def reward(approval): return approval - COST\nMODEL = socsim.variant('platform', 'mine', reward=reward)",
        "def rewire(people, links, v, rng): return COST\nMODEL = socsim.with_rules('network', 'mine', rewire=rewire)",
    ],
    ids=["variant", "rules"],
)
def test_a_constant_that_changes_after_the_declaration_counts(declaration):
    notebook = execute_cell(f"import socsim\nCOST = 0.0\n{declaration}", {})
    before = compute_code_hashes(notebook["MODEL"])
    execute_cell("COST = 5.0", notebook)
    assert find_changed_modules(before, compute_code_hashes(notebook["MODEL"])) == ["__main__"]


def test_a_worker_with_another_version_of_the_helper_refuses_the_model():
    from socsim.scans.cluster import _pickle_runner
    from socsim.scans.worker import BatchRunner

    write_model(*USAGES["function"])
    [model] = socsim.load_model_file("model.py")
    pickled_runner = _pickle_runner(BatchRunner(model, ()))
    assert cloudpickle.loads(pickled_runner).model.name == "costly"
    edit_helper()
    del sys.modules["cost_helper"]
    with pytest.raises(socsim.SocsimError, match="another version of the module cost_helper"):
        cloudpickle.loads(pickled_runner)


VARIANTS = """
import socsim
COST = 0.0
PLATFORM = socsim.variant("platform", "costly-platform", reward=lambda approval, mu: approval * mu - COST)
SPIRAL = socsim.variant("spiral", "costly-spiral", reward=lambda agreed, xi: agreed - xi - COST)
SIMULATIONS = [
    socsim.start(PLATFORM, agents=20, mu_spread=0.2, seed=1),
    socsim.start(SPIRAL, agents=20, degree=4, rewire_steps=0, seed=1),
]
"""


def test_a_simulation_with_compiled_addresses_continues_in_another_process():
    simulations = [*execute_cell(VARIANTS, {})["SIMULATIONS"], socsim.start("platform-theory", agents=50)]
    simulations[-1].advance(1)
    script = "import pickle, sys; print([each.record(3).tolist() for each in pickle.load(sys.stdin.buffer)])"
    output = subprocess.check_output([sys.executable, "-c", script], input=cloudpickle.dumps(simulations))
    assert output.decode().strip() == str([each.record(3).tolist() for each in simulations])


def test_a_fork_of_a_variant_keeps_its_reward_after_a_constant_changes():
    notebook = execute_cell(VARIANTS, {})
    execute_cell("COST = 5.0", notebook)
    for simulation in notebook["SIMULATIONS"]:
        fork = copy.deepcopy(simulation)
        for each in (simulation, fork):
            each.change({"beta": 3})
        np.testing.assert_array_equal(fork.record(3), simulation.record(3))


def test_installed_libraries_are_not_user_code():
    source = MODEL.format(imports="import numpy as np", statement="", expression="np.ma.sum(np.e)")
    assert set(compute_code_hashes(execute_cell(source, {})["MODEL"])) == {"<declaration>", "__main__"}


def test_built_in_models_reach_no_user_code():
    assert [compute_code_hashes(model) for model in get_built_in_models().values()] == [{}] * len(get_built_in_models())


def test_pinned_reward_finds_its_address_once_and_does_not_pickle_it(monkeypatch):
    addresses = iter([1, 2])
    monkeypatch.setattr(CustomReward, "_compile", lambda *arguments: next(addresses))
    reward = PinnedReward(abs, (), ())
    assert [reward.get_address(), reward.get_address()] == [1, 1]
    assert pickle.loads(pickle.dumps(reward)).get_address() == 2

"""Loading a model's input files."""

import hashlib
import json
import pickle
from pathlib import Path

import pytest

import socsim
from socsim.errors import InputError
from socsim.modelling.initialisation import validate_values
from socsim.modelling.loading import InputReference, load_references, load_values
from socsim.models.network.model import THEORY
from socsim.models.network.start import get_input_network
from socsim.requests import prepare_scan

EDGES = b"a,b\nb,c\nc,d\n"
FILES = {"graph": "edges.csv", "nodes": "nodes.csv"}


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_bytes(EDGES)
    Path("nodes.csv").write_text("id,side,fame\na,L,1\nb,L,2\nc,R,3\nd,R,4\n")


def test_resolve_reads_no_file():
    assert THEORY.resolve({"graph": "absent.csv"})["graph"] == "absent.csv"


def test_values_that_were_not_loaded_cannot_run():
    with pytest.raises(RuntimeError, match="before it has been loaded"):
        validate_values(THEORY, THEORY.resolve(FILES))


def test_a_scan_opens_each_file_once(monkeypatch):
    opened, open_path = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opened.append(path.name) or open_path(path, *a, **k))
    socsim.scan(THEORY, directed="false,true", output="result.csv", **FILES)
    assert [opened.count(name) for name in FILES.values()] == [1, 1]


def test_the_sidecar_has_the_hash_of_the_bytes_that_were_parsed():
    scan = prepare_scan(THEORY, FILES, output="result.csv")
    Path("edges.csv").write_text("a,b\n")
    assert scan.compute_result()["degree"] == 1.5
    sidecar = json.loads(Path("result.csv.json").read_text())
    assert sidecar["files"]["graph"]["sha256"] == hashlib.sha256(EDGES).hexdigest()


def test_an_unchanged_file_is_parsed_once_under_any_spelling():
    assert get_input_network(load_values(THEORY, FILES)) is get_input_network(
        load_values(THEORY, FILES | {"nodes": "./nodes.csv"})
    )


def test_a_changed_file_is_parsed_again():
    load_values(THEORY, FILES)
    Path("edges.csv").write_text("a,b\n")
    assert len(get_input_network(load_values(THEORY, FILES)).edges) == 1


def test_another_node_table_replaces_the_loaded_network():
    Path("other.csv").write_text("a,x\nb,y\nc,y\nd,y\n")
    values = load_values(THEORY, FILES) | {"nodes": "other.csv"}
    assert get_input_network(load_values(THEORY, values)).labels == ("x", "y")


def test_loaded_values_survive_pickling():
    assert len(get_input_network(pickle.loads(pickle.dumps(load_values(THEORY, FILES)))).edges) == 3


def test_a_running_model_can_use_a_column_that_was_not_named_at_its_start():
    simulation = socsim.start("spiral", group="side", seed=1, **FILES)
    Path("nodes.csv").unlink()
    simulation.change({"committed_by": "fame", "committed2": 1})
    assert simulation.agents()["committed"].tolist() == [0, 0, 0, 1]


def test_another_process_refuses_a_file_with_other_contents():
    loaded = load_values(THEORY, FILES)
    references = [InputReference.create(name, loaded[name], loaded[name].sha256) for name in FILES]
    Path("edges.csv").write_text("a,b\n")
    with pytest.raises(InputError, match="other contents"):
        load_references(THEORY, references)


def test_a_result_is_summarised_without_its_input_files():
    Path("people.csv").write_text("opinion\n1\n0\n-1\n")
    values = {"population": "people.csv", "agents": 30, "steps": 9, "tail": 2, "mu": [0.2, 0.4]}
    socsim.scan("platform", stop_when="reward > 0", output="result.csv", **values)
    Path("people.csv").unlink()
    assert socsim.summarise("result.csv")["runs"].tolist() == [1, 1]

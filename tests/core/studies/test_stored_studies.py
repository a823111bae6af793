"""Studies that release 0.3.0 stored, made with the models of known_models.py."""

import shutil
from pathlib import Path

import known_models
import pytest
from cli import run_socsim

import socsim

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format2"


def load_runs(name):
    socsim.load_model_file(known_models.__file__)
    return socsim.load(FIXTURES / name)


def test_a_stored_fit_keeps_its_answer():
    row = socsim.summarise(load_runs("normal-fit.csv")).row(0)
    assert [row["median"], row["low"], row["high"]] == pytest.approx([0.944951531, -0.0873757747, 2.16850476])
    assert row["verdict"] == "pinned"


def test_a_stored_threshold_keeps_its_answer_and_its_method():
    runs = load_runs("logistic-threshold.csv")
    row = socsim.summarise(runs).row(0)
    assert [row["threshold"], row["threshold_low"], row["threshold_high"]] == [0.372304833, 0.351494, 0.404477]
    assert "isotonic regression" in socsim.methods(runs)


def test_a_stored_fit_that_lost_modes_has_too_few_runs():
    """0.3.0 gave x from 2.91 to 3.66. The posterior's central 95% is -3.82 to 3.64."""
    row = socsim.summarise(load_runs("himmelblau-fit.csv.gz")).row(0)
    assert row["verdict"] == "too few runs"
    assert row["low"] < -3.82 and row["high"] > 3.64


def test_the_methods_of_a_stored_fit_name_its_own_sampler():
    text = socsim.methods(load_runs("normal-fit.csv"))
    assert "Cappé" in text and "tempered" not in text


def test_a_stored_sensitivity_study_gets_the_standard_total_index():
    row = socsim.summarise(load_runs("spread-sensitivity.csv")).row(1)
    assert row["total_low"] < 0.2 < row["total_high"] and row["total_low"] > 0.1
    assert row["total_mean"] == 0


@pytest.fixture
def stored_fit_path(tmp_path):
    socsim.load_model_file(known_models.__file__)
    for source in FIXTURES.glob("normal-fit.csv*"):
        shutil.copy(source, tmp_path)
    return tmp_path / "normal-fit.csv"


def test_extending_a_stored_fit_is_refused_because_of_the_sampler(stored_fit_path):
    outcome = run_socsim("fit", stored_fit_path, "--runs", 9000, "-o", stored_fit_path)
    assert outcome.status == 2
    assert "new sampler" in outcome.err.partition("cannot be extended")[2]
    assert stored_fit_path.read_bytes() == (FIXTURES / "normal-fit.csv").read_bytes()


def test_repeating_a_stored_fit_reports_that_its_runs_differ(stored_fit_path):
    outcome = run_socsim("fit", f"{stored_fit_path}.json", "--runs", 100)
    assert (outcome.status, "new sampler, so its runs differ" in outcome.err) == (0, True)


def test_repeating_a_current_fit_reports_no_new_sampler(stored_fit_path, tmp_path):
    run_socsim("fit", f"{stored_fit_path}.json", "--runs", 100, "-o", tmp_path / "new.csv")
    outcome = run_socsim("fit", tmp_path / "new.csv.json")
    assert (outcome.status, "sampler" in outcome.err) == (0, False)

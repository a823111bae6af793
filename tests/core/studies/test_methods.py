import re
from pathlib import Path
from statistics import geometric_mean

import pytest
from known_models import DECAY, NORMAL

import socsim

SMALL_PLATFORM = {"agents": 20, "steps": 5, "seed": 1}


def test_a_fit_states_the_quantiles_that_its_interval_used():
    answer = socsim.fit(NORMAL, x="-5:5", noise=0.4, to={"value": (1, 0.3)}, runs=400, seed=1)
    text = socsim.methods(answer)
    size, tail = map(float, re.search(r"size was (\d+).* weighted ([\d.]+)%", text).groups())
    assert tail == pytest.approx(2.5 - 75 / size, abs=0.02)
    assert "tempered sequential Monte Carlo" in text and "multiplied" not in text


def test_fit_states_the_scaling_of_its_design_weights():
    answer = socsim.fit(NORMAL, x="-5:5", noise=0.4, to={"value": (1, 0.3)}, runs=506, seed=1)
    assert "geometric mean of 1" in socsim.methods(answer)
    assert geometric_mean(answer.source["design_weight"][256:]) == pytest.approx(1)


def test_a_fit_with_too_few_runs_states_its_inflated_errors():
    text = socsim.methods(socsim.fit(NORMAL, x="-5:5", to={"value": (1, 0.01)}, runs=100, seed=1))
    assert '"too few runs"' in text and "errors were multiplied" in text


def test_lifetimes_name_their_interval():
    text = socsim.methods(socsim.scan(DECAY, stop_when="alive == 0", replicates=20, seed=1))
    assert [text.count(name) for name in ("Kaplan", "Clopper", "Peto", "Korn")] == [2, 2, 2, 0]


def test_paired_effects_name_their_intervals():
    text = socsim.methods(socsim.scan("platform", mu=[0.2, 0.8], paired=True, replicates=6, **SMALL_PLATFORM))
    assert "Student's 95% intervals for paired data" in text and "Bonett and Price" in text


def test_clustered_shares_name_their_effective_sample_size():
    runs = socsim.scan("platform", mu="0:1", beta=[4, 8], sample="sobol", samples=8, replicates=2, **SMALL_PLATFORM)
    text = socsim.methods(runs, by="beta")
    assert "pooled the runs over mu" in text
    assert "Bell and McCaffrey" in text and "Korn and Graubard" in text


def test_independent_runs_mention_neither_clusters_nor_pairs():
    text = socsim.methods(socsim.scan("platform", replicates=6, **SMALL_PLATFORM))
    assert "Wilson" in text and "cluster" not in text and "paired" not in text


@pytest.mark.parametrize("model", ["platform", "network"])
def test_the_journal_version_is_cited_as_in_the_citation_file(model):
    [doi] = set(re.findall(r"doi:([\w./]+\d)", socsim.methods(socsim.run(model, agents=50, until=1))))
    assert f"doi: {doi}" in (Path(__file__).parents[3] / "CITATION.cff").read_text()


def test_parameters_that_cannot_affect_the_runs_are_not_stated():
    text = socsim.methods(socsim.scan("platform", **SMALL_PLATFORM))
    assert "beta = 8" in text and "steps_per_row" not in text and "track" not in text

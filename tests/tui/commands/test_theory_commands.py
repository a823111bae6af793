import csv
import io

import pytest
from cli import run_socsim

from socsim.plotting.selection import list_charts
from socsim.results.loading import open_result


def run_and_read_rows(*arguments):
    result = run_socsim(*arguments)
    assert result.status == 0, result.err
    return result.rows


def test_equilibria_list_state_first_and_basins_sum_to_one():
    rows = run_and_read_rows("equilibria", "platform-theory", "mu=0.7")
    assert list(rows[0])[:3] == ["dq_plus", "dq_minus", "stable"]
    assert [row["stable"] for row in rows].count("true") == 6
    assert sum(float(row["basin"] or 0) for row in rows) == pytest.approx(1)


def test_agent_model_resolves_to_its_theory():
    assert run_and_read_rows("equilibria", "spiral", "beta=25") == run_and_read_rows(
        "equilibria", "spiral-theory", "beta=25"
    )


def test_incomplete_search_is_reported_in_stderr_and_rows():
    result = run_socsim("equilibria", "platform", "beta=inf")
    assert "no full search" in result.err
    assert {row["complete"] for row in result.rows} == {"false"}


def test_a_diagram_repeats_from_its_sidecar_and_is_not_overwritten(tmp_path):
    path = tmp_path / "two words.csv"
    arguments = ("bifurcations", "network-theory", "s11=0.5:0.9", "s22=@s11", "c=0.9", "-o", str(path))
    assert run_socsim(*arguments).status == 0
    rows = list(csv.DictReader(io.StringIO(text := path.read_text())))
    assert list(rows[0])[:5] == ["s11", "t11", "t22", "kind", "stable"]
    assert {row["kind"] for row in rows} == {"", "fold", "pitchfork"}
    assert run_socsim("bifurcations", f"{path}.json").out == text
    assert run_socsim(*arguments).status == 2
    assert path.read_text() == text


def test_two_ranges_give_a_map():
    rows = run_and_read_rows("bifurcations", "platform-theory", "mu=0.6:0.7:0.1", "beta=1:8:7")
    assert [(row["mu"], row["beta"], row["attractors"]) for row in rows][2:] == [
        ("0.6", "8", "segregated"),
        ("0.7", "8", "segregated + mega"),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("equilibria expression-theory beta=25", ("Phase portrait", "sink", "0.529998", "%")),
        ("equilibria platform agents=inf", ("Fixed points", "mega", "2×0.98 1×0 2×-0.98", "90 of 421")),
        ("equilibria platform", ("N = ∞", "Fixed points", "90 of 421")),
        ("bifurcations platform agents=inf mu=0.5:1", ("0.754315", "mega 0.595 to 0.872")),
        ("bifurcations platform-theory mu=0.5:1 --y top_share", ("top share", "0.640482", "and 3 more", "0.874099")),
        ("bifurcations platform-theory mu=0.5:1", ("segregated 0.5 to 0.791;", "mega 0.64 to 0.873;", "0.873 to 1.")),
        ("bifurcations platform-theory mu=0:0.5", ("nowhere",)),
        ("bifurcations platform-theory mu=0.6:0.9:0.1 beta=4:8:4", ("Attractors", "segregated + mega")),
    ],
)
def test_a_terminal_gets_a_picture_and_a_table(arguments, expected, monkeypatch):
    monkeypatch.setattr("socsim.tui.commands.theory_output.is_terminal_output", lambda output: True)
    out = run_socsim(*arguments.split()).out
    assert [text for text in expected if text not in out] == []


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("equilibria platform-theory mu=0:1", "several values"),
        ("equilibria platform mu_spread=0.1", "mu_spread"),
        ("bifurcations platform-theory", "mu=0:1"),
        ("bifurcations platform-theory beta=7,5", "decimal point"),
        ("bifurcations platform-theory alpha=0:1", "does not move"),
        ("bifurcations platform-theory mu=0:0.1 --y rewad", "reward"),
        ("bifurcations platform-theory mu=0:1 beta=0:9 --y reward", "one range"),
        ("bifurcations platform tail=10:20", "tail is not a parameter of platform-theory"),
        ("bifurcations platform-theory mu=0:1 beta=0:9 n_plus=0:1", "not 3"),
        ("bifurcations platform-theory mu=0:1:1e-6 beta=0:9:1e-3", "at most"),
    ],
)
def test_bad_input_writes_no_files(arguments, expected_message, tmp_path):
    result = run_socsim(*arguments.split(), "-o", str(tmp_path / "out.csv"))
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert expected_message in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        "equilibria platform-theory",
        "equilibria platform-theory learning=experienced",
        "equilibria spiral-theory",
        "bifurcations expression-theory beta=1:2",
        "bifurcations expression-theory beta=1:2:1 xi=0.1:0.2:0.1",
    ],
)
def test_zero_alpha_reports_that_every_state_is_an_equilibrium(arguments):
    result = run_socsim(*arguments.split(), "alpha=0")
    assert result.err.count("every state is at rest") == 1
    assert {row["complete"] for row in result.rows} == {"false"}


def test_even_a_coarse_map_is_plotted_as_one(tmp_path):
    path = str(tmp_path / "map.csv")
    assert run_socsim("bifurcations", "platform-theory", "mu=0.6:0.7:0.1", "beta=1:8:7", "-o", path).status == 0
    assert "echo chambers + mega-platform" in run_socsim("plot", path).out


def test_a_stored_map_and_its_boundaries_are_drawn_as_such(tmp_path):
    arguments = ("bifurcations", "platform-theory", "mu=0.6:0.7", "beta=6:10:4")
    assert not run_socsim(*arguments, "-o", str(tmp_path / "map.csv")).status
    assert not run_socsim(*arguments, "--boundaries", "-o", str(tmp_path / "curves.csv")).status
    cells, edge = list_charts(open_result(tmp_path / "map.csv"))[0].layers
    ((fold,),) = (chart.layers for chart in list_charts(open_result(tmp_path / "curves.csv")))
    assert (len(cells.classes), fold.label) == (2, "fold")
    assert edge.x[:-1] == pytest.approx(fold.x, abs=1e-6)


def test_a_number_in_the_schedule_can_have_the_range():
    rows = run_and_read_rows(
        "bifurcations", "platform-theory", "mu=1", "schedule=at 0 appeal platform=2 by=@lift", "lift=0:0.2"
    )
    assert float(rows[-1]["dq_plus"]) == pytest.approx(0.2)

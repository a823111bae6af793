import shlex
from pathlib import Path

import pandas as pd
import pytest
from cli import run_socsim as command

import socsim

PLATFORM = "platform agents=50 steps=30 tail=1"
SPIRAL = "spiral rewire_steps=5 steps=9 tail=1"
DESIGNS = {
    "draws and ties": (f"{PLATFORM} mu=0.2,0.7 beta=2~9 mu_plus=@n_plus alpha=@mu", "reward"),
    "a sample": (f"{PLATFORM} mu=0:1 platforms=2:6 --sample lhs --samples 3", "reward"),
    "words": (f"{PLATFORM} silence=true,false start=mega,segregated", "reward"),
    "a schedule": (f"{PLATFORM} 'schedule=at @when promote by=@lift; from 5 to 20 mu=0.1' lift=0~1 when=3,9", "reward"),
    "a loop": (f"{PLATFORM} beta=4,8 mu=0.2,0.7,0.9 mu_plus=0.7 alpha=@mu --hysteresis mu", "reward"),
    "a loop with a schedule": (f"{PLATFORM} mu=0.2,0.9 'schedule=at 30 beta=3 mu_plus=0.1' --hysteresis mu", "reward"),
    "a loop that rewires": (f"{SPIRAL} agents=60 degree=6 c=0.2,0.9 s11=0.6~0.9 --hysteresis c", "q1"),
    "an own network": (f"{SPIRAL} graph=edges.csv nodes=nodes.csv xi=0.1,0.3", "q1"),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("a,b\nb,c\nc,d\nd,e\nc,e\na,e\n")
    Path("nodes.csv").write_text("a,y\nb,y\nc,y\nd,=x\ne,=x\n")


def scan_to_frame(line):
    assert command("scan", *shlex.split(line), "--replicates", 2, "--seed", 3, "-o", "s.csv").status == 0
    return pd.read_csv("s.csv")


@pytest.mark.parametrize("sidecar", [True, False])
@pytest.mark.parametrize("design", DESIGNS)
def test_every_row_replays(design, sidecar):
    line, column = DESIGNS[design]
    rows = scan_to_frame(line)
    if not sidecar:
        Path("s.csv.json").unlink()
    result = socsim.load("s.csv")
    replayed = [socsim.replay(result, row, every=1000)[column][-1] for row in range(len(rows))]
    assert replayed == pytest.approx(list(rows[column]), rel=1e-8)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_seed_alone_finds_its_run_and_the_series_repeats(design):
    line, column = DESIGNS[design]
    for seed, row in scan_to_frame(line).groupby("seed").last().head(3).iterrows():
        assert command("run", "s.csv", "--seed", seed, "-o", "run.csv", "--overwrite").status == 0
        assert pd.read_csv("run.csv")[column].iloc[-1] == row[column]
    assert command("run", "run.csv").out == Path("run.csv").read_text()


def test_paired_runs_are_selected_by_value():
    row = scan_to_frame(f"{PLATFORM} mu=0.1,0.5 beta=2~9 --paired").iloc[1]
    refused = command("run", "s.csv", "--seed", row.seed)
    assert (refused.status, "mu=VALUE: 0.1, 0.5" in refused.err) == (2, True)
    assert float(command("run", "s.csv", "mu=0.5", "--seed", row.seed).rows[-1]["reward"]) == row.reward


def test_replay_overrides_only_the_named_parameters():
    row = scan_to_frame(f"{PLATFORM} mu=0.1,0.5 alpha=@mu").iloc[0]
    longer = command("run", "s.csv", "steps=40", "--seed", row.seed).rows
    assert (len(longer), float(longer[30]["reward"])) == (41, row.reward)
    assert "No row of s.csv has this seed" in command("run", "s.csv", "--seed", 5).err


def test_replay_refuses_sorted_loops_and_rounded_seeds():
    rows = scan_to_frame(DESIGNS["a loop"][0])
    rows.sort_values("mu").to_csv("s.csv", index=False)
    with pytest.raises(socsim.InputError, match="sorted"):
        socsim.replay("s.csv", 3)
    rows.assign(seed=[f"{seed:.5E}" for seed in rows.seed]).to_csv("s.csv", index=False)
    with pytest.raises(socsim.InputError, match="lost its seeds"):
        socsim.replay("s.csv", 3)


def test_rows_and_sidecar_record_the_group_labels():
    rows = scan_to_frame(DESIGNS["an own network"][0])
    assert (set(rows.group1), set(rows.group2)) == ({"'=x"}, {"y"})
    assert '"group1": "=x"' in Path("s.csv.json").read_text()


def test_loop_replay_refuses_overrides():
    seed = scan_to_frame(DESIGNS["a loop"][0]).seed[0]
    for value in ("mu=0.2", "steps=40"):
        assert "as a whole" in command("run", "s.csv", value, "--seed", seed).err


def test_a_row_is_not_replayed_on_a_changed_network():
    scan_to_frame(DESIGNS["an own network"][0])
    Path("edges.csv").write_text("a,b\nb,d\n")
    with pytest.raises(socsim.InputError, match="has changed"):
        socsim.replay("s.csv", 0)


@pytest.mark.parametrize(
    "design",
    [
        {"points": {"beta": [4, 4]}},
        {"points": {"beta": [4, 4]}, "paired": True},
    ],
)
def test_loop_replays_if_another_run_has_the_same_point(design):
    loops = socsim.scan("platform", mu=[0.2, 0.5], hysteresis="mu", agents=50, steps=20, tail=1, seed=1, **design)
    assert socsim.replay(loops, 6)["reward"][-1] == pytest.approx(loops["reward"][6])


def test_loop_replays_from_concatenated_files():
    frames = [
        socsim.scan("platform", mu=[0.2, 0.5], hysteresis="mu", agents=50, steps=20, tail=1, seed=seed).to_pandas()
        for seed in (1, 2)
    ]
    assert socsim.replay(pd.concat(frames), 6)["reward"][-1] == pytest.approx(frames[1]["reward"][2])

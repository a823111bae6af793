import numpy as np
import pytest
from agents import assert_same_distribution, observe_row, record_series, run_once, run_replicates, start_simulation
from kernel_replay import ScriptedRng, build_plain_state, generate_vector_words
from scipy.special import expit

from socsim.models.spiral import plain

SS, ES, SE, EE = range(4)
FIXED = {"agents": 400, "rewire_steps": 0, "alpha": 0.1}

# These numbers are not socsim's. They come from the C program of the paper's authors (its Appendix II), with 2000
# agents, degree 20 and 1500 steps of learning: the mean of 16 runs, and the standard deviation between them.
NAMES = ("exposure1", "exposure2", "clustering1", "clustering2", "q1", "q2")
MINORITY = {"n1": 0.2, "s11": 0.75, "rewire_steps": 1000, "q1_start": 0.8}
REFERENCE = [
    (
        {**MINORITY, "c": 0, "q2_start": 0.8},
        (0.424, 0.882, 0.0101, 0.0104, -0.774, 0.680),
        (0.013, 0.007, 0.0007, 0.0003, 0.013, 0.007),
    ),
    (
        {**MINORITY, "c": 0.5, "q2_start": -0.8},
        (0.470, 0.901, 0.0449, 0.0367, -0.727, 0.699),
        (0.022, 0.007, 0.0022, 0.0006, 0.023, 0.008),
    ),
    (
        {"beta": 25, "q1_start": 0.8, "q2_start": -0.8},
        (0.721, 0.678, 0.0613, 0.0656, 0.521, -0.521),
        (0.028, 0.028, 0.0026, 0.0043, 0.028, 0.028),
    ),
]


@pytest.mark.parametrize(("values", "means", "deviations"), REFERENCE)
def test_reference_values(values, means, deviations):
    runs = run_replicates("spiral", 6, steps=1500, **values)
    for name, mean, deviation in zip(NAMES, means, deviations, strict=True):
        assert runs[name].mean() == pytest.approx(mean, abs=3.5 * deviation * np.sqrt(1 / 6 + 1 / 16)), name


@pytest.mark.parametrize("update", ["always", "speaking"])
@pytest.mark.parametrize(("agents", "encounters", "alpha"), [(40, 20, 0.5), (40, 20, 0.03), (200, 3, 0.5)])
def test_batched_learning_equals_sequential_updates(agents, encounters, alpha, update):
    run = start_simulation(
        "spiral", agents=agents, degree=3, encounters=encounters, update=update, rewire_steps=0, alpha=alpha
    )
    people, links, v = build_plain_state(run)
    counts = [min(16, agents - offset) for offset in range(0, agents, 16)] * 4
    words = generate_vector_words(run.backend.learners.stream, len(counts) * (encounters + 2)) / 2**32
    for count, batch in zip(counts, words.reshape(len(counts), -1, 16), strict=True):
        for agent_draw, own_draw, *picks in batch.T[:count]:
            if degree := links.degree(agent := int(agent_draw * agents)):
                index, fraction = np.divmod(np.array(picks) * degree, 1)  # the kernel makes two draws of one
                speaks = np.where(people.group[links.neighbours(agent)[index.astype(int)]] == 2, fraction, 1 - fraction)
                plain.update(agent, people, links, v, ScriptedRng(*np.column_stack([picks, speaks]).ravel(), own_draw))
    run.advance(4)
    table = run.agents()
    assert table["q"] == pytest.approx(np.where(table["degree"], people.q, np.nan), nan_ok=True)


@pytest.mark.parametrize(
    "values",
    [
        {"encounters": 1, "xi2": 0.05},
        {"update": "speaking", "beta": 3},
        {"beta": "inf", "committed1": 5, "committed_by": "degree", "schedule": "at 2 commit agent=40; at 3 xi=0.5"},
        {"rewire_steps": 5, "keep_rewiring": True, "network_seed": None},
    ],
    ids=str,
)
def test_the_kernel_matches_the_plain_model(values):
    values = {**FIXED, "agents": 40, "degree": 3, "alpha": 0.3, "steps": 6, "tail": 1, "network_seed": 5, **values}
    values = {name: value for name, value in values.items() if value is not None}
    runs = run_replicates(plain.MODEL, 150, **values)
    assert_same_distribution(
        run_replicates("spiral", 500, **values), {name: runs[name] for name in ("q1", "q2", "p1", "p2")}
    )


@pytest.mark.parametrize("beta", [0, 10, 150, np.inf])
@pytest.mark.parametrize("q", [0, 1e-3, 0.3, 10])
def test_the_probability_of_speaking_is_right_to_1e_5(beta, q):
    columns = observe_row(start_simulation("spiral", beta=beta, q1_start=q, q2_start=-q, **FIXED))
    expected = expit(beta * q) if q else 0.5
    assert (columns["p1"], columns["p2"]) == pytest.approx((expected, 1 - expected), abs=1e-5)


def test_q_converges_to_minus_cost_when_all_are_silent():
    columns = run_once("spiral", beta="inf", q1_start=-1, q2_start=-1, steps=400, **FIXED)
    assert (columns["p1"], columns["p2"], columns["regime"]) == (0, 0, SS)
    assert (columns["q1"], columns["q2"]) == pytest.approx((-0.2, -0.2))


def test_empty_group_has_nan_columns():
    columns = run_once("spiral", n1=0, steps=400, **FIXED)
    assert np.isnan([columns["q1"], columns["t11"], columns["exposure1"]]).all()
    assert (columns["q2"], columns["t22"], columns["regime"]) == pytest.approx((0.8, 1, SE), abs=0.002)


def test_max_encounters_does_not_overflow():
    values = {"agents": 33_000, "degree": 10, "n1": 1, "encounters": 1000, "q1_start": 0.8, "beta": "inf"}
    assert run_once("spiral", rewire_steps=0, steps=1, **values)["q1"] == pytest.approx(0.8)


def test_the_phases_follow_each_other():
    columns = record_series(start_simulation("spiral", agents=100, rewire_steps=3), 6)
    assert columns["phase"].tolist() == [0, 0, 0, 1, 1, 1]
    assert not columns["q1"][:3].any() and columns["q1"][3:].all()
    assert len(set(columns["clustering1"][2:])) == 1


def test_keep_rewiring_changes_network_during_learning():
    values = {"agents": 100, "rewire_steps": 3, "steps": 5, "keep_rewiring": True}
    columns = record_series(start_simulation("spiral", **values), 8)
    assert len(set(columns["clustering1"])) == 8
    assert run_once("spiral", **values)["clustering1"] == columns["clustering1"][-1]


@pytest.mark.parametrize("every", [1, 3, 13])
@pytest.mark.parametrize(
    "schedule",
    [
        "from 2 to 30 c=0.1 s11=1; from 25 to 45 beta=0 xi=0.7 alpha=0.3",
        "from 5 to 40 beta=30 xi2=-1; at 12 committed1=9; from 30 to 50 encounters=3",
        "at 22 keep_rewiring=true; from 10 to 50 s22=0.2; from 21 to 60 xi=0.9; at 35 again",
    ],
)
def test_rows_and_ramps_in_the_kernels_equal_single_steps(schedule, every):
    values = {"agents": 90, "degree": 3, "rewire_steps": 20, "q1_start": 0.3, "schedule": schedule}
    single, rows = start_simulation("spiral", **values), []
    for _ in range(65):
        single.advance(1)
        rows.append(single.observe())
    np.testing.assert_array_equal(
        start_simulation("spiral", **values).record(65 // every, every), rows[every - 1 :: every]
    )


def test_network_seed_fixes_network_but_not_learning():
    values = {"agents": 100, "rewire_steps": 20, "steps": 10, "tail": 1, "network_seed": 9}
    runs = run_replicates("spiral", 3, **values)
    assert len(set(runs["clustering1"])) == 1
    assert len(set(runs["q1"])) == 3
    assert runs["q1"][2] == record_series(start_simulation("spiral", 2, **values), 30)["q1"][-1]


def test_committed_speakers_are_heard_but_not_averaged():
    values = {**FIXED, "n1": 1, "beta": "inf", "xi": 2, "q1_start": -1, "steps": 300}
    columns = run_once("spiral", committed1=100, **values)
    assert (columns["p1"], columns["q1"]) == pytest.approx((0, 0.25 - 2), abs=0.02)
    assert run_once("spiral", committed1=1000, **values)["p1"] == 1


@pytest.mark.parametrize(
    "values",
    [
        {"schedule": "from 6 to 40 committed1=12 committed2=0"},
        {"schedule": "from 6 to 40 committed1=3 xi=0.4; at 12 commit agent=2; at 20 release agent=1"},
        {"schedule": "from 6 to 40 committed1=9", "keep_rewiring": True, "committed_by": "degree"},
        {"schedule": "at 15 keep_rewiring=false; from 16 to 40 committed2=2", "keep_rewiring": True},
    ],
    ids=str,
)
def test_ramp_of_recruits_gives_the_same_rows_in_chunks_as_step_by_step(values):
    chunked, stepped = (
        start_simulation("spiral", agents=40, degree=3, rewire_steps=5, alpha=0.3, committed2=5, **values)
        for _ in range(2)
    )
    stepped.backend.supports_ramps = False
    np.testing.assert_equal(chunked.record(45), stepped.record(45))

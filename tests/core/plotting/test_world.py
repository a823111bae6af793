from dataclasses import replace

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import socsim
from socsim.models.platform.columns import REGIME
from socsim.plotting.layout import NetworkLayout
from socsim.plotting.scene import build_scene
from socsim.plotting.world import SAMPLE_SIZE, Observer, describe_category


def simulate_world(model, steps, row=None, **values):
    simulation = socsim.start(model, seed=1, **values)
    simulation.advance(steps)
    return Observer().capture_world(simulation, row)


@settings(max_examples=40)
@given(st.integers(1, 300), st.integers(1, 30), st.integers(0, 3), st.integers(0, 170), st.integers(0, 30))
def test_each_drawn_agent_has_a_unique_cell_in_its_platform_room(agents, platforms, steps, columns, rows):
    world = simulate_world("platform", steps, row=0, agents=agents, platforms=platforms)
    scene = build_scene(world, columns, rows)
    assert len(np.unique(scene.cells, axis=0)) == len(scene.shown)
    assert ((scene.cells >= 0) & (scene.cells < (columns, rows))).all()
    for room in scene.rooms:
        inside = (scene.cells[:, 0] > room.left) & (scene.cells[:, 0] < room.left + room.width - 1)
        if room.name.isdecimal() or room.name == "silent":
            number = int(room.name.replace("silent", "0"))
            assert np.array_equal(inside, world.table["platform"][scene.shown] == number)
            assert room.share == pytest.approx(np.mean(world.table["platform"] == number))


def test_large_population_sample_includes_the_selected_agent():
    world = simulate_world("platform", 2, row=1, agents=5 * SAMPLE_SIZE)
    scene = build_scene(world, 80, 12)
    assert scene.title == f"{len(scene.shown)} of 100,000 people"
    assert 1 in world.rows[scene.shown]


@pytest.mark.parametrize("agents", [80, 600])
def test_camps_are_drawn_apart_and_a_mixed_network_is_not(agents):
    def measure_separation(exposure):
        world = simulate_world("network", 0, agents=agents, degree=8, t11_start=exposure, t22_start=exposure)
        scene = build_scene(world, 70, 25)
        assert len(np.unique(scene.cells, axis=0)) == len(scene.shown)
        x, group = scene.cells[:, 0], world.group[scene.shown]
        return abs(x[group == 0].mean() - x[group == 1].mean()) / x.std()

    assert measure_separation(0.5) < 1 < 1.5 < measure_separation(0.95)


def test_layout_is_unchanged_while_only_expression_changes():
    simulation, observer = socsim.start("spiral", seed=1, agents=300, rewire_steps=0, xi=1), Observer()
    before = observer.capture_world(simulation)
    simulation.advance(50)
    after = observer.capture_world(simulation)
    assert np.array_equal(before.positions, after.positions)
    assert after.silent.all() and not before.silent.any()


def test_isolated_nodes_do_not_shrink_the_connected_component():
    ring = np.array([(i, (i + by) % 20) for i in range(20) for by in (1, 4)])
    rows = np.arange(26)
    positions = NetworkLayout().compute_positions(0, rows, rows % 2, np.ones(26), np.ones(26), ring)
    assert np.ptp(positions[:20], axis=0).min() > 0.7


def test_agents_without_links_are_not_drawn_as_silent():
    simulation = socsim.start("spiral", seed=1, agents=200, degree=1, rewire_steps=0, q1_start=1, q2_start=1)
    world = Observer().capture_world(simulation)
    assert np.array_equal(world.isolated, world.table["degree"] == 0)
    assert world.isolated.any() and not world.silent.any()


@pytest.mark.parametrize("first", ["7", "1"])
def test_numeric_group_label_of_a_file_is_quoted(first):
    graph = networkx.path_graph(4)
    networkx.set_node_attributes(graph, dict(enumerate([first, first, "0", "0"])), "group")
    world = simulate_world("spiral", 0, graph=graph, group="group", group1=first, group2="0")
    assert [group.label for group in world.groups] == [f"group 1 “{first}”", "group 2 “0”"]


def test_empty_side_is_labelled_by_opinion_sign():
    assert [group.label for group in simulate_world("platform", 1, n_plus=0).groups] == ["opinion > 0", "opinion −1"]


def test_rooms_are_stable_among_many_platforms_of_equal_size():
    simulation, observer, scene, names = socsim.start("platform", seed=1, platforms=20, mu=1), Observer(), None, set()
    for _ in range(10):
        simulation.advance(1)
        scene = build_scene(observer.capture_world(simulation), 60, 12, scene)
        names |= {room.name for room in scene.rooms}
    assert len(names) <= len(scene.rooms) + 2


def test_the_diverse_regime_is_described_by_the_share_on_mixed_platforms():
    platform = np.repeat([1, 1, 2, 3, 3, 0], [30, 27, 20, 19, 1, 3])
    group = np.repeat([0, 1, 0, 1, 0, 0], [30, 27, 20, 19, 1, 3])
    world = replace(simulate_world("platform", 1, agents=100), table={"platform": platform}, group=group)
    diverse = next(category for category in REGIME.categories if category.name == "diverse")
    assert describe_category(diverse, world) == "Diverse: 57% on mixed platforms, 40% one-sided"

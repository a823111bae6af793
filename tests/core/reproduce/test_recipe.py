import pytest

from socsim.errors import InputError
from socsim.experiments.experiment import Interval
from socsim.experiments.presets import read_preset
from socsim.experiments.target import open_target
from socsim.reproduce.recipe import build_recipe, override_values
from socsim.reproduce.reproduction import Reproduction, find_figures

FIGURES = [f"platform-fig{n}" for n in range(2, 10)] + [f"spiral-fig{n}" for n in range(1, 18) if n != 4]


def apply_overrides(name, *arguments):
    (recipe,) = override_values([build_recipe(open_target(name))], arguments)
    return recipe, {key: part.experiment.settings for key, part in recipe.parts.items()}


def test_every_computed_figure_is_a_preset_that_states_the_source_of_its_settings():
    presets = find_figures([])
    assert [preset.name for preset in presets] == FIGURES
    assert [preset.name for preset in find_figures(["Platform", "platform-fig2"])] == FIGURES[:8]
    for preset in presets:
        assert preset.title and preset.watch
        assert preset.citation.endswith(f"Figure {preset.name.partition('fig')[2]}.")
        assert any(source in build_recipe(preset).settings for source in ("paper's", "authors'", "Ours"))


def test_only_figures_with_full_sizes_are_labelled_scaled_down(tmp_path):
    quick, full = ([build_recipe(preset, size) for preset in find_figures([])] for size in (False, True))
    for small, large in zip(quick, full, strict=True):
        assert ("Scaled down" in small.caption) == (small.parts != large.parts)
        assert "Scaled down" not in large.caption
    assert [recipe.preset.name for recipe in quick if recipe.scaled] == [f"spiral-fig{n}" for n in (13, 15, 16, 17)]
    Reproduction(full, tmp_path / "unmade")
    assert not list(tmp_path.iterdir())


def test_a_value_reaches_every_experiment_that_has_the_parameter():
    recipe, settings = apply_overrides("platform-fig9", "beta=12", "agents=50")
    assert {each["beta"] for each in settings.values()} == {12}
    assert [key for key, each in settings.items() if "agents" in each] == ["runs"]
    assert "beta=12 agents=50" in recipe.caption
    assert "agents=50. The preset is scaled down: " in apply_overrides("spiral-fig13", "agents=50")[0].caption


def test_a_range_reaches_only_the_experiments_that_vary_the_parameter():
    _, settings = apply_overrides("platform-fig9", "mu=0.9:0.6:-0.1")
    assert list(settings["runs"]["mu"].values) == [0.9, 0.8, 0.7, 0.6]
    assert (settings["branches"]["mu"], settings["b"]["mu"]) == (Interval(0.6, 0.9), 0.5)


def test_branches_cover_all_values_of_an_unsorted_list():
    _, settings = apply_overrides("platform-fig9", "mu=0.7,0.9,0.6,0.8")
    assert settings["branches"]["mu"] == Interval(0.6, 0.9)


@pytest.mark.parametrize(
    ("argument", "message"), [("mu=0.1,0.2", "applies"), ("bta=1", "beta"), ("mu=2", "from 0 to 1")]
)
def test_inapplicable_override_is_refused(argument, message):
    with pytest.raises(InputError, match=message):
        apply_overrides("platform-fig2", argument)


@pytest.mark.parametrize(
    ("figure", "message"),
    [
        ("colums = 2", "columns"),
        ("make = { main = 'movie' }", "product"),
        ("make = { main = 'bifurcations' }", "Give the range"),
        ("rename = { a = 'b' }", "LABEL"),
        ("charts = 3", "list of tables"),
        ("charts = [{ title = 'x' }]", "non-empty `show`"),
        ("charts = [{ xlim = '1', show = [{}] }]", "LOW:HIGH"),
        ("charts = [{ show = [{ of = 'mian' }] }]", "main"),
        ("charts = [{ show = [{ y = 'activity, rewrd' }] }]", "Did you mean 'reward'"),
        ("charts = [{ where = { regim = 'mega' }, show = [{}] }]", "Did you mean 'regime'"),
        ("charts = [{ where = { regime = 'ES' }, show = [{}] }]", "segregated"),
        ("charts = [{ where = 'mega', show = [{}] }]", "table"),
        ("charts = [{ show = [{ colour = 'beige' }] }]", "colour"),
        ("charts = [{ show = [{ kind = 'rule', y = 'split' }] }]", "rule"),
    ],
)
def test_a_faulty_figure_table_is_refused_before_any_work(tmp_path, figure, message):
    (tmp_path / "mine.toml").write_text(f"model = 'platform'\n[figure]\n{figure}\n")
    with pytest.raises(InputError, match=message):
        Reproduction([build_recipe(read_preset(tmp_path / "mine.toml"))], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_where_omits_empty_entries_and_raises_if_all_are_empty(tmp_path):
    def render_svg(regime):
        (tmp_path / "mine.toml").write_text(f"""
            experiments.low = {{ model = "platform", values = {{ mu = [0, 0.1], steps = 200 }} }}
            experiments.high = {{ model = "platform", values = {{ mu = [0.99, 1], steps = 200 }} }}
            figure.charts = [{{ where = {{ regime = "{regime}" }}, show = [{{ of = "low" }}, {{ of = "high" }}] }}]
        """)
        list(Reproduction([build_recipe(read_preset(tmp_path / "mine.toml"))], tmp_path, picture_format="svg").run())
        return (tmp_path / "mine.svg").read_text()

    picture = render_svg("diverse")
    assert "diverse" in picture and "segregated" not in picture
    with pytest.raises(InputError, match="nothing to draw"):
        render_svg("mega")

import pytest

import socsim
from socsim.experiments.checks import check_scan
from socsim.experiments.inputs import load_inputs
from socsim.experiments.presets import list_shipped_presets, read_preset
from socsim.models.registry import get_built_in_models

PRESETS = {name: read_preset(path) for name, path in list_shipped_presets().items()}
EXPECTED_REGIMES = {
    "mega-platform": "mega",
    "echo-chambers": "segregated",
    "toss-up": "segregated",
    "population-size": "mega",
    "diverse-platforms": "diverse",
    "two-camps": "homophilic",
    "minority-core": "core1",
    "majority-core": "core2",
    "mixing": "heterophilic",
    "silent-minority": "SE",
    "silenced-majority": "ES",
    "both-speak": "EE",
    "all-silent": "SS",
}


@pytest.mark.parametrize("name", PRESETS)
def test_shipped_preset_is_complete_and_valid(name):
    preset = PRESETS[name]
    assert preset.title and preset.watch and preset.citation
    assert name not in get_built_in_models()
    if not preset.figure:
        check_scan(load_inputs(preset.experiment))


@pytest.mark.parametrize("name", [name for name, preset in PRESETS.items() if preset.category == "regimes"])
def test_a_regime_preset_ends_in_its_regime(name):
    last = socsim.run(name, every=10**6).row(-1)
    assert last.get("regime", last.get("structure")) == EXPECTED_REGIMES[name]


@pytest.mark.parametrize(
    ("name", "doses", "regimes"),
    [
        ("promotion", {"lift": [0, 0.5, 0.9]}, ["segregated", "segregated", "mega"]),
        ("targeted-promotion", {"lift": [0, 0.6]}, ["segregated", "mega"]),
        ("minority-bonus", {"bonus": [0, 0.5], "ends": 4000, "steps": 4000}, ["segregated", "diverse"]),
        ("moderation", {"welcome": [0.3, 0], "mu": 0.65}, ["mega", "segregated"]),
        ("like-minded-feed", {"feed": [0, 0.3], "mu": 0.6, "steps": 2000}, ["segregated", "diverse"]),
        ("committed-speakers", {"speakers": [0, 100]}, ["SE", "EE"]),
        ("best-connected", {"speakers": 28}, ["SE", "EE"]),
        ("cheaper-speech", {"cost": [0.2, 0]}, ["SE", "EE"]),
        ("recommender", {"closure": [0.3, 0.9], "steps": 1900}, ["SE", "ES"]),
    ],
)
def test_intervention_preset_changes_the_regime_of_its_control(name, doses, regimes):
    result = socsim.scan(name, replicates=1, **doses)
    assert len(set(result["seed"])) == 1
    assert list(result["regime"]) == regimes


def test_many_centrists_prevent_a_mega_platform():
    regimes = [
        socsim.scan(f"centrists:{share}", mu=0.75, replicates=1)["regime"][0] for share in ("fifth", "two-fifths")
    ]
    assert regimes[0] == "mega" != regimes[1]

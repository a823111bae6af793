import numpy as np
import pytest

from socsim.colours import (
    GROUP_COLOURS,
    MEMBER_COLOURS,
    Colour,
    assign_mixture_colours,
    build_colour_ramp,
    get_member_colour,
)
from socsim.models.registry import get_built_in_models

# Normal vision, then protanopia, deuteranopia and tritanopia in linear RGB (Machado, Oliveira and Fernandes, 2009).
VISION_MATRICES = [
    np.eye(3),
    [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
]
# Oklab (Ottosson, 2020), in which the just-noticeable difference is about 0.02.
CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
OKLAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
REGIMES = [column for model in get_built_in_models().values() for column in model.columns if column.name == "regime"]
REGIME_COLOURS = tuple(dict.fromkeys(category.colour for column in REGIMES for category in column.categories))
NEUTRAL = (Colour.GREY, Colour.INK)


def to_oklab(colours, vision=VISION_MATRICES[0]):
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return np.cbrt(np.clip(linear @ np.transpose(vision), 0, 1) @ CONES.T) @ OKLAB.T


@pytest.mark.parametrize("theme", ["on_white", "on_black"])
@pytest.mark.parametrize(
    ("family", "min_distance"),
    [
        (GROUP_COLOURS + NEUTRAL, 0.09),
        ((*REGIME_COLOURS, Colour.INK), 0.05),
        (MEMBER_COLOURS[:5] + NEUTRAL, 0.09),
        ((*GROUP_COLOURS, Colour.GREEN, Colour.RED, Colour.PURPLE, *MEMBER_COLOURS[:5]), 0.05),
    ],
)
def test_colours_are_distinguishable_under_each_kind_of_colour_blindness(theme, family, min_distance):
    for vision in VISION_MATRICES:
        coordinates = to_oklab([getattr(colour, theme) for colour in family], vision)
        assert (
            np.linalg.norm(coordinates[:, None] - coordinates, axis=2)[np.triu_indices(len(family), 1)].min()
            > min_distance
        )


def test_platforms_never_take_the_colour_of_a_group_or_a_regime():
    assert {get_member_colour(index) for index in range(30)}.isdisjoint(GROUP_COLOURS + REGIME_COLOURS)


def test_mixture_colour_is_unique_and_independent_of_other_classes():
    a, b, c = zip("abc", REGIME_COLOURS[:3], strict=True)
    few, many = (
        dict(assign_mixture_colours([[a, b]])),
        dict(assign_mixture_colours([[a], [c], [b, c], [a, b], [a, b, c]])),
    )
    assert few["a + b"] is many["a + b"]
    assert len(set(many.values())) == 5


@pytest.mark.parametrize("colour", [colour for colour in Colour if colour is not Colour.INK])
def test_colour_ramp_is_monotonic_in_lightness(colour):
    assert (np.diff(to_oklab(build_colour_ramp(colour.on_white, 24))[:, 0]) < 0).all()
    assert (np.diff(to_oklab(build_colour_ramp(colour.on_black, 24, "#121212"))[:, 0]) > 0).all()

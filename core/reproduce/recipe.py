"""Parsing of a preset's [figure] table, which specifies each experiment's output and the charts."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..colours import Colour
from ..errors import InputError, build_unknown_name_error
from ..experiments.experiment import Draw, Experiment, Interval, Levels, Setting
from ..experiments.overrides import apply_options, apply_settings
from ..experiments.presets import Preset
from ..experiments.runs import list_varied_parameters
from ..experiments.serialization import require_mapping
from ..experiments.syntax import get_limits, parse_assignments, parse_setting
from ..modelling.parameters import Whole
from ..modelling.population_size import PopulationSize
from ..plotting import overrides

PRODUCTS = ("series", "scan", "trails", "agents", "equilibria", "bifurcations")
COLOURS = {colour.name.lower(): colour for colour in Colour}
_KEYS = ("settings", "scaled", "columns", "make", "full", "rename", "charts")
_CHART_KEYS = ("show", "where", *overrides.KEYS)
_COLUMNS = Whole("columns", 1, "Charts side by side", low=1, high=6)


@dataclass(frozen=True)
class Part:
    """An experiment, and the kind of table to produce from it, one of `PRODUCTS`."""

    experiment: Experiment
    product: str


@dataclass(frozen=True)
class Recipe:
    """The validated specification of one figure."""

    preset: Preset
    parts: Mapping[str, Part]
    charts: tuple[Mapping[str, Any], ...]  # if empty, charts are selected for the first result
    renamed: Mapping[str, tuple[str, Colour]]  # original legend label -> new label and colour
    columns: int
    settings: str  # a description of the source of the parameter values
    scaled: str  # how the sizes are reduced from the paper's; empty at full size
    changed: tuple[str, ...] = ()  # the user's NAME=VALUES overrides
    seed: int | None = None  # the user's seed; claims are still evaluated with it

    @property
    def caption(self) -> str:
        notes = [self.preset.citation]
        if self.changed:
            notes.append(f"Changed from the preset: {' '.join(self.changed)}.")
        if self.scaled:
            prefix = "The preset is scaled down" if self.changed else "Scaled down"  # overrides may change the sizes
            notes.append(f"{prefix}: {self.scaled}")
        if self.seed is not None:
            notes.append(f"Seed {self.seed}, not the preset's.")
        return " ".join(filter(None, notes))


def validate_table(value: object, known_keys: Iterable[str], location: str) -> Mapping[str, Any]:
    """Return `value` as a table whose keys are all in `known_keys`. `location` names it in error messages."""
    table = require_mapping(value, location)
    for key in table.keys() - known_keys:
        raise build_unknown_name_error(f"key in {location}:", key, known_keys)
    return table


def validate_table_list(value: object, known_keys: Iterable[str], location: str) -> tuple[Mapping[str, Any], ...]:
    """Return `value` as a tuple of tables whose keys are all in `known_keys`. `location` names it in error messages."""
    if not isinstance(value, list):
        raise InputError(f"{location} must be a list of tables.")
    return tuple(validate_table(each, known_keys, location) for each in value)


def build_recipe(preset: Preset, full: bool = False) -> Recipe:
    """Return the recipe of `preset`, which needs no [figure] table. With `full`, use the sizes in [figure.full]."""
    figure = validate_table(preset.figure, _KEYS, "[figure]")
    make = validate_table(figure.get("make", {}), preset.experiments, "figure.make")
    full_sizes = validate_table(figure.get("full", {}), preset.experiments, "figure.full")
    parts = {}
    for name, experiment in preset.experiments.items():
        values = dict(require_mapping(full_sizes.get(name, {}), f"figure.full.{name}")) if full else {}
        experiment = apply_options(experiment, replicates=values.pop("replicates", None))
        # Resuming a figure requires a fixed seed.
        experiment = replace(apply_settings(experiment, values), seed=1 if experiment.seed is None else experiment.seed)
        if (product := str(make.get(name, _infer_product(experiment)))) not in PRODUCTS:
            raise build_unknown_name_error("product", product, PRODUCTS)
        parts[name] = Part(experiment, product)
    return Recipe(
        preset,
        parts,
        validate_table_list(figure.get("charts", []), _CHART_KEYS, "figure.charts"),
        {
            label: _parse_rename_entry(new)
            for label, new in require_mapping(figure.get("rename", {}), "figure.rename").items()
        },
        int(_COLUMNS.check(figure.get("columns", 1))),
        " ".join(str(figure.get("settings", "")).split()),
        "" if full else " ".join(str(figure.get("scaled", "")).split()),
    )


def _parse_rename_entry(value: object) -> tuple[str, Colour]:
    if not (isinstance(value, list) and len(value) == 2 and str(value[1]) in COLOURS):
        raise InputError(f'Each entry of figure.rename is ["LABEL", "COLOUR"], in {", ".join(COLOURS)}.')
    return str(value[0]), COLOURS[value[1]]


def _infer_product(experiment: Experiment) -> str:
    if experiment.study:
        return "scan"
    if not experiment.sample and any(isinstance(setting, Interval) for setting in experiment.settings.values()):
        return "bifurcations"
    return "scan" if list_varied_parameters(experiment) or experiment.replicates > 1 else "series"


def override_seed(recipe: Recipe, seed: int) -> Recipe:
    """Return `recipe` with `seed` set in every experiment."""
    parts = {name: replace(p, experiment=apply_options(p.experiment, seed=seed)) for name, p in recipe.parts.items()}
    return replace(recipe, parts=parts, seed=seed)


def override_values(recipes: list[Recipe], arguments: Iterable[str]) -> list[Recipe]:
    """Return `recipes` with each NAME=VALUES of `arguments` applied to every experiment that accepts it."""
    for name, text in parse_assignments(arguments).items():
        previous, recipes = recipes, [_override_value(recipe, name, text) for recipe in recipes]
        if all(old.changed == new.changed for old, new in zip(previous, recipes, strict=True)):
            known = {
                n: None
                for recipe in recipes
                for p in recipe.parts.values()
                for n in p.experiment.model.parameters_by_name
            }
            if name not in known:
                raise build_unknown_name_error("parameter", name, known)
            raise InputError(
                f"{name}={text} applies to no experiment. Give a range where a figure varies a parameter, "
                "and one value where it does not."
            )
    return recipes


def _override_value(recipe: Recipe, name: str, text: str) -> Recipe:
    parts, is_applied = dict(recipe.parts), False
    for key, part in parts.items():
        if name in (model := part.experiment.model).parameters_by_name:
            setting = _adapt_setting(part, name, parse_setting(model.parameters_by_name[name], text))
            if setting is not None:
                parts[key] = replace(part, experiment=apply_settings(part.experiment, {name: setting}))
                is_applied = True
    return replace(recipe, parts=parts, changed=(*recipe.changed, f"{name}={text}")) if is_applied else recipe


def _adapt_setting(part: Part, name: str, new: Setting) -> Setting | None:
    """Return `new` in the form that `part` needs, or None if it would change the part's product, axes or theory."""
    old, parameter = part.experiment.settings.get(name), part.experiment.model.parameters_by_name[name]
    if old is None and isinstance(parameter, PopulationSize) and parameter.default == math.inf:
        return None  # the paper's theory is the infinite limit, for any size of the runs
    if isinstance(old, Interval) and isinstance(new, Levels) and part.product == "bifurcations":
        low, high = get_limits(new)
        return Interval(float(low), float(high))
    if isinstance(old, Interval) or isinstance(new, Interval):
        return new if type(old) is type(new) else None
    if isinstance(new, Draw):
        return new if part.product == "scan" and not isinstance(old, Levels) else None
    if isinstance(new, Levels):
        return new if isinstance(old, Levels) else None
    return None if name == part.experiment.hysteresis else new

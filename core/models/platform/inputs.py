"""The loaders of a user's population and of observed starting shares."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...io.object_copies import serialize_frame
from ...modelling.inputs import InputData, InputLoader, Options

if TYPE_CHECKING:  # the reader imports polars, so the functions below import it when they are called
    from ...io.input_files import InputFile

# They say how to read a population.
POPULATION_OPTIONS = ("opinion_columns", "share_column", "population_where", "population_sheet")


def _get_size_limit(path: Path) -> int:
    from ...io.population import MAX_BYTES

    return MAX_BYTES


def _parse_population(files: Mapping[str, "InputFile"], options: Options) -> InputData:
    from ...io.population import read_population

    population = read_population(files["population"], **options)
    n_plus = min(float(population.shares[population.opinions[:, 0] > 0].sum()), 1.0)
    return InputData(population, {"n_plus": n_plus})


def _serialize_population(sources: Mapping[str, Any], option_sets: Sequence[Options]) -> Mapping[str, "InputFile"]:
    from ...io.population import select_used_columns

    if not hasattr(frame := sources["population"], "columns"):
        raise InputError("population must be a data frame or a file's path.")
    return {"population": serialize_frame(select_used_columns(frame, option_sets))}


POPULATION_LOADER = InputLoader(
    files=("population",),
    option_defaults=dict.fromkeys(POPULATION_OPTIONS, ""),
    get_size_limit=_get_size_limit,
    parse=_parse_population,
    serialize=_serialize_population,
)


def _get_shares_size_limit(path: Path) -> int:
    from ...io.shares import MAX_BYTES

    return MAX_BYTES


def _parse_start_shares(files: Mapping[str, "InputFile"], options: Options) -> InputData:
    from ...io.shares import read_start_shares

    shares = read_start_shares(files["start_shares"])
    measured: dict[str, float] = {"platforms": len(shares.activity)}
    if shares.opinion is not None:
        measured["n_plus"] = min(max((1 + float(shares.activity @ shares.opinion)) / 2, 0), 1)
    return InputData(shares, measured)


def _serialize_start_shares(sources: Mapping[str, Any], option_sets: Sequence[Options]) -> Mapping[str, "InputFile"]:
    if not hasattr(frame := sources["start_shares"], "columns"):
        raise InputError("start_shares must be a data frame or a file's path.")
    return {"start_shares": serialize_frame(frame)}


START_SHARES_LOADER = InputLoader(
    files=("start_shares",),
    option_defaults={},
    get_size_limit=_get_shares_size_limit,
    parse=_parse_start_shares,
    serialize=_serialize_start_shares,
)

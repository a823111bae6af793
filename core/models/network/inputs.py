"""The parameters that describe an input network, and the loader that reads it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...modelling.inputs import InputData, InputLoader, Options
from ...modelling.parameters import Choice, File, Text, Values

if TYPE_CHECKING:  # the readers import polars, so the functions below import them when they are called
    from ...io.input_files import InputFile
    from ...io.network import Network
    from ...io.networks.raw_graph import NetworkReadOptions

RECRUITING = ("random", "degree")  # the values of `committed_by` that name no column
NO_COST_COLUMN = "none"  # the value of `xi_column` that names no column
TRAITS_OPTION = "trait names"  # a loader option that is no parameter: a custom model's traits, separated by spaces
READER_VERSION = Choice(
    "reader_version",
    "3",
    "The sidecar format by whose rules the network is read; socsim sets 1 or 2 to repeat an earlier result",
    label="Reading rules",
    rare=True,
    extra=True,
    options=("1", "2", "3"),
    ours=True,
)
_OPTIONS = (
    Text("group", "", "The attribute or column that holds the labels", label="Groups' column", rare=True, ours=True),
    Text(
        "group1",
        "",
        "The label of group 1; unless named, the smaller group",
        label="Label of group 1",
        rare=True,
        ours=True,
    ),
    Text("group2", "", "The label of group 2", label="Label of group 2", rare=True, ours=True),
    Choice(
        "directed",
        "false",
        "true: an edge from i to j means that i listens to j. reversed: j listens to i. false: each to the other",
        label="Links' directions",
        rare=True,
        extra=True,
        options=("false", "true", "reversed"),
        ours=True,
    ),
    Text(
        "weight_column",
        "",
        "The edges' column or attribute that weights attention",
        label="Weights' column",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "tie_column",
        "",
        "The edges' column or attribute in which 0, false or a missing value means no tie; none if every edge is a tie",
        label="Ties' column",
        rare=True,
        extra=True,
        ours=True,
    ),
    Choice(
        "negative_ties",
        "refuse",
        "What a negative tie or weight means. drop: it is no tie. keep: its sign is ignored",
        label="Negative ties",
        rare=True,
        extra=True,
        options=("refuse", "drop", "keep"),
        ours=True,
    ),
    Text(
        "source_column",
        "",
        "The name or number of the column in which each edge starts",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "target_column",
        "",
        "The column in which each edge ends, or several of nominations, as 2-4",
        rare=True,
        extra=True,
        ours=True,
    ),
    Text(
        "id_column",
        "",
        "The node table's column of ids, or row0 or row1 to number its rows",
        rare=True,
        extra=True,
        ours=True,
    ),
    READER_VERSION,
)


def _get_size_limit(path: Path) -> int:
    from ...io.networks.reader import get_size_limit

    return get_size_limit(path)


def _create_read_options(options: Options) -> "NetworkReadOptions":
    from ...io.networks.raw_graph import NetworkReadOptions

    return NetworkReadOptions(
        **{option.name: options[option.name] for option in _OPTIONS},
        committed_by="" if options["committed_by"] in RECRUITING else options["committed_by"],
        xi_column="" if options["xi_column"] == NO_COST_COLUMN else options["xi_column"],
        trait_names=options[TRAITS_OPTION],
    )


def _parse_files(files: Mapping[str, "InputFile"], options: Options) -> InputData:
    from ...io.networks.reader import read_network

    parsed = read_network(files["graph"], files.get("nodes"), _create_read_options(options))
    labels = dict(zip(("group1", "group2"), parsed.network.labels, strict=True))
    return InputData(parsed, _measure_network(parsed.network), parsed.summary, labels)


def _serialize_sources(sources: Mapping[str, Any], option_sets: Sequence[Options]) -> Mapping[str, "InputFile"]:
    from ...io.networks.python_objects import serialize_network

    return serialize_network(sources, [_create_read_options(options) for options in option_sets])


def _measure_network(network: "Network") -> Values:
    from .attention import compute_group_exposures

    agents, (t11, t22) = len(network.group), compute_group_exposures(network)
    n1 = int((network.group == 0).sum()) / agents
    return {
        "agents": agents,
        "degree": (1 if network.directed else 2) * len(network.edges) / agents,
        "n1": n1,
        "t11_start": n1 if math.isnan(t11) else t11,
        "t22_start": 1 - n1 if math.isnan(t22) else t22,
    }


# The options that only select numeric columns of the nodes, with their defaults
_COLUMN_OPTIONS = {"committed_by": RECRUITING[0], "xi_column": NO_COST_COLUMN, TRAITS_OPTION: ""}
NETWORK_LOADER = InputLoader(
    files=("graph", "nodes"),
    option_defaults={option.name: str(option.default) for option in _OPTIONS} | _COLUMN_OPTIONS,
    get_size_limit=_get_size_limit,
    parse=_parse_files,
    serialize=_serialize_sources,
    live_options=tuple(_COLUMN_OPTIONS),
)
INPUT_NETWORK_PARAMETERS = (
    File(
        "graph",
        "",
        "Start from this network: a table of edges or nominations, a matrix, GML, GraphML, GEXF or Pajek",
        label="Your own network",
        loader=NETWORK_LOADER,
        ours=True,
    ),
    File(
        "nodes",
        "",
        "A table of the nodes' labels, where the graph has none",
        label="Table of people",
        rare=True,
        ours=True,
    ),
    *_OPTIONS,
)

"""Workbooks, Stata files and SPSS files give the same cells as their CSV exports."""

import gzip
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from binary_tables import write_table, write_workbook

from socsim.errors import InputError
from socsim.io.dialect import LINE
from socsim.io.networks.raw_graph import NetworkReadOptions
from socsim.io.networks.reader import read_network
from socsim.io.table import Schema, read_table

SUFFIXES = pytest.mark.parametrize("suffix", [".xlsx", ".dta", ".sav"])
ROWS = [["name", "value"], ["Åsa", 1.125], ["Bo", 800], ["Cy", None], ["Di", 1e-12], ["Ed", 1 / 3]]
EXPECTED = [tuple(row) for row in ROWS[1:]]
EDGES = [["source", "target"], [1, 2], [2, 3], [3, 4]]
NODES = [["id", "party"], [1, 1], [2, 1], [3, 2], [4, 2]]


def read_rows(path, numbers=("value",), **limits):
    table = read_table(path, Schema(lambda cells: cells[0] == "name", **limits))
    blocks = table.iter_blocks({"name": 0, "value": 1}, start=table.start_line, numbers=numbers, width=2)
    return pl.concat(blocks).drop(LINE).rows()


@SUFFIXES
def test_cells_keep_their_values(tmp_path, suffix):
    assert read_rows(write_table(tmp_path / f"t{suffix}", ROWS)) == EXPECTED


@SUFFIXES
def test_three_decimals_are_not_ambiguous(tmp_path, suffix):
    assert read_rows(write_table(tmp_path / f"t{suffix}", ROWS[:3])) == EXPECTED[:2]


@SUFFIXES
def test_dates_are_iso_text(tmp_path, suffix):
    path = write_table(tmp_path / f"t{suffix}", [ROWS[0], ["a", date(2020, 2, 1)]])
    assert read_rows(path, numbers=()) == [("a", "2020-02-01")]


@SUFFIXES
def test_compressed_files_are_recognised_by_content(tmp_path, suffix):
    path = write_table(tmp_path / f"t{suffix}", ROWS)
    (tmp_path / "t.gz").write_bytes(gzip.compress(path.read_bytes()))
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, path.name)
    assert read_rows(tmp_path / "t.gz") == read_rows(tmp_path / "t.zip") == EXPECTED


@SUFFIXES
def test_truncated_file_is_refused(tmp_path, suffix):
    path = write_table(tmp_path / f"t{suffix}", ROWS)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="damaged"):
        read_rows(path)


@SUFFIXES
def test_row_limit_applies(tmp_path, suffix):
    with pytest.raises(InputError, match="more than 5 lines"):
        read_rows(write_table(tmp_path / f"t{suffix}", ROWS), max_lines=5)


def test_single_precision_numbers_keep_their_decimal_value(tmp_path):
    pd.DataFrame({"name": ["a"], "value": np.float32([0.3])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert read_rows(tmp_path / "t.dta") == [("a", 0.3)]


@pytest.mark.parametrize(
    ("name", "code", "metadata"),
    [
        ("t.dta", "a", {"missing_user_values": {"value": ["a"]}}),
        ("t.sav", 8, {"missing_ranges": {"value": [{"lo": 7, "hi": 9}]}}),
    ],
)
def test_declared_missing_values_are_empty(tmp_path, name, code, metadata):
    path = write_table(tmp_path / name, [ROWS[0], ["a", 1], ["b", code]], **metadata)
    assert read_rows(path) == [("a", 1), ("b", None)]


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": [["A survey"], [], *ROWS[:3], [], *ROWS[3:]]},
        {"Data": [[], *([None, *row] for row in ROWS)]},
        {"Data": [[str(cell or "") for cell in row] for row in ROWS]},
        {"First": [["About this file"]], "Second": ROWS, "Third": []},
        {"Codebook": [["name", "The person"]], "Data": ROWS},
        {"Data": ROWS, "Hidden": ROWS[:2]},
    ],
    ids=["title", "margins", "text", "cover", "codebook", "hidden"],
)
def test_workbook_layouts_give_the_same_rows(tmp_path, sheets):
    assert read_rows(write_workbook(tmp_path / "t.xlsx", sheets, hidden=["Hidden"])) == EXPECTED


def test_two_matching_sheets_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"several sheets .* '2020', '2021'"):
        read_rows(write_workbook(tmp_path / "t.xlsx", {"2020": ROWS, "2021": ROWS}))


def test_distant_value_is_refused_before_it_exhausts_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "name")
        sheet.write("XFD1048576", "note")
    with pytest.raises(InputError, match="cell XFD1048576"):
        read_rows(tmp_path / "t.xlsx")


def test_error_names_the_sheet_and_its_row(tmp_path):
    with pytest.raises(InputError, match="sheet 'Data', row 4: 'many'"):
        read_rows(write_workbook(tmp_path / "t.xlsx", {"Data": [[], ["Title"], ROWS[0], ["a", "many"]]}))


@SUFFIXES
@pytest.mark.parametrize(
    "edges", [EDGES, [["id", "friend1", "friend2"], [1, 2, None], [2, 1, 3], [3, 2, 4], [4, 3, None]]]
)
def test_network_tables_match_csv(tmp_path, suffix, edges):
    networks = [
        read_network(write_table(tmp_path / f"e{each}", edges), write_table(tmp_path / f"n{each}", NODES)).network
        for each in (suffix, ".csv")
    ]
    assert networks[0].equals(networks[1])


def test_one_workbook_holds_a_matrix_and_its_nodes(tmp_path):
    matrix = [[None, 1, 2, 3, 4], [1, 0, 1, 0, 0], [2, 1, 0, 1, 0], [3, 0, 1, 0, 1], [4, 0, 0, 1, 0]]
    path = write_workbook(tmp_path / "t.xlsx", {"Nodes": NODES, "Matrix": matrix})
    assert read_network(path, path).network.edges.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_groups_are_named_by_value_labels(tmp_path):
    nodes = write_table(tmp_path / "n.sav", NODES, variable_value_labels={"party": {1: "Left", 2: "Right"}})
    parsed = read_network(write_table(tmp_path / "e.dta", EDGES), nodes, NetworkReadOptions(group1="Right"))
    assert parsed.network.group.tolist() == [1, 1, 0, 0]

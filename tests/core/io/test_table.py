import bz2
import csv
import gzip
import io
import lzma
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socsim.errors import InputError
from socsim.io import table as tables
from socsim.io.dialect import LINE
from socsim.io.formula_escaping import escape_formula, unescape_formula
from socsim.io.table import Schema, read_table

CLEAN = "name,size\n007,0.5\nZoë,-2\n"
ROWS = [("007", 0.5), ("Zoë", -2.0)]


def create_zip(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, method)
    return content.getvalue()


def read_rows(path, content, *, lines=False, **limits):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(path, Schema(lambda cells: cells[0] == "name", **limits))
    blocks = table.iter_blocks(
        {"name": 0, "size": 1}, start=table.start_line, numbers=["size"], width=2, full_rows=True
    )
    frame = pl.concat([*blocks] or [pl.DataFrame({LINE: []})])
    return (frame if lines else frame.drop(LINE)).rows()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,\n"),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace("-", "−"),
        "My sizes, as of May\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# a comment\n" + CLEAN + "% and another\n",
        'name,size\n"007","0,5"\n"Zoë","-2"\n',
        '"name"\t"size"\n"007"\t"0.5"\n"Zoë"\t"-2"\n',
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode("cp1252")),
        lzma.compress(CLEAN.encode("utf-16")),
    ],
)
def test_every_dialect_gives_the_same_rows(tmp_path, content):
    assert read_rows(tmp_path / "a [b] *.csv", content) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n".encode("utf-16-le"), "not text in"),
        (create_zip({"xl/workbook.xml": CLEAN}), "workbook"),
        (bz2.compress(CLEAN.encode())[:-9], "truncated"),
        (lzma.compress(CLEAN.encode())[:30] + b"spoiled" * 9, "damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated"),
        (CLEAN + "\nx,big\n", "line 5: 'big' in column 'size' is not a number"),
        (CLEAN + 'x,"1,5"\n', "line 4: '1,5' .* not a number with the decimal mark '.'"),
        ("name;size\n" + "a;0,5\n" * 600 + "b;1.5\n", "line 602: '1.5' .* decimal mark ','"),
        (
            'name,size\na,800\nb,"1,200"\n',
            "line 3: '1,200' in column 'size' is ambiguous.* 1200 for the one, or 1,2 for",
        ),
        ("name;size\n" + "a;8\n" * 600 + "b;1.125\n", "line 602: '1.125' .* ambiguous"),
        (CLEAN + "Smith,1,2\n", "line 4: the row has 3 cells"),
        (CLEAN + "x\ny,1\n", "line 4: the row has 1 cells"),
        (CLEAN + '"open,1\ny,2\n', "line 4: a quotation mark"),
        (CLEAN + '5" disk,1\ny,2\n3" disk,1\n', "line 4: a quotation mark"),
        ('name,size\n"two\nlines",1\nx,big\n', "line 4: 'big'"),
    ],
)
def test_invalid_table_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / "t.csv", content)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["lewica", "środek", "żaden"]),
        ("cp1251", ["левые", "правые"]),
        ("cp1252", ["España", "Cataluña", "Muñoz"]),
        ("cp1252", ["très à gauche", "à droite"]),
        ("utf-16", ["левые", "支持", "12"]),
        ("big5", ["支持", "反對"]),
        ("cp1253", ["αριστερά", "δεξιά"]),
        ("cp1254", ["sağcı", "çağdaş", "kararsız"]),
        ("cp1254", ["Yılmaz", "Doğan"]),
        ("cp932", ["賛成です", "反対です"]),
        ("cp949", ["진보", "보수"]),
        ("gbk", ["支持", "反对"]),
    ],
)
def test_windows_code_pages_are_decoded(tmp_path, encoding, names):
    text = "name,size\n" + "".join(f"{name},1\n" for name in names * 2)
    assert [name for name, _ in read_rows(tmp_path / "t.csv", text.encode(encoding))] == names * 2


@pytest.mark.parametrize("before", [0, 600])
def test_na_is_null_only_in_numeric_columns(tmp_path, before):
    assert read_rows(tmp_path / "t.csv", CLEAN + "a,1\n" * before + "NA,NA\nnull,#N/A\n")[-2:] == [
        ("NA", None),
        ("null", None),
    ]


def test_missing_file_and_directory_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "none.csv", Schema())
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path, Schema())


@pytest.mark.parametrize(
    ("limits", "cause"), [({"max_bytes": 10**6}, "more than 1 MB"), ({"max_lines": 1000}, "more than 1,000 lines")]
)
def test_limits_apply_to_decompressed_content(tmp_path, limits, cause):
    with pytest.raises(InputError, match=cause):
        read_rows(tmp_path / "t", gzip.compress(CLEAN.encode() * 10**5), **limits)


def test_overlong_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="a line of over"):
        read_rows(tmp_path / "t", "x" * 10**7)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_decompression_bomb_is_refused_early(tmp_path, monkeypatch, pack):
    monkeypatch.setattr("socsim.io.input_files._RATIO_EXEMPT_BYTES", 2**20)
    with pytest.raises(InputError, match="times its size"):
        read_rows(tmp_path / "t", pack(b"\n" * 2**20) * 300, max_bytes=10**8)


def test_a_zip_is_read_if_it_holds_one_file(tmp_path):
    path = tmp_path / "t.ZIP"
    assert read_rows(path, create_zip({"data/": "", "data/t.csv": CLEAN, "__MACOSX/data/._t.csv": "?"})) == ROWS


def test_unsupported_zip_is_refused(tmp_path):
    path = tmp_path / "t.zip"
    for content, cause in (
        (create_zip({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files: 'a.csv', 'b.csv'"),
        (create_zip({"a.csv": CLEAN}, zipfile.ZIP_BZIP2), "other than deflate"),
        (create_zip({"a.csv": CLEAN})[:-9], "truncated"),
        (create_zip({"a.csv": CLEAN * 10**5}), "more than 1 MB"),
    ):
        with pytest.raises(InputError, match=cause):
            read_rows(path, content, max_bytes=10**6)


def test_uncompressed_file_with_gz_suffix_is_read(tmp_path):
    assert read_rows(tmp_path / "t.csv.gz", CLEAN) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [2**20 - 1, 2**21 + 5])
def test_encoding_is_detected_after_a_long_ascii_prefix(tmp_path, encoding, before):
    filler = ("x" * 1021 + ",1\n") * (before // 1024)
    text = "name,size\n" + filler[: before - 10].rpartition("\n")[0] + "\n"
    text = text.ljust(before - 3, "1") + "modéré,2\n"
    assert read_rows(tmp_path / "t", text.encode(encoding))[-1][0].endswith("modéré")


def test_cells_have_their_lines_and_columns(tmp_path):
    for name in ("c", '"c"'):
        (tmp_path / "t").write_text(f"a,b\n\n# note, here\n{name}, ,d \ne\n")
        cells = pl.concat(read_table(tmp_path / "t", Schema()).iter_cells(2))
        assert cells.select(LINE, "column", "cell").rows() == [(4, 0, "c"), (4, 2, "d"), (5, 0, "e")]


NAMES = st.text('ab,;" \né', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(NAMES, st.floats(allow_nan=False)), min_size=1, max_size=12), st.integers(40, 120))
def test_rows_and_line_numbers_are_independent_of_block_size(tmp_path, monkeypatch, rows, block):
    text, expected = io.StringIO(), []
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("name", "size"), *[("a", 1)] * 30])
    for row in rows:
        expected.append((text.getvalue().count("\n") + 1, *row))
        writer.writerow(row)
    monkeypatch.setattr(tables, "_BLOCK_LENGTH", block)
    found = read_rows(tmp_path / "t.csv", text.getvalue(), lines=True)
    assert found[30:] == expected


@given(st.text('ab1.,;\t" \n\r#\0é', max_size=40))
def test_any_text_is_read_or_refused_with_a_message(tmp_path, text):
    try:
        rows = read_rows(tmp_path / "t.csv", CLEAN + text)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert rows[:2] == ROWS


@given(st.text("'=+-@ a1.", max_size=5))
def test_unescape_formula_inverts_escape_formula(text):
    assert unescape_formula(escape_formula(text)) == text


def test_formulas_are_escaped_and_numbers_are_not():
    assert [escape_formula(text) for text in ("=1+1", "@x", "-x", "-1", "a=b")] == ["'=1+1", "'@x", "'-x", "-1", "a=b"]

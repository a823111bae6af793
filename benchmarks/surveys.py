"""Times opening a survey of 50,000 rows and 500 columns in each format.

Run `python benchmarks/surveys.py [SUFFIX ...]`, as in `csv sav`. Loading reads two opinions, a weight and a filter.
The picker's time runs until the first columns have their histograms. Imports are not timed.
"""

import logging
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import xlsxwriter
from timing import print_measurement

from socsim.io.population import read_population
from socsim.io.survey import Survey
from socsim.modelling.loading import compute_file_hash

ROW_COUNT, COLUMN_COUNT = 50_000, 500


def create_survey() -> pl.DataFrame:
    """Return random answers from 0 to 10, with a country code and a weight."""
    random = np.random.default_rng(1)
    columns = {"country": random.integers(1, 30, ROW_COUNT), "weight": random.uniform(0.2, 2, ROW_COUNT)}
    answers = {f"q{index}": random.integers(11, size=ROW_COUNT) for index in range(COLUMN_COUNT - len(columns))}
    return pl.DataFrame(columns | answers)


def write_workbook(survey: pl.DataFrame, path: Path) -> None:
    """Write the header with xlsxwriter, and insert the rows as XML, since it would take minutes for them."""
    with xlsxwriter.Workbook(template_path := path.with_suffix(".template")) as workbook:
        workbook.add_worksheet().write_row(0, 0, survey.columns)
    row_number = pl.int_range(2, pl.len() + 2)
    cells = (
        pl.format(f'<c r="{xlsxwriter.utility.xl_col_to_name(index)}{{}}"><v>{{}}</v></c>', row_number, name)
        for index, name in enumerate(survey.columns)
    )
    rows = survey.select(pl.format('<row r="{}">{}</row>', row_number, pl.concat_str(cells))).to_series()
    with (
        zipfile.ZipFile(template_path) as template,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in template.namelist():
            start, end_tag, end = template.read(name).partition(b"</sheetData>")
            with archive.open(name, "w") as member:
                member.write(start)
                if end_tag:
                    member.writelines(row.encode() for row in rows)
                member.write(end_tag + end)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "csv": pl.DataFrame.write_csv,
    "dta": pyreadstat.write_dta,
    "sav": lambda survey, path: pyreadstat.write_sav(survey, path, row_compress=True),
    "xlsx": write_workbook,
}


def load_survey(path: Path) -> None:
    """Hash and read the survey, as a run does."""
    compute_file_hash(path)
    read_population(path, "q1=0:10 q400=10:0", "weight", "country == 7")


def open_picker(path: Path) -> None:
    """Read what the picker first shows."""
    Survey(path).summarize_columns(range(24))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    survey = create_survey()
    with tempfile.TemporaryDirectory() as directory:
        for suffix in sys.argv[1:] or WRITERS:
            WRITERS[suffix](survey, path := Path(directory, f"survey.{suffix}"))
            for job in (load_survey, open_picker):
                start, start_cpu = time.perf_counter(), time.process_time()
                job(path)
                seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
                print_measurement(f"{suffix}: {job.__name__}", f"{seconds:.2f} s, {cpu_seconds:.2f} s of CPU", "3 s")

"""Writes workbooks, Stata files and SPSS files for the tests."""

import pandas as pd
import pyreadstat
import xlsxwriter


def write_workbook(path, sheets, hidden=()):
    """Write `sheets`, a list of rows for each sheet's name."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
            if name in hidden:
                sheet.hide()
    return path


def write_table(path, rows, **metadata):
    """Write `rows`, the header first, in the format of the suffix of `path`. pyreadstat receives `metadata`."""
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    if path.suffix == ".xlsx":
        write_workbook(path, {"Sheet1": rows})
    elif path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        (pyreadstat.write_dta if path.suffix == ".dta" else pyreadstat.write_sav)(frame, str(path), **metadata)
    return path

"""Reads the cells of an Excel workbook as text."""

import datetime
import warnings
import zipfile
from pathlib import Path
from typing import Any

from brdemo.errors import InputError

MAX_UNPACKED_MEGABYTES = 200
# Rows times columns, counting only the non-empty ones.
MAX_CELL_COUNT = 20_000_000


def is_workbook(path: Path) -> bool:
    """Return whether `path` is a ZIP archive or has an Excel extension."""
    return zipfile.is_zipfile(path) or path.suffix.lower() in (".xls", ".xlsx")


def read_workbook(path: Path) -> dict[str, dict[int, list[str]]]:
    """Return {sheet title: {row number: cells}} for the non-empty rows of the visible sheets.

    A formula is read as its cached value.
    """
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The warnings are about styles and drawings.
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_MEGABYTES << 20:
                raise InputError(f"{path.name} unpacks to over {MAX_UNPACKED_MEGABYTES} MB. Save one sheet as CSV.")
            sheets = load_workbook(file, read_only=True, data_only=True).worksheets
            return {sheet.title: _read_rows(sheet, path.name) for sheet in sheets if sheet.sheet_state == "visible"}
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except Exception as error:  # openpyxl does not wrap the exceptions of its ZIP and XML parsers.
        raise InputError(f"{path.name} cannot be read as a workbook. Save it as .xlsx or as 'CSV UTF-8'.") from error


def _read_rows(sheet: Any, file_name: str) -> dict[int, list[str]]:
    """Return rows of equal length, without the empty columns."""
    from openpyxl.cell.read_only import ReadOnlyCell

    sheet.reset_dimensions()  # Some programs write wrong dimensions.
    # openpyxl pads a row up to its last formatted cell, which can be column 16,384, and has no public sparse reader.
    sheet._get_row = lambda cells, *_: [ReadOnlyCell(sheet, **cell) for cell in cells]
    rows = {}
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        if texts := {cell.column: text for cell in cells if (text := _format_cell(cell)).strip()}:
            rows[row_number] = texts
    columns = sorted(set().union(*rows.values()))
    if len(rows) * len(columns) > MAX_CELL_COUNT:
        raise InputError(
            f"{file_name}, sheet '{sheet.title}' has {len(rows):,} rows and {len(columns):,} columns, which exceeds "
            f"{MAX_CELL_COUNT:,} cells. Delete the columns that are not needed."
        )
    return {row_number: [texts.get(column, "") for column in columns] for row_number, texts in rows.items()}


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        # Excel stores the input 1:23 as 1 h 23 min, but displays 1:23, which the user means as 83 s.
        return value.isoformat("minutes" if cell.number_format in ("h:mm", "hh:mm") else "milliseconds")
    if isinstance(value, datetime.timedelta):
        return str(value)
    return "" if value is None else str(value)

from openpyxl import Workbook
from openpyxl.styles import PatternFill

from brdemo.utils.workbooks import read_workbook


def test_empty_columns_are_dropped(tmp_path):
    workbook = Workbook()
    for row in (1, 2):
        workbook.active.cell(row, 1, "a")
        workbook.active.cell(row, 16_384).fill = PatternFill("solid", fgColor="FFFF00")
    workbook.active.cell(2, 16_000, "b")
    workbook.save(tmp_path / "wide.xlsx")
    assert read_workbook(tmp_path / "wide.xlsx") == {"Sheet": {1: ["a", ""], 2: ["a", "b"]}}

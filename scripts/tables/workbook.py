"""A sheet of an xlsx or xls workbook, as a person sees it."""

import warnings
import zipfile
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...analytic.interface import listed
from . import layout
from .sources import Advance, Source, require_few_columns


class Workbook(Source):
    options = ("sheet", "skip_rows")

    def _open(self, expected: Collection[str]) -> None:
        try:
            with self.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheet = self._choose_sheet(book, expected)
        except CalamineError:
            raise ValueError(
                "it is not a workbook, is damaged or locked, or has a cell very far from its table. "
                "Save the table again as xlsx or CSV"
            ) from None
        require_few_columns(sheet.width)
        rows = _cells(sheet)
        skipped = self.dialect.skip_rows or 0
        end = self._read_head(_as_text(rows[skipped : skipped + layout.HEAD]), expected)
        self._find_decimal(chain.from_iterable(rows[end : end + layout.HEAD]))
        body = pd.DataFrame(rows[end:], range(end + 1, len(rows) + 1), range(len(self.names)), dtype=object)
        self._body = body.mask(body == "")
        if _is_xlsx(self.path):
            self._find_uncalculated(sheet.name, end)

    def _choose_sheet(self, book: CalamineWorkbook, expected: Collection[str]) -> CalamineSheet:
        """Without --sheet, the first visible one that names an expected column."""
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        if self.dialect.sheet is not None:
            choices = {str(k): name for k, name in enumerate(names, 1)} | {name: name for name in names}
            if self.dialect.sheet not in choices:
                raise ValueError(f"there is no sheet {self.dialect.sheet!r}. Pass one of {listed(names)} to --sheet")
            return book.get_sheet_by_name(choices[self.dialect.sheet])

        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if not visible:
            raise ValueError("it shows no sheet of cells. Pass a hidden one to --sheet")
        fitting = (sheet for sheet in map(book.get_sheet_by_name, visible) if _names_any(sheet, expected))
        chosen = next(fitting, None) or book.get_sheet_by_name(visible[0])
        if len(names) > 1:
            self.remark(f"Read {chosen.name!r}, of the sheets {listed(names)}. --sheet chooses another.")
        return chosen

    def _find_uncalculated(self, sheet: str, header_end: int) -> None:
        """A program that writes formulas saves no result, or 0, until a spreadsheet has calculated them."""
        from openpyxl.reader.excel import ExcelReader

        last_row = self._body.index.stop - 1 - (self.dialect.skip_footer or 0)
        uncalculated: dict[int, str] = {}
        with (
            warnings.catch_warnings(action="ignore"),  # openpyxl warns of each feature that it does not keep.
            self.path.open("rb") as file,
        ):
            # The steps of load_workbook that reach the cells. The others refuse styles that spreadsheets accept.
            reader = ExcelReader(file, read_only=True, keep_links=False)
            reader.read_manifest()
            reader.read_strings()
            reader.read_workbook()
            reader.read_worksheets()
            rows = reader.wb[sheet].iter_rows(min_row=header_end + 1, max_row=last_row, max_col=len(self.names))
            for cell in chain.from_iterable(rows):
                if cell.data_type == "f":
                    result = self._body.at[cell.row, cell.column - 1]
                    if pd.notna(result) and result != 0:
                        return
                    uncalculated.setdefault(cell.column - 1, cell.coordinate)
        self.faults = {
            j: f"has formulas with no saved result, as in {place}. Open the workbook in a spreadsheet, and save it"
            for j, place in uncalculated.items()
        }

    def chunks(self, text: Collection[int], advance: Advance) -> Iterator[pd.DataFrame]:
        advance(self.size)
        yield pd.DataFrame({j: column if j in text else column.infer_objects() for j, column in self._body.items()})


def _is_xlsx(path: Path) -> bool:
    """An xls file may hold a zipped theme, so being an archive is not enough."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _names_any(sheet: CalamineSheet, expected: Collection[str]) -> bool:
    return any(layout.count_named(row, expected) for row in _as_text(sheet.to_python(nrows=layout.HEAD)))


def _as_text(rows: list[list[Any]]) -> list[layout.Row]:
    return [[str(_plain(cell)) for cell in row] for row in rows]


def _plain(cell: Any) -> str | float:
    """A whole number without its '.0', and a date or a time as ISO text."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell if isinstance(cell, int | float) else str(cell)


def _cells(sheet: CalamineSheet) -> list[list[str | float]]:
    """From A1. A merged cell's value stands in every row that it spans."""
    rows = [list(map(_plain, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows

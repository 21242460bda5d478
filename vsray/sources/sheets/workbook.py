"""Workbooks: xlsx, xls and ods."""

import datetime
import io
import re
import zipfile
from typing import Any

import python_calamine

from vsray.errors import UserError, unknown
from vsray.sources import limits
from vsray.sources.files import Source, check_unpacked
from vsray.sources.sheets import Row, Sheet, WholeSheet


def sheets_of(source: Source, wanted: str | None) -> list[Sheet]:
    """Return the sheet that is wanted, or else all that are shown and hold anything."""
    tabs = _workbook(source).sheets_metadata
    if wanted and wanted not in [tab.name for tab in tabs]:
        raise unknown(f"sheet in {source.label} named", wanted, [tab.name for tab in tabs])
    shown = [tab.name for tab in tabs if tab.visible == python_calamine.SheetVisibleEnum.Visible]
    sheets: list[Sheet] = [WorkbookSheet(source, tab) for tab in ([wanted] if wanted else shown)]
    return [sheet for sheet in sheets if any(map(any, sheet.head))] or [*sheets[:1]]


def _workbook(source: Source) -> python_calamine.CalamineWorkbook:
    with source.open() as file:
        content = io.BytesIO(file.read(limits.WHOLE_BYTES))
        if zipfile.is_zipfile(content):
            size = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
            check_unpacked(source.label, size, len(content.getvalue()), limits.WHOLE_BYTES)
    content.seek(0)
    try:
        return python_calamine.CalamineWorkbook.from_filelike(content)
    except python_calamine.CalamineError as error:
        raise UserError(f"{source.label} cannot be opened as a workbook: {error}.") from error


class WorkbookSheet(WholeSheet):
    def __init__(self, source: Source, tab: str) -> None:
        super().__init__(source, f"{source.label}, sheet {tab}")
        self.tab = tab

    def rows(self, most: int | None = None) -> list[Row]:
        sheet = _workbook(self.source).get_sheet_by_name(self.tab, load_merged_cells=False)
        return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=most)]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        # A fourth decimal tells a true number from text in which the point groups thousands.
        return re.sub(r"^(-?\d+\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
    if isinstance(cell, datetime.datetime):  # workbooks hold fractions of a day, inexactly
        return str((cell + datetime.timedelta(milliseconds=500)).replace(microsecond=0))
    return str(cell).strip()

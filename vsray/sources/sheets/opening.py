"""Opening a file as the kind of sheet that its ending names."""

from vsray.sources.files import JSON, NETCDF, PARQUET, WORKBOOKS, Source
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet, workbook
from vsray.sources.sheets.netcdf import NetcdfSheet
from vsray.sources.sheets.parquet import ParquetSheet
from vsray.sources.sheets.records import JsonSheet
from vsray.sources.sheets.text import TextSheet


def sheets_of(source: Source, options: ReadOptions) -> list[Sheet]:
    if source.suffix in WORKBOOKS:
        return workbook.sheets_of(source, options.sheet)
    for endings, kind in ((PARQUET, ParquetSheet), (JSON, JsonSheet), (NETCDF, NetcdfSheet)):
        if source.suffix in endings:
            return [kind(source)]
    return [TextSheet(source, options.encoding)]

"""Opening a file as the kind of sheet that its ending names."""

from pkgutil import resolve_name

from vsray.sources.files import JSON, NETCDF, PARQUET, WORKBOOKS, Source
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet
from vsray.sources.sheets.text import TextSheet

# As import strings, so that a kind's library loads only when it is used.
_KINDS = {
    PARQUET: "vsray.sources.sheets.parquet:ParquetSheet",
    JSON: "vsray.sources.sheets.records:JsonSheet",
    NETCDF: "vsray.sources.sheets.netcdf:NetcdfSheet",
}


def sheets_of(source: Source, options: ReadOptions) -> list[Sheet]:
    if source.suffix in WORKBOOKS:
        from vsray.sources.sheets import workbook

        return workbook.sheets_of(source, options.sheet)
    for endings, kind in _KINDS.items():
        if source.suffix in endings:
            return [resolve_name(kind)(source)]
    return [TextSheet(source, options.encoding)]

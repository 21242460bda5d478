"""The formats, and recognising which one a file has."""

from collections.abc import Collection, Sequence

from vsray import names
from vsray.errors import UserError
from vsray.network.variables import is_known, variable
from vsray.sources import calms
from vsray.sources.files import Source
from vsray.sources.layout import Layout, Measure, NoTable
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet, sheets_of

FORMATS = {
    "madrid-traffic": "vsray.sources.madrid_traffic:recognise",
    "madrid-hourly": "vsray.sources.madrid_hourly:recognise",
    "madrid-noise": "vsray.sources.madrid_noise:recognise",
    "noaa-lcd": "vsray.sources.noaa_lcd:recognise",
    "openaq": "vsray.sources.openaq:recognise",
    "toa5": "vsray.sources.toa5:recognise",
    "vsray-export": "vsray.sources.vsray_export:recognise",
    "table": "vsray.sources.table:recognise",
}
"""Tried in this order. Each takes a sheet and the options, and gives a layout or None."""


def layouts(
    sources: Sequence[Source], options: ReadOptions, in_use: Collection[str] = ()
) -> tuple[list[Layout], list[str]]:
    """The layout of every table, and a note on each read-me or the like that was passed over.

    Later layouts override earlier ones. They are in the order of the sources, except that rounded
    files come first, and so only fill in what exact ones lack.

    `in_use` has the variables of the dataset or run that the readings are for. A column with such a
    name keeps it, so that a series goes on under the name that it began with.
    """
    tables: list[Layout] = []
    passed_over: list[NoTable] = []
    for source in sources:
        in_source: list[Layout] = []
        for sheet in sheets_of(source, options):
            try:
                layout = _recognised(sheet, _keeping_names(in_use, sheet, options))
                layout.wind_speeds = _unasked_speeds(sheet, options)
                in_source.append(layout)
            except NoTable as error:
                if not sheet.incidental:
                    raise
                passed_over.append(error)
        if not in_source and not source.incidental:
            raise passed_over[-1]
        tables += _told_apart(in_source, options)
    if sources and not tables:
        raise passed_over[0]
    tables.sort(key=lambda layout: not layout.rounded)
    return tables, [f"Passed over: {error}" for error in passed_over]


def _recognised(sheet: Sheet, options: ReadOptions) -> Layout:
    for name in [options.format] if options.format else FORMATS:
        layout: Layout | None = names.load("format", name, FORMATS)(sheet, options)
        if layout:
            return layout
    raise UserError(f"{sheet.label} is not in the format {options.format}. Leave --format out.")


def _keeping_names(in_use: Collection[str], sheet: Sheet, options: ReadOptions) -> ReadOptions:
    custom_names = [name for name in (*in_use, options.variable) if name and not is_known(name)]
    kept = {name: name for name in custom_names if any(name in row for row in sheet.head[:20])}
    return options.model_copy(update={"columns": kept | options.columns})


def _unasked_speeds(sheet: Sheet, options: ReadOptions) -> list[Measure]:
    """The columns that may hold wind speeds, if `--variable` asks for the directions alone."""
    if variable(options.variable or "").name != calms.DIRECTION:
        return []
    try:
        whole = _recognised(sheet, options.model_copy(update={"variable": None}))
    except UserError:  # such as a column for each of many stations
        return []
    return [measure for measure in whole.measures if measure.variable in (calms.SPEED, "")]


def _told_apart(sheets: list[Layout], options: ReadOptions) -> list[Layout]:
    """Sheets that name no station could be one station's months or several stations."""
    unnamed = [tab for tab in sheets if any(m.station == tab.sheet.name for m in tab.measures)]
    if len(unnamed) > 1 and not options.station:
        raise UserError(
            f"{unnamed[0].sheet.source.label} has {len(unnamed)} sheets that name no station. If "
            "they are all one, name it with --station; if not, read each with --sheet and "
            "--station."
        )
    return sheets

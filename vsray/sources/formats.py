"""The formats, and recognising which one a file has."""

import re
from collections.abc import Collection, Sequence

from vsray.errors import Caution, UserError, unknown
from vsray.network.variables import is_known, variable
from vsray.sources import calms, headers, noaa_lcd, recipes, table, toa5
from vsray.sources.files import JSON, NETCDF, WORKBOOKS, Source
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure
from vsray.sources.madrid_traffic import MadridTraffic
from vsray.sources.options import ReadOptions
from vsray.sources.recipes import Recipe, Signs
from vsray.sources.sheets import NoTable, Sheet
from vsray.sources.sheets.opening import sheets_of
from vsray.sources.sheets.text import FixedWidthSheet

EXPORT = "vsray-export"
# These have rules that no option can state. Each gives a layout, or None for another format.
_CODED = {"noaa-lcd": noaa_lcd.recognise, "toa5": toa5.recognise}
_FURTHER_RULES = {"madrid-traffic": MadridTraffic}
_DESCRIPTION = re.compile(
    r"(?i)meta[-_ ]?dat|legend|leyenda|read[-_ ]?me|leeme|lisez|licen[sc]e|codebook|dictionary|"
    r"beschreibung|descrip"
)


def layouts(
    sources: Sequence[Source],
    options: ReadOptions,
    in_use: Collection[str] = (),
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
        in_source, faults = _tables_in(source, options, in_use)
        if not in_source and not _may_be_other(source):
            raise faults[-1]
        tables += _told_apart(in_source, options)
        passed_over += faults
    if sources and not tables:
        raise min(passed_over, key=lambda error: "describes the data" in str(error))
    tables.sort(key=lambda layout: not layout.rounded)
    return tables, [Caution(f"Passed over: {error}") for error in passed_over]


def _tables_in(
    source: Source, options: ReadOptions, in_use: Collection[str]
) -> tuple[list[Layout], list[NoTable]]:
    """Return a file's tables, and why each of its other sheets is none."""
    try:
        sheets = sheets_of(source, recipes.for_opening(options))
    except NoTable as error:
        return [], [error]
    tables = []
    faults = []
    for sheet in sheets:
        try:
            tables.append(_table(sheet, options, in_use, len(sheets) > 1 or source.incidental))
        except NoTable as error:
            faults.append(error)
    return tables, faults


def _table(sheet: Sheet, options: ReadOptions, in_use: Collection[str], has_others: bool) -> Layout:
    """Return a sheet's layout. One among others may only describe them, as its name then says."""
    name = getattr(sheet, "tab", "") or sheet.source.name
    is_about_others = has_others and bool(_DESCRIPTION.search(name))
    try:
        layout = _recognised(sheet, _keeping_names(in_use, sheet, options))
    except UserError:
        if not is_about_others:
            raise
    else:
        if not (has_others and _lists_stations(layout)) and not (
            is_about_others and not _has_known_variables(layout)
        ):
            layout.wind_speeds = _unasked_speeds(sheet, options)
            return layout
    raise NoTable(f"{sheet.label} describes the data. To read it, name it alone.")


def _has_known_variables(layout: Layout) -> bool:
    is_named = any(is_known(layout.header[measure.column]) for measure in layout.measures)
    return is_named or layout.format != "table"


def _lists_stations(layout: Layout) -> bool:
    """Detect a station list that has a column of dates, such as the day of each one's opening."""
    if not (layout.station and "latitude" in layout.roles) or layout.variable:
        return False
    if _has_known_variables(layout):
        return False
    cells = next(layout.body.cells(layout.station.columns))
    return len(layout.station.distinct(cells)[0]) == len(cells)


def _may_be_other(source: Source) -> bool:
    """Tell whether a file came along with others, and may be something other than readings."""
    is_loose = source.suffix in (".txt", *JSON, *NETCDF, *WORKBOOKS) or _DESCRIPTION.search(
        source.name
    )
    return source.incidental and bool(source.member or is_loose)


def _recognised(sheet: Sheet, options: ReadOptions) -> Layout:
    signs = Signs(sheet)
    export = recipes.shipped(EXPORT)[0]
    if options.as_typed().format in (None, EXPORT) and signs.fit(export):
        return _by_recipe(signs, export, options.as_typed())  # no run's options apply to it
    wanted = options.format
    if isinstance(wanted, dict):
        candidates = recipes.users_own(wanted)
    elif wanted in (None, *recipes.shipped_names()):
        names = [wanted] if wanted else recipes.shipped_names()
        candidates = [recipe for name in names for recipe in recipes.shipped(name)]
    elif wanted in (*_CODED, "table"):
        candidates = []
    else:
        raise unknown("format", str(wanted), [*recipes.shipped_names(), *_CODED, "table"])
    for recipe in candidates:
        if signs.fit(recipe):
            return _by_recipe(signs, recipe, options)
    for name, recognise in _CODED.items():
        if wanted in (None, name) and (layout := recognise(sheet, options)):
            return layout
    if wanted in (None, "table"):
        return _by_recipe(signs, recipes.PLAIN, options)
    named = "that the recipe describes" if isinstance(wanted, dict) else wanted
    raise (NoTable if sheet.source.member else UserError)(
        f"{sheet.label} is not in the format {named}. Leave --format out."
    )


def _by_recipe(signs: Signs, recipe: Recipe, typed: ReadOptions) -> Layout:
    options = recipe.under(typed)
    sheet = signs.sheet
    row = signs.header_row(recipe)
    if options.widths:
        sheet = FixedWidthSheet(sheet.source, options.encoding, options.widths)
    if row is None or options.header or options.widths:
        header = headers.find_header(sheet, options)
    else:
        header = Header.at(sheet, row)
    layout = table.layout_of(header, options, recipe)
    return _FURTHER_RULES.get(recipe.name, Layout)(**vars(layout))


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

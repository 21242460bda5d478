"""NOAA's Local Climatological Data. Version 1 is in US units, and version 2 is metric.

Times are local standard time. A row is one report: routine (FM-15), special (FM-16), synoptic
(FM-12), or a summary of the day or month, which has no hourly values.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import Caution
from vsray.network import Array
from vsray.network.clock import HOUR
from vsray.network.readings import SET_ASIDE, Readings, Reason
from vsray.sources.account import Account
from vsray.sources.clocks import clock_of
from vsray.sources.headers import Header
from vsray.sources.labels import Label
from vsray.sources.layout import Layout, Measure, only_wanted
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Sheet, as_text

# The variable, and its unit in versions 1 and 2.
_COLUMNS = {
    "hourlydrybulbtemperature": ("temperature", "°F", "°C"),
    "hourlydewpointtemperature": ("dew_point", "°F", "°C"),
    "hourlywetbulbtemperature": ("wet_bulb_temperature", "°F", "°C"),
    "hourlyrelativehumidity": ("humidity", "%", "%"),
    "hourlystationpressure": ("pressure", "inHg", "hPa"),
    "hourlysealevelpressure": ("sea_level_pressure", "inHg", "hPa"),
    "hourlyprecipitation": ("precipitation", "in", "mm"),
    "hourlyvisibility": ("visibility", "mi", "km"),
    "hourlywindspeed": ("wind_speed", "mph", "m/s"),
    "hourlywindgustspeed": ("wind_gust", "mph", "m/s"),
    "hourlywinddirection": ("wind_direction", "°", "°"),
}
_PRESSURES = ("hourlystationpressure", "hourlysealevelpressure", "hourlyaltimetersetting")
_ROLES = {name: [name] for name in ("name", "latitude", "longitude")}
_ROLES |= {"report": ["reporttype"], "altitude": ["elevation"]}


@dataclass
class NoaaLcd(Layout):
    def cells(self, account: Account) -> Iterator[Cells]:
        for cells in super().cells(account):
            summary = _matches(cells.columns[self.roles["report"]], "^ *SO[DM]")
            account.other_lines += Counter(summaries=int(summary.sum()))
            yield cells.take(np.flatnonzero(~summary))

    def numbers(self, cells: Cells, measure: Measure) -> pa.Array:
        """Drop the marks `s` (suspect) and `V` (varying), and read `T` (a trace of rain) as 0."""
        text = pc.replace_substring_regex(
            as_text(cells.columns[measure.column]), r"([\dT])[sV]+ *$", r"\1"
        )
        return pc.replace_substring_regex(text, "^ *(T|VRB) *$", "0")

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array:
        reasons = _matches(cells.columns[measure.column], "s") * np.uint8(Reason.PUBLISHER_DOUBT)
        if measure.variable == "wind_direction":  # north is 360, and 000 is calm
            reasons[values == 0] = Reason.NO_DIRECTION
        if measure.variable == "precipitation":  # the routine report counts that rain again
            reasons[_matches(cells.columns[self.roles["report"]], "FM-16")] = Reason.RUNNING_TOTAL
        return reasons

    def reconciled(self, parts: Iterator[Readings]) -> Iterator[Readings]:
        rain = []
        for part in parts:
            if part.variable == "precipitation":
                rain.append(part)
            else:
                yield part
        if rain:
            yield _one_total_an_hour(Readings.joined("precipitation", rain))


def _one_total_an_hour(rain: Readings) -> Readings:
    """Set aside all but the greatest of a station's amounts in each hour, the latest among equals.

    Many stations make three routine reports an hour, each with the rain since the hour's total
    was last cleared. A report on the hour belongs to the hour that it ends.
    """
    rows = np.flatnonzero((rain.reason < SET_ASIDE) & ~np.isnan(rain.value))
    reports = rain[rows]
    ranked = np.lexsort((reports.time, reports.value, reports.usable))
    hours = pd.DataFrame({"station": reports.station, "hour": (reports.time - 1) // HOUR})
    superseded = hours.iloc[ranked].duplicated(keep="last").to_numpy()
    reason = rain.reason.copy()
    reason[rows[ranked[superseded]]] = Reason.RUNNING_TOTAL
    return replace(rain, reason=reason)


def _matches(column: pa.Array, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(as_text(column), pattern))


def _version(header: Header) -> int:
    """Tell the version by the pressures (about 30 inHg or 1,000 hPa), or else by the id's form."""
    for column in header.roles({name: [name] for name in _PRESSURES}).values():
        for text in header.sample(column):
            if whole := re.match(r"\d+", text):
                return 1 if int(whole[0]) < 100 else 2
    return 2 if re.match("[A-Z]{2}", "".join(header.sample(header.named("station"))[:1])) else 1


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    header = Header.with_names(sheet, "station", "date", "reporttype")
    if header is None or not (columns := header.roles({name: [name] for name in _COLUMNS})):
        return None
    version = _version(header)
    measures = []
    for heading, column in columns.items():
        name = _COLUMNS[heading][0]
        measures.append(Measure(column, name, options.unit_of(name) or _COLUMNS[heading][version]))
    clock = clock_of(header, (header.named("date"),), options, order="mdy")
    clock = replace(clock, standard_time=True)
    options = options.model_copy(update={"running_total": ("none",)})  # see _one_total_an_hour
    measures = only_wanted(measures, options, sheet)
    roles = header.roles(_ROLES)
    notes = [f"NOAA LCD version {version}, in local standard time."]
    if not options.timezone:
        notes.append(Caution("Without --timezone, that clock is stored as if it were UTC."))
    station = Label.of([header.named("station")])
    layout = NoaaLcd(header.body, options, header.names, clock, measures, station, roles=roles)
    return replace(layout, notes=notes, format="noaa-lcd")

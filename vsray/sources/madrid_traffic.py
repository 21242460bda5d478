"""Madrid's traffic archives: a row per loop and quarter of an hour, in every layout since 2013."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vsray.network import Array
from vsray.network.readings import Reason
from vsray.network.variables import variable
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure, only_wanted
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Sheet
from vsray.sources.time_columns import clock_of

ZONE = "Europe/Madrid"
_MEASURES = ("traffic_flow", "traffic_occupancy", "traffic_load", "traffic_speed")


@dataclass
class MadridTraffic(Layout):
    format = "madrid-traffic"
    holidays = "ES-MD"

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array:
        # A negative value means no data. E marks doubtful samples, and S a discarded one.
        invalid = (values < 0) | self._rows_with(cells, "error", lambda code: code in ("E", "S"))
        if measure.variable == "traffic_speed":  # only the M-30 measures it; the rest report 0
            invalid |= (values == 0) & self._rows_with(cells, "kind", lambda kind: "URB" in kind)
        if measure.variable == "traffic_load":  # most of the M-30 reports 0 in place of a load
            invalid |= (values == 0) & self._rows_with(cells, "kind", lambda kind: "30" in kind)
        return invalid * np.uint8(Reason.PUBLISHER)

    def _rows_with(self, cells: Cells, role: str, test: Callable[[str], bool]) -> Array:
        if role not in self.roles:
            return np.zeros(len(cells), bool)
        texts, rows = cells.distinct(self.roles[role])
        passed = np.array([test(text.upper()) for text in texts])
        return passed.take(rows) if passed.any() else np.zeros(len(cells), bool)


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    header = Header.with_names(sheet, "fecha", "intensidad")
    if header is None or (station := header.find(("id", "idelem", "identif"))) is None:
        return None
    columns = header.roles({name: variable(name).aliases for name in _MEASURES})
    measures = [Measure(column, name, variable(name).unit) for name, column in columns.items()]
    clock = clock_of(header, (header.named("fecha"),), options, ZONE, "dmy")
    measures = only_wanted(measures, options, sheet)
    roles = {"station": station} | header.roles({"error": ["error"], "kind": ["tipoelem"]})
    return MadridTraffic(sheet, options, header.names, header.skip, clock, measures, roles, ZONE)

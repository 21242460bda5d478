"""Madrid's traffic archives: a row per loop and quarter of an hour, in every layout since 2013."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vsray.network import Array
from vsray.network.readings import Reason
from vsray.network.variables import variable
from vsray.sources import headers
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure, only_wanted
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Sheet

ZONE = "Europe/Madrid"


@dataclass
class MadridTraffic(Layout):
    format = "madrid-traffic"

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array:
        # A negative value means no data. E marks doubtful samples, and S a discarded one.
        invalid = (values < 0) | self._rows_with(cells, "error", lambda code: code in ("E", "S"))
        if measure.variable == "traffic_speed":  # only the M-30 measures it; the rest report 0
            invalid |= (values == 0) & self._rows_with(cells, "kind", lambda kind: "URB" in kind)
        return invalid * np.uint8(Reason.PUBLISHER)

    def _rows_with(self, cells: Cells, role: str, test: Callable[[str], bool]) -> Array:
        if role not in self.roles:
            return np.zeros(len(cells), bool)
        texts, rows = cells.distinct(self.roles[role])
        return np.array([test(text.upper()) for text in texts])[rows]


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    header = Header.with_names(sheet, "fecha", "intensidad")
    station = header and header.find(("id", "idelem", "identif"))
    if header is None or station is None:
        return None
    columns = {
        variable(name): header.find([name]) for name in ("intensidad", "ocupacion", "carga", "vmed")
    }
    measures = [Measure(n, kind.name, kind.unit) for kind, n in columns.items() if n is not None]
    others = {
        "station": station,
        "error": header.find(["error"]),
        "kind": header.find(["tipoelem"]),
    }
    return MadridTraffic(
        sheet,
        options,
        header.names,
        header.skip,
        headers.clock_of(header, (header.named("fecha"),), options, ZONE, "dmy"),
        only_wanted(measures, options, sheet),
        {role: column for role, column in others.items() if column is not None},
        zone=ZONE,
    )

"""Campbell Scientific's TOA5: a line on the logger, then names, units and processing.

A record is stamped when it is stored, which is at the end of the interval that it summarises.
"""

import re
from dataclasses import dataclass, replace

from vsray.network import units
from vsray.network.variables import is_known, variable
from vsray.sources import table
from vsray.sources.headers import Header
from vsray.sources.layout import Layout
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet


@dataclass
class Toa5(Layout):
    format = "toa5"


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    if len(sheet.head) < 4 or sheet.head[0][:1] != ["TOA5"]:
        return None
    header = Header.at(sheet, 1, extra=2)
    stated, processing = (
        (row + [""] * len(header.names))[: len(header.names)] for row in sheet.head[2:4]
    )
    renames: dict[str, str] = {}
    for heading, unit in zip(header.names, stated, strict=True):
        name = re.sub(r"(?i)_(avg|tot|wvc|wvt)$", "", heading)
        # A field is a catalogue variable only if its unit agrees: a pyranometer may log volts.
        if is_known(name) and unit and not units.fits(unit, variable(name)):
            renames[heading] = f"{heading}_raw"
        elif is_known(name) and name not in {*header.names, *renames.values()}:
            renames[heading] = name
        elif heading.lower() in ("latitude", "longitude", "altitude"):  # raw NMEA text from a GPS
            renames[heading] = ""
    station = options.station or "".join(sheet.head[0][1:2]) or None
    own = options.model_copy(update={"columns": renames | options.columns, "station": station})
    summarises = any(step not in ("", "Smp") for step in processing)
    layout = table.layout_of(replace(header, units=stated), own, ending=summarises)
    if layout.clock.ending:
        layout.notes.append("The logger's times end their intervals, and were moved to the start.")
    return Toa5(**vars(layout))

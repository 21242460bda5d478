"""OpenAQ's downloads and archive files: long, with units and positions. A time ends its
interval."""

from dataclasses import dataclass

from vsray.sources import headers
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Sheet
from vsray.sources.time_columns import clock_of, stated_zone

_ROLES = {
    "station": ("locationid",),
    "variable": ("parameter",),
    "unit": ("unit", "units"),
    "name": ("locationname", "location"),
    "latitude": headers.LATITUDE,
    "longitude": headers.LONGITUDE,
}


@dataclass
class OpenAQ(Layout):
    format = "openaq"


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    header = Header.with_names(sheet, "locationid", "parameter", "value")
    # Its archive calls the time `datetime`, as any table might, but also has `sensors_id`.
    names = ["datetimeutc", *["datetime"] * bool(header and header.find(["sensorsid"]) is not None)]
    if header is None or (time := header.find(names)) is None:
        return None
    roles = header.roles(_ROLES)
    clock = clock_of(header, (time,), options, ending=True)
    notes = (
        ["OpenAQ's times end their intervals, and were moved to the start."] if clock.ending else []
    )
    measures = [Measure(header.named("value"))]
    return OpenAQ(
        sheet,
        options,
        header.names,
        header.skip,
        clock,
        measures,
        roles,
        stated_zone(header, time),
        notes=notes,
    )

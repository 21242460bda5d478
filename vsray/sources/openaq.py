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
    if header is None:
        return None
    # Its archive calls the time `datetime`, as any table might, but also has `sensors_id`.
    is_archive = header.find(["sensorsid"]) is not None
    time = header.find(["datetimeutc", "datetime"] if is_archive else ["datetimeutc"])
    if time is None:
        return None
    roles = header.roles(_ROLES)
    clock = clock_of(header, (time,), options, ending=True)
    measures = [Measure(header.named("value"))]
    zone = stated_zone(header, time)
    layout = OpenAQ(sheet, options, header.names, header.skip, clock, measures, roles, zone)
    if clock.ending:
        layout.notes.append("OpenAQ's times end their intervals, and were moved to the start.")
    return layout

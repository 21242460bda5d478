"""Campbell Scientific's TOA5: a line on the logger, then names, units and processing.

A record is stamped when it is stored, which is at the end of the interval that it summarises.
"""

import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from vsray.network import units
from vsray.network.averaging import Averaging
from vsray.network.variables import Variable, folded, is_known, variable
from vsray.sources import flags, table
from vsray.sources.account import SENTINELS
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, split_unit
from vsray.sources.options import ReadOptions
from vsray.sources.preamble import Preamble
from vsray.sources.sheets import Sheet

# A logger stores a failed or over-range measurement as the end of its data type's range: 7999 for
# two-byte floats (6999 in older loggers), and 2^31 for long integers.
_OVER_RANGE = (-7999, 7999, -6999, -(2**31), 2**31 - 1, -math.inf, math.inf)

_LONGEST_TITLE = 10  # rows

# The names in Campbell's own programs, folded, with the variable and the unit that each implies.
_USUAL_NAMES = {
    name: meaning
    for names, meaning in {
        "airtc": ("temperature", "°C"),
        "airtf": ("temperature", "°F"),
        "tdc dewpointc": ("dew_point", "°C"),
        "tdf dewpointf": ("dew_point", "°F"),
        "bp": ("pressure", ""),
        "bpmbar bpmb bphpa": ("pressure", "hPa"),
        "bpkpa": ("pressure", "kPa"),
        "bpmmhg": ("pressure", "mmHg"),
        "bpinhg": ("pressure", "inHg"),
        "slrw slrfdw": ("solar_radiation", "W/m²"),
        "slrkw slrfdkw": ("solar_radiation", "kW/m²"),
        "maxwsms": ("wind_gust", "m/s"),
    }.items()
    for name in names.split()
}
# Of the outputs of WindVector, S is the mean speed, and D1 and DU are mean directions. The others
# are the length of the mean vector (U) and standard deviations (SD1, SDU).
_SUFFIX = re.compile(r"(?i)_(avg|tot|max|wvc|(?:s_|d1_|du_)?wvt|wvc\(1\))$")
_LATER_VECTOR_ELEMENT = re.compile(r"(?i)_wvc\([23]\)$")

# The kinds of processing that give the variable itself, folded, the best first.
_SAMPLES = ("smp", "")
_PROCESSING = {
    Averaging.MEAN: ("avg", "wvc", *_SAMPLES),
    Averaging.ENERGY: ("avg", *_SAMPLES),
    Averaging.VECTOR: ("wvc", *_SAMPLES, "avg"),
    Averaging.TOTAL: ("tot", *_SAMPLES),
    Averaging.MAXIMUM: ("max", *_SAMPLES, "avg"),
}


@dataclass
class Toa5(Layout):
    sentinels = (*SENTINELS, *_OVER_RANGE)


class _Field(NamedTuple):
    heading: str
    kind: Variable
    """What its name says that it measures."""
    unit: str
    processing: str

    @property
    def unit_agrees(self) -> bool:
        """A pyranometer, for example, may log volts."""
        return not self.unit or units.fits(self.unit, self.kind)

    @property
    def is_the_variable(self) -> bool:
        """Whether it is a catalogue variable, and no raw signal, minimum or deviation of one."""
        processed_well = folded(self.processing) in _PROCESSING[self.kind.averaging]
        return is_known(self.kind.name) and self.unit_agrees and processed_well

    @property
    def rank(self) -> tuple[bool, int]:
        """Of fields for one variable the least is taken: by the catalogue's name, then by its
        processing."""
        order = _PROCESSING[self.kind.averaging]
        return not is_known(split_unit(self.heading)[0]), order.index(folded(self.processing))


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    rows = _header_rows(sheet)
    if rows is None:
        return None
    logger, names, *below = rows
    header = Header.at(sheet, names, extra=below[-1] - names)
    width = len(header.names)
    stated, processing = ((sheet.head[row] + [""] * width)[:width] for row in below)
    fields = list(map(_field, header.names, stated, processing))
    station = options.station or "".join(sheet.head[logger][1:2]) or None
    columns = _renames(fields, options) | options.columns
    logger_options = options.model_copy(update={"columns": columns, "station": station})
    summarises = any(step not in ("", "Smp") for step in processing)
    header = replace(header, units=[field.unit for field in fields], preamble=Preamble([]))
    layout = table.layout_of(header, logger_options, ending=summarises)
    return replace(Toa5(**vars(layout)), format="toa5")


def _header_rows(sheet: Sheet) -> list[int] | None:
    """Where the logger, the names, the units and the processing are. A spreadsheet may have left a
    title above them, or empty rows between them."""
    starts = [number for number, row in enumerate(sheet.head) if row[:1] == ["TOA5"]]
    if not starts or starts[0] > _LONGEST_TITLE:
        return None
    filled = [number for number in range(starts[0], len(sheet.head)) if any(sheet.head[number])]
    if len(filled) < 4:
        return None
    if sheet.head[filled[3]][0]:  # that is a record, so the row of processing is empty
        return [*filled[:3], filled[2] + 1]
    return filled[:4]


def _field(heading: str, unit: str, processing: str) -> _Field:
    # Unnamed outputs of WindVector are all called after the speed. The first in degrees is the
    # direction, and outranks the standard deviation that follows it.
    if _LATER_VECTOR_ELEMENT.search(heading) and units.fits(unit, variable("wind_direction")):
        return _Field(heading, variable("wind_direction"), unit, processing)
    stem = _SUFFIX.sub("", heading)
    if heading.lower().endswith("_max"):  # also where the row of processing is empty
        processing = "Max"
    name, implied = _USUAL_NAMES.get(folded(stem)) or split_unit(stem)
    return _Field(heading, variable(name), unit or implied, processing)


def _renames(fields: list[_Field], options: ReadOptions) -> dict[str, str]:
    """The new names of fields, by heading. What the user has renamed is left alone."""
    given = set(map(folded, options.columns))
    taken = {
        variable(options.renamed(field.heading)).name
        for field in fields
        if folded(field.heading) in given
    }
    free = [field for field in fields if folded(field.heading) not in given]
    renames: dict[str, str] = {}
    for field in sorted((f for f in free if f.is_the_variable), key=lambda field: field.rank):
        if field.kind.name not in taken:
            renames[field.heading] = field.kind.name
            taken.add(field.kind.name)
    for field in (field for field in free if field.heading not in renames):
        if field.heading.lower() in ("latitude", "longitude", "altitude"):  # raw text from a GPS
            renames[field.heading] = ""
        elif flags.is_heading(field.heading) and flags.kind_of(field.heading, []) != "flag":
            renames[field.heading] = field.heading  # such as the quality of a GPS's fix
        elif is_known(_SUFFIX.sub("", field.heading)) and not field.unit_agrees:
            renames[field.heading] = f"{field.heading}_raw"
        elif is_known(split_unit(field.heading)[0]):  # its heading alone would pass for a variable
            mark = (field.processing or "Smp") if field.unit_agrees else "raw"
            renames[field.heading] = f"{field.heading}_{mark}"
    return renames

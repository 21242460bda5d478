"""Madrid's hourly air and weather files: a row per station, variable and day.

They come as CSV with a header and, for air, as text without one: fixed-width until September 2017,
and with commas since. The text rounds some values, such as ozone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.clock import HOUR
from vsray.network.readings import Reason
from vsray.network.variables import variable
from vsray.sources.account import Account
from vsray.sources.headers import Header
from vsray.sources.layout import Layout, Measure
from vsray.sources.madrid_traffic import ZONE
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Sheet, as_text, distinct
from vsray.sources.times import Clock

# The city's MAGNITUD codes. It publishes each in the catalogue's unit.
MAGNITUDES = {
    1: "so2", 6: "co", 7: "no", 8: "no2", 9: "pm25", 10: "pm10", 12: "nox", 14: "o3",
    20: "toluene", 30: "benzene", 35: "ethylbenzene", 37: "m_xylene", 38: "p_xylene",
    39: "o_xylene", 42: "hydrocarbons", 43: "ch4", 44: "nmhc",
    80: "uv_radiation", 81: "wind_speed", 82: "wind_direction", 83: "temperature",
    86: "humidity", 87: "pressure", 88: "solar_radiation", 89: "precipitation",
}  # fmt: skip
_KEYS = ("estacion", "magnitud", "ano", "mes", "dia")
_HOURS = tuple(f"{letter}{hour:02}" for hour in range(1, 25) for letter in "hv")
_FIXED = re.compile(r"28079(\d{3})(\d\d)\d\d02(\d\d)(\d\d)(\d\d)" + r"(.{5})([A-Z])" * 24)
# The long table that the days are unrolled into.
_LONG = ["station", "variable", "year", "month", "day", "hour", "value", "validity", "unit"]


@dataclass
class MadridHourly(Layout):
    format = "madrid-hourly"
    holidays = "ES-MD"

    width: int = 1
    wanted: tuple[int, ...] = ()
    """The sheet's columns for `_KEYS` and `_HOURS`. There are none in a fixed-width file."""

    def cells(self, account: Account) -> Iterator[Cells]:
        for cells in self.sheet.cells(self.skip, self.width, self.wanted or [0]):
            account.rows += len(cells)
            if not self.wanted:
                cells = self._split_fixed_width(cells)
            days = [as_text(cells.columns[column]) for column in self.wanted or cells.columns]
            yield _unrolled(days, cells.lines)

    def _split_fixed_width(self, cells: Cells) -> Cells:
        rows = []
        for line, text in zip(cells.lines, cells.columns[0].to_pylist(), strict=True):
            match = _FIXED.fullmatch(text.strip())
            if not match and text.strip("\x1a "):
                raise UserError(
                    f"{self.sheet.label}, line {line} is not a day of 24 hourly values."
                )
            rows.append(list(match.groups()) if match else [])
        return Cells.of(rows, cells.lines, range(len(_KEYS) + len(_HOURS)))

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array:
        texts, rows = cells.distinct(_LONG.index("validity"))
        valid = np.array([text.upper() == "V" for text in texts])
        return np.where(valid, Reason.NONE, Reason.PUBLISHER)[rows]

    def station_id(self, text: str) -> str:
        return text.lstrip("0")


def _unrolled(days: list[pa.Array], lines: Array) -> Cells:
    """A row per hour, in file order."""
    station, magnitude, *date = days[: len(_KEYS)]
    hours = days[len(_KEYS) :]
    codes, code_of = distinct(magnitude)
    names = [
        MAGNITUDES.get(int(code), f"magnitude_{int(code)}") if code.isdigit() else ""
        for code in codes
    ]
    day, hour = np.divmod(np.arange(24 * len(lines)), 24)
    columns = [
        station.take(day),
        pa.array(names, pa.string()).take(code_of[day]),
        *(part.take(day) for part in date),
        pa.array([str(number) for number in range(1, 25)]).take(hour),
        *(pa.concat_arrays(hours[part::2]).take(hour * len(lines) + day) for part in (0, 1)),
        pa.array([variable(name).unit for name in names], pa.string()).take(code_of[day]),
    ]
    return Cells(dict(enumerate(columns)), lines[day])


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    first = next(filter(any, sheet.head), [""])
    width = len(first)
    if header := Header.with_names(sheet, *_KEYS, *_HOURS):
        width = len(header.names)
        wanted = tuple(map(header.named, (*_KEYS, *_HOURS)))
    elif first[:2] == ["28", "079"] and first[5:6] == ["02"] and len(first) >= 57:
        wanted = (2, 3, *range(6, 57))
    elif _FIXED.fullmatch(first[0]):
        width = 1
        wanted = ()
    else:
        return None
    return MadridHourly(
        sheet,
        options,
        _LONG,
        header.skip if header else 0,
        # H01 is the hour that ends at 01:00.
        Clock((2, 3, 4, 5), ZONE, ending=HOUR, numbered=True),
        [Measure(_LONG.index("value"))],
        {role: _LONG.index(role) for role in ("station", "variable", "unit")},
        zone=ZONE,
        rounded=header is None,
        width=width,
        wanted=wanted,
    )

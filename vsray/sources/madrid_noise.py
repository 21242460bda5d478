"""Madrid's daily noise files: station, year, month, day, period, LAeq and five percentile
levels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vsray.errors import UserError
from vsray.sources.account import Account
from vsray.sources.layout import Layout, Measure
from vsray.sources.madrid_traffic import ZONE
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, Row, Sheet, as_text
from vsray.sources.times import Clock

_PERIODS = {"T": "noise", "D": "noise_day", "E": "noise_evening", "N": "noise_night"}
_LEVELS = ("", "_l01", "_l10", "_l50", "_l90", "_l99")
_ROW = re.compile(r"\d{1,3} \d{4} \d\d? \d\d? [TDEN]( [\d.,]*){6} *")
# The long table that the six levels are unrolled into.
_LONG = ["station", "year", "month", "day", "variable", "value"]


@dataclass
class MadridNoise(Layout):
    format = "madrid-noise"
    holidays = "ES-MD"

    width: int = 11

    def cells(self, account: Account) -> Iterator[Cells]:
        for cells in self.sheet.cells(self.skip, self.width, range(11)):
            account.rows += len(cells)
            periods, period_of = cells.distinct(4)
            dated = np.array([text.isdigit() for text in as_text(cells.columns[1]).to_pylist()])
            if (odd := np.flatnonzero(dated & ~np.isin(periods, list(_PERIODS))[period_of])).size:
                raise UserError(
                    f"{self.sheet.label}, line {cells.lines[odd[0]]}: the period is not T, D, E "
                    "or N."
                )
            row, level = np.divmod(np.arange(len(cells) * len(_LEVELS)), len(_LEVELS))
            names = pa.array(
                [_PERIODS.get(period, "") + suffix for period in periods for suffix in _LEVELS]
            )
            values = pa.concat_arrays([as_text(cells.columns[column]) for column in range(5, 11)])
            columns = [cells.columns[column].take(row) for column in range(4)]
            columns += [
                names.take(period_of[row] * len(_LEVELS) + level),
                values.take(level * len(cells) + row),
            ]
            yield Cells(dict(enumerate(columns)), cells.lines[row])

    def station_id(self, text: str) -> str:
        return text.lstrip("0")


def _is_day(row: Row) -> bool:
    return bool(_ROW.fullmatch(" ".join(row)))


def recognise(sheet: Sheet, options: ReadOptions) -> Layout | None:
    first = next((number for number, row in enumerate(sheet.head[:10]) if _is_day(row)), None)
    if first is None:
        return None
    # Some releases have a header. One that does not name LAeq is another table's.
    above = sheet.head[first - 1] if first else []
    if len(above) > 5 and any(above) and "laeq" not in "".join(above).lower():
        return None
    measures = [Measure(5, unit="dB(A)")]
    roles = {"station": 0, "variable": 4}
    clock = Clock((1, 2, 3), ZONE)
    width = len(sheet.head[first])
    return MadridNoise(sheet, options, _LONG, first, clock, measures, roles, ZONE, width=width)

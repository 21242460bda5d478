"""Time. An instant is int64 microseconds since 1970 in UTC, and labels the start of an interval."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vsray.errors import UserError
from vsray.network import Array
from vsray.network.holidays import NO_HOLIDAYS, holiday_days

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 8766 * HOUR
MONTH = YEAR // 12
"""The mean lengths of a year and a month."""
NO_TIME = np.iinfo(np.int64).min
"""The integer behind pandas' NaT."""
MOST_STEPS = 6_000_000
"""The longest grid: over ten years of minutes."""

_MONDAY = 4 * DAY  # 5 January 1970, from which days are counted
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND}
CALENDAR_PERIODS = {"1mo": ("M", MONTH), "1y": ("Y", YEAR)}
"""By name, pandas' code for each period that follows the calendar, and its mean length."""
_WORDS = {"week": "w", "day": "d", "hour": "h", "minute": "min", "mins": "min", "second": "s"}


def parse_duration(text: str) -> int:
    """Convert a duration such as `15min`, `1h`, `2 days` or `hour` to microseconds."""
    match = re.fullmatch(r"(\d*)\s*([a-z]+)", text.strip().lower())
    count, word = match.groups() if match else ("", "")
    unit = _WORDS.get(word) or _WORDS.get(word.removesuffix("s"), word)
    if unit not in _UNITS or not 0 < int(count or 1) * _UNITS[unit] <= 366 * DAY:
        raise UserError(f"{text!r} is not a duration. Write it as 30s, 15min, 1h or 1d.")
    return int(count or 1) * _UNITS[unit]


def format_duration(duration: int) -> str:
    exact = (f"{duration // size}{unit}" for unit, size in _UNITS.items() if duration % size == 0)
    return next(exact, f"{duration / SECOND:g}s")


def checked_zone(zone: str) -> str:
    try:
        pd.Timestamp(0, tz=zone)
    except (KeyError, ValueError, OSError) as error:
        raise UserError(
            f"Unknown time zone {zone!r}. Use a name such as Europe/Madrid, or UTC+01:00."
        ) from error
    return zone


def fixed_zone(offset: int) -> str:
    """Return the zone that is always `offset` microseconds ahead of UTC."""
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    return f"UTC{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def stamps(instants: Array, zone: str) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants.astype("datetime64[us]"), tz="UTC").tz_convert(zone)


def wall_clock(instants: Array, zone: str) -> Array:
    """Return what a clock in `zone` shows at each instant, counted like an instant."""
    return stamps(instants, zone).tz_localize(None).asi8


def localize(wall: Array, zone: str, repeated: bool = False, skipped: str = "NaT") -> Array:
    """Return the instants at which a clock in `zone` shows `wall`.

    Autumn's repeated hour is its first pass, or its second if `repeated`. Spring's skipped hour
    is `NO_TIME`, or what pandas' `nonexistent=skipped` makes of it.
    """
    clock = pd.DatetimeIndex(wall.astype("datetime64[us]"))
    passes = [
        clock.tz_localize(zone, ambiguous=np.full(len(clock), dst), nonexistent=skipped).asi8
        for dst in (True, False)
    ]
    return np.maximum(*passes) if repeated else np.minimum(*passes)


def iso(instants: Array | list[int], zone: str) -> list[str]:
    """Write instants in ISO 8601 with the zone's offset: `2019-07-01T08:00:00+02:00`."""
    return [stamp.isoformat() for stamp in stamps(np.asarray(instants), zone)]


@dataclass(frozen=True)
class Period:
    """The instants from `start` up to, but not including, `stop`."""

    start: int = NO_TIME + 1
    stop: int = np.iinfo(np.int64).max

    @classmethod
    def parse(cls, start: str | None, end: str | None, zone: str) -> Self:
        """Read a period whose `end` includes all that it names: `2019-06` ends with June."""
        period = cls(
            _edges(start, zone)[0] if start else cls.start,
            _edges(end, zone)[1] if end else cls.stop,
        )
        if period.start >= period.stop:
            raise UserError(f"--start {start} is after --end {end}.")
        return period


def _edges(text: str, zone: str) -> tuple[int, int]:
    try:
        if not re.match(r"\d{4}($|-\d\d)", text):
            raise ValueError(text)
        stamp = pd.Timestamp(text).as_unit("us")
        if stamp.tz is not None:
            return int(stamp.asm8.view("i8")), int(stamp.asm8.view("i8")) + 1
        wall = np.array([stamp, (pd.Period(text) + 1).start_time], "datetime64[us]")
    except ValueError as error:
        raise UserError(
            f"{text!r} is not a time. Write it as 2019-07-01 or 2019-07-01T08:00."
        ) from error
    first, stop = localize(wall.view("i8"), zone, skipped="shift_forward")
    return int(first), int(stop)


@dataclass(frozen=True, eq=False)
class Grid:
    """Consecutive intervals of one step, anchored on the local clock.

    Steps of up to an hour are all equally long. Longer ones follow the clock, so a day is 23 or
    25 hours long when the clocks change. Steps of several days begin with the first day.
    """

    edges: Array
    """Instants, shape (steps + 1,)."""
    step: int
    zone: str
    holidays: str = NO_HOLIDAYS
    """The region whose public holidays count as Sundays."""

    @classmethod
    def spanning(
        cls, first: int, last: int, step: int, zone: str, holidays: str = NO_HOLIDAYS
    ) -> Self:
        """Return the shortest grid that holds both instants."""
        if (last - first) // step > MOST_STEPS:
            since, until = iso(np.array([first, last]), zone)
            raise UserError(
                f"From {since} to {until} there are over {MOST_STEPS:,} steps of "
                f"{format_duration(step)}. If one of those times is wrong, correct it or leave it "
                "out with --start or --end; otherwise use a longer --step."
            )
        wall_first, wall_last = wall_clock(np.array([first, last]), zone)
        past_anchor = wall_first % min(step, DAY)
        if step <= HOUR:
            edges = np.arange(first - past_anchor, last + step + 1, step)
        else:
            wall = np.arange(wall_first - past_anchor, wall_last + 2 * step + 1, step)
            edges = np.unique(localize(wall, zone, skipped="shift_forward"))
        edges = edges[: np.searchsorted(edges, last, side="right") + 1]
        return cls(edges, int(step), zone, holidays)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, rows: slice) -> Self:
        start, stop, _ = rows.indices(len(self))
        part = replace(self, edges=self.edges[start : stop + 1])
        # Finding the calendar again would take longer than much of what is done with a part.
        if "weekday" in vars(self):
            day, time_of_day = self.calendar
            vars(part).update(calendar=(day[rows], time_of_day[rows]), weekday=self.weekday[rows])
        return part

    def __reduce__(self) -> tuple[type, tuple[Array, int, str, str]]:
        # This leaves the cached calendar behind.
        return type(self), (self.edges, self.step, self.zone, self.holidays)

    @property
    def instants(self) -> Array:
        return self.edges[:-1]

    @property
    def period(self) -> Period:
        return Period(int(self.edges[0]), int(self.edges[-1]))

    def rows(self, instants: Array) -> Array:
        """Return the row of each instant: -1 before the grid, and `len(self)` after it."""
        if self.step <= HOUR and self.edges[-1] - self.edges[0] == len(self) * self.step:
            inside = np.clip(instants, self.edges[0] - 1, self.edges[-1])
            return np.asarray((inside - self.edges[0]) // self.step)  # far faster than a search
        return np.searchsorted(self.edges, instants, side="right") - 1

    def steps_in(self, duration: int) -> int:
        return max(1, round(duration / self.step))

    def coarsened(self, step: int) -> Self:
        return self.spanning(
            int(self.edges[0]), int(self.edges[-2]), step, self.zone, self.holidays
        )

    def as_one(self) -> Self:
        """Return the grid whose one interval is all of this one."""
        return replace(self, edges=self.edges[[0, -1]])

    def periods(self, length: str) -> Self:
        """Return the grid of the local months or years that this one touches, or of a duration."""
        if length not in CALENDAR_PERIODS:
            return self.coarsened(parse_duration(length))
        code, step = CALENDAR_PERIODS[length]
        first, last = stamps(self.instants[[0, -1]], self.zone).tz_localize(None).to_period(code)
        starts = pd.period_range(first, last + 1).start_time.as_unit("us").asi8
        return replace(self, edges=localize(starts, self.zone, skipped="shift_forward"), step=step)

    @property
    def years(self) -> Array:
        """Each row's year on the local calendar."""
        return stamps(self.instants, self.zone).year.to_numpy()

    @cached_property
    def calendar(self) -> tuple[Array, Array]:
        """Each row's local day, counted from a Monday, and its time into that day."""
        return np.divmod(wall_clock(self.instants, self.zone) - _MONDAY, DAY)

    @cached_property
    def holiday(self) -> Array:
        years = (self.edges[[0, -1]] + [-DAY, DAY]).astype("datetime64[us]").astype("datetime64[Y]")
        first, last = (years.astype(int) + 1970).tolist()
        return np.isin(self.calendar[0], holiday_days(self.holidays, first, last))

    @cached_property
    def weekday(self) -> Array:
        """Each row's weekday, from 0 for Monday. A holiday is a Sunday in steps of up to a day."""
        return np.where(self.holiday & (self.step <= DAY), 6, self.calendar[0] % 7)

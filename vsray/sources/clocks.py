"""A table's clock: its zone, and whether its times start or end their intervals."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vsray.errors import UserError, listing
from vsray.network import Array, cadence, clock
from vsray.network.clock import DAY, HOUR, MINUTE, NO_TIME, SECOND
from vsray.sources import times, zones
from vsray.sources.headers import Header, words
from vsray.sources.options import ReadOptions
from vsray.sources.sheets import Cells, as_text
from vsray.sources.time_columns import is_end
from vsray.sources.times import NAIVE, Stamps

_OFFSET = words("utcoffset utcoffsetseconds gmtoffset tzoffset timezoneoffset offset")
_ZONE = words("timezone tz tzcd zeitzone zonahoraria")
_ALL_YEAR = re.compile(r"(?i)all year|year.round|(no|without|not \w+ for) (daylight|dst|summer)")
_STANDARD_TIME = re.compile(r"(?i)local standard time|(?<![a-z])lst\b")
_WINDOWS_NAME = re.compile(r"\((UTC|GMT)([-+]\d\d:\d\d)?\) [A-Z]")
_HOUR_24 = re.compile(r"(?i)(?:\d[ t_]24[:.h]?00|^\d{8}24(00)*$)")


@dataclass(frozen=True)
class Clock:
    """How one file's times become instants."""

    columns: tuple[int, ...]
    zone: str | None = None
    """The zone of times that state no offset. None is a clock without daylight saving."""
    local_zone: str | None = None
    """The zone of the place, if the format or the file tells it."""
    zone_column: int | None = None
    """The column that tells each row's zone, if there is one."""
    zone_by_cell: dict[str, str] = field(default_factory=dict)
    """The zones that its cells stand for, if they are not zones themselves."""
    order: str | None = None
    ending: int = 0
    """The length of the interval, if times label its end."""
    first_hour: int | None = None
    """0 or 1, if whole hours have a column of their own."""
    numbered: bool = False
    """Whether the hours are numbered 1 to 24, rather than read off a clock."""
    standard_time: bool = False
    """Whether the file ignores the zone's daylight saving."""
    lag: int = 0
    """The length of the interval that the times of --ending-variables end."""

    @property
    def needed_columns(self) -> list[int]:
        return [*self.columns, *([] if self.zone_column is None else [self.zone_column])]

    def instants(self, stamps: Stamps, zone: str) -> tuple[Array, Array]:
        """The start of each interval: if it is the clock's first pass, and if it is its second."""
        known = stamps.wall != NO_TIME
        naive = stamps.offset == NAIVE
        wall = np.where(known, stamps.wall, 0)
        if self.standard_time:
            zone = zones.standard(zone, int(wall.max(initial=0)))
        passes = []
        for repeated in (False, True):
            start = clock.localize(wall - self.ending, zone, repeated)
            if 0 < self.ending <= HOUR and not self.numbered:  # longer steps follow the clock
                end = clock.localize(wall, zone, repeated)
                before_end = np.maximum(end, NO_TIME + self.ending) - self.ending
                start = np.where(end == NO_TIME, start, before_end)
            stated = wall - np.where(naive, 0, stamps.offset) - self.ending
            passes.append(np.where(known, np.where(naive, start, stated), NO_TIME))
        return passes[0], passes[1]


def clock_of(
    header: Header,
    columns: tuple[int, ...],
    options: ReadOptions,
    zone: str | None = None,
    order: str | None = None,
    ending: bool = False,
) -> Clock:
    """Work out a table's clock. `zone`, `order` and `ending` are what its format takes for granted.

    They yield to what the file states, and that to the options.
    """
    if options.date_order is None and times.needs_order(header.sample(columns[0])):
        whole = (cells.columns[columns[0]] for cells in header.body.cells(columns[:1]))
        order = times.date_order(whole, header.sheet.label, order)
    elif order == "mdy":  # dates with points have the day first
        order = None
    sample = _Sample(header, columns, options.date_order or order)
    timing = _with_ending(Clock(columns, order=sample.order), sample, options, ending)
    return _with_zone(timing, sample, options, zone)


class _Sample:
    """A table's first times, and more of them where the first do not tell."""

    def __init__(self, header: Header, columns: tuple[int, ...], order: str | None) -> None:
        self.header = header
        self.columns = columns
        self.order = order
        self.texts, self.stamps = self._parsed(header.cells(columns))
        self.wall = np.unique(self.stamps.wall[self.stamps.wall != NO_TIME])
        self.is_all = len(header.rows) < 200

    def _parsed(self, cells: Cells) -> tuple[list[str], Stamps]:
        texts = times.stamp_texts(cells, self.columns)[0]
        return texts, times.parse(texts, self.order)

    def step(self) -> int:
        wall = self.wall
        if len(wall) < 4 and not self.is_all:  # the first rows are many stations at one time
            wall = self._parsed(next(self.header.body.cells(self.columns)))[1].wall
        return cadence.spacing(np.unique(wall[wall != NO_TIME])) or HOUR

    def hours(self) -> list[str]:
        """Return the cells of the first rows' hours, if whole hours have a column of their own."""
        rows = (row for row in self.header.rows if row[self.columns[0]][:1].isdigit())
        texts = list({row[self.columns[-1]] for row in rows} - {""})
        is_whole = all(times.whole_hour(text) is not None for text in texts)
        return texts if len(self.columns) in (2, 4) and is_whole else []

    def writes_hour_24(self) -> bool:
        """Tell whether midnight is written as 24:00, and never as 00:00."""
        if hours := set(map(times.whole_hour, self.hours())):
            chunks = () if hours & {0, 24} else self.header.body.cells(self.columns[-1:])
            for cells in chunks:
                hours |= set(map(times.whole_hour, cells.distinct(self.columns[-1])[0]))
                if hours & {0, 24}:
                    break
            return 24 in hours and 0 not in hours
        midnights = self._midnights(self.texts, self.stamps)
        spans_day = len(self.wall) and self.wall[-1] // DAY > self.wall[0] // DAY
        if not (midnights or self.is_all or spans_day):
            cells = next(self.header.body.cells(self.columns))
            if len(self.columns) > 2 or _has_24(cells.columns[self.columns[-1]]):
                midnights = self._midnights(*self._parsed(cells))
        return bool(midnights) and all(map(_HOUR_24.search, midnights))

    @staticmethod
    def _midnights(texts: list[str], stamps: Stamps) -> list[str]:
        return [
            texts[n] for n in np.flatnonzero((stamps.wall != NO_TIME) & (stamps.wall % DAY == 0))
        ]

    def walls(self) -> Array:
        """Return all the table's different times."""
        chunks = self.header.body.cells(self.columns)
        wall = np.concatenate([self._parsed(cells)[1].wall for cells in chunks])
        return wall[wall != NO_TIME]


def _has_24(column: pa.Array) -> bool:
    pattern = r"(^|[ T_]|^\d{8})24[:.h]?00"
    return bool(pc.any(pc.match_substring_regex(as_text(column), pattern)).as_py())


def _with_ending(timing: Clock, sample: _Sample, options: ReadOptions, usual: bool) -> Clock:
    header = sample.header
    hours = sample.hours()
    if (header.body.block and header.body.block.starts) or times.are_ranges(sample.texts):
        ending = False
    elif options.hour_ending is not None:
        ending = options.hour_ending
    else:
        headings = [header.names[column] for column in timing.columns]
        ending = usual or any(map(is_end, headings)) or sample.writes_hour_24()
        # A day's mean has that day's date, whatever its hours are said to do.
        ending = ending or (header.preamble.says_ending and sample.step() < DAY)
    if not ending:
        lag = sample.step() if options.ending_variables else 0
        return replace(timing, first_hour=0 if hours else None, lag=lag if lag <= HOUR else 0)
    length = sample.step()
    for last in (MINUTE, SECOND):  # 08:14 and 08:14:59 are the last moments of 08:00's quarter
        if length > MINUTE and len(sample.wall) and not ((sample.wall + last) % length).any():
            return replace(timing, ending=length - last)
    if not (hours and length == HOUR and all(map(times.whole_hour, hours))):
        return replace(timing, ending=length)
    return replace(timing, ending=length, first_hour=1, numbered=":" not in hours[0])


def _with_zone(timing: Clock, sample: _Sample, options: ReadOptions, usual: str | None) -> Clock:
    header = sample.header
    preamble = header.preamble
    headings = " ".join(f"{header.names[n]} {header.units[n]}" for n in timing.columns)
    in_cells = [zone for n in header.roles({"zone": _ZONE}).values() for zone in header.sample(n)]
    named = [*in_cells, *zones.named_in(headings), *preamble.zones]
    places = {zone for zone in named if zones.is_place(zone)}
    place = min(places) if len(places) == 1 else header.sheet.zone_of(timing.columns[0])
    timing = replace(timing, zone=usual or options.timezone, local_zone=place or usual)
    if options.file_timezone:
        return replace(timing, zone=options.file_timezone)
    if not ((sample.stamps.offset == NAIVE) & (sample.stamps.wall != NO_TIME)).any():
        return replace(timing, zone=options.timezone or timing.zone or place)

    offsets = [preamble.fact(_OFFSET[:-1], n) for n in range(len(preamble.records))]
    if in_headings := zones.named_in(headings):
        zone = _settled(in_headings, headings, sample, options)
    elif (column := _zone_column(header)) is not None:
        zone = min(filter(None, map(zones.of_cell, header.sample(column))))
        timing = replace(timing, zone_column=column)
    elif all(map(zones.of_cell, offsets)):
        zone = zones.of_cell(offsets[0]) or "UTC"
        if len(set(offsets)) > 1:
            ids = [preamble.fact(("locationid",), n) for n in range(len(offsets))]
            by_id = {n: zones.of_cell(text) or zone for n, text in zip(ids, offsets, strict=True)}
            timing = replace(timing, zone_column=header.named("location_id"), zone_by_cell=by_id)
    elif preamble.zones:
        zone = _settled(preamble.zones, preamble.text, sample, options)
    else:
        is_standard = _STANDARD_TIME.search(f"{headings} {preamble.text}")
        return replace(timing, standard_time=bool(is_standard))
    return replace(timing, zone=zone, local_zone=place or (None if zone == "UTC" else zone))


def _zone_column(header: Header) -> int | None:
    for name in (*_OFFSET, *_ZONE):
        column = header.find([name])
        # A plain `offset` of 2 may be a sensor's.
        is_zone = re.compile(r"[-+]\d\d:?\d\d").fullmatch if name == "offset" else zones.of_cell
        if column is not None and header.mostly(column, is_zone):
            return column
    return None


def _settled(named: list[str], text: str, sample: _Sample, options: ReadOptions) -> str:
    """Return the zone of the times, given those that a text names.

    `CET`, `local time (UTC+1 or UTC+2)` and Windows' `(UTC-05:00) Eastern Time` may all mean a
    clock that changes in summer, so --timezone decides.
    """
    places = [zone for zone in named if zones.is_place(zone)]
    if len(places) == 1:
        return places[0]
    zone = named[0]
    if zone in zones.CHANGING and len(named) == 1 and _ALL_YEAR.search(text):
        return zones.fixed(zone)
    is_fixed = len(named) == 1 and zone not in zones.CHANGING
    is_denied = zone == "UTC" and re.search(r"(?i)\blocal|\bnot (in )?(utc|gmt)", text)
    is_windows = _WINDOWS_NAME.search(sample.header.preamble.text)
    if is_fixed and not (is_denied or is_windows):
        return zone
    if options.timezone not in (None, "UTC"):
        return str(options.timezone)
    if is_fixed and not is_denied:
        return zone
    if len(named) == 1 and zone in zones.CHANGING and zone != "CST":  # China's, or Chicago's
        wall = sample.walls()
        changing = clock.localize(wall, zones.CHANGING[zone])
        if (clock.localize(wall, zones.fixed(zone)) == changing).all():
            return zones.fixed(zone)
    raise UserError(
        f"{sample.header.sheet.label}: times in {listing(named)} may or may not follow daylight "
        "saving. Give --timezone a place, such as Europe/Madrid, or --file-timezone an offset, "
        "such as UTC+01:00."
    )

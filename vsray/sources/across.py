"""Finding the columns of values that are the hours, intervals or days of each row's date."""

from vsray.errors import UserError
from vsray.network.clock import DAY, NO_TIME
from vsray.network.variables import is_known
from vsray.sources import flags, headers, numerals, slots, times
from vsray.sources.body import Block
from vsray.sources.headers import Header
from vsray.sources.options import ReadOptions
from vsray.sources.slots import Slots
from vsray.sources.time_columns import time_columns


def times_across(header: Header, options: ReadOptions) -> Block | None:
    if options.across not in (None, "times") or options.value_column:
        return None
    families = list(slots.families(header.names))
    values = [each for each in families if not _are_flags(header, each, families)]
    values = [each for each in values if _are_times(header, each, options)]
    if not values and options.across:
        raise UserError(
            f"{header.sheet.label} has no columns such as H01 to H24 or 00:00 to 23:45 beside a "
            "date. Rename them so, or leave --across out."
        )
    if not values:
        return None
    if len(values) > 1:
        first, second = (header.names[each.columns[0]] for each in values[:2])
        raise UserError(
            f"{header.sheet.label} has two sets of times as columns, from {first!r} and from "
            f"{second!r}. Save each set as a table of its own."
        )
    block = values[0]
    _refuse_wrapping(header, block)
    flag_columns = _flag_columns(header, block, families)
    headings = tuple(header.names[column] for column in block.columns)
    return Block(block.role, block.labels, headings, block.columns, flag_columns, block.starts)


def _are_flags(header: Header, family: Slots, families: list[Slots]) -> bool:
    """Detect V01 to V24 beside H01 to H24."""
    cells = [row[column] for row in header.rows[:20] for column in family.columns]
    filled = [cell for cell in cells if not numerals.is_blank(cell)]
    if sum(any(map(str.isdigit, cell)) for cell in filled) < len(filled) / 2:
        return True
    has_twin = any(each.labels == family.labels and each is not family for each in families)
    return has_twin and (family.affix in ("v", "f", "q") or flags.is_heading(family.affix or ""))


def _are_times(header: Header, family: Slots, options: ReadOptions) -> bool:
    """Stations, too, may be numbered 1 to 24. Times need rows that are whole days or months."""
    if family.role == "day":
        if options.time_column:
            return len(options.time_column) == 2 and header.mostly(
                header.named(options.time_column[0]), lambda text: len(text) <= 4
            )
        has = [header.find(names) is not None for names in headers.DATE_PARTS]
        return has == [True, True, False]
    columns = time_columns(header, options)[0]
    texts = times.stamp_texts(header.cells(columns), columns)[0]
    wall = times.parse(texts, options.date_order).wall
    times_of_day = set((wall[wall != NO_TIME] % DAY).tolist())
    # A day's row may bear the time of its first interval.
    is_daily = times_of_day <= {0} or (
        len(times_of_day) == 1 and (options.across or family.affix is None)
    )
    if len(columns) not in (1, 3) or not is_daily:
        return False
    if not family.affix or options.across:
        return True
    others = set(range(len(header.names))) - {*family.columns, *columns}
    names_series = options.station_column or options.variable_column or options.station
    return bool(names_series) or any(
        headers.bare(header.names[n]) in headers.STATION or header.mostly(n, is_known)
        for n in others
    )


def _refuse_wrapping(header: Header, family: Slots) -> None:
    keys = [label.zfill(2) for label in family.labels]
    drops = [n for n in range(1, len(keys)) if keys[n] < keys[n - 1]]
    if len(drops) == 1 and keys[-1] < keys[0]:
        raise UserError(
            f"{header.sheet.label}: its hours start again at "
            f"{header.names[family.columns[drops[0]]]!r}, which may be on the row's date or the "
            "next. Put the columns in the order of one day, or write the table with a row per time."
        )


def _flag_columns(header: Header, values: Slots, families: list[Slots]) -> tuple[int, ...]:
    """Return each value's flag: the column with the same number, or else the one after it."""
    for family in families:
        if family is not values and sorted(family.labels) == sorted(values.labels):
            by_label = dict(zip(family.labels, family.columns, strict=True))
            return tuple(by_label[label] for label in values.labels)
    after = tuple(column + 1 for column in values.columns)
    is_apart = set(after).isdisjoint(values.columns) and max(after) < len(header.names)
    if not is_apart and values.columns[1] - values.columns[0] == 2:
        raise UserError(
            f"{header.sheet.label} has a flag beside {header.names[values.columns[0]]!r}, but not "
            "beside every such column. Add the missing one."
        )
    return after if is_apart else ()

"""Refusing a table whose rows would merge into one series, because a column was missed."""

import re
from collections import Counter

from vsray.errors import UserError
from vsray.network.variables import is_known
from vsray.sources import numerals, times
from vsray.sources.headers import Header
from vsray.sources.layout import Layout

_ID = re.compile(r"(?i:[_ .]id)$|[a-z](Id|ID)$")
_MAY_BE_ID = re.compile(rf"{_ID.pattern}|^(?i:id)[_ A-Z]")


def is_id(heading: str) -> bool:
    """Detect a heading such as `REPORT_ID` or `counterId`."""
    return bool(_ID.search(heading))


def refuse(header: Header, layout: Layout, unused: list[int]) -> None:
    """Judge by the first rows. The ingest itself then counts the readings that are overwritten."""
    keys = layout.series_columns
    texts, stamp = times.stamp_texts(header.cells(layout.clock.columns), layout.clock.columns)
    zone = [] if layout.clock.zone_column is None else [layout.clock.zone_column]
    rows = {
        tuple(row): (texts[number], *(row[key] for key in (*keys, *zone)))
        for row, number in zip(header.rows, stamp, strict=True)
        if texts[number]
    }
    repeats = Counter(rows.values())
    # Autumn's repeated hour comes twice in any table.
    at_night = Counter(_night_hour(key[0]) for key, count in repeats.items() if count == 2)
    autumn = max((count for hour, count in at_night.items() if hour), default=0)
    if repeats.total() - len(repeats) - autumn > max(0.3 * repeats.total(), 1):
        which, count = repeats.most_common(1)[0]
        raise UserError(
            f"{header.sheet.label} has {count} different rows for {' '.join(which)}. Name the "
            "column that tells them apart with --station-column, --variable-column or "
            f"--time-column{_suggestion(header, layout, rows)}. If they are corrections, add "
            "--keep-last."
        )
    is_named = layout.station or layout.options.station
    for column in (n for n in unused if _MAY_BE_ID.search(header.names[n]) and not is_named):
        if 1 < len(set(header.sample(column))) <= len(header.rows) / 2:
            name = header.names[column]
            raise UserError(
                f"{header.sheet.label} has several values under {name!r}. If they are stations, "
                f"add --station-column {name}; if not, name the one station with --station."
            )


def _night_hour(text: str) -> str:
    """Return a time's date and hour, if clocks may change at that hour."""
    match = re.match(r".*?[ T]0?[0-3](?=[:.]|$)", text)
    return match[0] if match else ""


def _suggestion(
    header: Header, layout: Layout, rows: dict[tuple[str, ...], tuple[str, ...]]
) -> str:
    """Name the column with the fewest values that would tell the rows apart, if one would."""
    columns = [n for n in range(min(len(header.names), 100)) if header.names[n]]
    for column in sorted(columns, key=lambda n: len(set(header.sample(n)))):
        is_measured = header.mostly(column, numerals.is_number) and any(
            measure.column == column for measure in layout.measures
        )
        is_varied = len(set(header.sample(column))) > len(rows) / 2
        if len({(*key, row[column]) for row, key in rows.items()}) == len(rows) and not (
            is_measured and is_varied
        ):
            if not layout.variable and any(is_known(t) for t in header.sample(column) if t[2:]):
                return f", perhaps as --variable-column {header.names[column]!r}"
            named = [*(layout.station.columns if layout.station else ()), column]
            return f", perhaps as --station-column {','.join(header.names[n] for n in named)!r}"
    return ""

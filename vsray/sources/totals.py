"""Running totals of rain or traffic, which would be many times too much if read as amounts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vsray.errors import UserError
from vsray.network import cadence
from vsray.network.clock import HOUR
from vsray.network.readings import Readings, Reason
from vsray.network.variables import Variable, variable
from vsray.sources import counts
from vsray.sources.layout import Layout

_CUMULATIVE = re.compile(r"(?i)(?<![a-z])(cumulative|kumul|running.?total)")
_EXAMINED = 20_000  # readings of each part


def increases(parts: Iterable[Readings], layout: Layout) -> Iterator[Readings]:
    """Yield a sheet's readings, with the variables of --running-total as their increases.

    Without that option, a variable that behaves like a running total is refused.
    """
    named = {variable(name).name for name in layout.options.running_total}
    held = defaultdict(list)
    for part in parts:
        if part.variable in named:
            held[part.variable].append(part)
            continue
        if not named and (sign := _sign_of_total(part, layout)):
            raise UserError(
                f"{layout.sheet.label}: {part.variable} {sign}, so it seems to be a running "
                f"total. Add --running-total {part.variable} to store its increases, or "
                "--running-total none if each value is its own interval's."
            )
        yield part
    for name, pieces in held.items():
        yield from _differenced(Readings.joined(name, pieces), layout)


def _sign_of_total(part: Readings, layout: Layout) -> str:
    """Return why a variable seems to be a running total, or nothing."""
    kind = variable(part.variable)
    if not (kind.accumulates or counts.is_counted(kind)):
        return ""
    for measure in layout.measures[:100]:
        heading = layout.header[measure.column]
        if measure.variable == kind.name and _CUMULATIVE.search(heading):
            return f"is headed {heading!r}"
    return "rises but hardly ever falls" if _only_rises(part, kind) else ""


def _only_rises(part: Readings, kind: Variable) -> bool:
    sample = part[:_EXAMINED]
    is_read = (sample.reason < Reason.SKIPPED_HOUR) & (sample.reason != Reason.PUBLISHER)
    sample = sample[is_read & (sample.value >= 0)].latest()
    follows = (np.diff(sample.station) == 0) & (sample.value[:-1] > 0)
    change = np.diff(sample.value)[follows]
    rises = change[change > 0]
    if (change < 0).sum() > min(len(change) / 8, len(rises)):  # a total falls only when it is reset
        return False
    if kind.accumulates:  # it stays at its level when the rain stops
        return len(rises) >= 2 and len(change) >= 6 and ((change == 0).sum() > 2 or len(rises) > 48)
    # Traffic, too, grows all morning, and made-up numbers grow evenly.
    span = np.diff(sample.time)[follows].sum() / max(len(sample.reporting), 1)
    return span >= 20 * HOUR and len(rises) > len(change) / 2 and len(np.unique(rises)) >= 8


def _differenced(totals: Readings, layout: Layout) -> Iterator[Readings]:
    """Yield the increase over each step, and set aside the totals that have none before them.

    A total that falls by over half was reset, and its increase is all that it has gathered since.
    A smaller fall, as a weighing gauge has, gives no amount.
    """
    yield totals[~totals.usable]
    totals = totals[totals.usable].latest()
    step = cadence.common_step(cadence.cadences(totals)) or 0
    apart = np.diff(totals.time, prepend=totals.time[:1])
    follows = (np.diff(totals.station, prepend=-1) == 0) & (apart <= 1.5 * step)
    change = np.diff(totals.value, prepend=np.nan).round(10)
    follows &= (change >= 0) | (totals.value < -change)
    amount = np.where(follows & (change >= 0), change, totals.value)
    kind = variable(totals.variable)
    if counts.is_counted(kind):
        amount = np.where(follows, amount * HOUR / np.maximum(apart, 1), amount)
    reason = np.where(kind.possible(amount), totals.reason, Reason.OUT_OF_RANGE)
    # A total is read at the end of its step, unless its time was moved to the start already.
    start = totals.time if layout.clock.ending else totals.time - apart
    yield replace(
        totals,
        time=np.where(follows, start, totals.time),
        value=amount,
        reason=np.where(follows, reason, Reason.RUNNING_TOTAL).astype(np.uint8),
    )

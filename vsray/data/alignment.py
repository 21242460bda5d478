"""Several variables on one grid, whichever datasets, steps and periods they come from."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from vsray.data.blocks import DistributedPanel
from vsray.data.scope import NothingThere, Scope
from vsray.errors import UserError, listing
from vsray.network import clock
from vsray.network.clock import DAY, Period


def aligned(scopes: Sequence[Scope], period: Period) -> list[Scope]:
    """Put scopes on one grid: over `period`, at their longest step, on the clock of the first."""
    first = scopes[0]
    for scope in scopes:
        _check_days(scope, first, period)
    step = max(scope.step for scope in scopes)
    return [
        replace(scope, period=period, step=step, zone=first.zone, holidays=first.holidays)
        for scope in scopes
    ]


def whole_period(scopes: Sequence[Scope]) -> Period:
    """Return the period in which any of the scopes has readings."""
    return Period(
        min(each.period.start for each in scopes), max(each.period.stop for each in scopes)
    )


def shared_period(scopes: Sequence[Scope]) -> Period:
    """Return the period in which all of the scopes have readings, or name each one's if none."""
    start = max(each.period.start for each in scopes)
    stop = min(each.period.stop for each in scopes)
    if start >= stop:
        raise no_overlap(scopes)
    return Period(start, stop)


def load_if_any(scope: Scope) -> DistributedPanel | None:
    """Read a scope's panel, or return None if it has no usable reading."""
    try:
        return DistributedPanel.load(scope)
    except NothingThere:
        return None


def no_overlap(scopes: Sequence[Scope]) -> UserError:
    spans = []
    for scope in scopes:
        whole = scope.dataset.span(scope.variable)
        first, last = clock.iso([whole.start, whole.stop - 1], scope.zone)
        spans.append(f"{scope.variable} ({first[:10]} to {last[:10]})")
    return UserError(
        f"These have no overlap: {listing(spans)}. One shares no period of usable readings with "
        "another, so leave it out."
    )


def _check_days(scope: Scope, first: Scope, period: Period) -> None:
    """Refuse daily values from another zone, whose days are not the grid's."""
    if scope.dataset.step(scope.variable) < DAY:
        return
    start, grids_start = (clock.iso([period.start], each.zone)[0] for each in (scope, first))
    if start != grids_start:
        raise UserError(
            f"The days of {scope.variable} are those of {scope.zone}, and {first.variable} is on "
            f"the clock of {first.zone}. Ingest both with the same --timezone."
        )


def on_one_grid(scopes: list[Scope]) -> tuple[list[Scope], list[str]]:
    """Align scopes at their commonest step, and name the variables that are too rare for it."""
    step = pd.Series([scope.step for scope in scopes]).mode().min()
    frequent = [scope for scope in scopes if scope.step <= step]
    rarer = [scope.variable for scope in scopes if scope.step > step]
    return aligned(frequent, whole_period(frequent)), rarer

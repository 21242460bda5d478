"""Legal limits on air pollution, and whether a virtual sensor would judge them as the real one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.evaluation.fitness import UNFIT, Fitness
from vsray.evaluation.metrics import Estimates
from vsray.network import Array
from vsray.network.clock import DAY, HOUR, Grid, stamps
from vsray.network.panel import Panel

_MOST_OF_A_YEAR = 274 * DAY


class Span(StrEnum):
    """What a limit is on. The values are keys of a plan's `limits`, so they never change."""

    HOUR = "hour"
    EIGHT_HOURS = "eight_hours"
    """A day's highest running mean over eight hours."""
    DAY = "day"
    YEAR = "year"


class Limit(NamedTuple):
    span: Span
    value: float
    """In the variable's unit."""
    allowed: int = 0
    """How often in a year it may be exceeded."""
    binding: bool = True
    """Whether it decides a verdict. One that is yet to come is only shown beside the others."""


# Directive (EU) 2024/2881, Annex I. Ozone has an information threshold and a target value.
DIRECTIVE = "Directive (EU) 2024/2881"
STRICTER_FROM = 2030
_TODAY = {
    "no2": [Limit(Span.HOUR, 200, 18), Limit(Span.YEAR, 40)],
    "so2": [Limit(Span.HOUR, 350, 24), Limit(Span.DAY, 125, 3)],
    "o3": [Limit(Span.HOUR, 180), Limit(Span.EIGHT_HOURS, 120, 25)],
    "pm10": [Limit(Span.DAY, 50, 35), Limit(Span.YEAR, 40)],
    "pm25": [Limit(Span.YEAR, 25)],
    "co": [Limit(Span.EIGHT_HOURS, 10)],
    "benzene": [Limit(Span.YEAR, 5)],
}
_STRICTER = {
    "no2": [Limit(Span.HOUR, 200, 3), Limit(Span.DAY, 50, 18), Limit(Span.YEAR, 20)],
    "so2": [Limit(Span.HOUR, 350, 3), Limit(Span.DAY, 50, 18), Limit(Span.YEAR, 20)],
    "o3": [Limit(Span.HOUR, 180), Limit(Span.EIGHT_HOURS, 120, 18)],
    "pm10": [Limit(Span.DAY, 45, 18), Limit(Span.YEAR, 20)],
    "pm25": [Limit(Span.DAY, 25, 18), Limit(Span.YEAR, 10)],
    "co": [Limit(Span.EIGHT_HOURS, 10), Limit(Span.DAY, 4, 18)],
    "benzene": [Limit(Span.YEAR, 3.4)],
}
COUNTS = ("caught", "missed", "invented", "upper_caught", "upper_missed", "upper_invented")


def limits_of(variable: str, year: int, given: Mapping[str, float | None]) -> list[Limit]:
    """Return the limits that bind in a year, the shortest span first, and then those to come.

    `given` has, by span, values that replace the directive's.
    """
    stricter = _STRICTER.get(variable, [])
    in_force = stricter if year >= STRICTER_FROM else _TODAY.get(variable, [])
    by_span = {limit.span: limit for limit in in_force}
    for span in Span:
        if value := given.get(span):
            by_span[span] = by_span.get(span, Limit(span, value))._replace(value=value)
    binding = [by_span[span] for span in Span if span in by_span]
    return binding + [limit._replace(binding=False) for limit in stricter if limit not in binding]


def values_of(limits: Sequence[Limit], binding: bool = True) -> dict[str, float | None]:
    """Return by span the value of the binding limit, or of the one to come."""
    values = {limit.span: limit.value for limit in limits if limit.binding == binding}
    return {span.value: values.get(span) for span in Span}


def assessed(estimates: Estimates, truth: Panel, limits: Sequence[Limit]) -> pd.DataFrame:
    """Return a row for each limit and station, with its `fitness`.

    `measured` and `estimated` are an annual mean, or else a count of exceedances, which the
    `COUNTS` compare for the estimates and for their upper bounds.
    """
    value = estimates.value.where(truth.mask)
    upper = replace(truth, values=estimates.upper).where(truth.mask)
    tables = []
    for limit in limits:
        if limit.span is Span.YEAR:
            columns = _annual_means(value, truth, limit)
        else:
            columns = _exceedances(value, upper, truth, limit)
        about = limit._asdict() | {"span": limit.span.value}
        tables.append(pd.DataFrame({"station": truth.stations, **about, **columns}))
    return pd.concat(tables, ignore_index=True).rename(columns={"value": "limit"})


def with_outlook(table: pd.DataFrame, latest: pd.Series, upper: pd.Series) -> pd.DataFrame:
    """Add to annual limits each station's `latest` mean, and the `upper` end of its next one.

    An estimate cannot settle which side of a limit a site is on, unless its interval is below.
    """
    annual = table["span"] == Span.YEAR
    table = table.assign(
        latest=table["station"].map(latest).where(annual),
        upper=table["station"].map(upper).where(annual),
    )
    at_limit = (table["upper"] > table["limit"]) & (table["fitness"] != Fitness.MISJUDGES)
    return table.assign(fitness=table["fitness"].mask(at_limit, Fitness.AT_LIMIT.value))


def by_station(table: pd.DataFrame) -> pd.DataFrame:
    """Sum up the binding limits: the hourly one's counts, the annual one's means and the `fitness`.

    That is the gravest failure at any of them, or else how the one with the shortest span went.
    """
    binding = table[table["binding"]].set_index("station")
    gravity = binding["fitness"].map({failure: rank for rank, failure in enumerate(UNFIT)})
    ranked = binding.assign(gravity=gravity).sort_values("gravity", kind="stable")
    hours = binding[binding["span"] == Span.HOUR].filter(["measured", *COUNTS])
    years = binding[binding["span"] == Span.YEAR].filter(["measured", "estimated"])
    named = [
        hours.rename(columns={"measured": "exceedances"}),
        years.rename(columns={"measured": "annual_mean", "estimated": "annual_estimate"}),
        ranked.groupby("station")[["fitness"]].first(),
    ]
    return pd.concat([columns for columns in named if len(columns)], axis=1)


def _years(grid: Grid) -> Array:
    """Number the year of each step. Years begin with the record's first month."""
    time = stamps(grid.instants, grid.zone)
    return np.asarray(time.year - (time.month < time.month[0]))


def _annual_means(estimate: Panel, truth: Panel, limit: Limit) -> dict[str, Array]:
    """Compare the means of a year that is put on the wrong side of the limit, or else the highest.

    A year needs three quarters of its readings.
    """
    year = _years(truth.grid)
    full = pd.DataFrame(truth.mask).groupby(year).sum() * truth.grid.step >= _MOST_OF_A_YEAR

    def annual_means(panel: Panel) -> Array:
        means = [panel.long_term_means(year == number) for number in full.index]
        return np.where(full, means, np.nan)

    measured = annual_means(truth)
    estimated = annual_means(estimate)
    wrong_side = (measured > limit.value) != (estimated > limit.value)
    worst = np.where(full, measured + 1e9 * wrong_side, -np.inf).argmax(axis=0)
    columns = np.arange(len(worst))
    outcomes = [wrong_side.any(axis=0), full.any().to_numpy()]
    return {
        "measured": measured[worst, columns],
        "estimated": estimated[worst, columns],
        "fitness": np.select(outcomes, [Fitness.MISJUDGES, Fitness.PASSES], Fitness.UNTESTED),
    }


def _exceedances(estimate: Panel, upper: Panel, truth: Panel, limit: Limit) -> dict[str, Array]:
    """Count the hours or days above a limit. A sensor without any is untested.

    Hours above a limit are rare, so each must be caught. Days are not, so a sensor misses them only
    if it keeps a year within the allowed number that the real one did not.
    """
    if truth.grid.step > (DAY if limit.span is Span.DAY else HOUR):
        return {"fitness": np.full(len(truth.channels), Fitness.UNTESTED)}
    measured = _over(truth, limit.span)
    exceeded = measured.values > limit.value
    above = _over(estimate, limit.span).values > limit.value
    counts = {"measured": exceeded, "estimated": above}
    for prefix, told in {
        "": above,
        "upper_": _over(upper, limit.span).values > limit.value,
    }.items():
        counts[f"{prefix}caught"] = exceeded & told
        counts[f"{prefix}missed"] = exceeded & ~told
        counts[f"{prefix}invented"] = ~exceeded & told
    misses = counts["missed"].any(axis=0)
    if limit.span is not Span.HOUR:
        year = _years(measured.grid)
        breaks = pd.DataFrame(exceeded).groupby(year).sum() > limit.allowed
        seems_to = pd.DataFrame(above).groupby(year).sum() > limit.allowed
        misses = (breaks & ~seems_to).any().to_numpy()
    outcomes = [misses, exceeded.any(axis=0)]
    fitness = np.select(outcomes, [Fitness.MISSES, Fitness.PASSES], Fitness.UNTESTED)
    return {name: cells.sum(axis=0) for name, cells in counts.items()} | {"fitness": fitness}


def _over(panel: Panel, span: Span) -> Panel:
    """Return the values that a limit of this span is on."""
    if span is Span.DAY:
        return panel.averaged(DAY)
    hours = panel.averaged(HOUR)
    if span is Span.HOUR:
        return hours
    # A running mean needs six of its hours, and belongs to the day on which it ends.
    running = pd.DataFrame(hours.values).rolling(8, min_periods=6).mean()
    days = hours.grid.coarsened(DAY)
    highest = running.groupby(days.rows(hours.grid.instants)).max()
    return Panel(days, panel.channels, highest.to_numpy())

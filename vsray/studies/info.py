"""Info: what a dataset holds, where its gaps are, and what is flagged."""

from collections import ChainMap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vsray.data import closures
from vsray.data.blocks import check_store, packed
from vsray.data.context import Context
from vsray.data.scope import Scope
from vsray.data.screening import full_screen
from vsray.engine import tasks
from vsray.errors import UserError
from vsray.methods.quality.checks import Screen
from vsray.network import Array, cadence, clock
from vsray.network.clock import DAY, HOUR, WEEK, Grid, Period, format_duration
from vsray.network.readings import Reason
from vsray.results.base import Subject
from vsray.results.inventory import Inventory, VariableInventory
from vsray.specs import Info
from vsray.store import shards
from vsray.store.datasets import Dataset
from vsray.store.shards import ShardFile

_MOST_COLUMNS = 400
_DROPPED_BITS = 12  # of a float32, which leaves values to 3 or 4 digits


class _Request(NamedTuple):
    """The part of a scope that a task needs."""

    variable: str
    period: Period
    step: int
    stations: set[str]


class _Counts(NamedTuple):
    """The part of a `VariableInventory` that one task counts."""

    stations: dict[str, dict[str, Any]]
    availability: dict[str, Array]
    values: list[pd.DataFrame]
    ambiguous: dict[str, list[closures.Zeros]]


def run(spec: Info, context: Context) -> Inventory:
    dataset = context.dataset
    scopes = Scope.each(dataset, spec.variable, spec, spec.step)
    variables = {}
    with context.stage("checking"):
        screens = [full_screen(context.store, scope) for scope in scopes]
        started = list(map(_start, scopes, screens))
        finished = iter(tasks.gather([ref for refs in started for ref in refs], "Counting"))
        for scope, refs in zip(scopes, started, strict=True):
            parts = [next(finished) for _ in refs]
            if any(part.stations for part in parts):
                variables[scope.variable] = _joined(scope, parts)
    if not variables:
        raise UserError("There is no reading in that period at those stations.")
    ids = {station for variable in variables.values() for station in variable.stations.index}
    return Inventory(
        dataset=dataset.name,
        version=dataset.version,
        zone=dataset.zone,
        variables=variables,
        stations=dataset.stations().loc[sorted(ids)],
        hand_flags=_hand_flags(dataset),
        sources=dataset.labels,
    )


def _intervals(scope: Scope) -> Grid:
    """Return the finest grid on which the report can show the availability."""
    period = scope.period
    least = max(scope.step, (period.stop - period.start) // _MOST_COLUMNS)
    fitting = (step for step in (HOUR, 6 * HOUR, DAY, WEEK, 4 * WEEK) if step >= least)
    step = next(fitting, max(26 * WEEK, scope.step))
    return Grid.spanning(period.start, period.stop - 1, step, scope.zone)


def _start(scope: Scope, screen: Screen) -> list[tasks.Ref[_Counts]]:
    check_store(scope)
    request = _Request(scope.variable, scope.period, scope.step, set(scope.stations.index))
    files = [files for shard, files in scope.whole().files.items() if shard in scope.files]
    shared = tasks.put(screen)
    grid = _intervals(scope)
    return [tasks.submit(count, pack, request, shared, grid) for pack in packed(files)]


def count(pack: list[list[ShardFile]], request: _Request, screen: Screen, grid: Grid) -> _Counts:
    counts = _Counts({}, {}, [], {})
    period = request.period
    width = np.diff(grid.edges.clip(period.start, period.stop - 1 + request.step))
    for files in pack:
        unchecked = shards.read(files, request.variable, Period()).at(request.stations)
        readings = screen.apply(unchecked)[0].within(period)
        usable = readings.usable
        counts.ambiguous.update(closures.ambiguous_zeros(readings, screen))
        counts.values.append(_histogram(readings.value, usable))
        for station, rows in readings.by_station():
            time = readings.time[rows]
            step = cadence.spacing(time[:2000]) or request.step
            covered = step * np.bincount(grid.rows(time[usable[rows]]), minlength=len(grid))
            counts.availability[station] = np.minimum(covered / width, 1).astype(np.float32)
            first, last = clock.iso(time[[0, -1]], grid.zone)
            reasons = enumerate(np.bincount(readings.reason[rows]).tolist())
            counts.stations[station] = {
                "first": first,
                "last": last,
                "step": format_duration(step),
                "readings": len(time),
                "usable": int(usable[rows].sum()),
                "availability": float(np.average(counts.availability[station], weights=width)),
                **{Reason(code).label: number for code, number in reasons if code and number},
            }
    return counts


def _histogram(values: Array, usable: Array) -> pd.DataFrame:
    """Count by rounded value, before and after the checks.

    That needs no agreed bins, so the tasks' histograms add up.
    """
    bits = values.clip(-1e30, 1e30).astype(np.float32).view(np.uint32)
    rounded = (bits >> _DROPPED_BITS << _DROPPED_BITS).view(np.float32)
    bins, before = np.unique(rounded, return_counts=True)
    unusable = np.bincount(np.searchsorted(bins, rounded[~usable]), minlength=len(bins))
    return pd.DataFrame({"before": before, "after": before - unusable}, bins.astype(float))


def _joined(scope: Scope, parts: list[_Counts]) -> VariableInventory:
    stations = dict(ChainMap(*(part.stations for part in parts)))
    availability = dict(ChainMap(*(part.availability for part in parts)))
    intervals = clock.stamps(_intervals(scope).instants, scope.zone).tz_localize(None)
    first, last = clock.iso([scope.period.start, scope.period.stop - 1], scope.zone)
    step = format_duration(scope.step)
    return VariableInventory(
        Subject(scope.variable, scope.unit, step, first, last, scope.zone),
        pd.DataFrame.from_dict(stations, "index").rename_axis("station").sort_index(),
        pd.DataFrame(np.array(list(availability.values())), list(availability), intervals),
        pd.concat(table for part in parts for table in part.values).groupby(level=0).sum(),
        closures.listed(ChainMap(*(part.ambiguous for part in parts)), scope.zone),
    )


def _hand_flags(dataset: Dataset) -> list[dict[str, Any]]:
    def when(instant: int) -> str | None:
        is_open = instant in (Period.start, Period.stop)
        return None if is_open else clock.iso([instant], dataset.zone)[0]

    return [
        flag.model_dump() | {"start": when(flag.start), "stop": when(flag.stop)}
        for flag in dataset.hand_flags
    ]

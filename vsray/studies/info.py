"""Info: what a dataset holds, where its gaps are, and what is flagged."""

from dataclasses import dataclass
from typing import Any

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
from vsray.network.readings import MODELLED, Reason
from vsray.report import data as page
from vsray.results.findings import Findings
from vsray.results.geojson import geojson
from vsray.specs import Info
from vsray.store import shards
from vsray.store.shards import ShardFile

_MOST_COLUMNS = 400
_DROPPED_BITS = 12  # of a float32, which leaves values to 3 or 4 digits


@dataclass(frozen=True)
class Tally:
    """Counts of some stations' readings of one variable."""

    stations: pd.DataFrame
    """By id: `first`, `last`, `mean`, and a count for each reason that occurs."""
    availability: pd.DataFrame
    """The share of each interval that usable readings cover, a row per station."""
    values: pd.DataFrame
    """By rounded value, how many readings have it `before` and `after` the checks."""
    ambiguous: dict[str, list[closures.Zeros]]


def run(spec: Info, context: Context) -> Findings:
    dataset = context.dataset
    scopes = Scope.each(dataset, spec.variable, spec, spec.step)
    with context.stage("checking"):
        screens = [full_screen(context.store, scope) for scope in scopes]
        started = [_start(scope, screen) for scope, screen in zip(scopes, screens, strict=True)]
        results = iter(tasks.gather([ref for refs in started for ref in refs], "Counting"))
        tallies = {
            scope.variable: _joined([next(results) for _ in refs])
            for scope, refs in zip(scopes, started, strict=True)
            if refs
        }
        tallies = {name: tally for name, tally in tallies.items() if len(tally.stations)}
    if not tallies:
        raise UserError("There is no reading in that period at those stations.")
    with context.stage("report"):
        about = {
            scope.variable: _about(scope, tallies[scope.variable])
            for scope in scopes
            if scope.variable in tallies
        }
        table = pd.concat(
            tally.stations.reset_index().assign(variable=name) for name, tally in tallies.items()
        )
        table = table.fillna(
            dict.fromkeys(table.columns.intersection([r.label for r in Reason]), 0)
        )
        stations = dataset.stations().loc[sorted(set(table["station"]))]
        summary = {
            "zone": dataset.zone,
            "stations": len(stations),
            "positions": int(stations["latitude"].count()),
        }
        summary |= {
            "version": dataset.version,
            "variables": about,
            "hand_flags": _hand_flags(context),
        }
        summary["sources"] = dataset.labels
        lines = _finding(dataset.name, summary)
        views = {name: (tally.availability, tally.values) for name, tally in tallies.items()}
        report = page.render(dataset.name, lines, summary, table, views)
    return Findings(lines, summary, report, {"quality": table}, geojson(stations))


def _start(scope: Scope, screen: Screen) -> list[tasks.Ref[Tally]]:
    check_store(scope)
    span = scope.period.stop - scope.period.start
    steps = [
        step
        for step in (HOUR, 6 * HOUR, DAY, WEEK, 4 * WEEK)
        if step >= scope.step and span // step <= _MOST_COLUMNS
    ]
    grid = Grid.spanning(
        scope.period.start,
        scope.period.stop - 1,
        next(iter(steps), max(26 * WEEK, scope.step)),
        scope.dataset.zone,
    )
    files = [own for shard, own in scope.whole().files.items() if shard in scope.files]
    shared, wanted = tasks.put(screen), set(scope.stations.index)
    return [
        tasks.submit(count, pack, scope.variable, shared, scope.period, wanted, grid, scope.step)
        for pack in packed(files)
    ]


def count(
    pack: list[list[ShardFile]],
    variable: str,
    screen: Screen,
    period: Period,
    wanted: set[str],
    grid: Grid,
    step: int,
) -> Tally:
    stations, availability, values = {}, {}, []
    ambiguous: dict[str, list[closures.Zeros]] = {}
    width = np.diff(grid.edges.clip(period.start, period.stop - 1 + step))
    for files in pack:
        readings = screen.apply(shards.read(files, variable, Period()).at(wanted))[0].within(period)
        usable = readings.usable
        ambiguous |= closures.ambiguous_zeros(readings, screen)
        values.append(
            pd.DataFrame(
                {"before": _counts(readings.value), "after": _counts(readings.value[usable])}
            )
        )
        for station, rows in readings.by_station():
            time, used, reasons = (
                readings.time[rows],
                usable[rows],
                np.bincount(readings.reason[rows]),
            )
            covers = cadence.spacing(time[:2000]) or step
            covered = np.bincount(grid.rows(time[used]), minlength=len(grid)) * covers
            availability[station] = np.minimum(covered / width, 1).astype(np.float32)
            first, last = clock.iso(time[[0, -1]], grid.zone)
            stations[station] = {
                "first": first,
                "last": last,
                "step": format_duration(covers),
                "readings": len(time),
                "usable": int(used.sum()),
                "availability": float(availability[station] @ width / width.sum()),
            } | {
                Reason(code).label: int(reasons[code])
                for code in np.flatnonzero(reasons).tolist()
                if code
            }
    intervals = clock.stamps(grid.instants, grid.zone).tz_localize(None)
    return Tally(
        pd.DataFrame.from_dict(stations, "index").rename_axis("station"),
        pd.DataFrame.from_dict(availability, "index", columns=intervals),
        pd.concat(values),
        ambiguous,
    )


def _counts(values: Array) -> pd.Series:
    """A histogram that needs no agreed bins, so that workers' histograms add up."""
    counts = np.bincount(
        values.clip(-1e30, 1e30).astype(np.float32).view(np.uint32) >> _DROPPED_BITS
    )
    bins = np.flatnonzero(counts)
    rounded = (bins << _DROPPED_BITS).astype(np.uint32).view(np.float32)
    return pd.Series(counts[bins], rounded.astype(float)).groupby(level=0).sum()


def _joined(tallies: list[Tally]) -> Tally:
    return Tally(
        pd.concat(tally.stations for tally in tallies).sort_index(),
        pd.concat(tally.availability for tally in tallies).sort_index(),
        pd.concat(tally.values for tally in tallies).groupby(level=0).sum(),
        {station: runs for tally in tallies for station, runs in tally.ambiguous.items()},
    )


def _about(scope: Scope, tally: Tally) -> dict[str, Any]:
    table, ends = tally.stations, [scope.period.start, scope.period.stop - 1]
    reasons = {reason: int(table[reason.label].sum()) for reason in Reason if reason.label in table}
    flags = {
        flag: sum(n for reason, n in reasons.items() if reason.flag == flag)
        for flag in ("suspect", "invalid", *(each.flag for each in MODELLED if each in reasons))
    }
    readings = int(table["readings"].sum())
    return {
        "unit": scope.unit,
        "step": format_duration(scope.step),
        **dict(zip(("first", "last"), clock.iso(ends, scope.dataset.zone), strict=True)),
        "stations": len(table),
        "readings": readings,
        "availability": table["availability"].mean(),
        "flags": {"ok": readings - sum(flags.values())} | flags,
        "reasons": {reason.label: count for reason, count in reasons.items()},
        "ambiguous": closures.listed(tally.ambiguous, scope.dataset.zone),
    }


def _hand_flags(context: Context) -> list[dict[str, Any]]:
    def when(instant: int, never: int) -> str | None:
        return None if instant == never else clock.iso([instant], context.dataset.zone)[0]

    return [
        flag.model_dump()
        | {"start": when(flag.start, Period.start), "stop": when(flag.stop, Period.stop)}
        for flag in context.dataset.hand_flags
    ]


def _finding(name: str, summary: dict[str, Any]) -> list[str]:
    variables = summary["variables"]
    total = sum(about["readings"] for about in variables.values())
    invalid, suspect = (
        sum(about["flags"][flag] for about in variables.values()) for flag in ("invalid", "suspect")
    )
    lines = [
        f"{name} holds {total:,} readings from {summary['stations']:,} stations: {invalid:,} "
        f"({invalid / total:.2%}) are invalid and not used, and {suspect:,} "
        f"({suspect / total:.2%}) are suspect but in use."
    ]
    for variable, about in variables.items():
        unit = f" ({about['unit']})" if about["unit"] else ""
        reasons = ", ".join(
            f"{count:,} {label.replace('_', ' ')}" for label, count in about["reasons"].items()
        )
        lines.append(
            f"  {variable}{unit}: {about['stations']:,} stations, every {about['step']}, "
            f"{about['first'][:10]} to {about['last'][:10]}, {about['availability']:.1%} available"
            + f"; flagged: {reasons}"
            * bool(reasons)
        )
        if about["ambiguous"]:
            lines.append(f"    {closures.remark(about['ambiguous'], 'are not used')}")
    return lines

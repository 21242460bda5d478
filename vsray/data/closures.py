"""Runs of zeros that may be a closed street or a failed sensor.

The readings cannot tell the two apart, so vsray names these runs and leaves the user to decide.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from vsray.errors import listing
from vsray.methods.quality.checks import Screen
from vsray.methods.quality.stuck import LONGEST_CLOSURE, can_close
from vsray.network import Array, clock, gaps
from vsray.network.readings import Readings, Reason, Stretch
from vsray.network.variables import variable


class Zeros(NamedTuple):
    """A run of zeros, by the instants of its first and last reading."""

    first: int
    last: int
    used: bool
    """The zeros are used if the network shares them. Otherwise they count as a failure."""


def ambiguous_zeros(readings: Readings, screen: Screen) -> dict[str, list[Zeros]]:
    """Return by station the runs of zeros that the screen could not judge with confidence.

    Two kinds are in doubt. Zeros at one station were taken for a failure, but its street may have
    been closed. Zeros that the network shares were taken for a closure, but if they last longer
    than closures do, the feed may have failed. Zeros that were flagged by hand are not in doubt.
    """
    if not can_close(variable(readings.variable)):
        return {}
    zero = readings.value == 0
    dead = zero & (readings.reason == Reason.DEAD)
    checked = readings.usable | dead
    confirmed = [stretch for stretch in screen.cross_checked if stretch.reason == Reason.NONE]
    ambiguous = {}
    for station, span in readings.by_station():
        rows = span.start + np.flatnonzero(checked[span])
        if not zero[rows].any():
            continue
        time = readings.time[rows]
        runs = [Zeros(time[start], time[stop - 1], False) for start, stop in gaps.runs(dead[rows])]
        is_shared = _covered(time, station, confirmed)
        unsettled = zero[rows] & ~dead[rows] & ~_covered(time, station, screen.by_hand)
        for start, stop in gaps.runs(unsettled) if is_shared.any() else ():
            run = Zeros(time[start], time[stop - 1], used=True)
            if is_shared[start:stop].any() and run.last - run.first >= LONGEST_CLOSURE:
                runs.append(run)
        if runs:
            ambiguous[station] = runs
    return ambiguous


def _covered(time: Array, station: str, stretches: Sequence[Stretch]) -> Array:
    """Return which of a station's instants lie in any of its stretches."""
    covered = np.zeros(len(time), bool)
    for stretch in stretches:
        if stretch.station == station:
            covered[stretch.rows(time)] = True
    return covered


def listed(runs: Mapping[str, list[Zeros]], zone: str) -> list[dict[str, Any]]:
    """Return a row for each run. The shortest, which are likeliest to be closures, come first."""
    ordered = sorted(
        ((station, run) for station in runs for run in runs[station]),
        key=lambda pair: (pair[1].last - pair[1].first, pair[1].first, pair[0]),
    )
    firsts = clock.iso([run.first for _, run in ordered], zone)
    lasts = clock.iso([run.last for _, run in ordered], zone)
    return [
        {"station": station, "first": first, "last": last, "used": run.used}
        for (station, run), first, last in zip(ordered, firsts, lasts, strict=True)
    ]


def remark(runs: list[dict[str, Any]], consequence: str) -> str:
    """Return sentences that name the `listed` runs, and the `consequence` of not using some."""
    sentences = []
    if unused := [f"{run['station']} {_days(run)}" for run in runs if not run["used"]]:
        sentences.append(
            f"These zeros may be a closure or a failure, and {consequence}: {listing(unused)}. If "
            "a site was closed, `vsray flag --flag ok` keeps them."
        )
    if shared := dict.fromkeys(_days(run) for run in runs if run["used"]):
        sentences.append(
            f"Nearly all stations read zero {listing(shared)}, which is taken for a closure. If "
            "the feed failed instead, `vsray flag` sets those zeros aside."
        )
    return " ".join(sentences)


def _days(run: dict[str, Any]) -> str:
    first = run["first"][:10]
    last = run["last"][:10]
    return f"on {first}" if first == last else f"from {first} to {last}"

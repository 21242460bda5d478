"""Days of zeros that the network does not share. A closed street and a failed sensor look alike, so
they are named for the user to decide."""

from collections.abc import Mapping

import numpy as np

from vsray.errors import listing
from vsray.methods.quality.stuck import can_close
from vsray.network import clock
from vsray.network.clock import Period
from vsray.network.readings import Readings, Reason
from vsray.network.variables import variable


def dead_zeros(readings: Readings) -> dict[str, list[Period]]:
    """By station, the runs of zeros that the checks took for a failure, if it may have closed."""
    if not can_close(variable(readings.variable)):
        return {}
    dead = (readings.reason == Reason.DEAD) & (readings.value == 0)
    checked = readings.usable | dead
    runs = {}
    for station, rows in readings.by_station():
        if dead[rows].any():
            time, mask = readings.time[rows][checked[rows]], dead[rows][checked[rows]]
            edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
            runs[station] = [Period(int(time[a]), int(time[b - 1]) + 1) for a, b in edges]
    return runs


def listed(runs: Mapping[str, list[Period]], zone: str) -> list[dict[str, str]]:
    """Each run's station and its first and last reading. The shortest, which are the likeliest to
    be closures, come first."""
    ordered = sorted(
        ((station, run) for station, own in runs.items() for run in own),
        key=lambda pair: (pair[1].stop - pair[1].start, pair[1].start, pair[0]),
    )
    firsts = clock.iso([run.start for _, run in ordered], zone)
    lasts = clock.iso([run.stop - 1 for _, run in ordered], zone)
    return [
        {"station": station, "first": first, "last": last}
        for (station, _), first, last in zip(ordered, firsts, lasts, strict=True)
    ]


def remark(runs: list[dict[str, str]], consequence: str) -> str:
    """A sentence that names the `listed` runs, and says what became of them."""

    def named(run: dict[str, str]) -> str:
        first, last = run["first"][:10], run["last"][:10]
        days = f"on {first}" if first == last else f"from {first} to {last}"
        return f"{run['station']} {days}"

    return (
        f"These zeros may be a closure or a failure, and {consequence}: "
        f"{listing(map(named, runs))}. If a site was closed, `vsray flag --flag ok` keeps them."
    )

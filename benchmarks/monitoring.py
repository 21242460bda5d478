"""Faults injected into a plan's kept sensors, and the alerts on untouched readings.

python benchmarks/monitoring.py DATA [VARIABLE...]

Each plan keeps 8 of Madrid's stations from 2019, and 2020 is monitored. A trial multiplies one
station's readings from some day on, and shows `monitor`'s tests the year up to two weeks later.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import vsray
from vsray.network.clock import stamps
from vsray.plans.alerts import check
from vsray.plans.readings import PlanReadings
from vsray.results.monitoring import Drift
from vsray.specs import Monitor
from vsray.store.root import Store

GAINS = (0.5, 2, 0.7, 1.3)
TWO_WEEKS = 14 * 24
data = Path(sys.argv[1])


def injected(run: str, files: list[Path], store: Store) -> None:
    readings = PlanReadings.load(Monitor.of({"run": run, "files": files}), store)
    timeline = readings.timeline(store, readings.plan.kept_channels)
    new = timeline.new
    start = timeline.tested.start
    dates = stamps(new.grid.instants, new.grid.zone).date
    named = {gain: [] for gain in GAINS}
    for column, (number, gain) in product(range(len(new.channels)), enumerate(GAINS)):
        # Each station and gain has days of its own, spread over the year.
        for day in range(5 + (column * 4 + number) * 17 % 29, 352, 29):
            onset = start + 24 * day
            if new.mask[onset : onset + TWO_WEEKS, column].mean() > 0.5:
                faulty = replace(new, values=new.values.copy())
                faulty.values[onset:, column] *= gain
                tested = slice(start, onset + TWO_WEEKS)
                (result,) = check(replace(timeline, new=faulty, tested=tested))
                drifts = [alert for alert in result.alerts if isinstance(alert, Drift)]
                stations = [drift.station for drift in drifts if drift.detected >= dates[onset]]
                named[gain].append(new.stations[column] in stations)
    for gain, hits in named.items():
        print(f"  A gain of {gain}: named in {np.mean(hits):.0%} of {len(hits)} trials", flush=True)


with TemporaryDirectory() as folder:
    vsray.ingest("air", sorted(data.glob("madrid/air/*19.csv")), store=folder)
    later = sorted(data.glob("madrid/air/*20.csv"))
    for variable in sys.argv[2:] or ("no2", "o3"):
        run = vsray.select("air", variable=variable, keep=8, store=folder)
        print(*vsray.monitor(run, later).lines, sep="\n", flush=True)
        injected(run.run, later, Store.open(folder))

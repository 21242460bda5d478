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
from vsray.plans.monitor.alerts import check
from vsray.plans.readings import PlanReadings
from vsray.specs import Monitor
from vsray.store.root import Store

GAINS, TWO_WEEKS = (0.5, 2, 0.7, 1.3), 14 * 24
data = Path(sys.argv[1])


def injected(run: str, files: list[Path], store: Store) -> None:
    plan = PlanReadings.open(Monitor.of({"run": run, "files": files}), store)
    record = plan.record(store, plan.kept)
    new = record.new
    named = {gain: [] for gain in GAINS}
    for column, (number, gain) in product(range(len(new.channels)), enumerate(GAINS)):
        # Each station and gain has days of its own, spread over the year.
        for day in range(5 + (column * 4 + number) * 17 % 29, 352, 29):
            onset, values = record.start + 24 * day, new.values.copy()
            if new.mask[onset : onset + TWO_WEEKS, column].mean() > 0.5:
                values[onset:, column] *= gain
                faulty = replace(new, values=values)
                (found,) = check(replace(record, new=faulty, stop=onset + TWO_WEEKS)).values()
                date = plan.date(new.grid.edges[onset])
                named[gain].append(
                    any(
                        (each["kind"], each["station"]) == ("drift", new.stations[column])
                        and each["detected"] >= date
                        for each in found.alerts
                    )
                )
    for gain, hits in named.items():
        print(f"  A gain of {gain}: named in {np.mean(hits):.0%} of {len(hits)} trials", flush=True)


with TemporaryDirectory() as folder:
    vsray.ingest("air", sorted(data.glob("madrid/air/*19.csv")), store=folder)
    later = sorted(data.glob("madrid/air/*20.csv"))
    for variable in sys.argv[2:] or ("no2", "o3"):
        run = vsray.select("air", variable=variable, keep=8, store=folder)
        print(*vsray.monitor(run, later).lines, sep="\n", flush=True)
        injected(run.run, later, Store.open(folder))

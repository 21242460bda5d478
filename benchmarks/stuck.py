"""How soon a stuck input is set aside in one day's file, and how often an untouched reading is.

python benchmarks/stuck.py DATA

Each plan is made on earlier readings than it is run on. A trial holds one kept sensor at a value
from a random time before noon, and shows the check that day alone.
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import vsray
from vsray.modelling.predictor import Predictor
from vsray.modelling.stuck_inputs import stuck_inputs
from vsray.network.clock import DAY, HOUR, Grid
from vsray.network.panel import Channel, Panel
from vsray.store.root import Store
from vsray.store.runs import Run

import madrid

TRIALS, NO2 = 200, 8
data = Path(sys.argv[1])


def panel_of(frame: pd.DataFrame, variable: str, step: int) -> Panel:
    time = frame.index.as_unit("us").asi8
    grid = Grid.spanning(time[0], time[-1], step, "UTC")
    values = np.full((len(grid), frame.shape[1]), np.nan, np.float32)
    values[grid.rows(time)] = frame
    return Panel(grid, tuple(Channel(station, variable) for station in frame), values)


def error(predictor: Predictor, inputs: Panel, truth: Panel) -> float:
    estimates = Panel.joined([part.value for part in predictor.predict(inputs)])
    return np.nanmean(np.abs(estimates.values - truth.take(estimates.channels).values))


def hours_believed(predictor: Predictor, inputs: Panel, fault: str) -> list[float]:
    """Infinite where the sensor is believed to the end of the day."""
    random, steps, hours = np.random.default_rng(0), DAY // predictor.step, []
    while len(hours) < TRIALS:
        first = steps * random.integers(len(inputs.grid) // steps)
        day = inputs[first : first + steps]
        onset, column = random.integers([steps // 2, len(inputs.channels)])
        values = day.values.copy()
        if values[onset, column] > 0:
            values[onset:, column] = 0 if fault == "zero" else values[onset, column]
            aside = stuck_inputs(predictor, replace(day, values=values))[onset:, column]
            hours.append(aside.argmax() * predictor.step / HOUR if aside.any() else np.inf)
    return hours


traffic = madrid.traffic(data)
no2 = madrid.network(sorted(data.glob("madrid/air/*.csv")), NO2)
berlin = pd.read_parquet(data / "networks/berlin-traffic.parquet").astype(float).iloc[:, ::2]
networks = {
    "madrid-traffic": ("traffic_flow", traffic[:"2019-06"], traffic["2019-07":], (1, 2, 5)),
    "madrid-no2": ("no2", no2.loc["2019"], no2.loc["2020"], (1, 2, 5)),
    "berlin": ("traffic_flow", berlin.loc["2018"], berlin.loc["2019"], (15,)),
}
with TemporaryDirectory() as folder:
    for name, (variable, earlier, later, sizes) in networks.items():
        vsray.ingest(name, earlier.rename_axis("time"), variable=variable, store=folder)
        for keep in sizes:
            plan = vsray.select(name, variable=variable, keep=keep, model="ridge", store=folder)
            predictor = Run.open(Store.open(folder), plan.run).predictor()
            truth = panel_of(later, variable, predictor.step)
            inputs = truth.take(predictor.inputs)
            aside = stuck_inputs(predictor, inputs)
            before = error(predictor, inputs, truth)
            after = error(predictor, inputs.where(~aside), truth)
            print(
                f"{name}, {keep} kept: {aside.sum()} of {inputs.mask.sum():,} untouched readings "
                f"set aside, of which {(aside & (inputs.values == 0)).sum()} are zero. "
                f"MAE {before:.2f} without the check and {after:.2f} with it."
            )
            for fault in ("zero", "its last value"):
                hours = hours_believed(predictor, inputs, fault)
                half, most = np.quantile(hours, [0.5, 0.9], method="higher")
                print(f"  Stuck at {fault}: half within {half} h, 90% within {most} h", flush=True)

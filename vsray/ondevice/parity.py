"""An export beside its original, step by step through the runtime, on a run's test period."""

import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.data import new_readings
from vsray.evaluation import metrics
from vsray.modelling.predictor import Predictor
from vsray.network import Array, gaps
from vsray.network.clock import SECOND, Period
from vsray.network.panel import Panel
from vsray.ondevice.runner import Model
from vsray.ondevice.script import RawInputs
from vsray.results.base import Subject
from vsray.results.edge import Parity
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Run

_MOST_STEPS = 2000
_INTERVAL_IN_ERRORS = 3.3  # the width of a normal distribution's middle 90%


@dataclass(frozen=True)
class ParityCheck:
    original: Panel
    exported: Panel
    """Both are NaN at the steps that were not tried."""
    expected_error: float
    """The original's, from its intervals."""
    seconds: list[float]
    """For each step that was tried."""

    @classmethod
    def of(cls, run: Run, store: Store, predictor: Predictor, model: Model) -> Self:
        dataset = run.dataset(store, run.source)
        period = _test_period(run, predictor, dataset)
        readings = new_readings.from_dataset(dataset, predictor, period)
        panel, start, _ = new_readings.on_grid(readings, period)
        parts = list(predictor.predict(panel, start))
        original = Panel.joined([part.value for part in parts])

        raw = RawInputs.of(predictor).raw(panel.take(predictor.inputs).values)
        clock = np.array(list(map(model.clock, panel.grid.instants / SECOND)))
        tried = np.arange(len(original.grid)) % (len(original.grid) // _MOST_STEPS + 1) == 0
        exported = original.emptied()
        seconds = []
        for row in np.flatnonzero(tried):
            so_far = slice(start + row + 1)
            began = time.perf_counter()
            exported.values[row] = model.estimate(raw[so_far], clock[so_far])[0]
            seconds.append(time.perf_counter() - began)

        expected_error = _rms(np.hstack([part.width for part in parts])) / _INTERVAL_IN_ERRORS
        return cls(original.where(tried[:, None]), exported, expected_error, seconds)

    def parity(self) -> Parity:
        answered = (self.exported.mask == self.original.mask).all()
        difference = _rms(metrics.errors(self.exported, self.original)) if answered else np.inf
        rounding = 1e-5 * float(np.nanmax(np.abs(self.original.values))) + 1e-30
        departure = difference / max(self.expected_error, rounding)
        latency_ms = 1e3 * float(np.median(self.seconds))
        return Parity(len(self.seconds), latency_ms, difference, self.expected_error, departure)

    def rmses(self, held_out: pd.DataFrame) -> tuple[float, float]:
        """Return the export's and the original's RMSE on a run's table of held-out readings."""
        wide = held_out.pivot(index="time", columns="station", values="measured")
        wide = wide.reindex(self.original.to_frame().index, columns=self.original.stations)
        truth = replace(self.original, values=wide.to_numpy())
        rmse = _rms(metrics.errors(self.exported, truth))
        return rmse, _rms(metrics.errors(self.original, truth))


def _test_period(run: Run, predictor: Predictor, dataset: Dataset) -> Period:
    """Return that of the run's held-out readings, or else the last fifth of its stored ones."""
    if "held_out.parquet" not in run.manifest.files:
        subject = Subject.stored(run)
        whole = Period.parse(subject.first, subject.last, predictor.zone)
        # A refit's period goes on after its dataset has ended.
        names = {dataset.variable(channel.variable) for channel in predictor.inputs}
        stop = min(whole.stop, max(dataset.span(name).stop for name in names))
        return Period(stop - (stop - whole.start) // 5, stop)
    held_out = run.table("held_out")
    is_target = held_out["station"].isin([channel.station for channel in predictor.targets])
    times = pd.DatetimeIndex(held_out.loc[is_target, "time"]).as_unit("us").asi8
    return Period(int(times.min()), int(times.max()) + predictor.step)


def _rms(values: Array) -> float:
    return float(np.sqrt(gaps.mean(np.ravel(values).astype(float) ** 2)))

"""An export beside its original, step by step through the runtime, on a run's test period."""

import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.data import new_readings
from vsray.edge.graph import Device
from vsray.edge.runner import Model
from vsray.evaluation import metrics
from vsray.modelling.predictor import Predictor
from vsray.network import Array, gaps
from vsray.network.clock import SECOND, Period
from vsray.network.panel import Panel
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
    def of(cls, run: Run, store: Store, predictor: Predictor, device: Device, model: Model) -> Self:
        dataset = run.dataset(store, run.manifest.summary.get("source"))
        period = _period(run, predictor, dataset)
        arrived = new_readings.from_dataset(dataset, predictor, period)
        panel, start, _ = new_readings.on_grid(arrived, period)
        parts = list(predictor.predict(panel, start))
        original = Panel.joined([each.value for each in parts])

        raw = (panel.take(predictor.inputs).values - device.zero.numpy()) / device.factor.numpy()
        clock = np.array([model.clock(each / SECOND) for each in panel.grid.instants])
        tried = np.arange(len(original.grid)) % (len(original.grid) // _MOST_STEPS + 1) == 0
        answers, seconds = np.full_like(original.values, np.nan), []
        for row in np.flatnonzero(tried):
            began, stop = time.perf_counter(), start + row + 1
            answers[row] = model.estimate(raw[:stop], clock[:stop])[0]
            seconds.append(time.perf_counter() - began)

        width = np.hstack([each.upper - each.lower for each in parts])
        width = np.where([kind.circular for kind in original.variables], width % 360, width)
        exported = replace(original, values=answers)
        return cls(
            original.where(tried[:, None]), exported, _rms(width) / _INTERVAL_IN_ERRORS, seconds
        )

    def agreement(self) -> dict[str, float]:
        """`departure` is the `difference` as a share of the expected `error`."""
        answered = (self.exported.mask == self.original.mask).all()
        difference = _rms(metrics.errors(self.exported, self.original)) if answered else np.inf
        rounding = 1e-5 * float(np.nanmax(np.abs(self.original.values))) + 1e-30
        return {
            "steps": len(self.seconds),
            "latency_ms": 1e3 * float(np.median(self.seconds)),
            "difference": difference,
            "error": self.expected_error,
            "departure": difference / max(self.expected_error, rounding),
        }

    def errors(self, held_out: pd.DataFrame) -> dict[str, float]:
        """Against a run's table of the readings that it held out."""
        wide = held_out.pivot(index="time", columns="station", values="measured")
        wide = wide.reindex(self.original.to_frame().index, columns=self.original.stations)
        truth = replace(self.original, values=wide.to_numpy())
        before, after = (_rms(metrics.errors(p, truth)) for p in (self.original, self.exported))
        return {"rmse": after, "original_rmse": before, "loss": after / max(before, 1e-30) - 1}


def _period(run: Run, predictor: Predictor, dataset: Dataset) -> Period:
    """Return that of the run's held-out readings, or else the last fifth of its stored ones."""
    if "held_out.parquet" not in run.manifest.files:
        summary = run.manifest.summary
        whole = Period.parse(summary["first"], summary["last"], predictor.zone)
        # A refit's period goes on after its dataset has ended.
        names = {dataset.variable(channel.variable) for channel in predictor.inputs}
        stop = min(whole.stop, max(dataset.span(name).stop for name in names))
        return Period(stop - (stop - whole.start) // 5, stop)
    held = run.table("held_out")
    own = held["station"].isin([channel.station for channel in predictor.targets])
    times = pd.DatetimeIndex(held.loc[own, "time"]).as_unit("us").asi8
    return Period(int(times.min()), int(times.max()) + predictor.step)


def _rms(values: Array) -> float:
    return float(np.sqrt(gaps.mean(np.ravel(values).astype(float) ** 2)))

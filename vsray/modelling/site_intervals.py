"""Intervals for sites without a history, from the errors at stations that were left out."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval
from vsray.modelling.conformal import Conformal
from vsray.modelling.evaluation import pooled
from vsray.modelling.folds import HeldOut
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted
from vsray.network import Array, gaps
from vsray.network.clock import Grid
from vsray.network.panel import Panel

_LEAST_WIDENING = 0.7  # even beside a station, a site has noise and an offset of its own


@dataclass(frozen=True)
class SiteIntervals:
    """One channel's intervals, which widen with a site's distance from its nearest station."""

    with_inputs: ConformalInterval
    without_inputs: ConformalInterval
    distances_km: Array
    """Those of the stations that were left out."""
    slope: float
    """How much their errors grew with each km, as a share of the mean error."""

    def widening(self, nearest_km: Array) -> Array:
        """Return a factor that grows as the errors did, and beyond those as the distance's root."""
        furthest = self.distances_km.max()
        linear = 1 + self.slope * (np.minimum(nearest_km, furthest) - self.distances_km.mean())
        return np.maximum(linear, _LEAST_WIDENING) * np.sqrt(np.maximum(nearest_km / furthest, 1))

    def around(self, fitted: Fitted, nearest_km: Array) -> CalibratedModel:
        """Give intervals to a model whose targets lie this far from their nearest stations."""

        def for_targets(interval: ConformalInterval) -> ConformalInterval:
            fields = (field.repeat(len(nearest_km)) for field in astuple(interval))
            return ConformalInterval(*fields).widened(self.widening(nearest_km))

        return CalibratedModel(
            fitted, for_targets(self.with_inputs), for_targets(self.without_inputs)
        )


@dataclass(frozen=True, eq=False)
class PooledOverStations:
    """An `IntervalMethod` that calibrates every target on the errors at other stations."""

    nearest_km: pd.Series
    """By target, the distance to the nearest of its inputs."""

    def calibrate(
        self, fitted: Fitted, known: Problem, held_out: Sequence[HeldOut]
    ) -> CalibratedModel:
        intervals = self.site_intervals(held_out, known.targets.grid)
        return intervals.around(fitted, self.nearest_km[known.targets.stations].to_numpy())

    def site_intervals(self, held_out: Sequence[HeldOut], grid: Grid) -> SiteIntervals:
        truth = Panel.joined([fold.truth.on(grid) for fold in held_out])
        estimate = Panel.joined([fold.estimate.on(grid) for fold in held_out])
        silent = Panel.joined([fold.without_inputs.on(grid) for fold in held_out])
        readings = pooled(truth)
        with_inputs = Conformal().interval([pooled(estimate)], [readings], readings)
        without_inputs = Conformal().interval([pooled(silent)], [readings], readings)

        errors = metrics.mae(estimate, truth)
        relative_errors = gaps.ratio(errors, errors.mean(keepdims=True), 1)
        distances = self.nearest_km[truth.stations].to_numpy()
        centred = distances - distances.mean()
        slope = float(gaps.ratio(centred @ relative_errors, centred @ centred, 0))
        return SiteIntervals(with_inputs, without_inputs, distances, max(slope, 0))

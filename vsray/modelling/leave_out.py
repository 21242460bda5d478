"""The contest for sites without a history: whole stations are left out in turn.

A station's own errors take no part in the choice, the fusion weights or the interval that it is
scored with. Those come from the stations of the other folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from vsray.evaluation import metrics
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.metrics import Estimates
from vsray.modelling.contest import Stage, band_of, simplest_best
from vsray.modelling.fusion import Fusion, fused
from vsray.modelling.predictor import CalibratedModel, with_interval
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Model
from vsray.network import Array, gaps
from vsray.network.panel import Panel

BLIND = ""
"""Among a fold's estimates, those with every input silent, which are the same for any
interpolator."""
_MOST_ERRORS = 100_000  # more would not move a quantile


def leave_out(problem: Problem, models: Sequence[Model]) -> dict[str, Panel]:
    """One fold: each single model's estimates for the targets, whose readings it does not see."""
    nothing, everything = (
        problem.targets.where(np.array(False)),
        replace(problem.targets, values=np.zeros_like(problem.targets.values)),
    )
    stage = Stage(replace(problem, targets=nothing), everything, 0)
    singles = [member for model in models for member in model.members]
    return {each.name: stage.estimate(each, {}) for each in singles} | {
        BLIND: stage.blind(singles[0], {})
    }


@dataclass(frozen=True)
class SiteModel:
    """What the left-out stations have decided, for any site."""

    model: Model
    weights: dict[str, Array]
    """Each fusion's, shape (members, 1)."""
    bands: tuple[ConformalInterval, ConformalInterval]
    """Informed and blind, each of one channel."""
    spacing: Array
    """The intercept and slope of the relative error against the distance to the nearest station."""
    furthest_km: float
    """The largest such distance that was tried."""

    def widening(self, nearest_km: Array) -> Array:
        """Errors grow with the distance as they were seen to, and beyond that with its root."""
        seen = self.spacing[0] + self.spacing[1] * np.minimum(nearest_km, self.furthest_km)
        return np.maximum(seen, 0.7) * np.sqrt(np.maximum(nearest_km / self.furthest_km, 1))

    def bands_at(self, nearest_km: Array) -> list[ConformalInterval]:
        wider, ones = self.widening(nearest_km), np.ones(len(nearest_km))
        return [
            ConformalInterval(
                *(
                    getattr(band, part.name) * (wider if part.name in ("below", "above") else ones)
                    for part in fields(band)
                )
            )
            for band in self.bands
        ]

    def at(self, problem: Problem, nearest_km: Array) -> CalibratedModel:
        """Fitted for a problem's targets, which need no readings."""
        weights = {name: own.repeat(len(nearest_km), axis=1) for name, own in self.weights.items()}
        fitted = Stage(problem, problem.targets, 0).fitted(self.model, weights)
        informed, blind = self.bands_at(nearest_km)
        return CalibratedModel(fitted, informed, blind)


@dataclass(frozen=True)
class LeftOut:
    """The folds' results side by side, a column per station."""

    models: Sequence[Model]
    truth: Panel
    singles: dict[str, Panel]
    fold: Array
    nearest_km: Array
    """Each station's distance to the nearest one of another fold."""

    def _only(self, columns: Array) -> Self:
        def cut(panel: Panel) -> Panel:
            return panel.take([panel.channels[column] for column in np.flatnonzero(columns)])

        singles = {name: cut(panel) for name, panel in self.singles.items()}
        return type(self)(
            self.models, cut(self.truth), singles, self.fold[columns], self.nearest_km[columns]
        )

    def _pooled(self, panel: Panel) -> Panel:
        """An even sample of all stations' cells, as one channel."""
        values = panel.values.T.reshape(-1, 1)[:: -(-panel.values.size // _MOST_ERRORS)]
        return replace(panel, channels=panel.channels[:1], values=values)

    def estimate(self, model: Model, weights: dict[str, Array]) -> Panel:
        if not isinstance(model, Fusion):
            return self.singles[model.name]
        own = weights[model.name].repeat(len(self.fold), axis=1)
        return fused([self.singles[member.name] for member in model.members], own)

    @cached_property
    def decision(self) -> SiteModel:
        truth = self._pooled(self.truth)
        weights = {
            model.name: model.weights(
                [self._pooled(self.singles[each.name]) for each in model.members], truth
            )
            for model in self.models
            if isinstance(model, Fusion)
        }
        errors = {m.name: metrics.mae(self.estimate(m, weights), self.truth) for m in self.models}
        name = simplest_best({name: float(np.nanmean(own)) for name, own in errors.items()})
        winner = next(model for model in self.models if model.name == name)
        informed, blind = (
            band_of([estimate], [truth], truth)
            for estimate in map(self._pooled, (self.estimate(winner, weights), self.singles[BLIND]))
        )
        relative = gaps.ratio(errors[name], errors[name].mean(keepdims=True), 1)
        offset = self.nearest_km - self.nearest_km.mean()
        slope = max(float(gaps.ratio(offset @ relative, offset @ offset, 0)), 0)
        spacing = np.array([1 - slope * self.nearest_km.mean(), slope])
        return SiteModel(winner, weights, (informed, blind), spacing, float(self.nearest_km.max()))

    @cached_property
    def tested(self) -> tuple[Estimates, dict[str, Panel]]:
        """Each station by what the other folds decide: their winner with its interval, and every
        model."""
        results, by_model = [], []
        for fold in np.unique(self.fold):
            own, others = self._only(self.fold == fold), self._only(self.fold != fold).decision
            by_model.append({m.name: own.estimate(m, others.weights) for m in self.models})
            estimate = by_model[-1][others.model.name]
            silent = estimate.values == own.singles[BLIND].values
            results.append(
                with_interval(estimate, *others.bands_at(own.nearest_km), lost=silent * 1.0)
            )
        lower, upper = np.hstack([r.lower for r in results]), np.hstack([r.upper for r in results])
        joined = {
            model.name: Panel.joined([each[model.name] for each in by_model])
            for model in self.models
        }
        return Estimates(Panel.joined([result.value for result in results]), lower, upper), joined

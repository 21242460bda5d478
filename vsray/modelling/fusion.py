"""Fusion: a weighted mean of several models' estimates for the same steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy

from vsray.evaluation import distributions, metrics
from vsray.modelling.features import Features, bounded
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, SingleModel, with_spread
from vsray.network import Array
from vsray.network.panel import Channel, Panel

_REWEIGHTINGS = 5


@dataclass(frozen=True)
class Fusion:
    name: str
    members: tuple[SingleModel, ...]
    weighting: str
    """`equal`, `kl` or `error`."""

    @property
    def neural(self) -> bool:
        return any(member.neural for member in self.members)

    @property
    def unaugmented(self) -> "Fusion":
        return replace(self, members=tuple(member.unaugmented for member in self.members))

    def suits(self, problem: Problem) -> bool:
        return all(member.suits(problem) for member in self.members)

    def weights(self, estimates: Sequence[Panel], truth: Panel) -> Array:
        """Weigh the members by their estimates of held-out readings, shape (members, targets).

        A target without any such reading gets equal weights.
        """
        if self.weighting == "equal":
            weights = np.ones((len(estimates), len(truth.channels)))
        elif self.weighting == "kl":  # Eq. 17 of the KL-fusion paper
            divergences = np.array([distributions.compare(each, truth)["kl"] for each in estimates])
            weights = 1 / np.maximum(np.nan_to_num(divergences, nan=1), 1e-9)
        else:
            errors = np.stack([metrics.errors(each, truth) for each in estimates])
            weights = np.column_stack([least_error(target) for target in errors.T])
        return weights / weights.sum(axis=0)

    def combine(self, members: Sequence[Fitted], weights: Array) -> "FittedFusion":
        singles = tuple(single for member in members for single in member.model.members)
        return FittedFusion(replace(self, members=singles), tuple(members), weights)


def least_error(errors: Array) -> Array:
    """Return the weights that combine `errors` (readings, members) to the least absolute error.

    None is negative, and they sum to 1. Reweighted least squares finds them approximately.
    """
    errors = errors[~np.isnan(errors).any(axis=1)].astype(float)
    weights = np.full(errors.shape[1], 1 / errors.shape[1])
    if not errors.any():
        return weights
    errors = errors / np.abs(errors).mean()
    size = np.ones(len(errors))
    for _ in range(_REWEIGHTINGS):
        scaled = errors / np.sqrt(len(errors) * size)[:, None]
        # With a row of ones that asks for a sum of 1, the solution is the constrained one, scaled.
        system = np.vstack([scaled, np.ones(len(weights))])
        weights = scipy.optimize.nnls(system, np.append(np.zeros(len(errors)), 1))[0]
        weights /= weights.sum()
        size = np.maximum(np.abs(errors @ weights), 0.05)
    return weights


def fused(estimates: Sequence[Panel], weights: Array) -> Panel:
    """Return the weighted mean (Eq. 18 of the KL-fusion paper). Directions average as vectors."""
    first = estimates[0]
    if len(estimates) == 1:
        return first
    values = np.stack([each.values for each in estimates])
    mean = (values * weights[:, None]).sum(axis=0)
    circular = np.array([kind.circular for kind in first.variables], bool)
    vectors = np.exp(1j * np.radians(values[:, :, circular])) * weights[:, None, circular]
    mean[:, circular] = np.angle(vectors.sum(axis=0), deg=True)
    return replace(first, values=bounded(mean, first.channels))


def mean_spread(spreads: Sequence[Array]) -> Array:
    return np.asarray(sum(spreads) / len(spreads))


@dataclass(frozen=True)
class FittedFusion:
    tag: ClassVar[str] = "FittedFusion"

    model: Fusion
    members: tuple[Fitted, ...]
    weights: Array

    @property
    def feature_sets(self) -> list[Features]:
        return [features for member in self.members for features in member.feature_sets]

    @property
    def inputs(self) -> tuple[Channel, ...]:
        return self.members[0].inputs

    @property
    def targets(self) -> tuple[Channel, ...]:
        return self.members[0].targets

    @property
    def horizon(self) -> int:
        return self.members[0].horizon

    @property
    def reliance(self) -> Array:
        return np.sum([each.reliance * weight for each, weight in self._weighted()], axis=0)

    @property
    def own_code(self) -> list[str]:
        return [name for member in self.members for name in member.own_code]

    def _weighted(self) -> list[tuple[Fitted, Array]]:
        return list(zip(self.members, self.weights, strict=True))

    def memory(self, step: int) -> int:
        return max(member.memory(step) for member in self.members)

    def predict(self, inputs: Panel, start: int = 0) -> Panel:
        return self.with_spread(inputs, start)[0]

    def with_spread(
        self, inputs: Panel, start: int = 0, issues: Array | None = None
    ) -> tuple[Panel, Array]:
        answers = [with_spread(member, inputs, start, issues) for member in self.members]
        estimates, spreads = zip(*answers, strict=True)
        return fused(estimates, self.weights), mean_spread(spreads)

    def lost(self, inputs: Panel, start: int = 0) -> Array:
        return np.sum(
            [each.lost(inputs, start) * weight for each, weight in self._weighted()], axis=0
        )


def fitted_member(fitted: Fitted, model: SingleModel) -> Fitted:
    """Return the fit of one of a fitted model's members."""
    members = fitted.members if isinstance(fitted, FittedFusion) else [fitted]
    return next(member for member in members if member.model.name == model.name)

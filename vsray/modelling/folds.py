"""Models fitted on one fold, and applied to the readings that it holds out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from vsray.errors import UserError
from vsray.evaluation.splitters import Fold
from vsray.modelling import leads
from vsray.modelling.fusion import fused, mean_spread
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted, Model, SingleModel, with_spread
from vsray.network import Array
from vsray.network.panel import Panel

Preparation = Callable[[Problem], Problem]
"""A change to what a fold trains on, such as added synthetic windows. It sees nothing held out."""
EarlierFits = Callable[[SingleModel], Fitted]
"""A function from a model to its fit on some of a fold's training readings, and on no others."""


class HeldOut(NamedTuple):
    """Readings that a fitted model has not seen, and its estimates of them, on one grid."""

    fitted: Fitted
    truth: Panel
    estimate: Panel
    without_inputs: Panel
    """The estimates, had every input been silent."""
    spread: Array
    """The estimates' own, as in `KnowsSpread`."""


@dataclass(frozen=True)
class FoldFit:
    """Each model is fitted when it is first needed, and once, however many fusions it is in."""

    name: str
    known: Problem
    """With only the targets' readings that may be learned from."""
    truth: Panel
    """The held-out readings, from the first to the last."""
    seed: int
    prepare: Preparation | None = None
    earlier: EarlierFits | None = None
    fits: dict[str, Fitted] = field(default_factory=dict)
    """By name. A model that was fitted elsewhere on the same readings can be put here."""
    _estimates: dict[str, tuple[Panel, Array]] = field(default_factory=dict)
    _silent_estimates: dict[str, Panel] = field(default_factory=dict)

    @classmethod
    def of(
        cls, problem: Problem, fold: Fold, seed: int, prepare: Preparation | None = None
    ) -> Self:
        inputs = problem.inputs
        # Only a forecast may read its own target, and then its past.
        if not (problem.leads or problem.separate_instruments):
            inputs = fold.readable(inputs)
        known = replace(problem, inputs=inputs, targets=fold.training, synthetic={})
        rows = fold.rows
        truth = fold.held_out[rows]
        if problem.leads:
            truth = truth.take(known.estimated)
            truth = truth.where(leads.issue_rows(truth, rows.start) % problem.issue_every == 0)
        return cls(fold.name, known, truth, seed, prepare)

    def after(self, folds: Sequence["FoldFit"]) -> Self:
        """Let its networks go on from the last of those folds whose readings it all trains on."""
        for fold in reversed(folds):
            if fold._is_within(self):
                return replace(self, earlier=fold._fit)
        return self

    def _is_within(self, other: "FoldFit") -> bool:
        """Tell whether the other fold has the same channels, and all that this one trains on."""
        own = self.known
        others = other.known
        same_inputs = own.inputs.channels == others.inputs.channels
        same_targets = own.targets.channels == others.targets.channels
        same_steps = len(own.targets.grid) == len(others.targets.grid)
        if not (same_inputs and same_targets and same_steps):
            return False
        return not (own.targets.mask & ~others.targets.mask).any()

    @property
    def start(self) -> int:
        """The row of the first held-out reading."""
        return int(self.known.inputs.grid.rows(self.truth.grid.edges[0]))

    @property
    def inputs(self) -> Panel:
        """The inputs up to the last held-out reading."""
        return self.known.inputs[: self.start + len(self.truth.grid)]

    @property
    def _reach(self) -> Panel:
        """`inputs`, and the steps after them of which the last forecasts may know something."""
        return self.known.inputs[: len(self.inputs.grid) + max(self.known.leads, default=0)]

    @property
    def issues(self) -> Array:
        """The rows of the inputs from which forecasts are scored."""
        every = self.known.issue_every
        return np.arange(
            -max(self.known.leads, default=0) // every * every, len(self.inputs.grid), every
        )

    @cached_property
    def training(self) -> Problem:
        return self.prepare(self.known) if self.prepare else self.known

    def fitted(self, model: Model, weights: Array) -> Fitted:
        """Return a candidate as it is fitted here, given its members' weights."""
        return model.combine([self._fit(member) for member in model.members], weights)

    def estimate(self, model: Model, weights: Array) -> Panel:
        """Return a candidate's estimates at the steps of `truth`."""
        return fused([self.member_estimate(member) for member in model.members], weights)

    def member_estimate(self, model: SingleModel) -> Panel:
        return self._with_spread(model)[0]

    def spread(self, model: Model) -> Array:
        return mean_spread([self._with_spread(member)[1] for member in model.members])

    def held_out(self, model: Model, weights: Array) -> HeldOut:
        fitted = self.fitted(model, weights)
        silent = fused([self._silent_estimate(member) for member in model.members], weights)
        estimate = self.estimate(model, weights)
        return HeldOut(fitted, self.truth, estimate, silent, self.spread(model))

    def completed(self, models: Iterable[Model]) -> Self:
        """Fit and apply these models now. As a task, this spreads an evaluation's folds."""
        for model in models:
            for member in model.members:
                self.member_estimate(member)
        return self

    def _with_spread(self, model: SingleModel) -> tuple[Panel, Array]:
        if model.name not in self._estimates:
            self._estimates[model.name] = self._applied(model, self._reach)
        return self._estimates[model.name]

    def _silent_estimate(self, model: SingleModel) -> Panel:
        if model.name not in self._silent_estimates:
            self._silent_estimates[model.name] = self._applied(model, self._reach.emptied())[0]
        return self._silent_estimates[model.name]

    def _applied(self, model: SingleModel, inputs: Panel) -> tuple[Panel, Array]:
        estimate, spread = with_spread(self._fit(model), inputs, self.start, self.issues)
        rows = slice(len(self.truth.grid))
        estimate = estimate[rows]
        is_due: Array | bool = True
        if self.known.issue_every > 1:
            is_due = leads.issue_rows(estimate, self.start) % self.known.issue_every == 0
        return complete(estimate, model.name, is_due), spread[rows]

    def _fit(self, model: SingleModel) -> Fitted:
        if model.name in self.fits:
            return self.fits[model.name]
        if self.earlier:
            fitted = model.refit(self.training, self.seed, partial(self.earlier, model))
        else:
            fitted = model.fit(self.training, self.seed)
        self.fits[model.name] = fitted
        return fitted


def complete(estimate: Panel, name: str, is_due: Array | bool = True) -> Panel:
    """Refuse estimates with gaps, or a model could win by skipping the readings that are hard."""
    if gaps := int((np.isnan(estimate.values) & is_due).sum()):
        raise UserError(
            f"The model {name} gives NaN for {gaps:,} of {estimate.values.size:,} estimates. "
            "A model must estimate every target at every step. Mend it, or leave it out."
        )
    return estimate

"""The error to expect of virtual sensors in the years after the record.

One test period is one season, and the models are still fresh in it. So blocked folds give each
sensor's error over all the seasons, and rolling origins show how errors grow with age. Both fit a
quick linear model. Its errors are scaled by how the chosen model compared with it, on the readings
that both were held out from.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from vsray.evaluation import ageing, limits, metrics, widening
from vsray.evaluation.ageing import ErrorGrowth
from vsray.evaluation.intervals import ConformalInterval
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.splitters import CrossValidation, RollingOrigins
from vsray.evaluation.widening import Widening
from vsray.modelling.conformal import Conformal
from vsray.modelling.evaluation import Evaluation, evaluate
from vsray.modelling.folds import FoldFit
from vsray.modelling.models import PROFILE, single
from vsray.modelling.predictor import with_half_widths
from vsray.modelling.promise import Promise
from vsray.modelling.protocols import SingleModel
from vsray.modelling.regression import Regression
from vsray.network import Array, gaps
from vsray.network.clock import YEAR
from vsray.network.panel import Panel
from vsray.studies.select import breakdown
from vsray.studies.select.problems import Settings

_GROUPS_WITH_ORIGINS = 4  # ageing is pooled, and 250 sensors tell it as well as 4,000
_QUICK_ROWS = 10_000  # which overstates the error by about 0.5%, far less than its range
_COLUMNS = [
    *("expected_mae", "expected_relative_mae", "cautious_mae", "cautious_r2"),
    *("record_mean", "latest", "next_upper"),
]
_MIDDLE_OF_FIRST_YEAR = 0.5


def with_origins(groups: int) -> list[bool]:
    """Tell for each of that many groups whether it is in the even sample that shows the ageing."""
    sample = np.linspace(0, groups - 1, _GROUPS_WITH_ORIGINS).round()
    return [number in sample for number in range(groups)]


@dataclass(frozen=True)
class GroupOutlook:
    sensors: pd.DataFrame
    """By station, over all the folds: the `metrics.score`, the `judged_mae`, the mean `half_width`
    of a fresh interval and the errors' `skew`. It also has the mean of the `latest` year, and the
    `recent_mae` of the chosen model on the last readings that it was held out from."""
    with_inputs: ConformalInterval
    without_inputs: ConformalInterval
    sums: pd.DataFrame
    """The `breakdown.sums` by season, hour, kind of day and fold."""
    at_limits: pd.DataFrame
    """The folds' `limits.assessed`, if there are limits. A test period has too few exceedances."""
    fresh: pd.DataFrame
    """The folds' `widening.normalised_errors`."""
    aged: list[pd.DataFrame]
    origins: list[pd.DataFrame]
    """For each origin, its `widening.normalised_errors` and its `ageing.error_sums`."""

    @classmethod
    def of(
        cls,
        evaluation: Evaluation,
        compared_on: Sequence[FoldFit],
        targets: Panel,
        settings: Settings,
        has_origins: bool,
    ) -> Self:
        """Look ahead from the readings in `targets`, for the winner of an evaluation."""
        problem = replace(evaluation.problem, targets=targets)
        quick = single("ridge") if problem.inputs.channels else PROFILE
        assert isinstance(quick, Regression)
        scale = _scale(evaluation, quick, compared_on)
        quick = replace(quick, most_rows=_QUICK_ROWS)
        folds = evaluate(problem, [quick], CrossValidation.usual(targets.grid))
        held_out = folds.held_out(quick, folds.validation, folds.decision)
        with_inputs, without_inputs = Conformal().intervals(held_out, targets)
        estimate, truth = (panel.on(targets.grid) for panel in folds.validation_estimate(quick))
        errors = metrics.errors(estimate, truth)

        fresh = [
            widening.normalised_errors(_banded(each.estimate, with_inputs), each.truth)
            for each in held_out
        ]
        aged = []
        origins = []
        for fold in evaluate(problem, [quick], RollingOrigins()).test if has_origins else ():
            older = fold.member_estimate(quick)
            _, age = ageing.ages(fold.known.targets)
            estimates = _banded(older, with_inputs)
            aged.append(widening.normalised_errors(estimates, fold.truth, age[fold.start :, None]))
            older_errors = metrics.errors(older.on(targets.grid), fold.truth.on(targets.grid))
            sums = ageing.error_sums(older_errors, errors, fold.known.targets)
            origins.append(sums.assign(origin=fold.name))

        estimates = _banded(estimate, with_inputs)
        scaled = replace(truth, values=(truth.values - scale * errors).astype(np.float32))
        sensors = metrics.score(scaled, truth).assign(
            judged_mae=metrics.judged_mae(scaled, truth, settings.average),
            half_width=scale * gaps.mean(estimates.width) / 2,
            skew=widening.skews(estimates, truth),
            latest=targets.latest(YEAR).long_term_means(),
        )
        last = compared_on[-1]
        recent = metrics.judged_mae(_winners(evaluation, last), last.truth, settings.average)
        # A high season has large errors, which say nothing against the rest of the year.
        season = gaps.ratio(metrics.level(last.truth), sensors["mean"].to_numpy())
        sensors["recent_mae"] = recent / np.fmax(season, 1)
        starts = [fold.start for fold in folds.validation]
        sums = breakdown.by_calendar(scaled, truth, starts)
        at_limits = pd.DataFrame()
        if settings.limits:
            at_limits = limits.assessed(estimates, truth, settings.limits)
        return cls(
            sensors=sensors,
            with_inputs=with_inputs.widened(scale),
            without_inputs=without_inputs,
            sums=sums,
            at_limits=at_limits,
            fresh=pd.concat(fresh),
            aged=aged,
            origins=origins,
        )


def _scale(evaluation: Evaluation, quick: SingleModel, folds: Sequence[FoldFit]) -> Array:
    """Return for each target the winner's error as a multiple of the quick model's."""
    totals = np.zeros((2, len(evaluation.problem.targets.channels)))
    for fold in folds:
        estimates = (_winners(evaluation, fold), fold.member_estimate(quick))
        for total, estimate in zip(totals, estimates, strict=True):
            total += np.nansum(np.abs(metrics.errors(estimate, fold.truth)), axis=0)
    return gaps.ratio(totals[0], totals[1], 1)


def _winners(evaluation: Evaluation, fold: FoldFit) -> Panel:
    """Return the winner's estimates of the readings that a fold holds out."""
    winner = evaluation.winner
    return fold.estimate(winner, evaluation.decision.weights_for(winner, fold.truth.channels))


def _banded(estimate: Panel, interval: ConformalInterval) -> Estimates:
    return with_half_widths(estimate, interval.half_widths(estimate.values))


@dataclass(frozen=True)
class Outlook:
    """The outlook of all of one variable's virtual sensors."""

    sensors: pd.DataFrame
    """By station, for the year after the record: the `expected_mae` and `expected_relative_mae`,
    and the `cautious_mae` and `cautious_r2` that verdicts go by. `record_mean` and `latest` are
    the means of the record and of its last year, and `next_upper` bounds the next year's."""
    growth: ErrorGrowth
    widening: Widening

    @classmethod
    def of(cls, groups: Sequence[GroupOutlook]) -> Self:
        if not groups:
            return cls(pd.DataFrame(columns=_COLUMNS, dtype=float), ErrorGrowth(), Widening())
        folds = pd.concat(group.sensors for group in groups)
        by_fold = breakdown.means([group.sums for group in groups]).query("by == 'fold'")
        origins = [table for group in groups for table in group.origins]
        growth = ErrorGrowth.of(origins, by_fold["mae"].to_numpy())
        fresh = pd.concat(group.fresh for group in groups)
        aged = pd.concat([fresh[:0], *(table for group in groups for table in group.aged)])
        widths = Widening.calibrated(fresh, aged, widening.typical_skew(folds["skew"].to_numpy()))
        annual_width = widths.factor(_MIDDLE_OF_FIRST_YEAR, YEAR) * folds["half_width"]
        columns = {
            "expected_mae": growth.ratios[0] * folds["mae"],
            "expected_relative_mae": growth.ratios[0] * folds["relative_mae"],
            # A site that has just changed has most of its larger errors still to come.
            "cautious_mae": np.fmax(growth.cautious * folds["judged_mae"], folds["recent_mae"]),
            "cautious_r2": 1 - growth.cautious**2 * (1 - folds["r2"]),
            "record_mean": folds["mean"],
            "latest": folds["latest"],
            "next_upper": folds["latest"] + annual_width,
        }
        return cls(pd.DataFrame(columns), growth, widths)

    def promise(self, last_measured: dict[str, int]) -> Promise:
        yearly = tuple(ratio / self.growth.ratios[0] for ratio in self.growth.ratios)
        mae = self.sensors["expected_mae"].dropna().to_dict()
        return Promise(mae, yearly, last_measured, self.widening)

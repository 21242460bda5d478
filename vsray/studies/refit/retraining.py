"""Retraining one of a plan's models on new measurements at its retired sites."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.modelling.contest import Stage
from vsray.modelling.features import bounded
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.models import Fitted
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.windowed import Windowed
from vsray.network import Array, clock, gaps
from vsray.network.panel import Panel

FEWEST_READINGS = 48
TRAINING_SHARE = 0.7  # of the new measurements; the rest test
_CLEAR = 3  # standard errors of the daily biases, beyond which a site has changed its level


@dataclass(frozen=True)
class Retrained:
    part: CalibratedModel
    learned: Panel
    scores: pd.DataFrame


def retrain(
    old: CalibratedModel,
    inputs: Panel,
    history: Panel,
    fresh: Panel,
    places: pd.DataFrame,
    seed: int,
) -> Retrained:
    """It is first fitted without the last of the new measurements, which test it."""
    before = old.predict(inputs).value.take(fresh.channels)
    early = np.cumsum(fresh.mask, axis=0) <= TRAINING_SHARE * fresh.mask.sum(axis=0)

    columns, truth = (
        [old.fitted.targets.index(each) for each in fresh.channels],
        fresh.where(~early),
    )

    def fitted(known: Panel) -> tuple[Fitted, Panel, Array]:
        rebased, gain = _rebased(history, known, before)
        targets = replace(known, values=np.where(known.mask, known.values, rebased.values))
        model = old.fitted.model
        weights = (
            {model.name: old.fitted.weights[:, columns]}
            if isinstance(old.fitted, FittedFusion)
            else {}
        )
        model = replace(model, generator="") if isinstance(model, Windowed) else model
        return (
            Stage(Problem(inputs, targets, early, places=places), targets, seed).fitted(
                model, weights
            ),
            targets,
            gain,
        )

    tested = fitted(fresh.where(early))[0].predict(inputs)
    final, targets, gain = fitted(fresh)
    errors = metrics.errors(tested, truth)
    bands = [band.scaled(columns, gain) for band in (old.informed, old.blind)]
    # A few days cannot calibrate an interval, but they can show that it must be wider.
    wider = np.maximum(
        gaps.ratio(
            gaps.mean(np.abs(errors)), gaps.mean(bands[0].size(tested.where(truth.mask).values)), 1
        ),
        1,
    )
    bands = [replace(band, below=band.below * wider, above=band.above * wider) for band in bands]
    scores = metrics.score(tested, truth)[["mae", "relative_mae"]].assign(
        variable=fresh.channels[0].variable,
        readings=fresh.mask.sum(axis=0),
        mae_before=metrics.mae(before, truth),
        last_measured=clock.iso(
            fresh.grid.instants[len(fresh.grid) - 1 - fresh.mask[::-1].argmax(axis=0)],
            fresh.grid.zone,
        ),
    )
    return Retrained(CalibratedModel(final, bands[0], bands[1]), targets, scores.reset_index())


def _rebased(history: Panel, fresh: Panel, estimate: Panel) -> tuple[Panel, Array]:
    """The history, brought to the site's new level where that has clearly changed; and the gain.

    A year of old readings would otherwise outvote a week of new ones. A quantity that starts at
    zero changes by a factor, and any other by an offset.
    """
    kind = history.variables[0]
    days = pd.DataFrame(metrics.errors(estimate, fresh)).groupby(fresh.grid.calendar[0]).mean()
    bias = np.where(days.mean().abs() > _CLEAR * days.sem(), days.mean(), 0)
    level = gaps.mean(estimate.where(fresh.mask).values, 0)
    if kind.low == 0 and not kind.circular:
        gain = np.maximum(1 + gaps.ratio(bias, level, 0), 0.01)
        return replace(history, values=bounded(history.values * gain, history.channels)), gain
    return replace(history, values=bounded(history.values + bias, history.channels)), np.ones(
        len(bias)
    )

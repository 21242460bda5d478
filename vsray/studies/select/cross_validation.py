"""Virtual sensors over blocked folds of the whole record, which the test period alone cannot show:
their error in every season, and the rare hours above a limit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.engine import tasks
from vsray.evaluation import fitness, splits
from vsray.evaluation.fitness import Limits
from vsray.evaluation.metrics import Estimates
from vsray.modelling.contest import HeldOut, Stage, calibrated
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import Fitted
from vsray.network.clock import DAY, HOUR, stamps
from vsray.network.panel import Panel
from vsray.studies.select.breakdown import sums
from vsray.studies.select.groups import Group
from vsray.studies.select.problems import VariableData

FOLDS = 4
_SAMPLED_GROUPS = 2  # where no limit calls for every sensor
_SEASONS = ("Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov")


def start(
    layer: VariableData, groups: list[Group], parts: list[CalibratedModel], limits: Limits
) -> list[tasks.Ref[tuple[pd.DataFrame, pd.DataFrame]]]:
    """Tasks that each give what `judged` does."""
    chosen = [pair for pair in zip(groups, parts, strict=True) if pair[0].judged]
    chosen = chosen if limits else chosen[:: -(-len(chosen) // _SAMPLED_GROUPS) or 1]
    refs = []
    for (group, part), block in zip(
        chosen, layer.network.regrouped([g.inputs + g.targets for g, _ in chosen]), strict=True
    ):
        given = (
            block.panel,
            group,
            tasks.put(part.fitted),
            layer.settings.places,
            layer.settings.seed,
        )
        folds = [
            tasks.submit(fold, *given, number, gpu=part.fitted.model.neural)
            for number in range(FOLDS)
        ]
        refs.append(tasks.submit(judged, block.panel, limits, *folds))
    return refs


def fold(
    panel: Panel, group: Group, like: Fitted, places: pd.DataFrame, seed: int, number: int
) -> tuple[Fitted, HeldOut]:
    """The plan's kind of model, fitted without one block of time and the day on either side."""
    targets, steps = panel.at(group.targets), len(panel.grid)
    held = splits.blocks(np.flatnonzero(targets.mask.any(axis=1)), FOLDS, steps) == number
    training = splits.buffered(~held, held, min(panel.grid.steps_in(DAY), steps // 50))[:, None]
    known = targets.where(training)
    # A sensor with all its readings in this block has nothing to learn from.
    truth = targets.where(held[:, None] & (known.mask.sum(axis=0) >= splits.FEWEST_READINGS / 2))
    stage = Stage(Problem(panel.at(group.inputs), known, training, places=places), truth, seed)
    weights = {like.model.name: like.weights} if isinstance(like, FittedFusion) else {}
    return stage.fitted(like.model, weights), stage.held_out(like.model, weights)


def judged(
    panel: Panel, limits: Limits, *folds: tuple[Fitted, HeldOut]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each sensor's fitness against the limits, and `sums` of the errors by season, hour and day.

    A block's intervals are calibrated on the other blocks.
    """
    targets = panel.take(folds[0][0].targets)
    real, value, upper = np.full((3, *targets.values.shape), np.nan, np.float32)
    for number, (fitted, held) in enumerate(folds):
        first = int(panel.grid.rows(held.truth.grid.edges[0]))
        rows, others = (
            slice(first, first + len(held.truth.grid)),
            [each for n, (_, each) in enumerate(folds) if n != number],
        )
        if held.truth.mask.any():
            real[rows], value[rows] = held.truth.values, held.estimate.values
            upper[rows] = (
                calibrated(fitted, targets, others).predict(panel[: rows.stop], first).upper
                if limits
                else np.nan
            )
    truth, estimate, grid = (
        replace(targets, values=real),
        replace(targets, values=value),
        panel.grid,
    )
    labels = {
        "season": np.array(_SEASONS)[stamps(grid.instants, grid.zone).month % 12 // 3],
        "hour": np.char.zfill((grid.calendar[1] // HOUR).astype(str), 2),
        "day": np.select([grid.holiday, grid.weekday > 4], ["holiday", "weekend"], "working day"),
    }
    verdicts = (
        fitness.for_limits(Estimates(estimate, value, upper), truth, limits)
        if limits
        else pd.DataFrame()
    )
    return verdicts, pd.concat(sums(estimate, truth, by, own) for by, own in labels.items())

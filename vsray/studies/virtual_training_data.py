"""Training data from virtual sensors instead of physical ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.errors import UserError
from vsray.evaluation.splits import later_in_time
from vsray.methods import gaussian
from vsray.methods.density import pairs
from vsray.modelling.contest import Contest, Stage
from vsray.modelling.models import named
from vsray.modelling.problem import Problem
from vsray.network.panel import Panel

PHYSICAL = "physical"
_MOST_INPUTS = 8


def virtual(source: str, known: Panel, others: Panel, places: pd.DataFrame, seed: int) -> Panel:
    """Each of the `known` readings, as the model `source` estimates it from the likest other
    channels: those of `others` that are not its own. It learns from the `known` readings alone."""
    model, values = named(source), np.full_like(known.values, np.nan)
    others = others.where(np.asarray(known.mask.any(axis=1, keepdims=True)))
    likeness = np.abs(
        gaussian.shrunk(
            *gaussian.anomaly_correlation(pairs.anomalies(others), pairs.anomalies(known))
        )
    )
    for column in np.flatnonzero(known.mask.any(axis=0)):
        target = known.take([known.channels[column]])
        ranked = [others.channels[n] for n in np.argsort(-likeness[:, column], kind="stable")]
        inputs = others.take([each for each in ranked if each != target.channels[0]][:_MOST_INPUTS])
        rows = np.flatnonzero(target.mask[:, 0])
        span = slice(rows[0], rows[-1] + 1)
        problem = Problem(inputs[span], target[span], later_in_time(target[span]), places=places)
        if not inputs.channels or not model.suits(problem):
            raise UserError(
                f"{source} cannot estimate {target.stations[0]}. It needs another station or "
                "variable to go by, and a spatial model needs other stations with positions."
            )
        weights = Contest(problem, [model], np.ones(1), seed).weights
        values[span, column] = (
            Stage(problem, problem.targets, seed).estimate(model, weights).values[:, 0]
        )
    return replace(known, values=values).where(known.mask)

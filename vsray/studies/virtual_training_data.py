"""Training data from virtual sensors instead of physical ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vsray.errors import UserError
from vsray.evaluation.splitters import NestedCrossValidation
from vsray.methods import grouping
from vsray.methods.density import pairs
from vsray.modelling.evaluation import evaluate
from vsray.modelling.models import named
from vsray.modelling.problem import Problem
from vsray.network.panel import Panel

_MOST_INPUTS = 8


def virtual(source: str, known: Panel, others: Panel, places: pd.DataFrame, seed: int) -> Panel:
    """Replace each `known` reading by the model `source`'s estimate from the most similar `others`.

    Each block of time is estimated by a model that has learned only from the other blocks, as a
    real virtual sensor has never seen the readings that it stands for.
    """
    model = named(source)
    splitter = NestedCrossValidation.usual(known.grid)
    others = others.where(np.asarray(known.mask.any(axis=1, keepdims=True)))
    similarity = np.abs(grouping.similarity(pairs.anomalies(others), pairs.anomalies(known)))
    values = np.full_like(known.values, np.nan)
    for column in np.flatnonzero(known.mask.any(axis=0)):
        target = known.channels[column]
        itself = [number for number, channel in enumerate(others.channels) if channel == target]
        best = grouping.most_similar(similarity[:, column], _MOST_INPUTS, itself)
        rows = np.flatnonzero(known.mask[:, column])
        span = slice(rows[0], rows[-1] + 1)
        inputs = others.take([others.channels[number] for number in best])[span]
        problem = Problem(inputs, known.take([target])[span], places=places)
        if not best or not model.suits(problem):
            raise UserError(
                f"{source} cannot estimate {target.station}. It needs another station or "
                "variable to go by, and a spatial model needs other stations with positions."
            )
        evaluation = evaluate(problem, [model], splitter, seed=seed)
        # A station with too few readings to hold any out keeps those.
        estimate = evaluation.test_estimate() if evaluation.test else problem.targets
        values[:, column] = estimate.on(known.grid).values[:, 0]
    return replace(known, values=values).where(known.mask)

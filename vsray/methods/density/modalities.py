"""Information density between variables (Table V of the information-density paper)."""

import numpy as np
import pandas as pd

from vsray.evaluation.splits import training_only
from vsray.methods.density import information, pairs, phase
from vsray.network import Array, gaps
from vsray.network.clock import Grid
from vsray.network.panel import Panel

RANDOM = "random control"
TOGETHER = "all inputs (first component)"


def standardised_totals(panel: Panel) -> Array:
    """Return the sum of the stations' standardised training readings and their count, by step."""
    values = pairs.linear(training_only(panel))
    scaled = gaps.ratio(values - gaps.mean(values), gaps.spread(values, 0))
    return np.column_stack([np.nansum(scaled, axis=1), (~np.isnan(scaled)).sum(axis=1)])


def network_mean(*totals: Array) -> Array:
    """Return the mean over all blocks, shape (steps, 1), from each one's `standardised_totals`."""
    total, count = np.sum(totals, axis=0).T
    return gaps.ratio(total, count)[:, None].astype(np.float32)


def modality_table(names: list[str], grid: Grid, seed: int, *means: Array) -> pd.DataFrame:
    """Tabulate what each input shares with the target, beside all together and uniform noise.

    `means` are the `network_mean` of the target, and then those of the inputs that `names` has.
    """
    target = means[0]
    inputs = np.hstack(means[1:])
    inputs = np.where(np.isnan(target), np.float32(np.nan), inputs)
    if len(names) > 1:
        leading = np.linalg.svd(gaps.filled(inputs), full_matrices=False)[2][0]
        together = np.where(np.isnan(inputs).all(axis=1), np.nan, gaps.filled(inputs) @ leading)
        inputs = np.column_stack([inputs, together])
        names = [*names, TOGETHER]
    noise = np.random.default_rng(seed).random(len(target))
    columns = np.column_stack([target, inputs, noise]).astype(np.float32)
    codes = information.quantile_codes(columns, information.bins_for((~np.isnan(target)).sum()))
    patterns = phase.principal_patterns(columns, grid)
    table = pd.DataFrame({"input": [*names, RANDOM]})
    table["mutual_information"] = information.mutual_information(codes[:, :1], codes[:, 1:])[0]
    table["phase"] = phase.phase(patterns[:1], patterns[1:])[0]
    return table.assign(similarity=phase.similarity(table["phase"]))

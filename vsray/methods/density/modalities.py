"""Information density between variables (Table V of the information-density paper)."""

import numpy as np
import pandas as pd

from vsray.methods.density import information, phase
from vsray.network import Array, gaps
from vsray.network.clock import Grid

RANDOM = "random control"
TOGETHER = "all inputs (first component)"


def modality_table(
    target: Array, inputs: Array, names: list[str], grid: Grid, seed: int
) -> pd.DataFrame:
    """A row per input, for all together, and for uniform noise: what each shares with the target.

    `target` is (steps, 1) and `inputs` (steps, inputs), each standardised and with gaps.
    """
    inputs = np.where(np.isnan(target), np.float32(np.nan), inputs)
    if len(names) > 1:
        leading = np.linalg.svd(gaps.filled(inputs), full_matrices=False)[2][0]
        together = np.where(np.isnan(inputs).all(axis=1), np.nan, gaps.filled(inputs) @ leading)
        inputs, names = np.column_stack([inputs, together]), [*names, TOGETHER]
    noise = np.random.default_rng(seed).random(len(target))
    columns = np.column_stack([target, inputs, noise]).astype(np.float32)
    codes = information.quantile_codes(
        columns, information.bins_for(int((~np.isnan(target)).sum()))
    )
    patterns = phase.principal_patterns(columns, grid)
    angle = phase.phase(patterns[:1], patterns[1:])[0]
    measures = {
        "mutual_information": information.mutual_information(codes[:, :1], codes[:, 1:])[0],
        "phase": angle,
    }
    return pd.DataFrame(
        {"input": [*names, RANDOM], **measures, "similarity": phase.similarity(angle)}
    )

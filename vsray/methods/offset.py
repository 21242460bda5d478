"""Whether two instruments' clocks differ."""

import numpy as np

from vsray.network import Array
from vsray.network.gaps import shifted

_CLEARLY = 0.8  # of the unexplained variance without an offset


def clock_offset(inputs: Array, reference: Array, most: int) -> int:
    """Return by how many steps the `inputs` (steps, columns) are stamped later than `reference`.

    Daily cycles alone can make a wrong offset fit the levels. So one counts only if it also
    explains the changes from step to step clearly better than none does.
    """
    lags = sorted(range(-most, most + 1), key=abs)
    input_changes = np.diff(inputs, axis=0)
    levels = [_unexplained(inputs, shifted(reference, lag)) for lag in lags]
    changes = [_unexplained(input_changes, np.diff(shifted(reference, lag))) for lag in lags]
    best = int(np.argmin(np.multiply(levels, changes)))
    return lags[best] if max(levels[best] / levels[0], changes[best] / changes[0]) < _CLEARLY else 0


def _unexplained(inputs: Array, reference: Array) -> float:
    """Return 1 - R² of a linear regression, or 1 if there is too little to fit."""
    table = np.column_stack([np.ones(len(inputs)), inputs, reference])
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < 10 * table.shape[1] or not np.ptp(table[:, -1]):
        return 1.0
    residuals = table[:, -1] - table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
    return float(residuals.var() / table[:, -1].var()) + 1e-9

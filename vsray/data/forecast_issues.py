"""The steps from which `predict` issues a forecaster's forecasts."""

import numpy as np

from vsray.errors import Caution, UserError
from vsray.modelling.predictor import Predictor
from vsray.network import Array, clock
from vsray.network.panel import Panel


def issues_of(
    predictor: Predictor, panel: Panel, start: int, latest: bool
) -> tuple[Array, list[str]]:
    """Return the rows to forecast from, and notes on any inputs that are too short.

    The new readings are the panel's rows from `start`, up to a horizon before its end. With
    `latest`, the one row is that of the last reading of the variable to forecast.
    """
    rows = np.arange(start, len(panel.grid) - predictor.horizon)
    name = predictor.targets[0].variable
    last_reading = np.flatnonzero(_reporting(predictor, panel, name)).max(initial=-1)
    if latest:
        if last_reading < start:
            raise UserError(f"The input has no usable reading of {name} to forecast from.")
        rows = rows[rows <= last_reading][-1:]
    notes: list[str] = []
    if latest and rows[0] < (history := predictor.memory - predictor.horizon):
        notes.append(
            Caution(
                f"The model reads the last {history + 1:,} steps, and the input has "
                f"{rows[0] + 1:,}. With all of them its forecast would be better."
            )
        )
    for ahead in predictor.known_ahead:
        is_known = _reporting(predictor, panel, ahead)
        is_covered = is_known[np.add.outer(rows, [0, *predictor.leads])].all(axis=1)
        if not is_covered.any():
            ends = rows[0] + np.array([0, predictor.horizon])
            since, until = clock.iso(panel.grid.instants[ends], panel.grid.zone)
            raise UserError(
                f"The run needs {ahead} for the steps that it forecasts and for those before, as "
                f"from {since} to {until}. Add those values to the input, or name their dataset "
                "with --source."
            )
        if skipped := int(np.sum(~is_covered & (rows <= last_reading))):
            notes.append(
                Caution(f"No forecast is issued from {skipped:,} steps, since {ahead} is missing.")
            )
        rows = rows[is_covered]
    return rows, notes


def _reporting(predictor: Predictor, panel: Panel, name: str) -> Array:
    """Mark the rows at which any input of a variable has a value."""
    inputs = panel.take([channel for channel in predictor.inputs if channel.variable == name])
    return np.asarray(inputs.mask.any(axis=1))

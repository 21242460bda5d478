"""The steps from which `predict` issues a forecaster's forecasts."""

import numpy as np

from vsray.errors import UserError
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
    last_reading = _last_row(predictor, panel, name)
    if latest:
        if last_reading < start:
            raise UserError(f"The input has no usable reading of {name} to forecast from.")
        rows = rows[rows <= last_reading][-1:]
    notes = []
    if latest and rows[0] < (history := predictor.memory - predictor.horizon):
        notes.append(
            f"The model reads the last {history + 1:,} steps, and the input has {rows[0] + 1:,}. "
            "With all of them its forecast would be better."
        )
    for ahead in predictor.known_ahead:
        last_known = _last_row(predictor, panel, ahead)
        covered = rows[rows + predictor.horizon <= last_known]
        if not len(covered):
            (until,) = clock.iso(panel.grid.instants[rows[:1] + predictor.horizon], panel.grid.zone)
            raise UserError(
                f"The run needs {ahead} for the steps that it forecasts, so up to {until} at "
                "least. Add those values to the input, or name their dataset with --source."
            )
        if covered[-1] < min(rows[-1], last_reading):
            (time,) = clock.iso(panel.grid.instants[covered[-1:]], panel.grid.zone)
            notes.append(f"No forecast is issued after {time}, since {ahead} ends too soon.")
        rows = covered
    return rows, notes


def _last_row(predictor: Predictor, panel: Panel, name: str) -> int:
    """Return the last row at which any input of a variable has a value, or else -1."""
    inputs = panel.take([channel for channel in predictor.inputs if channel.variable == name])
    return int(np.flatnonzero(inputs.mask.any(axis=1)).max(initial=-1))

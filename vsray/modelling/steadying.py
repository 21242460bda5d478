"""Training readings that are freed of the sensors' past shifts in level."""

from dataclasses import replace

import numpy as np

from vsray.methods import level_shifts
from vsray.modelling.features import Scaler
from vsray.network import Array
from vsray.network.panel import Panel

FEWEST_PEERS = 3
"""With fewer inputs, none can be outvoted, and a shift at one looks like one at every target."""


def steadied(inputs: Panel, targets: Panel) -> tuple[Panel, Panel]:
    """Return the inputs and the targets as they would have read without roadworks or faults.

    A model would otherwise explain one site's roadworks by another's that happened to coincide.
    Levels are held against the inputs of the targets' own variable, and other inputs stay as they
    are. A direction has no level.
    """
    kind = targets.variables[0]
    is_peer = np.array([each == kind for each in inputs.variables], bool)
    if kind.circular or not is_peer.any():
        return inputs, targets
    peers = inputs.take([inputs.channels[column] for column in np.flatnonzero(is_peer)])
    network = Scaler.fitted(peers, root=True).anomalies(peers)
    values = inputs.values.copy()
    values[:, is_peer] = _without_shifts(peers, network)
    return replace(inputs, values=values), replace(
        targets, values=_without_shifts(targets, network)
    )


def _without_shifts(panel: Panel, network: Array) -> Array:
    scaler = Scaler.fitted(panel, root=True)
    anomalies = scaler.anomalies(panel)
    shifts = level_shifts.shifts(anomalies, network, panel.grid.calendar[0])
    steady = scaler.decode(anomalies - shifts, panel.grid, levels=False)
    return np.where(shifts == 0, panel.values, steady.values)

"""The problem: what is to be estimated from what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from vsray.modelling.leads import at_leads
from vsray.network import Array
from vsray.network.panel import Channel, Panel


class Synthetic(NamedTuple):
    """Made-up windows of readings, each at the place and time of the real one most like it."""

    values: Array
    """In the variables' units, shape (windows, steps, channels): inputs, and then other targets."""
    place: Array
    last_row: Array


@dataclass(frozen=True)
class Problem:
    """Inputs and targets on one grid."""

    inputs: Panel
    targets: Panel
    leads: tuple[int, ...] = ()
    """For a forecast: how many steps each lies after the latest reading that it may use."""
    places: pd.DataFrame | None = None
    """By station: `latitude`, `longitude`, and numeric traits such as altitude."""
    synthetic: Mapping[str, Synthetic] = field(default_factory=dict)
    """By generator. They must be made from these targets' readings, and no held-out ones."""
    separate_instruments: bool = False
    """Whether an input with a target's name is another instrument, as in a calibration."""
    virtual: Panel | None = None
    """Estimates of the targets' readings, which a forecaster learns from beside those."""
    known_ahead: tuple[str, ...] = ()
    """The input variables whose values at its leads a forecast may use."""
    issue_every: int = 1
    """Forecasts are scored from only every so many steps."""

    @property
    def estimated(self) -> tuple[Channel, ...]:
        """The channels of a model's estimates: the targets, at each lead if there are any."""
        return at_leads(self.targets.channels, self.leads)

    @property
    def further_variables(self) -> list[str]:
        """The inputs' variables, other than that of the targets."""
        variables = {channel.variable for channel in self.inputs.channels}
        return sorted(variables - {self.targets.channels[0].variable})

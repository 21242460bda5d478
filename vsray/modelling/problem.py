"""The problem: what is to be estimated from what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from vsray.network import Array
from vsray.network.panel import Panel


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
    horizon: int = 0
    """How many steps a target lies after the latest input that may be used for it."""
    places: pd.DataFrame | None = None
    """By station: `latitude`, `longitude`, and numeric traits such as altitude."""
    synthetic: Mapping[str, Synthetic] = field(default_factory=dict)
    """By generator. They must be made from these targets' readings, and no held-out ones."""
    separate_instruments: bool = False
    """Whether an input with a target's name is another instrument, as in a calibration."""

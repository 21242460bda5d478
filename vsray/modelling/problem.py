"""The problem: what is to be estimated from what, and which readings may judge the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from vsray.evaluation.splits import Role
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
    roles: Array = field(default_factory=lambda: np.empty(0))
    """The `Role` of each cell of `targets`, from a splitter in `evaluation.splits`."""
    horizon: int = 0
    """How many steps a target lies after the latest input that may be used for it."""
    places: pd.DataFrame | None = None
    """By station: `latitude`, `longitude`, and numeric traits such as altitude."""
    synthetic: Mapping[str, Synthetic] = field(default_factory=dict)
    """By generator. They must be made from these targets' readings, and no held-out ones."""
    separate_instruments: bool = False
    """Whether an input with a target's name is another instrument, as in a calibration."""

    def readings(self, *roles: Role) -> Panel:
        """The targets' readings that have one of these roles."""
        return self.targets.where(np.isin(self.roles, roles))

    def known(self, *roles: Role) -> Self:
        """What a model may learn from, if it is to see only these roles."""
        return replace(self, targets=self.readings(*roles), synthetic={})

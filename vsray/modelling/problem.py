"""The problem: what is to be estimated from what, and which readings may judge the answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vsray.evaluation.splits import Role
from vsray.network import Array
from vsray.network.panel import Panel


@dataclass(frozen=True)
class Problem:
    """Inputs and targets on one grid."""

    inputs: Panel
    targets: Panel
    roles: Array
    """The `Role` of each cell of `targets`, from a splitter in `evaluation.splits`."""
    horizon: int = 0
    """How many steps a target lies after the latest input that may be used for it."""
    places: pd.DataFrame | None = None
    """By station: `latitude`, `longitude`, and numeric traits such as altitude."""

    def readings(self, *roles: Role) -> Panel:
        """The targets' readings that have one of these roles."""
        return self.targets.where(np.isin(self.roles, roles))

"""The placeholders in Madrid's traffic archives, which depend on the kind of loop."""

from dataclasses import dataclass

import numpy as np

from vsray.network import Array
from vsray.network.readings import Reason
from vsray.network.variables import folded
from vsray.sources.layout import Layout, Measure
from vsray.sources.sheets import Cells

# Only the M-30 measures speed, and most of it has no load. The others report 0.
_ZERO_ON = {"traffic_speed": "URB", "traffic_load": "30"}


@dataclass
class MadridTraffic(Layout):
    def __post_init__(self) -> None:
        if "tipoelem" in (names := list(map(folded, self.header))):
            self.roles = self.roles | {"kind": names.index("tipoelem")}

    def publisher_flags(self, cells: Cells, measure: Measure, values: Array) -> Array:
        invalid = values < 0  # no data
        if measure.variable in _ZERO_ON and "kind" in self.roles:
            kinds, index = cells.distinct(self.roles["kind"])
            reports_zero = np.array([_ZERO_ON[measure.variable] in kind.upper() for kind in kinds])
            if reports_zero.any():
                invalid |= (values == 0) & reports_zero[index]
        return invalid * np.uint8(Reason.PUBLISHER)

"""What a check looks at, and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from vsray.network import Array, gaps
from vsray.network.readings import Reason
from vsray.network.variables import Variable


@dataclass(frozen=True)
class Series:
    """One station's usable readings of one variable, in time order."""

    time: Array
    value: Array
    kind: Variable
    causal: bool = False
    """Judge each reading by the earlier ones alone, as live readings must be."""

    @cached_property
    def equal_runs(self) -> tuple[Array, Array]:
        """The first and the last row of each run of two or more equal values."""
        first, last = gaps.runs(self.value[1:] == self.value[:-1]).T
        return first, last


@dataclass(frozen=True)
class QualityBaseline:
    """What is normal for a sensor. A predictor keeps these to judge new readings by."""

    lively: bool
    """Its reading usually changes from one step to the next."""
    closes: bool
    """It reads zero for a day or more at the same time of most weeks, as a closed site does."""
    median: float
    ceiling: float
    """The level above which a lone reading is a spike."""


class Finding(NamedTuple):
    mask: Array
    reason: Reason

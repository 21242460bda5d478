"""An untyped result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from vsray.modelling.predictor import Predictor


@dataclass(frozen=True)
class Findings:
    """What a study leaves in its run."""

    lines: list[str]
    summary: dict[str, Any]
    report: str
    tables: dict[str, pd.DataFrame]
    files: dict[str, bytes] = field(default_factory=dict)
    predictor: "Predictor | None" = None
    alternatives: "dict[str, Predictor]" = field(default_factory=dict)
    """Other models that it keeps, by name."""
    held_back: "Sequence[Predictor]" = ()
    """The predictor and then each alternative, as they were before they saw the test period."""

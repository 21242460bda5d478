"""What `compare` says of plans."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class PlanComparison:
    plans: pd.DataFrame
    """A row for each `run` and `variable`. `network_mae` and `network_expected_mae` are means over
    the `sensors` that every plan keeps or can judge."""
    differing: pd.DataFrame
    """By station, each plan's decision, where those are not all the same."""
    risks: dict[str, list[str]]

    def summary(self) -> dict[str, Any]:
        return {
            "plans": self.plans.to_dict("records"),
            "differing": self.differing.to_dict("index"),
            "risks": self.risks,
        }

"""What a plan was asked to meet, by which its retrained sensors are judged again."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.evaluation import fitness, metrics, splits
from vsray.evaluation.fitness import EU_LIMITS, Limits
from vsray.evaluation.metrics import Estimates
from vsray.evaluation.verdicts import Verdict, graded
from vsray.network import gaps
from vsray.network.clock import parse_duration
from vsray.network.panel import Panel
from vsray.store.runs import Manifest


@dataclass(frozen=True)
class Criteria:
    """The options of `select` that outlast a refit. Each refit hands them on in its summary."""

    max_error: str | None
    average: str | None
    covariates: list[str] | None
    limits: dict[str, dict[str, float | None]]
    """By variable, the limits for an `hour` and a `year`."""

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        if "criteria" in manifest.summary:
            return cls(**manifest.summary["criteria"])
        spec = manifest.spec
        limits = manifest.summary.get("limits", {})
        return cls(spec.get("max_error"), spec.get("average"), spec.get("covariates"), limits)

    def judge(self, estimates: Estimates, measured: Panel, test: Panel) -> pd.DataFrame:
        """Return a row for each station, with its scores, `fitness` and `verdict`.

        `estimates` are held-out ones for all that was `measured`. The `test` part gives the scores,
        and the whole is held against any limits, since hours above one are rare.
        """
        kind = measured.variables[0]
        table = metrics.score(estimates.value, test)
        table["coverage"] = metrics.coverage(estimates, test)
        average = parse_duration(self.average) if self.average else 0
        averaged = metrics.mae(estimates.value, test, average)
        table["judged_mae"] = np.where(np.isnan(averaged), table["mae"], averaged)
        table["fitness"] = None
        if limits := self._limits(kind.name):
            table["fitness"] = fitness.for_limits(estimates, measured, limits)["fitness"]
        elif kind.name == "traffic_flow":
            table["fitness"] = fitness.for_traffic(estimates.value, test)["fitness"]
        table = graded(table, kind.circular, self.max_error)
        too_short = splits.time_cuts(measured)[:, 0] == len(measured.grid)
        constant = gaps.spread(measured.values) == 0
        table["verdict"] = table["verdict"].mask(too_short | constant, Verdict.CANNOT_JUDGE)
        return table[["mae", "relative_mae", "r2", "coverage", "fitness", "verdict"]]

    def _limits(self, name: str) -> Limits:
        if name not in self.limits:
            return EU_LIMITS.get(name, Limits())
        return Limits(**{period: limit or np.nan for period, limit in self.limits[name].items()})

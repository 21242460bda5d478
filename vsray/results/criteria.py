"""What a plan was asked to meet, by which its sensors are judged whenever they are retrained."""

from dataclasses import dataclass

import numpy as np

from vsray.evaluation.fitness import EU_LIMITS, Limits


@dataclass(frozen=True)
class Criteria:
    """The options of `select` that outlast it. A later run hands them on as its `criteria`."""

    max_error: str | None
    average: str | None
    covariates: list[str] | None
    limits: dict[str, dict[str, float | None]]
    """By variable, the limits for an `hour` and a `year`."""

    def limits_of(self, variable: str) -> Limits:
        if variable not in self.limits:
            return EU_LIMITS.get(variable, Limits())
        limits = self.limits[variable]
        return Limits(hour=limits["hour"] or np.nan, year=limits["year"] or np.nan)

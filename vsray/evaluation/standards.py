"""Published yardsticks. Meeting one here is evidence, and never a certificate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from vsray.network import Array, gaps, units
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.network.variables import variable

GEH_LIMIT = 5
GEH_SHARE = 0.85
"""The usual test of modelled traffic: hourly flows with a GEH under 5 in 85% of cases."""


def geh(modelled: Array, counted: Array) -> Array:
    """Return the GEH statistic of flows in vehicles per hour, and NaN where none was counted."""
    return np.sqrt(gaps.ratio(2 * (modelled - counted) ** 2, modelled + counted, 0)) + 0 * counted


@dataclass(frozen=True)
class TargetCheck:
    unit: str
    averages: int
    slope: float = np.nan
    intercept: float = np.nan
    r2: float = np.nan
    rmse: float = np.nan
    missed: tuple[str, ...] | None = None
    """The targets that the sensor misses, or None if there are too few averages to tell."""

    def row(self) -> dict[str, Any]:
        """Return it as a run's JSON and table have it."""
        row = vars(self).copy()
        if (missed := row.pop("missed")) is None:
            return row | {"verdict": "too few averages"}
        return row | {"verdict": f"misses {', '.join(missed)}" if missed else "meets all four"}


@dataclass(frozen=True)
class SensorTarget:
    """The US EPA's performance targets for air sensors, as in its sensortoolkit."""

    unit: str
    average: int
    slope_within: float
    least_r2: float
    most_rmse: float
    most_relative_rmse: float = 0.0
    """An alternative to `most_rmse`."""
    intercept_within: float = 5

    def judge(self, name: str, sensor: Panel, reference: Panel) -> TargetCheck:
        """Regress a sensor's averages on its reference's. Both are in the catalogue's unit."""
        factor = units.convert(np.ones(1), self.unit, variable(name))[0]
        pairs = Panel.joined([reference, sensor]).where(sensor.mask & reference.mask)
        averages = pairs.averaged(self.average).values / factor
        x, y = averages[~np.isnan(averages[:, 0])].T
        if len(x) < 3 or not np.ptp(x) or not np.ptp(y) or sensor.grid.step > self.average:
            return TargetCheck(self.unit, len(x))
        slope, intercept, r, *_ = scipy.stats.linregress(x, y)
        rmse = float(np.sqrt(np.mean((y - x) ** 2)))
        met = {
            "slope": abs(slope - 1) <= self.slope_within,
            "intercept": abs(intercept) <= self.intercept_within,
            "R²": r**2 >= self.least_r2,
            "RMSE": rmse <= max(self.most_rmse, self.most_relative_rmse * x.mean()),
        }
        missed = tuple(target for target in met if not met[target])
        return TargetCheck(self.unit, len(x), slope, intercept, r**2, rmse, missed)


SENSOR_TARGETS = {
    "o3": SensorTarget("ppbv", HOUR, 0.2, 0.8, 5),
    "no2": SensorTarget("ppbv", HOUR, 0.35, 0.7, 15),
    "pm25": SensorTarget("µg/m³", DAY, 0.35, 0.7, 7, 0.3),
}

"""Published yardsticks. Meeting one here is evidence, and never a certificate."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from vsray.network import Array, gaps, units
from vsray.network.clock import DAY, HOUR
from vsray.network.panel import Panel
from vsray.network.variables import variable

GEH_LIMIT, GEH_SHARE = 5, 0.85
"""The usual test of modelled traffic: hourly flows with a GEH under 5 in 85% of cases."""


def geh(modelled: Array, counted: Array) -> Array:
    """Of flows in vehicles per hour."""
    return np.sqrt(gaps.ratio(2 * (modelled - counted) ** 2, modelled + counted, 0)) + 0 * counted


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

    def judge(self, name: str, sensor: Panel, reference: Panel) -> dict[str, float | bool | str]:
        """From one channel each, in the catalogue's unit. The sensor is on the y axis, R² is the
        squared Pearson r, and an average needs 75% of its readings."""
        factor = units.convert(np.ones(1), self.unit, variable(name))[0]
        both = sensor.mask & reference.mask
        x, y = (
            each.where(both).averaged(self.average).values[:, 0] / factor
            for each in (reference, sensor)
        )
        x, y = x[~np.isnan(x)], y[~np.isnan(x)]
        about: dict[str, float | bool | str] = {"unit": self.unit, "averages": len(x)}
        if len(x) < 3 or not np.ptp(x) or not np.ptp(y) or sensor.grid.step > self.average:
            return about | {"verdict": "too few averages"}
        line, rmse = stats.linregress(x, y), float(np.sqrt(np.mean((y - x) ** 2)))
        met = {
            "slope": abs(line.slope - 1) <= self.slope_within,
            "intercept": abs(line.intercept) <= self.intercept_within,
            "R²": line.rvalue**2 >= self.least_r2,
            "RMSE": rmse <= max(self.most_rmse, self.most_relative_rmse * x.mean()),
        }
        missed = ", ".join(what for what, holds in met.items() if not holds)
        figures = {
            "slope": line.slope,
            "intercept": line.intercept,
            "r2": line.rvalue**2,
            "rmse": rmse,
        }
        return about | figures | {"verdict": f"misses {missed}" if missed else "meets all four"}

    def __str__(self) -> str:
        relative = f" or {self.most_relative_rmse:.0%}" * bool(self.most_relative_rmse)
        return (
            f"on {'hourly' if self.average == HOUR else 'daily'} means in {self.unit}: slope 1 ± "
            f"{self.slope_within}, intercept ± {self.intercept_within}, R² of {self.least_r2} or "
            f"more, and RMSE up to {self.most_rmse}{relative}"
        )


SENSOR_TARGETS = {
    "o3": SensorTarget("ppbv", HOUR, 0.2, 0.8, 5),
    "no2": SensorTarget("ppbv", HOUR, 0.35, 0.7, 15),
    "pm25": SensorTarget("µg/m³", DAY, 0.35, 0.7, 7, 0.3),
}

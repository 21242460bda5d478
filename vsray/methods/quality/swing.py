"""Readings that the weather cannot have produced, although they lie in the variable's range."""

import numpy as np
import pandas as pd

from vsray.methods.quality.series import Finding, QualityBaseline, Series
from vsray.network import Array
from vsray.network.clock import DAY
from vsray.network.readings import Reason

_MONTH = "31D"
_RECENT = "2D"
_FEWEST_READINGS = 8


def _season(series: Series, baseline: QualityBaseline) -> Array:
    """Return the median of the month around each reading, or if causal of the two days up to it."""
    readings = pd.Series(series.value, series.time.astype("datetime64[us]"))
    if series.causal:
        recent = readings.rolling(_RECENT, min_periods=_FEWEST_READINGS).median()
        # With no recent past, the nearest level that the station's year could well have.
        leeway = series.kind.swing / 3
        plausible = readings.clip(baseline.median - leeway, baseline.median + leeway)
        return recent.fillna(plausible).to_numpy()
    day = (series.time // DAY).astype("datetime64[D]").astype("datetime64[us]")
    return readings.groupby(day).median().rolling(_MONTH, center=True).median()[day].to_numpy()


def swing(series: Series, baseline: QualityBaseline) -> Finding:
    """Find readings over the variable's `swing` from the season's level: -55 °C in a Madrid May.

    The readings on the way there and back are means of good and bad minutes, and go too.
    """
    most = series.kind.swing
    value = series.value
    if max(value.max(), baseline.median) - min(value.min(), baseline.median) <= most:
        return Finding(np.zeros(len(value), bool), Reason.IMPLAUSIBLE)
    departure = np.abs(value - _season(series, baseline))
    mask = departure > most
    beside = np.append(False, mask[:-1]) | (np.append(mask[1:], False) & (not series.causal))
    return Finding(mask | (beside & (departure > most / 3)), Reason.IMPLAUSIBLE)

"""The papers' cleaning: fixed thresholds, and Isolation Forest (Liu, Ting and Zhou, 2008).

Both remove real extremes, such as a Madrid summer or its worst hours of NO2, so neither is a
default.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from vsray.methods.quality.series import Finding, QualityBaseline, Series
from vsray.network.readings import Reason

Check = Callable[[Series, QualityBaseline], Finding]
_ANOMALY_SCORE = 0.5


def isolation_forest(
    series: Series, baseline: QualityBaseline, reason: Reason = Reason.ISOLATED
) -> Finding:
    """Find the values that random splits isolate sooner than the average one."""
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(random_state=0).fit(series.value[:, None])
    values, which = np.unique(series.value, return_inverse=True)
    score = -forest.score_samples(values[:, None])
    return Finding((score >= _ANOMALY_SCORE)[which] & (len(values) > 1), reason)


def thresholds(
    series: Series, baseline: QualityBaseline, ranges: dict[str, tuple[float, float]]
) -> Finding:
    low, high = ranges.get(series.kind.name, (-np.inf, np.inf))
    return Finding((series.value < low) | (series.value > high), Reason.PRESET)


def _papers(**ranges: tuple[float, float]) -> tuple[Check, ...]:
    return partial(thresholds, ranges=ranges), partial(isolation_forest, reason=Reason.PRESET)


PRESETS: dict[str, tuple[Check, ...]] = {
    "default": (),
    "isolation-forest": (isolation_forest,),
    "kl-fusion": _papers(temperature=(-10, 30), humidity=(0, 100)),
    "vsg-sgl": _papers(temperature=(-10, 22), humidity=(20, 100)),
}
"""The checks that each adds to the usual ones."""

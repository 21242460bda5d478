"""From the statistics of pairs and of single sensors, to what a selector is given."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from vsray.methods import gaussian, grouping
from vsray.methods.density import pairs
from vsray.methods.selectors import SensorStatistics
from vsray.network import Array, gaps
from vsray.network.panel import Panel

_PAIRS = ("correlation", "mutual_information", "phase")
_SINGLES = ("spread", "weight", "availability")
_CHANCE = 10
"""Over n correlated steps, an input may explain this / n of the variance by chance alone."""


class LateJoiner(NamedTuple):
    """The regression of a sensor's anomalies on those of some that joined before it.

    Its correlations come from another season than the others', and so contradict them: a mere copy
    of a sensor would seem to know more than its original. A regression carries over to the others'
    season without contradiction (Anderson, 1957).
    """

    sensor: int
    inputs: Array
    weights: Array
    residual_variance: float

    @classmethod
    def of(cls, panel: Panel, positions: Array, stops: Array, average: int) -> Self:
        """Regress the panel's first sensor on the others. `positions` are theirs in the network.

        Each is read up to its row in `stops`: the first while it trains, and the others until they
        are tested.
        """
        panel = panel.where(np.arange(len(panel.grid))[:, None] < stops)
        training = panel.take(panel.channels[:1])
        others = panel.take(panel.channels[1:])
        # Profiles of the same steps, so that a copy has the anomalies of its original.
        shared = training.mask & others.mask.any(axis=1, keepdims=True)
        target = pairs.anomalies(training.where(shared), average)
        inputs = pairs.anomalies(others.where(shared), average)
        steps = np.count_nonzero(~np.isnan(target))
        best = grouping.best_inputs(inputs, target, _CHANCE / steps) if steps > _CHANCE else []
        if not best:
            target = pairs.anomalies(training, average)
        series = np.hstack([target, inputs[:, best]])
        correlation = gaussian.valid_correlation(*gaussian.anomaly_correlation(series, series))
        precision = np.linalg.inv(_covariance(correlation, gaps.spread(series, 0)))
        weights = -precision[0, 1:] / precision[0, 0]
        return cls(positions[0], positions[1:][best], weights, 1 / precision[0, 0])


def spreads(anomalies: Array, readings: Array) -> Array:
    """Return the standard deviations of the anomalies and of the readings, shape (2, sensors)."""
    return np.stack([gaps.spread(anomalies, 0), gaps.spread(readings, 0)])


def early_correlation(correlation: Array, overlap: Array, late: Array | list[int]) -> Array:
    """Return a valid correlation of the anomalies, in which the `late` joiners relate to none."""
    overlap = overlap.copy()
    overlap[late] = overlap[:, late] = 0
    return gaussian.valid_correlation(correlation, overlap)


def sensor_statistics(
    early: Array,
    matrices: Mapping[str, Array],
    spreads: Array,
    weight: Array,
    availability: Array,
    late_joiners: Sequence[LateJoiner],
) -> SensorStatistics:
    """Put one variable's statistics together, given its `early_correlation`.

    The late joiners are in the order of joining.
    """
    covariance = _covariance(early, spreads[0])
    for sensor, inputs, weights, residual_variance in late_joiners:
        row = weights @ covariance[inputs]
        row[sensor] = row[inputs] @ weights + residual_variance
        covariance[sensor] = covariance[:, sensor] = row
    correlation, information, phase = (matrices[name] for name in _PAIRS)
    return SensorStatistics(
        covariance, correlation, information, phase, spreads[1], weight, availability
    )


def _covariance(correlation: Array, spread: Array) -> Array:
    scale = np.maximum(spread, 1e-6 * spread.max(initial=1e-6))
    covariance = correlation * scale
    covariance *= scale[:, None]
    return covariance


def pooled(size: int, positions: list[Array], *variables: SensorStatistics) -> SensorStatistics:
    """Join the statistics of variables whose sensors are at `positions` among `size` stations.

    The default selector uses each variable's own. Their means serve the selectors that rank.
    """
    parts = [_widened(v, where, size) for v, where in zip(variables, positions, strict=True)]
    covariances = [part.anomaly_covariance * np.outer(part.weight, part.weight) for part in parts]
    return SensorStatistics(
        np.sum(covariances, axis=0) + 1e-9 * np.eye(size),
        **{name: gaps.mean(np.array([getattr(part, name) for part in parts])) for name in _PAIRS},
        spread=np.sum([part.spread * part.weight for part in parts], axis=0),
        weight=np.ones(size),
        availability=np.max([part.availability for part in parts], axis=0),
        per_variable=tuple(parts),
    )


def _widened(statistics: SensorStatistics, positions: Array, size: int) -> SensorStatistics:
    """Add the stations without the instrument. They relate to none, and their errors are free."""
    absent: dict[str, Array] = {"anomaly_covariance": np.eye(size)}
    absent |= {name: np.full((size, size), np.nan) for name in _PAIRS}
    absent |= {name: np.zeros(size) for name in _SINGLES}
    for name, values in absent.items():
        values[np.ix_(*[positions] * values.ndim)] = getattr(statistics, name)
    return SensorStatistics(**absent, per_variable=())

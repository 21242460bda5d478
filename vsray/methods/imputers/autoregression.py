"""A second-order vector autoregression, and what it implies for the cells that are missing.

Only the missing cells are unknown, so a step costs the cube of how many it lacks, not of the
number of columns. The forward pass is an information filter and the backward pass its smoother.
"""

from dataclasses import dataclass

import numba
import numpy as np

from vsray.network import Array, gaps

ORDER = 2
_ROUNDS = 3
_LOCAL = 0.75  # the weight of a season's own readings
_MOST_PERSISTENCE = 0.998
_TAILS = 4.0  # degrees of freedom of the Student's t that weighs each step


@dataclass(frozen=True)
class Posterior:
    mean: Array
    """The readings, with each gap's expectation. Shape (steps, columns)."""
    deviation: Array
    """Zero at a reading."""
    scatter: Array
    """The weighted sum of the covariances of every `ORDER + 1` consecutive rows."""


@dataclass(frozen=True)
class Autoregression:
    """`whitening @ [x(t-2), x(t-1), x(t)]` is standard normal noise."""

    whitening: Array

    def surprise(self, mean: Array, values: Array) -> Array:
        """Each step's squared noise per reading: about 1 at an ordinary step."""
        squares = ((windows(mean) @ self.whitening.T) ** 2).sum(axis=1)
        return (squares + _TAILS) / ((~np.isnan(values)).sum(axis=1) + _TAILS)

    def posterior(
        self, values: Array, causal: bool = False, weight: Array | None = None
    ) -> Posterior:
        """Given every reading or, if `causal`, those up to each step. `weight` is each step's
        relative precision."""
        weight = np.ones(len(values)) if weight is None else weight.copy()
        weight[:ORDER] = 0.01  # these follow the zeros that stand for the time before the record
        known, energy = gaps.filled(values.astype(float)), self.whitening.T @ self.whitening
        missing = np.vstack([np.zeros((ORDER, values.shape[1]), bool), np.isnan(values)])
        first = np.append(0, np.cumsum(missing.sum(axis=1)))
        mean, variance, scatter = _solve(
            energy, windows(known), weight, np.flatnonzero(missing), first, causal
        )
        deviation = np.zeros_like(known)
        known[missing[ORDER:]], deviation[missing[ORDER:]] = mean, np.sqrt(variance)
        return Posterior(known, deviation, scatter)


def windows(values: Array) -> Array:
    """Each row after the `ORDER` before it, shape (steps, (ORDER + 1) * columns)."""
    padded = np.vstack([np.zeros((ORDER, values.shape[1])), values])
    return np.hstack([padded[lag : lag + len(values)] for lag in range(ORDER + 1)])


def fitted_seasons(values: Array, start: Array, spacing: int) -> list[Autoregression]:
    """A model for the rows about each multiple of `spacing`, drawn towards that of the whole
    record.

    That one is found by expectation maximisation (Shumway and Stoffer, 1982) from the guess
    `start`. Steps count as under Student's t, so that a few wild ones do not set the coefficients.
    """
    width = (ORDER + 1) * values.shape[1]
    known, weight = Posterior(start, start, np.zeros((width, width))), np.ones(len(values))
    for done in range(_ROUNDS + 1):
        rows = windows(known.mean) * np.sqrt(weight)[:, None]
        rows[:ORDER] = 0
        whole = rows.T @ rows
        if done < _ROUNDS:
            model = Autoregression(_whitening(whole + known.scatter, weight.sum()))
            surprise = model.surprise(known.mean, values)
            weight = 1.5 / (0.5 + surprise / np.median(surprise))
            known = model.posterior(values, weight=weight)
    seasons = []
    for centre in range(0, len(values) + spacing // 2, spacing):
        near = slice(max(centre - 3 * spacing, 0), centre + 3 * spacing)
        closeness = np.exp(-0.75 * ((np.arange(len(values))[near] - centre) / spacing) ** 2)
        local = (rows[near].T * closeness) @ rows[near] * weight.sum() / (weight[near] @ closeness)
        scatter = _LOCAL * local + (1 - _LOCAL) * whole + known.scatter
        seasons.append(Autoregression(_whitening(scatter, weight.sum())))
    return seasons


def _whitening(scatter: Array, steps: float) -> Array:
    """From the second moments of `windows`. A short record shrinks towards separate columns."""
    count = len(scatter) // (ORDER + 1)
    column, past = np.arange(len(scatter)) % count, slice(ORDER * count)
    share = min(10 * count / steps, 2)
    moments = scatter / steps
    # Each column gets noise of its own, as large and as lasting as its changes are.
    own = np.diag(moments)[-count:] - np.diag(moments, count)[-count:]
    moments = moments + np.diag(share * np.maximum(own, 0)[column] + 1e-6)
    weights = np.linalg.solve(moments[past, past], moments[past, -count:]).T
    companion = np.vstack([np.eye(ORDER * count)[count:], weights])
    damping = min(_MOST_PERSISTENCE / max(np.abs(np.linalg.eigvals(companion)).max(), 1e-9), 1)
    residual = np.hstack(
        [-weights * damping ** np.repeat(np.arange(ORDER, 0, -1), count), np.eye(count)]
    )
    return np.linalg.solve(np.linalg.cholesky(residual @ moments @ residual.T), residual)


@numba.njit(cache=True)
def _solve(
    energy: Array, known: Array, weight: Array, cells: Array, first: Array, causal: bool
) -> tuple[Array, Array, Array]:
    """The mean and variance of the missing `cells`, of which row t has `first[t]:first[t + 1]`."""
    steps, count = len(known), len(energy) // (ORDER + 1)
    mean, variance = np.zeros(len(cells)), np.zeros(len(cells))
    precision, pull = np.zeros((0, 0)), np.zeros(0)
    spreads, gains = [], []  # of each window's oldest cells, given its others
    for step in range(steps + ORDER):
        start, stop = first[step], first[min(step + ORDER + 1, steps + ORDER)]
        size, old, kept = stop - start, first[step + 1] - start, len(pull)
        joint, force = np.zeros((size, size)), np.zeros(size)
        for i in range(kept):
            force[i] = pull[i]
            for j in range(kept):
                joint[i, j] = precision[i, j]
        for i in range(size if step < steps else 0):
            row = energy[cells[start + i] - step * count]
            force[i] -= weight[step] * np.dot(row, known[step])
            for j in range(size):
                joint[i, j] += weight[step] * row[cells[start + j] - step * count]
        if causal and size > kept:
            covariance = np.linalg.inv(joint)
            for i in range(kept, size):
                mean[start + i], variance[start + i] = (
                    np.sum(covariance[i] * force),
                    covariance[i, i],
                )
        spread = np.linalg.inv(joint[:old, :old].copy()).copy() if old else np.zeros((0, 0))
        link = joint[:old, old:].copy()
        gain, centre = spread @ link, spread @ force[:old]
        precision, pull = joint[old:, old:] - link.T @ gain, force[old:] - link.T @ centre
        precision = (precision + precision.T) / 2
        if not causal:
            for i in range(old):
                mean[start + i] = centre[i]
            spreads.append(spread)
            gains.append(gain)

    scatter, covariance = np.zeros_like(energy), np.zeros((0, 0))
    for step in range(len(gains) - 1, -1, -1):
        start, gain = first[step], gains[step]
        old, rest = gain.shape
        later = covariance[:rest, :rest].copy()
        cross = -(gain @ later)
        own = spreads[step] - cross @ gain.T
        shift = gain @ mean[start + old : start + old + rest]
        covariance = np.empty((old + rest, old + rest))
        for i in range(old):
            mean[start + i] -= shift[i]
            variance[start + i] = own[i, i]
            for j in range(old):
                covariance[i, j] = (own[i, j] + own[j, i]) / 2
            for j in range(rest):
                covariance[i, old + j] = covariance[old + j, i] = cross[i, j]
        for i in range(rest):
            for j in range(rest):
                covariance[old + i, old + j] = later[i, j]
        for i in range(old + rest if step < steps else 0):
            into = scatter[cells[start + i] - step * count]
            for j in range(old + rest):
                into[cells[start + j] - step * count] += weight[step] * covariance[i, j]
    return mean, variance, scatter

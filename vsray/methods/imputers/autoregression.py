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
    sigma: Array
    """The standard deviation, which is zero at a reading."""
    scatter: Array
    """The weighted sum of the covariances of every `ORDER + 1` consecutive rows."""


@dataclass(frozen=True)
class Autoregression:
    """`whitening @ [x(t-2), x(t-1), x(t)]` is standard normal noise."""

    whitening: Array

    def surprise(self, mean: Array, values: Array) -> Array:
        """Return each step's squared noise per reading, which is about 1 at an ordinary step."""
        squares = ((windows(mean) @ self.whitening.T) ** 2).sum(axis=1)
        return (squares + _TAILS) / ((~np.isnan(values)).sum(axis=1) + _TAILS)

    def posterior(
        self, values: Array, causal: bool = False, weight: Array | None = None
    ) -> Posterior:
        """Condition on every reading or, if `causal`, on those up to each step.

        `weight` is each step's relative precision.
        """
        weight = np.ones(len(values)) if weight is None else weight.copy()
        weight[:ORDER] = 0.01  # these follow the zeros that stand for the time before the record
        mean = gaps.filled(values.astype(float))
        missing = np.isnan(values)
        padded = np.pad(missing, ((ORDER, 0), (0, 0)))
        first = np.append(0, np.cumsum(padded.sum(axis=1)))
        precision = self.whitening.T @ self.whitening
        variance = np.zeros_like(mean)
        mean[missing], variance[missing], scatter = _solve(
            precision, windows(mean), weight, np.flatnonzero(padded), first, causal
        )
        return Posterior(mean, np.sqrt(variance), scatter)


def windows(values: Array) -> Array:
    """Put each row after the `ORDER` before it, shape (steps, (ORDER + 1) * columns)."""
    padded = np.vstack([np.zeros((ORDER, values.shape[1])), values])
    return np.hstack([padded[lag : lag + len(values)] for lag in range(ORDER + 1)])


def fitted_seasons(values: Array, start: Array, spacing: int) -> list[Autoregression]:
    """Fit a model around each multiple of `spacing` rows, drawn towards that of the whole record.

    That one is found by expectation maximisation (Shumway and Stoffer, 1982) from the guess
    `start`. Steps count as under Student's t, so that a few wild ones do not set the coefficients.
    """
    width = (ORDER + 1) * values.shape[1]
    posterior = Posterior(start, np.zeros_like(start), np.zeros((width, width)))
    weight = np.ones(len(values))
    for done in range(_ROUNDS + 1):
        rows = windows(posterior.mean) * np.sqrt(weight)[:, None]
        rows[:ORDER] = 0
        whole = rows.T @ rows
        if done < _ROUNDS:
            model = _fitted(whole + posterior.scatter, weight.sum())
            surprise = model.surprise(posterior.mean, values)
            weight = 1.5 / (0.5 + surprise / np.median(surprise))
            posterior = model.posterior(values, weight=weight)
    seasons = []
    for centre in range(0, len(values) + spacing // 2, spacing):
        near = slice(max(centre - 3 * spacing, 0), centre + 3 * spacing)
        closeness = np.exp(-0.75 * ((np.arange(len(values))[near] - centre) / spacing) ** 2)
        local = (rows[near].T * closeness) @ rows[near] * weight.sum() / (weight[near] @ closeness)
        scatter = _LOCAL * local + (1 - _LOCAL) * whole + posterior.scatter
        seasons.append(_fitted(scatter, weight.sum()))
    return seasons


def _fitted(scatter: Array, steps: float) -> Autoregression:
    """Fit to the summed products of `windows`. A short record shrinks towards separate columns."""
    count = len(scatter) // (ORDER + 1)
    moments = scatter / steps
    # Each column gets noise of its own, as large and as lasting as its changes are.
    changes = np.diag(moments)[-count:] - np.diag(moments, count)[-count:]
    noise = min(10 * count / steps, 2) * np.maximum(changes, 0) + 1e-6
    moments += np.diag(np.tile(noise, ORDER + 1))
    weights = np.linalg.solve(moments[:-count, :-count], moments[:-count, -count:]).T
    companion = np.vstack([np.eye(ORDER * count)[count:], weights])
    damping = min(_MOST_PERSISTENCE / max(np.abs(np.linalg.eigvals(companion)).max(), 1e-9), 1)
    weights *= damping ** np.repeat(np.arange(ORDER, 0, -1), count)
    residual = np.hstack([-weights, np.eye(count)])
    noise_root = np.linalg.cholesky(residual @ moments @ residual.T)
    return Autoregression(np.linalg.solve(noise_root, residual))


@numba.njit(cache=True)
def _solve(
    precision: Array, known: Array, weight: Array, cells: Array, first: Array, causal: bool
) -> tuple[Array, Array, Array]:
    """Return the mean and the variance of the missing `cells`, and `Posterior.scatter`.

    Row t has the cells `first[t]:first[t + 1]`. `precision` is that of one window of rows. Each
    step adds a window's evidence, and eliminates its oldest cells by a Schur complement.
    """
    steps = len(known)
    count = len(precision) // (ORDER + 1)
    mean, variance = np.zeros((2, len(cells)))
    carried_matrix = np.zeros((0, 0))
    carried_vector = np.zeros(0)
    conditionals = []  # the gain and the covariance of each window's oldest cells, given its others
    for step in range(steps + ORDER):
        start = first[step]
        size = first[min(step + ORDER + 1, steps + ORDER)] - start
        matrix = np.zeros((size, size))
        vector = np.zeros(size)
        carried = len(carried_vector)
        for i in range(carried):
            vector[i] = carried_vector[i]
            for j in range(carried):
                matrix[i, j] = carried_matrix[i, j]
        for i in range(size if step < steps else 0):
            row = precision[cells[start + i] - step * count]
            vector[i] -= weight[step] * np.dot(row, known[step])
            for j in range(size):
                matrix[i, j] += weight[step] * row[cells[start + j] - step * count]
        if causal and size > carried:
            covariance = np.linalg.inv(matrix)
            for i in range(carried, size):
                mean[start + i] = np.sum(covariance[i] * vector)
                variance[start + i] = covariance[i, i]
        old = first[step + 1] - start
        inverse = np.linalg.inv(matrix[:old, :old].copy()).copy() if old else np.zeros((0, 0))
        link = matrix[:old, old:].copy()
        gain = inverse @ link
        centre = inverse @ vector[:old]
        carried_vector = vector[old:] - link.T @ centre
        carried_matrix = matrix[old:, old:] - link.T @ gain
        carried_matrix = (carried_matrix + carried_matrix.T) / 2
        if not causal:
            for i in range(old):
                mean[start + i] = centre[i]
            conditionals.append((gain, inverse))

    scatter = np.zeros_like(precision)
    covariance = np.zeros((0, 0))
    for step in range(len(conditionals) - 1, -1, -1):
        start = first[step]
        gain, inverse = conditionals[step]
        old, rest = gain.shape
        later = covariance[:rest, :rest].copy()
        cross = -(gain @ later)
        oldest = inverse - cross @ gain.T
        shift = gain @ mean[start + old : start + old + rest]
        covariance = np.empty((old + rest, old + rest))
        for i in range(old):
            mean[start + i] -= shift[i]
            variance[start + i] = oldest[i, i]
            for j in range(old):
                covariance[i, j] = (oldest[i, j] + oldest[j, i]) / 2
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

"""A second-order vector autoregression, and what it implies for the cells that are missing.

Only the missing cells are unknown, so a step costs the cube of how many it lacks, not of the
number of columns. The forward pass is an information filter and the backward pass its smoother.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vsray.methods.gaussian import mirrored
from vsray.network import Array, gaps

ORDER = 2
_ROUNDS = 3
_LOCAL = 0.75  # the weight of a season's own readings
_MOST_PERSISTENCE = 0.998
_MOST_SQUARINGS = 8
_TAILS = 4.0  # degrees of freedom of the Student's t that weighs each step

_kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = numba.njit(inline="always")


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
        noise = windows(mean) @ self.whitening.T
        squares = np.einsum("ij,ij->i", noise, noise)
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
        gapped = _Gapped.of(values)
        band = gapped.empty_band()
        variance = np.zeros_like(mean)
        precision = self.whitening.T @ self.whitening
        vector, mean[missing], variance[missing] = _filter(band, gapped, precision, weight, causal)
        if causal:
            return Posterior(mean, np.sqrt(variance), np.zeros_like(precision))
        mean[missing] = _smooth(band, vector)
        variance[missing] = band.entries[band.starts[:-1]]
        upper = _scatter(band, gapped, weight, len(self.whitening))
        return Posterior(mean, np.sqrt(variance), mirrored(upper))


def windows(values: Array) -> Array:
    """Put each row after the `ORDER` before it, shape (steps, (ORDER + 1) * columns)."""
    count = values.shape[1]
    padded = np.pad(values, ((ORDER, 0), (0, 0))).ravel()
    return sliding_window_view(padded, (ORDER + 1) * count)[::count].copy()


def fitted_seasons(values: Array, start: Array, spacing: int) -> list[Autoregression]:
    """Fit a model around each multiple of `spacing` rows, drawn towards that of the whole record.

    That one is found by expectation maximisation (Shumway and Stoffer, 1982) from the guess
    `start`. Steps count as under Student's t, so that a few wild ones do not set the coefficients.
    """
    width = (ORDER + 1) * values.shape[1]
    posterior = Posterior(start.astype(float), np.zeros_like(start), np.zeros((width, width)))
    weight = np.ones(len(values))
    for done in range(_ROUNDS + 1):
        rows = windows(posterior.mean)
        rows *= np.sqrt(weight)[:, None]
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
        nearby = rows[near] * np.sqrt(closeness)[:, None]
        local = nearby.T @ nearby * weight.sum() / (weight[near] @ closeness)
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
    weights *= _damping(companion) ** np.repeat(np.arange(ORDER, 0, -1), count)
    residual = np.hstack([-weights, np.eye(count)])
    noise_root = np.linalg.cholesky(residual @ moments @ residual.T)
    return Autoregression(np.linalg.solve(noise_root, residual))


def _damping(companion: Array) -> float:
    """Return the factor that keeps the matrix's eigenvalues within `_MOST_PERSISTENCE`."""
    # A power's norm bounds the eigenvalues, and is found in a fraction of their time.
    power = companion
    for squarings in range(1, _MOST_SQUARINGS + 1):
        power = power @ power
        if np.linalg.norm(power) <= _MOST_PERSISTENCE ** (2**squarings):
            return 1.0
    return float(min(_MOST_PERSISTENCE / np.abs(np.linalg.eigvals(companion)).max(), 1))


class _Band(NamedTuple):
    """The upper triangle of a symmetric matrix over the missing cells, in the order of their rows.

    A cell is linked only to the cells of its own row and of the next `ORDER`.
    """

    entries: Array
    starts: Array
    """Where each cell's entries begin, with the diagonal."""


class _Gapped(NamedTuple):
    """A table, after `ORDER` rows of zeros, laid out row by row in one dimension."""

    known: Array
    """The readings, with zeros in the gaps."""
    cells: Array
    """The places of the missing cells in `known`."""
    first: Array
    """Row t has the cells `first[t]:first[t + 1]`."""

    @classmethod
    def of(cls, values: Array) -> "_Gapped":
        padded = np.pad(values.astype(float), ((ORDER, 0), (0, 0)))
        missing = np.isnan(padded)
        first = np.append(0, np.cumsum(missing.sum(axis=1)))
        return cls(gaps.filled(padded).ravel(), np.flatnonzero(missing), first)

    def empty_band(self) -> _Band:
        ends = self.first.take(np.arange(len(self.first) - 1) + ORDER + 1, mode="clip")
        widths = np.repeat(ends, np.diff(self.first)) - np.arange(len(self.cells))
        return _Band(np.zeros(widths.sum()), np.append(0, np.cumsum(widths)))


@_inlined
def _row(band: _Band, cell: int) -> Array:
    return band.entries[band.starts[cell] : band.starts[cell + 1]]


@_kernel
def _filter(
    band: _Band, gapped: _Gapped, precision: Array, weight: Array, causal: bool
) -> tuple[Array, Array, Array]:
    """Add each window's evidence to the `band`, and eliminate the window's oldest cells.

    That leaves the triangular factor in it. Return the eliminated right-hand side, and if `causal`
    each cell's mean and variance given the readings up to its row.
    """
    known, cells, first = gapped
    count = len(precision) // (ORDER + 1)
    vector, mean, variance = np.zeros((3, len(cells)))
    for step in range(len(weight) + ORDER):
        if step < len(weight):
            start = first[step]
            stop = first[step + ORDER + 1]
            window = known[step * count : (step + ORDER + 1) * count]
            places = cells[start:stop] - step * count
            for i in range(len(places)):
                links = precision[places[i]]
                row = _row(band, start + i)
                vector[start + i] -= weight[step] * _dot(links, window)
                for j, place in enumerate(places[i:]):
                    row[j] += weight[step] * links[place]
            if causal and stop > first[step + ORDER]:
                covariance = np.linalg.inv(_dense(band, start, stop))
                for cell in range(first[step + ORDER], stop):
                    mean[cell] = _dot(covariance[cell - start], vector[start:stop])
                    variance[cell] = covariance[cell - start, cell - start]
        for cell in range(first[step], first[step + 1]):
            row = _row(band, cell)
            for j in range(1, len(row)):
                gain = row[j] / row[0]
                vector[cell + j] -= gain * vector[cell]
                _subtract(_row(band, cell + j), gain, row[j:])
    return vector, mean, variance


@_kernel
def _smooth(band: _Band, vector: Array) -> Array:
    """Return the cells' means, and turn the factor in `band` into their covariances.

    This is the recursion of Takahashi, Fagan and Chin (1973), from the last cell to the first.
    """
    mean = np.zeros(len(vector))
    for cell in range(len(vector) - 1, -1, -1):
        row = _row(band, cell)
        pivot = row[0]
        gains = row[1:] / pivot
        mean[cell] = vector[cell] / pivot - _dot(gains, mean[cell + 1 :])
        row[:] = 0
        for j in range(len(gains)):
            later = _row(band, cell + 1 + j)[: len(gains) - j]
            row[j + 1] -= _dot(later, gains[j:])
            _subtract(row[j + 2 :], gains[j], later[1:])
        row[0] = 1 / pivot - _dot(gains, row[1:])
    return mean


@_kernel
def _scatter(band: _Band, gapped: _Gapped, weight: Array, count: int) -> Array:
    """Return the upper triangle of `Posterior.scatter`, from the cells' covariances in `band`."""
    _, cells, first = gapped
    upper = np.zeros(((ORDER + 1) * count, (ORDER + 1) * count))
    for step in range(len(weight)):
        places = cells[first[step] : first[step + ORDER + 1]] - step * count
        for i in range(len(places)):
            row = _row(band, first[step] + i)
            for j, place in enumerate(places[i:]):
                upper[places[i], place] += weight[step] * row[j]
    return upper


@_kernel
def _dense(band: _Band, start: int, stop: int) -> Array:
    matrix = np.empty((stop - start, stop - start))
    for i in range(len(matrix)):
        row = _row(band, start + i)
        for j in range(i, len(matrix)):
            matrix[i, j] = matrix[j, i] = row[j - i]
    return matrix


# Most rows are so short that calling BLAS would take longer than these loops.
@_inlined
def _dot(left: Array, right: Array) -> float:
    """Return the product of `left` with as much of `right`."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@_inlined
def _subtract(row: Array, factor: float, other: Array) -> None:
    """Take a multiple of `other` from as much of `row`."""
    for i in range(len(other)):
        row[i] -= factor * other[i]

"""A network's anomalies as a multivariate normal: valid covariances, and conditioning on them."""

from collections.abc import Iterator

import numpy as np
import scipy

from vsray.network import Array, gaps

_PRIOR_OVERLAP = 10  # a correlation from this many shared readings is halved
_EIGENVALUE_FLOOR = 0.005
_BATCH_CELLS = 1_000_000
CREDIBLE_DEVIATIONS = 2.0
RESTRAINT_ROUNDS = 3
RESTRAINT_RATE = 0.6  # under 1, since two close sensors would otherwise swap their departures


def mirrored(matrix: Array) -> Array:
    """Return the symmetric matrix that has this one's upper triangle."""
    return np.triu(matrix) + np.triu(matrix, 1).T


def shrunk(correlation: Array, overlap: Array) -> Array:
    """Draw correlations towards zero by how few readings they rest on. Unknown ones are zero."""
    return gaps.filled(correlation) * (overlap / (overlap + _PRIOR_OVERLAP))


def valid_correlation(correlation: Array, overlap: Array) -> Array:
    """Return a positive definite matrix near to correlations from each pair's shared rows.

    Such correlations contradict each other, and conditioning on them then gives negative
    variances. Unknown ones become zero, doubtful ones shrink, and the eigenvalues are floored.
    """
    matrix = shrunk(correlation, overlap).astype(float)
    np.fill_diagonal(matrix, 1)
    if not len(matrix):
        return matrix
    # Single precision halves the time, and its error stays far below any floor.
    eigenvalues, eigenvectors = scipy.linalg.eigh(
        matrix.T.astype(np.float32), driver="evd", overwrite_a=True
    )
    # The most negative eigenvalue shows how large an eigenvalue noise alone can make.
    floor = max(_EIGENVALUE_FLOOR, min(-eigenvalues[0], 0.1))
    low = eigenvalues < floor
    raised = eigenvectors[:, low].astype(float) * np.sqrt(floor - eigenvalues[low])
    matrix += raised @ raised.T
    scale = np.sqrt(np.diag(matrix))
    matrix /= np.outer(scale, scale)
    return matrix


def anomaly_correlation(left: Array, right: Array) -> tuple[Array, Array]:
    """Return the correlation about zero over each pair's shared rows, and how many those are."""
    here = (~np.isnan(left)).astype(np.float32)
    there = (~np.isnan(right)).astype(np.float32)
    left = gaps.filled(left)
    right = gaps.filled(right)
    size = np.sqrt(((left**2).T @ there) * (here.T @ right**2))
    return gaps.ratio(left.T @ right, size), here.T @ there


def gap_patterns(missing: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each set of rows that lack the same columns, together with those columns."""
    rows = np.flatnonzero(missing.any(axis=1))
    if not len(rows):
        return
    packed = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
    pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    order = np.argsort(pattern, kind="stable")
    for alike in np.split(rows[order], np.flatnonzero(np.diff(pattern[order])) + 1):
        yield alike, np.flatnonzero(missing[alike[0]])


def conditional_fill(anomalies: Array, precision: Array) -> Array:
    """Replace each gap by its expectation given the rest of its own row, and no other row."""
    complete = gaps.filled(anomalies)
    for rows, absent in _equally_many_gaps(np.isnan(anomalies)):
        # Outages last, so one inverse serves a run of rows.
        begins_run = np.append(True, (absent[1:] != absent[:-1]).any(axis=1))
        patterns = absent[begins_run]
        covariance = np.linalg.inv(precision[patterns[:, :, None], patterns[:, None, :]])
        pull = np.take_along_axis(complete[rows] @ precision, absent, axis=1)
        run = np.cumsum(begins_run) - 1
        complete[rows[:, None], absent] = -np.einsum("rij,rj->ri", covariance[run], pull)
    return complete


def _equally_many_gaps(missing: Array) -> Iterator[tuple[Array, Array]]:
    """Yield batches of rows that each lack k columns, with those columns, shape (rows, k).

    A row that lacks every column is in none.
    """
    width = missing.shape[1]
    rows, columns = np.divmod(np.flatnonzero(missing), max(width, 1))
    counts = np.bincount(rows)
    starts = np.cumsum(counts) - counts
    for count in np.unique(counts[(counts > 0) & (counts < width)]):
        alike = np.flatnonzero(counts == count)
        size = max(_BATCH_CELLS // max(count**2, width), 1)
        for batch in np.split(alike, range(size, len(alike), size)):
            yield batch, columns[starts[batch, None] + np.arange(count)]


def restrained(anomalies: Array, precision: Array) -> Array:
    """Draw each anomaly towards the range that the rest of its own row makes credible.

    That range is two conditional standard deviations on each side of its expectation, as in Huber's
    (1964) estimator. `anomalies` (steps, sensors) has no gaps.
    """
    deviation = np.diag(precision) ** -0.5
    for _ in range(RESTRAINT_ROUNDS):
        surprise = anomalies @ precision * deviation
        excess = surprise - surprise.clip(-CREDIBLE_DEVIATIONS, CREDIBLE_DEVIATIONS)
        anomalies = anomalies - RESTRAINT_RATE * excess * deviation
    return anomalies


def lost_share(missing: Array, precision: Array, weights: Array) -> Array:
    """Return the share of each target's explained variance that goes with the missing inputs.

    `missing` is (steps, inputs), and `weights` (inputs, targets) regress the targets on the
    inputs. The result is (steps, targets): 0 with every input, 1 with none.
    """
    lost = np.zeros((len(missing), weights.shape[1]))
    for rows, absent in gap_patterns(missing):
        lost[rows] = _variance(precision[absent][:, absent], weights[absent])
    return np.clip(gaps.ratio(lost, _variance(precision, weights), 0), 0, 1)


def _variance(precision: Array, weights: Array) -> Array:
    return (weights * np.linalg.solve(precision, weights)).sum(axis=0)


def residuals(series: Array, given: Array) -> Array:
    """Return what a regression on `given`, which has no gaps, leaves of each series."""
    return series - given @ np.linalg.lstsq(given, gaps.filled(series))[0]


def best_predictors(among: Array, towards: Array, most: int, least_gain: float) -> list[int]:
    """Select, one by one, the inputs that explain most of some targets, the best first.

    `among` (inputs, inputs) and `towards` (inputs, targets) are correlations. It stops at `most`,
    or when the next input would explain less than `least_gain` of the targets' mean variance.
    """
    towards = towards.astype(float)
    variance = np.diag(among).astype(float)
    factors = np.zeros((most, len(among)))  # rows of a pivoted Cholesky factor
    chosen: list[int] = []
    for rank in range(min(most, len(among))):
        gain = gaps.ratio((towards**2).mean(axis=1), variance - 1e-9, -1)
        best = int(np.argmax(gain))
        if gain[best] < least_gain:
            break
        root = np.sqrt(variance[best])
        factors[rank] = (among[best] - factors[:rank, best] @ factors[:rank]) / root
        towards -= np.outer(factors[rank], towards[best] / root)
        variance -= factors[rank] ** 2
        chosen.append(best)
    return chosen

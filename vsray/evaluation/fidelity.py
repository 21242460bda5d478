"""How like real windows some others are. All arrays are (windows, steps, variables),
standardised."""

import numba
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import rel_entr
from sklearn.metrics import pairwise_distances_argmin_min

from vsray.evaluation.distributions import histograms
from vsray.network import Array, gaps
from vsray.network.variables import Variable

_WARPED = 100  # windows on each side, since each pair costs the square of their length


def autocorrelation(windows: Array) -> Array:
    """Shape (lags, variables), for lags from 1 up to half a window."""
    centred = windows - windows.mean(axis=(0, 1))
    lags = range(1, max(windows.shape[1] // 2, 1) + 1)
    pairs = [(centred[:, lag:], centred[:, :-lag]) for lag in lags]
    return np.array(
        [
            gaps.ratio((a * b).sum((0, 1)), np.sqrt((a**2).sum((0, 1)) * (b**2).sum((0, 1))), 0)
            for a, b in pairs
        ]
    )


def cross_correlation(windows: Array) -> Array:
    """Of each pair of variables at the same step."""
    flat = windows.reshape(-1, windows.shape[2])
    scaled = gaps.ratio(flat - flat.mean(axis=0), flat.std(axis=0), 0)
    return (scaled.T @ scaled / len(flat))[np.triu_indices(flat.shape[1], 1)]


@numba.njit(cache=True)
def dtw(first: Array, second: Array) -> float:
    """The root of the least sum of squared distances along a warping path (Sakoe and Chiba,
    1978)."""
    cost = np.full((len(first) + 1, len(second) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(len(first)):
        for j in range(len(second)):
            distance = 0.0
            for column in range(first.shape[1]):
                distance += (first[i, column] - second[j, column]) ** 2
            cost[i + 1, j + 1] = distance + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return float(np.sqrt(cost[-1, -1]))


def frechet(first: Array, second: Array) -> float:
    """The squared Fréchet distance between normal fits to the flattened windows, per number in a
    window (Dowson and Landau, 1982)."""
    rows = [each.reshape(len(each), -1) for each in (first, second)]
    left, right = ((each - each.mean(axis=0)) / len(each) ** 0.5 for each in rows)
    # The trace of the root of the covariances' product is the nuclear norm of this one.
    first_root, second_root = (np.asarray(np.linalg.qr(each, "r")) for each in (left, right))
    shared = np.linalg.svdvals(first_root @ second_root.T).sum()
    apart = np.sum((rows[0].mean(axis=0) - rows[1].mean(axis=0)) ** 2)
    return float((apart + np.sum(left**2) + np.sum(right**2) - 2 * shared) / rows[0].shape[1])


def closeness(windows: Array, training: Array) -> Array:
    """Each window's root mean square distance to the nearest training one. Zero is a copy."""
    flat = [each.reshape(len(each), -1) for each in (windows, training)]
    return pairwise_distances_argmin_min(*flat)[1] / flat[0].shape[1] ** 0.5


def compare(windows: Array, real: Array, training: Array) -> pd.Series:
    """Each figure is the mean over the variables, and smaller is more alike."""
    columns = [(windows[..., n].ravel(), real[..., n].ravel()) for n in range(real.shape[2])]
    shares = [histograms(*pair, Variable("")) for pair in columns]
    near = closeness(windows, training)
    figures = {
        "ks": np.mean([stats.ks_2samp(*pair, method="asymp").statistic for pair in columns]),
        "kl": np.mean([rel_entr(theirs, ours).sum() for ours, theirs in shares]),
        "autocorrelation": np.abs(autocorrelation(windows) - autocorrelation(real)).mean(),
        "cross_correlation": gaps.mean(
            np.abs(cross_correlation(windows) - cross_correlation(real))
        ),
        "dtw": np.mean(
            [min(dtw(each, other) for other in real[:_WARPED]) for each in windows[:_WARPED]]
        ),
        "frechet": frechet(windows, real),
        "closeness": np.median(near),
        "closest_twentieth": np.quantile(near, 0.05),
    }
    return pd.Series(figures, dtype=float)

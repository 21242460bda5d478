"""How alike the distributions of estimates and of real readings are. None of these sees timing."""

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from vsray.network import Array
from vsray.network.panel import Panel
from vsray.network.variables import Variable

BINS = 30


def histograms(estimate: Array, truth: Array, kind: Variable) -> tuple[Array, Array]:
    """The share of `estimate` and of `truth` in each bin over the truth's range.

    Every bin is given half a reading, so that a divergence stays finite.
    """
    edges = np.histogram_bin_edges(truth, BINS, (0, 360) if kind.circular else None)
    ours, theirs = (
        np.histogram(side.clip(edges[0], edges[-1]), edges)[0] + 0.5 for side in (estimate, truth)
    )
    return ours / ours.sum(), theirs / theirs.sum()


def compare(estimate: Panel, truth: Panel) -> pd.DataFrame:
    """A row per channel, over the steps that have a reading.

    `kl` is the divergence of the estimates from the readings in nats (Eq. 16 of the KL-fusion
    paper), `ks` the Kolmogorov-Smirnov statistic, and `histogram_correlation` Pearson's r of the
    bins.
    """
    rows = np.full((len(truth.channels), 3), np.nan)
    for column, kind in enumerate(truth.variables):
        if (there := ~np.isnan(truth.values[:, column])).any():
            ours, real = (panel.values[there, column].astype(float) for panel in (estimate, truth))
            shares = histograms(ours, real, kind)
            likeness = np.corrcoef(shares)[0, 1] if np.ptp(shares, axis=1).all() else np.nan
            rows[column] = rel_entr(shares[1], shares[0]).sum(), _largest_gap(ours, real), likeness
    return pd.DataFrame(
        rows, pd.Index(truth.stations, name="station"), ["kl", "ks", "histogram_correlation"]
    )


def _largest_gap(first: Array, second: Array) -> float:
    """Between two equally long samples' distribution functions."""
    both = np.concatenate([first, second])
    below = [np.searchsorted(np.sort(sample), both, side="right") for sample in (first, second)]
    return float(np.abs(below[0] - below[1]).max() / len(first))

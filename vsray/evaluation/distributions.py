"""How alike the distributions of estimates and of real readings are. None of these sees timing."""

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from vsray.network import Array
from vsray.network.panel import Panel
from vsray.network.variables import Variable

BINS = 30


def measures(estimate: Array, truth: Array, kind: Variable) -> tuple[float, float, float]:
    """Return the divergence, the Kolmogorov-Smirnov statistic and Pearson's r of the histograms.

    The divergence is the estimates' from the readings, in nats (Eq. 16 of the KL-fusion paper).
    """
    samples = [np.sort(values.astype(float)) for values in (estimate, truth)]
    edges = np.histogram_bin_edges(samples[1], BINS, (0, 360) if kind.circular else None)
    counts = np.array([np.histogram(values.clip(*edges[[0, -1]]), edges)[0] for values in samples])
    smoothed = counts + 0.5  # half a reading in every bin keeps the divergence finite
    shares = smoothed / smoothed.sum(axis=1, keepdims=True)
    correlation = np.corrcoef(shares)[0, 1] if np.ptp(shares, axis=1).all() else np.nan
    both = np.concatenate(samples)
    below = [np.searchsorted(values, both, side="right") / len(values) for values in samples]
    return rel_entr(shares[1], shares[0]).sum(), np.abs(below[0] - below[1]).max(), correlation


def compare(estimate: Panel, truth: Panel) -> pd.DataFrame:
    """Return a row of `measures` for each channel, over the steps that have a reading."""
    rows = np.full((len(truth.channels), 3), np.nan)
    for column, kind in enumerate(truth.variables):
        real = truth.values[:, column]
        if (present := ~np.isnan(real)).any():
            rows[column] = measures(estimate.values[present, column], real[present], kind)
    stations = pd.Index(truth.stations, name="station")
    return pd.DataFrame(rows, stations, ["kl", "ks", "histogram_correlation"])

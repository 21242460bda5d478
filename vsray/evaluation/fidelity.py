"""How like real windows some others are. Windows have the shape (windows, steps, variables)."""

from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score

from vsray.evaluation import distributions
from vsray.network import Array, gaps
from vsray.network.variables import Variable

COMPARED = 2000  # windows on each side
_PLOTTED = 400
_WARPED = 100  # fewer, since each pair costs the square of their length


@dataclass(frozen=True)
class Fidelity:
    """Synthetic windows beside held-out real ones. Each field has a `synthetic` and a `real`."""

    measures: pd.DataFrame
    """A row for each measure of `compare`, against the training windows, and for the `auc` of
    `real_or_fake`. A third column has a `gaussian` generator's, as a control."""
    autocorrelation: dict[str, Array]
    pca: dict[str, Array]
    tsne: dict[str, Array]
    """These two have a point for each of some windows, shape (windows, 2)."""
    examples: dict[str, Array]
    """Some windows, in the variables' units."""

    @classmethod
    def of(
        cls,
        sides: dict[str, Array],
        control: Array,
        training: Array,
        in_units: dict[str, Array],
        rounding: Array,
        seed: int,
    ) -> Self:
        """Compare standardised windows, equally many on each of the two `sides`.

        `rounding` is half the last digit of each variable's real readings, in the same units.
        """
        generated = {"synthetic": sides["synthetic"], "gaussian": control}
        auc = {
            name: real_or_fake(windows, training, sides["real"], rounding, seed)
            for name, windows in generated.items()
        }
        count = min(COMPARED, *map(len, sides.values()))
        sides = {name: windows[:count] for name, windows in sides.items()}
        both = np.vstack([_flat(windows[:_PLOTTED]) for windows in sides.values()])
        both += np.random.default_rng(seed).normal(0, 1e-6, both.shape[1])
        pca = PCA(2, random_state=seed).fit(_flat(sides["real"][:_PLOTTED]))
        tsne = TSNE(perplexity=min(30, len(both) / 4), max_iter=500, random_state=seed)
        compared = sides | {"gaussian": control[:count]}
        measures = pd.DataFrame({name: compare(each, training) for name, each in compared.items()})
        return cls(
            pd.concat([pd.DataFrame(auc, ["auc"]), measures])[list(measures)],
            {name: autocorrelation(windows) for name, windows in sides.items()},
            dict(zip(sides, np.split(pca.transform(both), 2), strict=True)),
            dict(zip(sides, np.split(tsne.fit_transform(both), 2), strict=True)),
            {name: windows[:_PLOTTED] for name, windows in in_units.items()},
        )

    @property
    def has_copies(self) -> bool:
        """Whether the synthetic windows nearest to training lie under half as far as real ones."""
        nearest = self.measures.loc["closest_twentieth"]
        return bool(nearest["synthetic"] < 0.5 * nearest["real"])


def real_or_fake(
    fake: Array, training: Array, held_out: Array, rounding: Array, seed: int
) -> float:
    """Return the AUC with which boosted trees tell fake windows from real ones that they never saw.

    It is 0.5 if they cannot, and 1 if they always can (Lopez-Paz and Oquab, 2017). They learn from
    half of the fake windows and as many training ones. Noise hides the real readings' last digit.
    """
    random = np.random.default_rng(seed)

    def features(*sides: Array) -> tuple[Array, Array]:
        windows = np.vstack(sides)
        windows = windows + random.uniform(-2, 2, windows.shape) * rounding
        changes = np.diff(windows, axis=1)
        sizes = np.quantile(np.abs(changes), [0.1, 0.5, 0.9], axis=1).transpose(1, 0, 2)
        bends = np.abs(np.diff(changes, axis=1, prepend=0)).mean(axis=1)
        spread = windows.std(axis=1)
        table = np.hstack([_flat(windows), _flat(changes), _flat(sizes), bends, spread])
        return table, np.arange(len(windows)) < len(sides[0])

    first, second = np.array_split(fake, 2)
    trees = HistGradientBoostingClassifier(max_iter=60, max_bins=32, random_state=seed)
    trees.fit(*features(first, training[: len(first)]))
    table, is_fake = features(second, held_out[:COMPARED])
    return float(roc_auc_score(is_fake, trees.decision_function(table)))


def autocorrelation(windows: Array) -> Array:
    """Return the autocorrelation at lags from 1 up to half a window, shape (lags, variables)."""
    centred = windows - windows.mean(axis=(0, 1))
    by_lag = []
    for lag in range(1, max(windows.shape[1] // 2, 1) + 1):
        later = centred[:, lag:]
        earlier = centred[:, :-lag]
        scale = np.sqrt((later**2).sum((0, 1)) * (earlier**2).sum((0, 1)))
        by_lag.append(gaps.ratio((later * earlier).sum((0, 1)), scale, 0))
    return np.array(by_lag)


def cross_correlation(windows: Array) -> Array:
    """Return the correlation of each pair of variables at the same step."""
    steps = windows.reshape(-1, windows.shape[2])
    scaled = gaps.ratio(steps - steps.mean(axis=0), steps.std(axis=0), 0)
    return (scaled.T @ scaled / len(steps))[np.triu_indices(steps.shape[1], 1)]


@numba.njit(cache=True)
def dtw(first: Array, second: Array) -> float:
    """Return the Euclidean distance along the best warping path (Sakoe and Chiba, 1978)."""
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
    """Return the squared Fréchet distance of normal fits, per cell (Dowson and Landau, 1982)."""
    left, right = (_flat(side - side.mean(axis=0)) / len(side) ** 0.5 for side in (first, second))
    # The trace of the root of the covariances' product is the nuclear norm of this one.
    first_root, second_root = (np.asarray(np.linalg.qr(side, "r")) for side in (left, right))
    shared = np.linalg.svdvals(first_root @ second_root.T).sum()
    apart = np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2)
    return float((apart + np.sum(left**2) + np.sum(right**2) - 2 * shared) / first[0].size)


def closeness(windows: Array, training: Array) -> Array:
    """Return each window's RMS distance to the nearest training one. Zero is a copy."""
    _, distances = pairwise_distances_argmin_min(_flat(windows), _flat(training))
    return distances / windows[0].size ** 0.5


def compare(windows: Array, training: Array) -> pd.Series:
    """Return each measure as its mean over the variables. Smaller is more alike."""
    real = training[:COMPARED]
    columns = [(windows[..., n].ravel(), real[..., n].ravel()) for n in range(real.shape[2])]
    kl, ks, _ = np.mean([distributions.measures(*pair, Variable("")) for pair in columns], axis=0)
    warped = [min(dtw(window, other) for other in real[:_WARPED]) for window in windows[:_WARPED]]
    nearest = closeness(windows, training)
    measures = {
        "ks": ks,
        "kl": kl,
        "autocorrelation": np.abs(autocorrelation(windows) - autocorrelation(real)).mean(),
        "cross_correlation": gaps.mean(abs(cross_correlation(windows) - cross_correlation(real))),
        "dtw": np.mean(warped),
        "frechet": frechet(windows, real),
        "closeness": np.median(nearest),
        "closest_twentieth": np.quantile(nearest, 0.05),
    }
    return pd.Series(measures, dtype=float)


def _flat(windows: Array) -> Array:
    return windows.reshape(len(windows), -1)

"""The cross-location paper's baselines, on the same inputs as its method."""

import warnings
from functools import partial

from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.tree import DecisionTreeRegressor

from vsray.methods.imputers import Filler, Table
from vsray.methods.imputers.completers import Completer, Factorisation
from vsray.methods.imputers.screened import Screened

_chained = partial(IterativeImputer, keep_empty_features=True)


class MEAN(Screened):
    def completer(self, seed: int) -> Completer:
        return SimpleImputer(keep_empty_features=True)


class _Chained(Screened):
    """A baseline of chained regressions, which stops after a few rounds on purpose."""

    def fit(self, table: Table, seed: int) -> Filler:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(table, seed)


class TREE(_Chained):
    def completer(self, seed: int) -> Completer:
        return _chained(DecisionTreeRegressor(min_samples_leaf=5, random_state=seed), max_iter=2)


class FOREST(_Chained):
    def completer(self, seed: int) -> Completer:
        trees = {"min_samples_leaf": 5, "max_samples": 0.3, "max_features": 0.6}
        return _chained(RandomForestRegressor(20, random_state=seed, **trees), max_iter=2)


class PMF(Screened):
    def completer(self, seed: int) -> Completer:
        return Factorisation()


class MICE(_Chained):
    def completer(self, seed: int) -> Completer:
        return _chained(random_state=seed)

"""Estimators: from a matrix of features to a matrix of targets."""

from typing import Protocol, runtime_checkable

from vsray.network import Array

State = dict[str, Array]

ESTIMATORS = {
    "median": "vsray.methods.estimators.median:Median",
    "ridge": "vsray.methods.estimators.ridge:Ridge",
    "bayesian-ridge": "vsray.methods.estimators.bayesian_ridge:BayesianRidge",
    "sparse-gp": "vsray.methods.estimators.sparse_gp:SparseGP",
    "kde": "vsray.methods.estimators.kde:ConditionalKDE",
    "copula": "vsray.methods.estimators.copula:ConditionalCopula",
    "forest": "vsray.methods.estimators.trees:Forest",
    "ridge-mlp": "vsray.methods.estimators.ridge_mlp:RidgeMLP",
    "paper-mlp": "vsray.methods.estimators.paper_mlp:PaperMLP",
}


class Estimator(Protocol):
    """The constructor takes settings and nothing else. All that is learned is in the state."""

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        """Learn from rows in time order, and return the state: named arrays.

        `features` (rows, features) has no gaps. `targets` (rows, targets) has NaN in its gaps.
        Both are scaled to about unit size.
        """

    def predict(self, state: State, features: Array) -> Array:
        """Return estimates, shape (rows, targets). Each row depends on its own features alone."""


@runtime_checkable
class GoesOn(Protocol):
    """An estimator that learns faster from what it has learned on some of the same rows."""

    def for_targets(self, state: State, columns: Array) -> State:
        """Return what `go_on` needs of a state, for these columns of its targets."""

    def go_on(self, state: State, features: Array, targets: Array, seed: int) -> State:
        """Do as `Estimator.fit` does, beginning from the `state` of that earlier fit."""

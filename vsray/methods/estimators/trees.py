"""Ensembles of trees: scikit-learn grows them, and they are kept and run as arrays of nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from vsray.methods.estimators import State
from vsray.methods.estimators.ridge import Ridge
from vsray.network import Array

_MOST_ROWS = 5000  # for one tree


@dataclass(frozen=True)
class Forest:
    """A random forest (Breiman, 2001) for each target.

    Trees cannot reach beyond the values that they have seen. With `on_ridge` they only correct a
    ridge regression, which can.
    """

    trees: int = 40
    depth: int = 10
    leaf: int = 5
    on_ridge: bool = False

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        linear = Ridge(centre="mean").fit(features, targets, seed)
        if not self.on_ridge:
            linear["weights"][:] = 0
        residuals = targets - Ridge().predict(linear, features)
        trees = [tree for target in residuals.T for tree in self._grown(features, target, seed)]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [root + _children(tree) for root, tree in zip(roots, trees, strict=True)]
        return linear | {
            "roots": roots.astype(np.int32).reshape(-1, self.trees),
            "children": np.vstack(children).astype(np.int32),
            "feature": np.hstack([tree.feature.clip(0) for tree in trees]).astype(np.int32),
            "threshold": np.hstack([tree.threshold for tree in trees]).astype(np.float32),
            "value": np.hstack([tree.value.ravel() for tree in trees]).astype(np.float32),
        }

    def predict(self, state: State, features: Array) -> Array:
        node = state["roots"][None]  # of each row, target and tree
        rows = np.arange(len(features))[:, None, None]
        for _ in range(self.depth):
            right = features[rows, state["feature"][node]] > state["threshold"][node]
            node = state["children"][node, right.astype(int)]
        return Ridge().predict(state, features) + state["value"][node].mean(axis=2)

    def _grown(self, features: Array, target: Array, seed: int) -> list[Any]:
        """Return one target's trees. A target without readings is taken to be zero."""
        rows = ~np.isnan(target) | np.isnan(target).all()
        sizes = {"max_depth": self.depth, "min_samples_leaf": self.leaf, "max_features": 0.5}
        samples = min(rows.sum(), _MOST_ROWS)
        forest = RandomForestRegressor(self.trees, max_samples=samples, random_state=seed, **sizes)
        return [member.tree_ for member in forest.fit(features[rows], np.nan_to_num(target[rows]))]


def _children(tree: Any) -> Array:
    """Return each node's two children. A leaf is its own, so every path can take `depth` steps."""
    children = np.column_stack([tree.children_left, tree.children_right])
    return np.where(children < 0, np.arange(tree.node_count)[:, None], children)

"""Ensembles of trees: scikit-learn grows them, and they are kept and run as arrays of nodes."""

from dataclasses import dataclass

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
        linear["weights"] *= self.on_ridge
        roots, nodes, count = [], [], 0
        for left in (targets - Ridge().predict(linear, features)).T:
            there = ~np.isnan(left) | np.isnan(left).all()
            sizes = {"max_depth": self.depth, "min_samples_leaf": self.leaf, "max_features": 0.5}
            forest = RandomForestRegressor(
                self.trees, max_samples=min(there.sum(), _MOST_ROWS), random_state=seed, **sizes
            )
            for tree in (
                each.tree_ for each in forest.fit(features[there], np.nan_to_num(left[there]))
            ):
                # A leaf is its own child, so that every path can take `depth` steps.
                own, children = (
                    np.arange(tree.node_count),
                    np.array([tree.children_left, tree.children_right]),
                )
                nodes.append(
                    [
                        *np.where(children < 0, own, children) + count,
                        tree.feature.clip(0),
                        tree.threshold,
                        tree.value.ravel(),
                    ]
                )
                roots.append(count)
                count += tree.node_count
        table = np.hstack(nodes)
        return linear | {
            "roots": np.array(roots, np.int32).reshape(-1, self.trees),
            "children": table[:2].T.astype(np.int32),
            "feature": table[2].astype(np.int32),
            "threshold": table[3].astype(np.float32),
            "value": table[4].astype(np.float32),
        }

    def predict(self, state: State, features: Array) -> Array:
        node, rows = state["roots"][None], np.arange(len(features))[:, None, None]
        for _ in range(self.depth):
            right = features[rows, state["feature"][node]] > state["threshold"][node]
            node = state["children"][node, right.astype(int)]
        return Ridge().predict(state, features) + state["value"][node].mean(axis=2)

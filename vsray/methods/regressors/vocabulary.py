"""What a regressor may be made of without `--trust`: code that only computes.

Not all of scikit-learn is that, since it also has functions that download files and run scripts.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sklearn import feature_selection, model_selection, pipeline
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Kernel
from sklearn.utils import all_estimators

_BASES = (
    BaseEstimator,
    Kernel,
    model_selection.BaseCrossValidator,
    model_selection.BaseShuffleSplit,
)
_HELPERS = (
    pipeline.make_pipeline,
    pipeline.make_union,
    feature_selection.f_regression,
    feature_selection.r_regression,
    model_selection.RepeatedKFold,
    slice,
)
_OF_NUMPY = ("array", "mean", "median", "float32", "float64", "nan", "inf")
FITTED_PARTS = (
    "numpy.dtype",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.ChebyshevDistance64",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._dist_metrics.MinkowskiDistance64",
    "sklearn.metrics._regression.max_error",
    "sklearn.metrics._regression.mean_absolute_error",
    "sklearn.metrics._regression.mean_squared_error",
    "sklearn.metrics._regression.median_absolute_error",
    "sklearn.metrics._regression.r2_score",
    "sklearn.metrics._regression.root_mean_squared_error",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)
"""What fitting adds to a regressor, beyond the types that skops trusts by itself."""


@cache
def vocabulary() -> dict[str, Any]:
    """Return the classes, functions and constants, each by its name in an expression."""
    all_estimators()  # this imports every module, so that each base knows all its subclasses
    classes = [kind for base in _BASES for kind in _subclasses(base) if _is_of_scikit_learn(kind)]
    ufuncs = [name for name, value in vars(np).items() if isinstance(value, np.ufunc)]
    of_numpy = {f"numpy.{name}": getattr(np, name) for name in (*ufuncs, *_OF_NUMPY)}
    return {item.__name__: item for item in (*classes, *_HELPERS)} | of_numpy


def _subclasses(base: Any) -> Iterator[type]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)


def _is_of_scikit_learn(kind: type) -> bool:
    """Tell whether a class is scikit-learn's own, and is not one of the mocks for its tests."""
    path = kind.__module__.split(".")
    return path[0] == "sklearn" and {"tests", "utils"}.isdisjoint(path)

"""The estimator that fits a scikit-learn regressor to each target."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyRegressor
from sklearn.utils import get_tags

from vsray import names
from vsray.errors import UserError
from vsray.methods.estimators import State
from vsray.methods.regressors import expressions, storage
from vsray.network import Array

_FEWEST_ROWS = 10
"""From fewer readings, a regressor that has folds or neighbours of its own cannot learn."""
_TRIAL_SHAPE = (60, 8)


@dataclass(frozen=True)
class RegressorPerTarget:
    """Each target has gaps of its own, so each gets a regressor that learns from its readings."""

    expression: str
    settings: dict[str, Any] = field(default_factory=dict)
    """Parameters that a sweep or a calibration sets, over those of the expression."""

    def unfitted(self, seed: int) -> Any:
        regressor = expressions.built(self.expression, seed)
        if not (hasattr(regressor, "__sklearn_tags__") and is_regressor(regressor)):
            raise UserError(
                f"The model {self.expression} is no regressor. Give one that estimates numbers, "
                "such as HistGradientBoostingRegressor, or a pipeline that ends in one."
            )
        regressor.set_params(**self.settings)
        for part in (regressor, *regressor.get_params().values()):
            expressions.settled(part, seed)
        return regressor

    def fit(self, features: Array, targets: Array, seed: int) -> State:
        regressor = self.unfitted(seed)
        state = {}
        for number, target in enumerate(targets.T):
            known = ~np.isnan(target)
            with self.faults_named("cannot be fitted"):
                fitted = _fitted(regressor, features[known], target[known])
            with self.faults_named("cannot be stored"):
                state[str(number)] = storage.to_array(fitted)
        return state

    def predict(self, state: State, features: Array) -> Array:
        estimates = np.empty((len(features), len(state)))
        for number in range(len(state) if len(features) else 0):
            with self.faults_named("cannot be read"):
                fitted = storage.from_array(state[str(number)], names.users_own(self.expression))
            with self.faults_named("cannot estimate"):
                estimates[:, number] = np.ravel(fitted.predict(features.astype(float)))
        return estimates

    @contextmanager
    def faults_named(self, fault: str) -> Iterator[None]:
        """Say which model raised an error, since the user chose it and can mend it."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"The model {self.expression} {fault}: {cause}") from error


def _fitted(regressor: Any, features: Array, target: Array) -> Any:
    """Return a fitted copy. A target with too few readings gets their mean, or else zero."""
    if len(target) < _FEWEST_ROWS:
        return DummyRegressor().fit([[0]], [target.mean() if len(target) else 0.0])
    if not get_tags(regressor).target_tags.single_output:
        target = target[:, None]
    return clone(regressor).fit(features.astype(float), target.astype(float))


def constructor(expression: str) -> Callable[..., RegressorPerTarget]:
    """Return what stands for an estimator's class: its signature lists the settings."""

    def construct(**settings: Any) -> RegressorPerTarget:
        return RegressorPerTarget(expression, settings)

    parameters = RegressorPerTarget(expression).unfitted(seed=0).get_params()
    settings = [
        Parameter(name, Parameter.KEYWORD_ONLY) for name in parameters if name.isidentifier()
    ]
    construct.__name__ = expression
    construct.__signature__ = Signature(settings)  # type: ignore[attr-defined]
    return construct


def check(expression: str) -> None:
    """Refuse what is no regressor, has a wrong parameter, or cannot be stored and read back.

    What a regressor holds is known only once it is fitted, so it is tried on a few random rows.
    """
    estimator = RegressorPerTarget(expression)
    regressor = estimator.unfitted(seed=0)
    features = np.random.default_rng(0).normal(size=_TRIAL_SHAPE)
    try:
        with warnings.catch_warnings(action="ignore"):
            regressor = _fitted(regressor, features, features[:, 0])
    except Exception as error:
        # Any other fault may be that of these rows, such as too few features for its components.
        if type(error).__name__ == "InvalidParameterError":
            raise UserError(f"The model {expression} cannot be fitted: {error}") from error
    with estimator.faults_named("cannot be stored"):
        storage.from_array(storage.to_array(regressor), names.users_own(expression))

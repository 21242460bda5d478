"""scikit-learn's regressors as vsray's estimators.

A regressor is known by its expression, such as `Ridge(alpha=2.0)`. That text is its name in a spec,
a fingerprint and a table of scores, and it is all that a worker needs to build the regressor.

scikit-learn is slow to import, so this module loads the others only when a name needs them.
"""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from vsray import names


def estimator_class(name: str, table: Mapping[str, str]) -> Any:
    """Return what makes an estimator from its settings.

    The name is in `table`, or is the user's own class, or is a regressor's expression.
    """
    if not _is_regressor(name):
        return names.load("model", name, table)
    from vsray.methods.regressors.estimator import constructor

    return constructor(name)


def check_regressors(models: Iterable[str]) -> None:
    """Refuse any regressor among these models, or in their fusions, that a run could not use."""
    for name in (member for model in models for member in names.members(model)):
        if _is_regressor(name):
            from vsray.methods.regressors.estimator import check

            check(name)


def _is_regressor(name: str) -> bool:
    """Tell whether a name is an expression, or a user's class with scikit-learn's methods."""
    if not names.is_users_own(name):
        return names.is_expression(name)
    kind = names.load("model", name, {})
    if not hasattr(kind, "__sklearn_tags__"):
        return False
    # An estimator of vsray's kind may inherit from scikit-learn too. Its `predict` takes a state.
    try:
        inspect.signature(kind.predict).bind("self", "features")
    except TypeError:
        return False
    except AttributeError:
        return True  # it has no `predict`, and `check` will say that it is no regressor
    return True

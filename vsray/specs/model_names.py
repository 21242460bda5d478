"""The options that name models. In Python they also take scikit-learn's regressors."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator

from vsray import names
from vsray.sources.options import Accepts


def _model_names(value: Any) -> Any:
    """Return a list of names. A comma within a regressor's brackets does not end its name."""
    if isinstance(value, str):
        return names.split(value, ",")
    # A pipeline or an ensemble can be iterated too, but is one model.
    if isinstance(value, Iterable) and not hasattr(value, "fit"):
        return list(map(_model_name, value))
    return [_model_name(value)]


def _model_name(model: Any) -> Any:
    if not hasattr(model, "fit"):
        return model
    from vsray.methods.regressors.expressions import expression_of

    return expression_of(model)


ModelNames = Annotated[
    tuple[str, ...],
    BeforeValidator(_model_names),
    Accepts("str | Regressor | Iterable[str | Regressor]"),
]

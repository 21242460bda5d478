"""Every name that the functions' annotations use."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Literal, Protocol, TypeAlias

from pandas import DataFrame

from vsray.results.outcome import Outcome

__all__ = [
    "Any",
    "DataFrame",
    "FilePath",
    "Iterable",
    "Literal",
    "Mapping",
    "Outcome",
    "Regressor",
    "Sequence",
    "Table",
    "date",
]

FilePath: TypeAlias = str | os.PathLike[str]
Table: TypeAlias = FilePath | DataFrame


class Regressor(Protocol):
    """A scikit-learn regressor, or a pipeline that ends in one."""

    def get_params(self) -> Any: ...

    def fit(self, features: Any, target: Any, /) -> Any: ...

    def predict(self, features: Any, /) -> Any: ...

"""A predictor as JSON and named arrays. Reading one back builds vsray's dataclasses and no
other."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from vsray.modelling.predictor import Predictor
from vsray.network import Array
from vsray.network.panel import Channel

_KIND = "is"


def flatten(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Array]]:
    """The structure, in which each array has become its name, and the arrays by those names."""
    arrays: dict[str, Array] = {}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.array(value, order="C")
            return path
        if is_dataclass(value):
            own = {field.name: getattr(value, field.name) for field in fields(value)}
            value = {_KIND: type(value).__name__} | own
        if isinstance(value, dict):
            return {key: plain(item, f"{path}/{key}") for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [plain(item, f"{path}/{number}") for number, item in enumerate(value)]
        return value

    return plain(predictor, ""), arrays


def restore(structure: dict[str, Any], arrays: dict[str, Array]) -> Predictor:
    """The types come from the annotations of `Predictor`. The file only picks among a union's."""

    def typed(value: Any, kind: Any) -> Any:
        if kind == Array:
            return arrays[value]
        if kind is Channel:
            return Channel(*value)
        if isinstance(kind, UnionType):
            kind = {each.__name__: each for each in get_args(kind)}[value[_KIND]]
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            return kind(
                **{name: typed(item, hints[name]) for name, item in value.items() if name != _KIND}
            )
        if get_origin(kind) is tuple:
            return tuple(typed(item, get_args(kind)[0]) for item in value)
        if get_origin(kind) is dict:
            return {key: typed(item, get_args(kind)[1]) for key, item in value.items()}
        return value

    predictor: Predictor = typed(structure, Predictor)
    return predictor

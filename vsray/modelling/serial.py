"""A predictor as JSON and named arrays. Reading one back builds vsray's dataclasses and no other.

What is stored never changes its name. A class is stored under its `tag`, and a field that has been
renamed says in its metadata what it is `STORED_AS`. A new field needs a default.
"""

from dataclasses import Field, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from vsray.modelling.counted import FittedFromCount, FromCount
from vsray.modelling.fusion import FittedFusion
from vsray.modelling.predictor import Predictor
from vsray.modelling.protocols import STORED_AS, Fitted, SingleModel
from vsray.modelling.regression import FittedRegression, Regression
from vsray.modelling.spatial import FittedSpatial, Spatial
from vsray.modelling.windowed import FittedWindowed, Windowed
from vsray.network import Array
from vsray.network.panel import Channel

STORABLE: tuple[Any, ...] = (
    *(Regression, Spatial, Windowed, FromCount),
    *(FittedRegression, FittedSpatial, FittedWindowed, FittedFromCount, FittedFusion),
)
"""The models that a store may hold, before and after they are fitted."""
_TAG = "is"


def flatten(predictor: Predictor) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the structure, in which each array has become its name, and the arrays by name."""
    arrays: dict[str, Array] = {}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.array(value, order="C")
            return path
        if is_dataclass(value):
            tag = {_TAG: value.tag} if hasattr(value, "tag") else {}
            value = tag | {_stored_name(each): getattr(value, each.name) for each in fields(value)}
        if isinstance(value, dict):
            return {key: plain(item, f"{path}/{key}") for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [plain(item, f"{path}/{number}") for number, item in enumerate(value)]
        return value

    return plain(predictor, ""), arrays


def restore(structure: dict[str, Any], arrays: dict[str, Array]) -> Predictor:
    """Build a predictor. The types come from its annotations; the file only picks the models."""
    by_tag = {kind.tag: kind for kind in STORABLE}

    def typed(value: Any, kind: Any) -> Any:
        if kind == Array:
            return arrays[value]
        if kind is Channel:
            return Channel(*value)
        if kind in (Fitted, SingleModel):
            kind = by_tag[value[_TAG]]
        if isinstance(kind, type) and is_dataclass(kind):
            hints = get_type_hints(kind)
            present = [each for each in fields(kind) if _stored_name(each) in value]
            return kind(**{f.name: typed(value[_stored_name(f)], hints[f.name]) for f in present})
        if get_origin(kind) is tuple:
            return tuple(typed(item, get_args(kind)[0]) for item in value)
        if get_origin(kind) is dict:
            return {key: typed(item, get_args(kind)[1]) for key, item in value.items()}
        return value

    predictor: Predictor = typed(structure, Predictor)
    return predictor


def _stored_name(field: Field[Any]) -> str:
    return str(field.metadata.get(STORED_AS, field.name))

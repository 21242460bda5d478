"""A predictor as JSON and named arrays. Reading one back builds vsray's dataclasses and no other.

What is stored never changes its name. A class is stored under its `tag`, and a field that has been
renamed says in its metadata what it is `STORED_AS`. A new field needs a default.
"""

import json
from dataclasses import Field, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy

from vsray.modelling.counted import FittedFromCount, FromCount
from vsray.modelling.forecasts.forecaster import FittedForecaster, Forecaster
from vsray.modelling.forecasts.naive import FittedNaive, Naive
from vsray.modelling.forecasts.pretrained import FittedPretrained, Pretrained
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
    *(Forecaster, Naive, Pretrained, FittedForecaster, FittedNaive, FittedPretrained),
)
"""The models that a store may hold, before and after they are fitted."""
_TAG = "is"
_STRUCTURE = "structure"


def flatten(model: Predictor | Fitted) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the structure, in which each array has become its name, and the arrays by name."""
    arrays: dict[str, Array] = {}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.array(value, order="C")
            return path
        if isinstance(value, Channel) and not value.lead:
            return [value.station, value.variable]
        if is_dataclass(value):
            tag = {_TAG: value.tag} if hasattr(value, "tag") else {}
            value = tag | {_stored_name(each): getattr(value, each.name) for each in fields(value)}
        if isinstance(value, dict):
            return {key: plain(item, f"{path}/{key}") for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [plain(item, f"{path}/{number}") for number, item in enumerate(value)]
        return value

    return plain(model, ""), arrays


def restore(structure: dict[str, Any], arrays: dict[str, Array], whole: Any = Predictor) -> Any:
    """Build a predictor, or with `whole=Fitted` a model.

    The types come from the annotations, and the file only picks among the `STORABLE` ones.
    """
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

    return typed(structure, whole)


def to_bytes(fitted: Fitted) -> bytes:
    structure, arrays = flatten(fitted)
    text = np.frombuffer(json.dumps(structure).encode(), np.uint8)
    return safetensors.numpy.save(arrays | {_STRUCTURE: text})


def from_bytes(content: bytes) -> Fitted:
    arrays = safetensors.numpy.load(content)
    fitted: Fitted = restore(json.loads(arrays[_STRUCTURE].tobytes()), arrays, Fitted)
    return fitted


def _stored_name(field: Field[Any]) -> str:
    return str(field.metadata.get(STORED_AS, field.name))

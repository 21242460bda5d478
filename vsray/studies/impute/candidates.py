"""Which methods a group of stations tries, so that one that will not win costs little time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vsray.evaluation.choice import CLEAR_WIN
from vsray.methods.imputers import AUTO, COSTLY
from vsray.methods.imputers.smoother import FittedSmoother
from vsray.methods.imputers.smoother_mlp import linear_gain
from vsray.modelling.filling import FittedImputer, ImputerModel
from vsray.modelling.folds import FoldFit
from vsray.specs import Impute
from vsray.studies.impute.groups import Group

PILOT_STATIONS = 150


def of(spec: Impute) -> list[ImputerModel]:
    """Return the methods that are asked for, the simplest first."""
    names = (method for name in spec.method for method in (AUTO if name == "auto" else [name]))
    optional = set(COSTLY).difference(spec.method)
    return [ImputerModel(name, spec.causal, name in optional) for name in dict.fromkeys(names)]


def pilot(groups: Sequence[Group]) -> list[int]:
    """Return the numbers of the groups that try every method, evenly spread over all of them."""
    stations = sum(len(group.targets) for group in groups)
    count = min(-(-PILOT_STATIONS * len(groups) // max(stations, 1)), len(groups))
    return [(2 * number + 1) * len(groups) // (2 * count) for number in range(count)]


def after_pilot(models: list[ImputerModel], *groups: dict[str, float]) -> list[ImputerModel]:
    """Return the methods for the other groups, given each pilot group's validation errors.

    An optional method stays if having it clearly lowers the error of the pilot as a whole. Among
    many groups, it would often win in one by chance.
    """
    errors = pd.DataFrame(list(groups), columns=[model.name for model in models], dtype=float)
    without = errors[[model.name for model in models if not model.optional]].min(axis=1)
    helps = errors.clip(upper=without, axis=0).sum() < (1 - CLEAR_WIN) * without.sum()
    return [model for model in models if not model.optional or helps[model.name]]


def stand_ins(models: Sequence[ImputerModel], fold: FoldFit) -> dict[str, str]:
    """Return the optional methods that are not worth fitting, each with the one that it equals.

    Without its network, `smoother-mlp` is `smoother`.
    """
    by_name = {model.name: model for model in models}
    if "smoother-mlp" not in by_name or not by_name["smoother-mlp"].optional:
        return {}
    fitted = fold.fitted(by_name["smoother"], np.ones((1, 1)))
    assert isinstance(fitted, FittedImputer)
    assert isinstance(fitted.filler, FittedSmoother)
    gain = linear_gain(fitted.table(fold.training.inputs), fitted.filler, fold.seed)
    return {"smoother-mlp": "smoother"} if gain < CLEAR_WIN else {}

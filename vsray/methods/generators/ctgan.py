"""CTGAN (Xu et al., 2019). This module alone imports `ctgan`, whose licence is BUSL-1.1."""

import warnings
from dataclasses import dataclass
from typing import Annotated, ClassVar

import ctgan
import joblib
import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from vsray.methods import curves
from vsray.methods.device import gpu_granted
from vsray.methods.generators.components import OnComponents
from vsray.network import Array

_PAC = 8  # rows that the critic judges at once, which must divide the batch
_FEWEST_DRAWN = 2000  # rows, from which each column's mean and spread are found


@dataclass(frozen=True)
class CTGAN(OnComponents):
    """A GAN for tables, conditioned on the quartile of the first component, which is the level.

    Its shares of each column's modes swing from epoch to epoch and never settle, which moves the
    level by half a deviation. So each column is set back to the real mean and spread.
    """

    hidden: PositiveInt = 128
    epochs: PositiveInt = 30
    batch: Annotated[int, Field(ge=_PAC, multiple_of=_PAC)] = 128
    most_components: ClassVar[int] = 12

    def sample(self, scores: Array, count: int, seed: int) -> Array:
        table = pd.DataFrame(scores).rename(columns=str)
        table["quarter"] = pd.qcut(table["0"].rank(method="first"), 4, labels=False)
        sizes = {"generator_dim": (self.hidden,) * 2, "batch_size": self.batch, "pac": _PAC}
        model = ctgan.CTGAN(**sizes, epochs=self.epochs, enable_gpu=gpu_granted())
        model.set_random_state(seed)
        with warnings.catch_warnings(action="ignore"), joblib.parallel_config("sequential"):
            model.fit(table, ["quarter"])
            drawn = np.asarray(model.sample(max(count, _FEWEST_DRAWN)).drop(columns="quarter"))
        for _, _, generator_cost, critic_cost in model.loss_values.itertuples():
            curves.note("CTGAN's generator", generator_cost)
            curves.note("CTGAN's critic", critic_cost)
        return ((drawn - drawn.mean(axis=0)) / (drawn.std(axis=0) + 1e-12))[:count]

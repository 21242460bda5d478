"""Chronos (Ansari et al., 2024 and 2025): a pretrained forecaster, used without any training."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from vsray.errors import UserError, require_extra
from vsray.hashes import checksum, hashed
from vsray.methods.device import device
from vsray.methods.profile import week_slots
from vsray.modelling.forecasts.base import FittedForecasts
from vsray.modelling.forecasts.pool import Pool, extended
from vsray.modelling.problem import Problem
from vsray.modelling.protocols import SingleModel
from vsray.network import Array
from vsray.network.panel import Panel

CHRONOS = "chronos-2"
_LEVELS = [0.1, 0.5, 0.9]  # every Chronos model was trained for these
_SERIES_AT_ONCE = 64


@dataclass(frozen=True)
class ChronosSettings:
    weights: str = "amazon/chronos-2"
    """A model on the Hugging Face hub, or a folder that holds one."""
    history: Annotated[int, Field(ge=8, le=8192)] = 672
    """How many steps it reads, which for hours is four weeks."""


@dataclass(frozen=True)
class Pretrained(SingleModel):
    """It reads each station's own readings alone, and cannot take directions."""

    tag: ClassVar[str] = "Pretrained"

    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def neural(self) -> bool:
        return True

    def suits(self, problem: Problem) -> bool:
        return bool(problem.leads) and not problem.targets.variables[0].circular

    def fit(self, problem: Problem, seed: int) -> "FittedPretrained":
        _, digest = _loaded(ChronosSettings(**self.settings).weights, device())
        return FittedPretrained(self, Pool.of(problem, related=False), problem.leads, digest)


@dataclass(frozen=True)
class FittedPretrained(FittedForecasts):
    """A run keeps no copy of the weights, only the `digest` by which it knows them again."""

    tag: ClassVar[str] = "FittedPretrained"
    own_code: ClassVar[list[str]] = []

    model: Pretrained
    pool: Pool
    lead_steps: tuple[int, ...]
    digest: str

    @property
    def leads(self) -> tuple[int, ...]:
        return self.lead_steps

    @property
    def window(self) -> int:
        return ChronosSettings(**self.model.settings).history

    def memory(self, step: int) -> int:
        return self.window - 1 + self.horizon

    def issued_at(self, inputs: Panel, issues: Array) -> tuple[Array, Array]:
        own = self.pool.own
        readings = inputs.take(own.channels)
        slots = week_slots(extended(readings, self.horizon).grid)
        profile = own.unscaled(own.usual.copy())
        value = profile[slots[(issues[:, None] + self.leads).clip(0)]].transpose(0, 2, 1)
        spread = np.zeros_like(value)

        # A station that has been silent throughout keeps its profile.
        margin = self.window + self.horizon
        padded = np.pad(readings.values, ((margin, 0), (0, 0)), constant_values=np.nan)
        windows = np.lib.stride_tricks.sliding_window_view(padded, self.window, axis=0)
        starts = issues + margin + 1 - self.window
        reported = np.cumsum(~np.isnan(padded), axis=0)
        issue, station = np.nonzero(reported[issues + margin] > reported[starts - 1])
        for first in range(0, len(issue), _SERIES_AT_ONCE):
            cells = (
                issue[first : first + _SERIES_AT_ONCE],
                station[first : first + _SERIES_AT_ONCE],
            )
            low, median, high = self._quantiles(windows[starts[cells[0]], cells[1]])
            value[cells] = readings.variables[0].bounded(median)
            spread[cells] = np.abs(high - low)
        return value, spread

    def _quantiles(self, series: Array) -> Array:
        """Return the `_LEVELS` of some series (series, steps), shape (levels, series, leads)."""
        import torch

        weights = ChronosSettings(**self.model.settings).weights
        pipeline, digest = _loaded(weights, device())
        if digest != self.digest:
            raise UserError(
                f"The weights in {weights} are no longer those that this run was tested with. "
                "Restore those, or run the sweep again."
            )
        quantiles, _ = pipeline.predict_quantiles(
            list(torch.tensor(series)), prediction_length=self.horizon, quantile_levels=_LEVELS
        )
        by_step = np.stack([each.float().cpu().numpy().reshape(-1, 3) for each in quantiles])
        return by_step[:, np.subtract(self.leads, 1)].transpose(2, 0, 1)


@lru_cache(maxsize=1)
def _loaded(weights: str, device_name: str) -> tuple[Any, str]:
    """Return the model's pipeline and a hash of its weights. No code comes with them."""
    require_extra("chronos", "chronos", f"The model {CHRONOS}")
    import chronos
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        pipeline = chronos.BaseChronosPipeline.from_pretrained(
            weights, device_map=device_name, dtype=torch.float32, use_safetensors=True
        )
    except (OSError, ValueError) as error:
        raise UserError(
            f"The Chronos model {weights} cannot be loaded: {str(error).splitlines()[0]} Name a "
            f"model on the Hugging Face hub or a folder, with --space {CHRONOS}.weights=FOLDER."
        ) from error
    tensors = pipeline.model.state_dict().values()
    return pipeline, hashed([checksum(each.cpu().numpy().tobytes()) for each in tensors])[:16]

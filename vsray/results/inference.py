"""The result of `infer`."""

from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any

import pandas as pd

from vsray.evaluation import significance
from vsray.evaluation.choice import CLEAR_WIN
from vsray.results.base import Subject
from vsray.results.comparison import ComparedModels


class Gain(Enum):
    """What the inputs add to the calendar."""

    CLEAR = auto()
    UNCERTAIN = auto()
    NONE = auto()

    @classmethod
    def of(cls, mae: float, calendar_mae: float, p_value: float) -> "Gain":
        if not mae < (1 - CLEAR_WIN) * calendar_mae:
            return cls.NONE
        return cls.CLEAR if p_value < significance.LEVEL else cls.UNCERTAIN

    @classmethod
    def at_each(cls, targets: pd.DataFrame) -> "list[Gain]":
        return [cls.of(*row) for row in targets[["mae", "calendar_mae", "p_value"]].to_numpy()]


@dataclass(frozen=True)
class Inference(ComparedModels):
    """Its targets also have `calendar_mae`, `inputs_help` and an adjusted `p_value`."""

    subject: Subject
    inputs: list[str]
    source: str
    source_version: int
    """The dataset that has the inputs."""
    modalities: pd.DataFrame
    """A row for each input, with what it shares with the target."""
    p_value: float
    """Of the test that the inputs lower the error over all stations."""
    test_days: int

    @property
    def gain(self) -> Gain:
        mae = self.comparison.overall("mae")
        return Gain.of(mae, self.comparison.overall("calendar_mae"), self.p_value)

    def summary(self) -> dict[str, Any]:
        scores = ("mae", "calendar_mae", "relative_mae", "coverage")
        return {
            **asdict(self.subject),
            **{score: self.comparison.overall(score) for score in scores},
            "p_value": self.p_value,
            "inputs_help": self.gain is Gain.CLEAR,
            "inputs": self.inputs,
            "stations": len(self.comparison.targets),
            "test_days": self.test_days,
            "models": self.comparison.targets["model"].value_counts().to_dict(),
            "source": self.source,
            "source_version": self.source_version,
            "density": self.modalities.to_dict("records"),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.comparison.tables() | {"modalities": self.modalities}

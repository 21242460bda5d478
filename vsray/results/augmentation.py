"""The result of `augment`."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from vsray.evaluation.fidelity import Fidelity
from vsray.results.base import Result, Subject
from vsray.results.scores import score_rows
from vsray.specs import Augment


@dataclass(frozen=True)
class Effort:
    """What the generator's training and drawing took."""

    windows: int
    """How many it learned from."""
    seconds: float
    memory_mb: float
    """That of its whole process at the end, in MiB."""
    curves: dict[str, list[float]]


@dataclass(frozen=True)
class Augmentation(Result):
    spec: Augment
    subject: Subject
    units: dict[str, str]
    """By variable, in the order of the windows' columns."""
    window: int
    stations: int
    rows: pd.DataFrame
    """The synthetic readings, as a long table."""
    fidelity: Fidelity
    effort: Effort

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            "generator": self.spec.generator,
            "windows": self.spec.count,
            "window": self.window,
            "stations": self.stations,
            "training_windows": self.effort.windows,
            "training_seconds": self.effort.seconds,
            "memory_mb": self.effort.memory_mb,
            "curves": self.effort.curves,
            **self.fidelity.measures.to_dict(),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        measures = self.fidelity.measures
        names = {"synthetic": self.spec.generator, "gaussian": "gaussian control"}
        methods = measures.T.rename(names).reset_index(names="method")
        scores = score_rows(methods.assign(station=None, variable=self.subject.variable), "test")
        by_metric = measures.reset_index(names="metric")
        return {"synthetic": self.rows, "fidelity": by_metric, "scores": scores}

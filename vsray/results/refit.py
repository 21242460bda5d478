"""The result of `refit`."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from vsray.modelling.predictor import Predictor
from vsray.results.base import Result, Subject
from vsray.results.criteria import Criteria
from vsray.results.monitoring import Drift, Screening
from vsray.results.scores import CHOSEN, KEYS, score_rows, scores_table
from vsray.store.runs import model_name

LEARNED = "learned"


@dataclass(frozen=True)
class RefittedPlan(Result):
    subject: Subject
    refit_of: str
    kept: list[str]
    retired: list[str]
    criteria: Criteria
    predictor: Predictor
    sensors: pd.DataFrame
    """A row for each retired sensor: whether it was `retrained`, its scores and its verdict."""
    learned: pd.DataFrame | None
    """The readings that this refit and earlier ones learned from, and that the dataset lacks."""
    drifts: list[Drift]
    """Those of kept sensors, whose readings were left out."""
    screening: Screening
    stations: pd.DataFrame
    """The dataset's stations by id, with their names and positions."""

    @property
    def retrained(self) -> pd.DataFrame:
        return self.sensors[self.sensors["retrained"]]

    @property
    def not_retrained(self) -> pd.DataFrame:
        return self.sensors[~self.sensors["retrained"]]

    @property
    def corrected(self) -> pd.DataFrame:
        """The retrained sensors that had only a visit, which corrects their level."""
        return self.sensors.dropna(subset="level_change")

    @property
    def errors(self) -> pd.DataFrame:
        """By variable, the retrained sensors' mean `mae` and `mae_before`."""
        rows = self.retrained
        rows = rows.assign(mae=rows["visit_mae"].fillna(rows["mae"]))
        return rows.groupby("variable")[["mae", "mae_before"]].mean()

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            "kept": self.kept,
            "retired": self.retired,
            "refit_of": self.refit_of,
            "retrained": sorted(set(self.retrained["station"])),
            "not_retrained": self.not_retrained.groupby("station")["last_measured"].min().to_dict(),
            "corrected": sorted(set(self.corrected["station"])),
            "verdicts": self.sensors["verdict"].value_counts().to_dict(),
            "criteria": asdict(self.criteria),
            **(self.errors.iloc[0].to_dict() if len(self.errors) == 1 else {}),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        scores = scores_table(score_rows(self.sensors[[*KEYS, "mae"]], "test", CHOSEN))
        tables = {"sensors": self.sensors, "scores": scores}
        return tables if self.learned is None else tables | {LEARNED: self.learned}

    def predictors(self) -> dict[str, Predictor]:
        return {model_name(): self.predictor}

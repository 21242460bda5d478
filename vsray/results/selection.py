"""The result of `select`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.output import csv_bytes
from vsray.data.pair_statistics import Pairs
from vsray.evaluation.fitness import Fitness, Limits
from vsray.evaluation.verdicts import Verdict
from vsray.modelling.predictor import Predictor
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, KEYS, score_rows, scores_table
from vsray.specs import Select
from vsray.store.runs import model_name

SCORES = ("mae", "relative_mae", "mae_hour", "mae_day", "rmse", "bias", "r2", "coverage")
SEASONS = ("Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov")
_OVERALL = (*SCORES, "profile_mae", "baseline_mae")
_WITHOUT_UNIT = ("relative_mae", "r2", "coverage")


@dataclass(frozen=True)
class VariableResult:
    """What became of one variable's sensors. `GroupFit` in the study describes the tables."""

    name: str
    unit: str
    limits: Limits
    sensors: pd.DataFrame
    """A row for each, by station. Its `baseline_mae` is the error with no sensors at all: that of
    the weekly profile or of the calendar, whichever was better on validation."""
    validation: pd.DataFrame
    failures: pd.DataFrame
    breakdown: pd.DataFrame
    excerpts: pd.DataFrame


@dataclass(frozen=True)
class Selection(Result):
    spec: Select
    subject: Subject
    """With several variables, it names them all and has no unit."""
    holidays: str
    validation_from: str
    test_from: str
    plan: pd.DataFrame
    """A row for each station."""
    variables: list[VariableResult]
    curve: pd.DataFrame
    """The quick model's mean validation errors, for each `selector` and number `kept`."""
    sizes: pd.DataFrame
    """The same for each sensor, with the plan's own selector, and whether that sensor `stays`."""
    pairs: Pairs
    """Those of the first variable's largest area."""
    predictor: Predictor

    @property
    def several(self) -> bool:
        return len(self.variables) > 1

    @cached_property
    def sensors(self) -> pd.DataFrame:
        return pd.concat(variable.sensors for variable in self.variables)

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The retired sensors that could be judged."""
        return self.sensors[self.sensors["mae"].notna()]

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        nothing = pd.DataFrame(columns=["variable", "by", "value"], dtype="str")
        return pd.concat([nothing, *(variable.breakdown for variable in self.variables)])

    @cached_property
    def validation(self) -> pd.DataFrame:
        return pd.concat(variable.validation for variable in self.variables)

    def overall(self, score: str) -> float:
        """Return a test score's mean over the judged sensors, or NaN if their units differ."""
        if self.several and score not in _WITHOUT_UNIT:
            return np.nan
        return float(self.judged[score].astype(float).mean())

    def on_validation(self, score: str) -> float:
        """Return the same on validation, over the sensors that the curve covers too."""
        if self.several and score not in _WITHOUT_UNIT:
            return np.nan
        covered = self.validation["station"].isin(self.sizes.dropna(subset="mae")["station"])
        return float(self.validation.loc[covered & self.validation["chosen"], score].mean())

    @property
    def mae_over_network_peak(self) -> float:
        peak = self.judged["peak"].max()
        return self.overall("mae") / peak if peak > 0 else np.nan

    @cached_property
    def kept(self) -> list[str]:
        return stations(self.plan["verdict"] == Verdict.KEPT)

    @property
    def retired(self) -> pd.DataFrame:
        return self.plan.drop(self.kept)

    @property
    def cost(self) -> float:
        return float(self.plan.loc[self.kept, "cost"].sum(min_count=1))

    @property
    def saving(self) -> float:
        return float(self.retired["cost"].sum(min_count=1))

    @property
    def worst(self) -> str | None:
        errors = self.judged[ranked_by(self.spec)].astype(float).fillna(0)
        return str(errors.idxmax()) if len(errors) else None

    @property
    def other_instruments(self) -> dict[str, list[str]]:
        """By retired station, the variables that it would also lose."""
        lost = self.retired["other_instruments"]
        return lost[lost != ""].str.split(", ").to_dict()

    @property
    def masked(self) -> pd.DataFrame:
        """The count of `dead` readings and of `spike`s, at each station that has any."""
        counts = self.sensors[["dead", "spike"]].groupby(level=0).sum()
        return counts[counts.sum(axis=1) > 0]

    def summary(self) -> dict[str, Any]:
        sensors = self.sensors
        return {
            **asdict(self.subject),
            **{score: self.overall(score) for score in _OVERALL},
            "mae_over_network_peak": self.mae_over_network_peak,
            "kept": self.kept,
            "retired": sorted(self.retired.index),
            "objective": self.spec.objective,
            "selector": self.spec.selector,
            "holidays": self.holidays,
            "cost": self.cost,
            "saving": self.saving,
            "models": self.judged["model"].value_counts().to_dict(),
            "validation_from": self.validation_from,
            "test_from": self.test_from,
            "worst": self.worst,
            "verdicts": self.plan["verdict"].value_counts().to_dict(),
            "fitness": sensors["fitness"].value_counts().to_dict(),
            "untested": stations(sensors["fitness"] == Fitness.UNTESTED),
            "cannot_judge": stations(sensors["verdict"] == Verdict.CANNOT_JUDGE),
            "breaks_bound": stations(sensors["verdict"] == Verdict.BREAKS_BOUND),
            "silent": stations(self.plan["silent"]),
            "worth_repairing": stations(self.plan["worth_repairing"]),
            "other_instruments": self.other_instruments,
            "copies": stations(sensors["twin"] != ""),
            "masked": self.masked.to_dict("index"),
            "limits": {v.name: asdict(v.limits) for v in self.variables if v.limits},
            "variables": {
                v.name: {**v.sensors[list(_OVERALL)].astype(float).mean(), "unit": v.unit}
                for v in self.variables
            },
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        judged = self.judged.reset_index()
        scores = scores_table(
            score_rows(judged[[*KEYS, *SCORES]], "test", CHOSEN),
            score_rows(judged[KEYS].assign(mae=judged["profile_mae"]), "test", "profile"),
            score_rows(judged[KEYS].assign(mae=judged["baseline_mae"]), "test", "baseline"),
            score_rows(self.validation[[*KEYS, "method", "mae"]], "validation"),
        )
        return {
            "plan": self.plan.reset_index(),
            "sensors": self.sensors.drop(columns="peak").reset_index(),
            "curve": self.curve,
            "failures": pd.concat(variable.failures for variable in self.variables),
            "breakdown": self.breakdown,
            "scores": scores,
        }

    def files(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        for name, table in {
            "plan": self.plan,
            "sensors": self.sensors.drop(columns="peak"),
        }.items():
            files |= geojson(table, name) | {f"{name}.csv": csv_bytes(table.reset_index())}
        return files

    def predictors(self) -> dict[str, Predictor]:
        return {model_name(): self.predictor}


def stations(mask: pd.Series) -> list[str]:
    """Return the stations at which a mask holds, sorted and each once."""
    return sorted(set(mask.index[mask.fillna(False).astype(bool)]))


def ranked_by(spec: Select) -> str:
    """Return the score by which one sensor is worse than another."""
    relative = spec.max_error.endswith("%") if spec.max_error else spec.objective == "relative"
    return "relative_mae" if relative or spec.several else "mae"

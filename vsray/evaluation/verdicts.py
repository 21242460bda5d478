"""From scores to verdicts: one for each sensor, and one for each station."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from vsray.evaluation.fitness import UNFIT, Fitness


class Verdict(StrEnum):
    """What a plan means for a sensor, from the best to the worst.

    The values are stored in the column `verdict`, so they never change.
    """

    KEPT = "kept"
    REPLACEABLE = "replaceable"
    WITHIN_BOUND = "within the bound"
    ROUGH = "rough"
    CANNOT_JUDGE = "cannot judge"
    AT_LIMIT = Fitness.AT_LIMIT.value
    MISJUDGES = Fitness.MISJUDGES.value
    MISSES = Fitness.MISSES.value
    POOR = "poor"
    BREAKS_BOUND = "breaks the bound"


class Grade(NamedTuple):
    """The most error and the least R² that earn a verdict.

    R² keeps a sensor whose level is high and steady, such as a barometer, from passing on its level
    alone. A direction has neither a level nor an R², and is graded in degrees.
    """

    relative_mae: float
    r2: float
    degrees: float


GRADES = {Verdict.REPLACEABLE: Grade(0.15, 0.7, 22.5), Verdict.ROUGH: Grade(0.30, 0.4, 45.0)}
DIRECTION_LEVEL = 150.0
"""What a share of a direction is a share of, among several variables: 15% is then 22.5°."""


def bounds_of(text: str, level: pd.Series) -> pd.Series:
    """Return each sensor's bound in the variable's unit. `15%` is of its own mean level."""
    if text.endswith("%"):
        return level.fillna(DIRECTION_LEVEL) * float(text[:-1]) / 100
    return pd.Series(float(text), level.index)


def graded(scores: pd.DataFrame, circular: bool, max_error: str | None) -> pd.DataFrame:
    """Add each sensor's `verdict` to its scores, and its `bound` if there is a `max_error`.

    The scores need `mae`, `judged_mae` (of the means that are judged), `mean`, `r2` and `fitness`.
    """
    table = scores.astype({"fitness": "str"})
    error = table["judged_mae"]
    if max_error:
        table["bound"] = bounds_of(max_error, table["mean"]).where(table["mae"].notna())
        earned = {Verdict.WITHIN_BOUND: error <= table["bound"]}
    elif circular:
        earned = {verdict: error <= grade.degrees for verdict, grade in GRADES.items()}
    else:
        earned = {
            verdict: (error / table["mean"] <= grade.relative_mae) & (table["r2"] >= grade.r2)
            for verdict, grade in GRADES.items()
        }
    failed = Verdict.BREAKS_BOUND if max_error else Verdict.POOR
    verdict = pd.Series(np.select(list(earned.values()), list(earned), failed), table.index)
    unfit = table["fitness"].isin(UNFIT) & (verdict != failed)
    verdict = verdict.mask(unfit, table["fitness"])
    return table.assign(verdict=verdict.where(table["mae"].notna(), Verdict.CANNOT_JUDGE))


def station_verdicts(sensors: pd.DataFrame) -> pd.DataFrame:
    """Give each station the verdict of its worst instrument, which is its `limiting` one."""
    ranked = sensors.assign(rank=sensors["verdict"].map(list(Verdict).index))
    ranked = ranked.sort_values(["rank", "relative_mae"], ascending=False, kind="stable")
    worst = ranked[~ranked.index.duplicated()]
    limiting = worst["variable"].where(worst["verdict"] != Verdict.KEPT)
    errors = ["mae", "relative_mae", "expected_mae", "expected_relative_mae"]
    return worst.filter(["verdict", *errors, "fitness"]).assign(limiting=limiting)

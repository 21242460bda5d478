"""The result of `select`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vsray.data.output import csv_bytes
from vsray.data.pair_statistics import Pairs
from vsray.evaluation.ageing import ErrorGrowth
from vsray.evaluation.fitness import Fitness
from vsray.evaluation.limits import Limit, Span, values_of
from vsray.evaluation.verdicts import Verdict
from vsray.modelling.predictor import Predictor
from vsray.network import gaps
from vsray.network.clock import Grid, stamps
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, KEYS, score_rows, scores_table
from vsray.specs import Select
from vsray.store.runs import model_name

SCORES = ("mae", "relative_mae", "mae_hour", "mae_day", "rmse", "bias", "r2", "coverage")
SEASONS = ("Dec to Feb", "Mar to May", "Jun to Aug", "Sep to Nov")
LOW_COVERAGE = 0.8
_OVERALL = (*SCORES, "expected_mae", "expected_relative_mae", "profile_mae", "baseline_mae")
_WITHOUT_UNIT = ("relative_mae", "expected_relative_mae", "r2", "coverage")


@dataclass(frozen=True)
class VariableResult:
    """What became of one variable's sensors. `GroupFit` in the study describes the tables."""

    name: str
    unit: str
    limits: list[Limit]
    sensors: pd.DataFrame
    """A row for each, by station. Its `baseline_mae` is the error with no sensors at all: that of
    the weekly profile or of the calendar, whichever was better on validation."""
    growth: ErrorGrowth
    at_limits: pd.DataFrame
    """A row for each limit and judged sensor, as `limits.with_outlook` gives it."""
    validation: pd.DataFrame
    failures: pd.DataFrame
    breakdown: pd.DataFrame
    excerpts: pd.DataFrame

    @property
    def years(self) -> pd.DataFrame:
        """The mean error to expect in each year after the record."""
        years = self.growth.by_year(self.sensors["expected_mae"].mean())
        return years.assign(variable=self.name).dropna(subset="expected_mae")


@dataclass(frozen=True)
class Backtest:
    """How the plan did in one year, had it been made from the readings before."""

    first: str
    last: str
    sensors: pd.DataFrame
    """A row for each retired sensor that measured in that year: its scores, its `expected_mae`, and
    whether it was `promised_close` and `stayed_close` enough to be replaceable."""
    refusal: str = ""
    """Why no such plan could have been made."""

    def rows(self) -> list[dict[str, Any]]:
        """Sum it up by variable."""
        rows = []
        for name, sensors in self.sensors.groupby("variable") if len(self.sensors) else ():
            close = sensors[sensors["promised_close"]]
            row = {"first": self.first[:10], "last": self.last[:10], "variable": name}
            row |= {"sensors": len(sensors), **sensors[["expected_mae", "mae", "coverage"]].mean()}
            row |= {"promised_close": len(close), "stayed_close": int(close["stayed_close"].sum())}
            rows.append(row)
        return rows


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
    quick_curve: pd.DataFrame
    """The quick model's mean validation errors, for each `selector` and number `kept`."""
    quick_sizes: pd.DataFrame
    """The same for each sensor, with the plan's own selector, and whether that sensor `stays`."""
    pairs: Pairs
    """Those of the first variable's largest area."""
    predictor: Predictor
    backtests: list[Backtest]
    earlier: list[str] | None
    """The stations that the plan of `--start-from` keeps."""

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
        table = pd.concat([nothing, *(variable.breakdown for variable in self.variables)])
        return table[table["by"] != "fold"]

    @cached_property
    def validation(self) -> pd.DataFrame:
        return pd.concat(variable.validation for variable in self.variables)

    def overall(self, score: str) -> float:
        """Return a test score's mean over the judged sensors, or NaN if their units differ."""
        if self.several and score not in _WITHOUT_UNIT:
            return np.nan
        return float(self.judged[score].astype(float).mean())

    @cached_property
    def years(self) -> pd.DataFrame:
        return pd.concat((variable.years for variable in self.variables), ignore_index=True)

    @property
    def too_short(self) -> bool:
        """Whether the record is too short to tell the error of a whole year."""
        return bool(self.years.query("year == 1")["extrapolated"].any())

    @cached_property
    def backtest_rows(self) -> pd.DataFrame:
        return pd.DataFrame([row for backtest in self.backtests for row in backtest.rows()])

    @cached_property
    def at_limits(self) -> pd.DataFrame:
        return pd.concat(variable.at_limits for variable in self.variables)

    def at_annual_limit(self, column: str, binding: bool = True) -> list[str]:
        """Return the retired stations whose `latest` mean, or its `upper` bound, is above one."""
        if column not in self.at_limits:
            return []
        rows = self.at_limits.set_index("station")
        return stations((rows[column] > rows["limit"]) & (rows["binding"] == binding))

    @property
    def missing_days(self) -> list[str]:
        """The retired stations whose estimates keep a broken daily or eight-hour limit."""
        if self.at_limits.empty:
            return []
        rows = self.at_limits.set_index("station")
        is_daily = rows["binding"] & (rows["span"] != Span.HOUR)
        return stations(is_daily & (rows["fitness"] == Fitness.MISSES))

    @cached_property
    def curve(self) -> pd.DataFrame:
        return self._with_expected(self.quick_curve)

    @cached_property
    def sizes(self) -> pd.DataFrame:
        return self._with_expected(self.quick_sizes)

    def _with_expected(self, quick: pd.DataFrame) -> pd.DataFrame:
        """Add the errors to expect, by the factor that takes the quick model's to this plan's."""
        own = self.quick_sizes[self.quick_sizes["kept"] == len(self.kept)]
        expected = {}
        for score in ("mae", "relative_mae"):
            factor = gaps.ratio(np.array(self.overall(f"expected_{score}")), own[score].mean())
            expected[f"expected_{score}"] = quick[score] * factor
        return quick.assign(**expected)

    @property
    def low_coverage(self) -> list[str]:
        return stations(self.judged["coverage"] < LOW_COVERAGE)

    @property
    def further_inputs(self) -> dict[str, list[str]]:
        """By variable, the stations whose other instruments the virtual sensors read."""
        inputs: dict[str, set[str]] = {}
        for part in self.predictor.parts:
            for station, name, _ in part.inputs:
                if name != part.targets[0].variable:
                    inputs.setdefault(name, set()).add(station)
        return {name: sorted(inputs[name]) for name in sorted(inputs)}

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
            "years": self.years.to_dict("records"),
            "too_short": self.too_short,
            "backtests": self.backtest_rows.to_dict("records"),
            "inputs": self.further_inputs,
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
            "low_coverage": self.low_coverage,
            "limits": {v.name: values_of(v.limits) for v in self.variables if v.limits},
            "limits_2030": {v.name: values_of(v.limits, False) for v in self.variables if v.limits},
            "above_limit": self.at_annual_limit("latest"),
            "at_limit": self.at_annual_limit("upper"),
            "at_limit_2030": self.at_annual_limit("upper", binding=False),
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
        optional = {"years": self.years, "backtests": self.backtest_rows, "limits": self.at_limits}
        return {name: table for name, table in optional.items() if len(table)} | {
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
    return "expected_relative_mae" if relative or spec.several else "expected_mae"


def seasons_of(grid: Grid) -> pd.Categorical:
    """Return each row's name among the `SEASONS`."""
    months = stamps(grid.instants, grid.zone).month.to_numpy()
    return pd.Categorical.from_codes(months % 12 // 3, SEASONS)

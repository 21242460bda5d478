"""The result of `impute`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from vsray.evaluation import metrics
from vsray.evaluation.eligibility import TO_LEARN
from vsray.evaluation.metrics import Estimates
from vsray.modelling.filling import FALLBACK
from vsray.network import Array
from vsray.network.clock import format_duration, parse_duration
from vsray.network.panel import Panel
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, score_rows, scores_table
from vsray.specs import Impute

_GAP_CLASSES = (1, 2, 4, 8, 24, 72, 336)  # the shortest gap of each, in steps
_METRICS = ["mae", "rmse", "coverage", "width"]
_SUMS = ["readings", "absolute", "squared", "inside", "width", "true", "filled"]
_KEYS = {"method": "str", "station": "str", "gap_steps": int, "absent": bool, "wet": bool}


@dataclass(frozen=True)
class HiddenScores:
    """The methods' errors on hidden readings."""

    sums: pd.DataFrame
    """The `_SUMS` by `method`, `station` and `gap_steps`, by whether the gap is an absence, and by
    whether the reading is `wet`: above zero."""

    @classmethod
    def of(
        cls, method: str, estimates: Estimates, truth: Panel, gap_steps: Array, absent: Array
    ) -> Self:
        error = metrics.errors(estimates.value, truth).astype(float)
        width = estimates.upper - estimates.lower
        series = {
            "gap_steps": gap_steps,
            "absent": absent,
            "wet": truth.values > 0,
            "readings": truth.mask,
            "absolute": np.abs(error),
            "squared": error**2,
            "inside": metrics.inside(estimates, truth),
            "width": width % 360 if truth.variables[0].circular else width,
            "true": truth.values,
            "filled": estimates.value.values,
        }
        hidden = np.nonzero(truth.mask)
        cells = pd.DataFrame({name: values[hidden] for name, values in series.items()})
        cells = cells.assign(method=method, station=np.array(truth.stations)[hidden[1]])
        return cls(cells.groupby(list(_KEYS), as_index=False).sum())

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        nothing = pd.DataFrame(columns=[*_KEYS, *_SUMS], dtype=int).astype(_KEYS)
        return cls(pd.concat([nothing, *(part.sums for part in parts)], ignore_index=True))

    def where(self, **values: Any) -> Self:
        return type(self)(self.sums[self.sums[list(values)].eq(pd.Series(values)).all(axis=1)])

    def total(self, name: str) -> float:
        return float(self.sums[name].sum())

    def by_station(self, *keys: str) -> pd.DataFrame:
        """Return the count of `readings` and the metrics by method, further keys and station."""
        sums = self.sums.assign(gap=_gap_class(self.sums["gap_steps"]))
        sums = sums.groupby(["method", *keys, "station"], sort=False)[_SUMS].sum()
        means = sums.div(sums["readings"], axis=0)
        return sums[["readings"]].assign(
            mae=means["absolute"],
            rmse=np.sqrt(means["squared"]),
            coverage=means["inside"],
            width=means["width"],
        )

    def overall(self, *keys: str) -> pd.DataFrame:
        """Return the same without the station, each metric as its mean over the stations."""
        grouped = self.by_station(*keys).groupby(["method", *keys], sort=False)
        return grouped.agg({"readings": "sum"} | dict.fromkeys(_METRICS, "mean"))

    def chosen(self) -> dict[str, float]:
        """Return the overall metrics of the chosen methods, and on how many `hidden` readings."""
        scores = self.overall().reindex([CHOSEN]).iloc[0]
        return {**scores[_METRICS], "hidden": int(self.where(method=CHOSEN).total("readings"))}


@dataclass(frozen=True)
class Imputation(Result):
    spec: Impute
    subject: Subject
    cells: pd.DataFrame
    """A row for each cell without a reading. One that is left open has no `value`."""
    stations: pd.DataFrame
    """By id, each station's name, position and count of `measured` values."""
    in_outages: HiddenScores
    in_absences: HiddenScores
    """The scores beside gaps longer than a tenth of the record, which are a harder task."""
    excerpts: list[pd.DataFrame]
    replaced: dict[str, int]
    """By reason, how many invalid readings count as gaps."""
    ambiguous: list[dict[str, Any]]
    """The zeros that may be closures: see `closures.listed`."""
    not_in_the_period: list[str]
    without_readings: list[str]
    finest_step: int
    """The shortest spacing at which any station measures, in microseconds."""

    @cached_property
    def filled(self) -> pd.DataFrame:
        return self.cells[self.cells["value"].notna()]

    @property
    def left_open(self) -> int:
        return len(self.cells) - len(self.filled)

    @property
    def chosen(self) -> dict[str, int]:
        """How many values each method filled."""
        return dict(self.filled["method"].value_counts())

    @property
    def beyond_the_test(self) -> int:
        """How many filled values lie in gaps longer than any hidden outage."""
        return int((self.filled["gap_steps"] > self.in_outages.sums["gap_steps"].max()).sum())

    @property
    def at_unseen_hours(self) -> int:
        return int((self.filled["unseen_hour"] & (self.filled["method"] != FALLBACK)).sum())

    @property
    def too_few_readings(self) -> list[str]:
        return sorted(self.stations.index[self.stations["measured"] < TO_LEARN.readings])

    @cached_property
    def sensors(self) -> pd.DataFrame:
        values = self.cells.groupby("station")["value"]
        counts = pd.DataFrame({"filled": values.count(), "open": values.size() - values.count()})
        sensors = self.stations.join(counts.reindex(self.stations.index, fill_value=0))
        sensors["method"] = self.filled.groupby("station")["method"].last()
        return sensors.join(self.in_outages.where(method=CHOSEN).by_station().droplevel("method"))

    @cached_property
    def by_gap(self) -> pd.DataFrame:
        """The overall scores by class of `gap`, and how many values were `filled` in each."""
        scores = HiddenScores.joined([self.in_outages, self.in_absences])
        table = scores.overall("gap").reset_index().sort_values("gap", kind="stable")
        real = np.bincount(_gap_class(self.filled["gap_steps"]), minlength=len(_GAP_CLASSES))
        step = parse_duration(self.subject.step)
        first, *longer = (format_duration(steps * step) for steps in _GAP_CLASSES)
        labels = np.array([first, *(f"from {length}" for length in longer)])
        return table.assign(filled=real[table["gap"]], gap=labels[table["gap"]])

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            **self.in_outages.chosen(),
            **self.sensors[["measured", "filled", "open"]].sum(),
            "stations": len(self.stations),
            "chosen": self.chosen,
            "methods": self.in_outages.overall()[_METRICS].to_dict("index"),
            "absences": self.in_absences.chosen() | {"filled": self.filled["absent"].sum()},
            "beyond_the_test": self.beyond_the_test,
            "at_unseen_hours": self.at_unseen_hours,
            "replaced": self.replaced,
            "ambiguous": self.ambiguous,
            "too_few_readings": self.too_few_readings,
            "not_in_the_period": self.not_in_the_period,
            "without_readings": self.without_readings,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        methods = self.in_outages.by_station().reset_index().assign(variable=self.subject.variable)
        return {
            "filled": self.cells,
            "sensors": self.sensors.reset_index(),
            "methods": methods,
            "gaps": self.by_gap,
            "scores": scores_table(score_rows(methods.drop(columns="readings"), "test")),
        }

    def files(self) -> dict[str, bytes]:
        return geojson(self.sensors)


def _gap_class(steps: pd.Series) -> Array:
    return np.digitize(steps, _GAP_CLASSES) - 1

"""The result of `impute`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vsray.evaluation.eligibility import TO_LEARN
from vsray.modelling.filling import FALLBACK
from vsray.network import Array
from vsray.network.clock import format_duration, parse_duration
from vsray.network.panel import Panel
from vsray.results.base import Result, Subject
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, score_rows, scores_table
from vsray.specs import Impute

OUTAGES = "outages"
ABSENCES = "absences"
"""The case of gaps longer than a tenth of the record, which are a harder task than `OUTAGES`."""
WET = "wet"
"""The case of the readings above zero in `OUTAGES`."""
_GAP_CLASSES = (1, 2, 4, 8, 24, 72, 336)  # the shortest gap of each, in steps
_METRICS = ["mae", "rmse", "coverage", "width"]
_IN_UNIT = ["mae", "rmse", "width"]


def cases(truth: Panel, gap_steps: Array, absent: Array) -> dict[str, Array]:
    """Mark the cells of each case that is scored apart, among them each class of gap."""
    gap_class = _gap_class(gap_steps)
    by_length = {f"gap {number}": gap_class == number for number in range(len(_GAP_CLASSES))}
    return by_length | {OUTAGES: ~absent, ABSENCES: absent, WET: ~absent & (truth.values > 0)}


class Tested(NamedTuple):
    """The test of one group of stations in one block of time."""

    scores: pd.DataFrame
    """A row for each `case`, `method` and `station`."""
    longest_outage: int
    """The longest gap that was tested, in steps, leaving absences aside."""
    excerpt: pd.DataFrame
    stand_ins: dict[str, str]
    """The methods that were not worth fitting, each with the one whose scores it has."""


@dataclass(frozen=True)
class Imputation(Result):
    spec: Impute
    subject: Subject
    cells: pd.DataFrame
    """A row for each cell without a reading. One that is left open has no `value`."""
    stations: pd.DataFrame
    """By id, each station's name, position and count of `measured` values."""
    tests: list[Tested]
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
        longest = max((test.longest_outage for test in self.tests), default=0)
        return int((self.filled["gap_steps"] > longest).sum()) if longest else 0

    @property
    def at_unseen_hours(self) -> int:
        return int((self.filled["unseen_hour"] & (self.filled["method"] != FALLBACK)).sum())

    @property
    def too_few_readings(self) -> list[str]:
        return sorted(self.stations.index[self.stations["measured"] < TO_LEARN.readings])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The scores by `case`, `method` and `station`, each over all the blocks of time."""
        keys = ["case", "method", "station"]
        means = ["mean", "bias", *_METRICS]
        nothing = pd.DataFrame(columns=[*keys, "readings", *means], dtype=int)
        nothing = nothing.astype(dict.fromkeys(keys, "str"))
        blocks = pd.concat([nothing, *(test.scores for test in self.tests)]).set_index(keys)
        blocks["rmse"] **= 2
        readings = blocks["readings"].groupby(keys, sort=False).sum()
        totals = blocks[means].mul(blocks["readings"], axis=0).groupby(keys, sort=False).sum()
        scores = totals.div(readings, axis=0)
        return scores.assign(rmse=np.sqrt(scores["rmse"]), readings=readings).reset_index()

    def by_station(self, case: str = OUTAGES) -> pd.DataFrame:
        scores = self.scores[self.scores["case"] == case]
        return scores[["method", "station", "readings", *_METRICS]]

    def overall(self, case: str = OUTAGES) -> pd.DataFrame:
        """Return by method the count of `readings`, and each metric's mean over the stations.

        A method that only the pilot's stations tried has a ratio estimate: its mean there, times
        the chosen methods' mean at all stations over their mean there.
        """
        scores = self.by_station(case)
        grouped = scores.groupby("method", sort=False)
        overall = grouped.agg({"readings": "sum"} | dict.fromkeys(_METRICS, "mean"))
        chosen = scores[scores["method"] == CHOSEN].set_index("station")[_IN_UNIT]
        for method, rows in grouped:
            if len(rows) < len(chosen):
                there = chosen.loc[rows["station"]].mean()
                overall.loc[method, _IN_UNIT] *= (chosen.mean() / there).where(there > 0, 1)
        return overall

    @property
    def piloted(self) -> dict[str, int]:
        """The methods that were tested at only some of the stations, and at how many."""
        counts = self.by_station().groupby("method", sort=False).size()
        return {str(name): int(count) for name, count in counts[counts < counts.max()].items()}

    @property
    def stand_ins(self) -> dict[str, str]:
        """The methods that some group did not fit, each with the one whose scores it has there."""
        return {name: other for test in self.tests for name, other in test.stand_ins.items()}

    def as_chosen(self, case: str = OUTAGES) -> dict[str, float]:
        """Return the overall metrics of the chosen methods, and on how many `hidden` readings."""
        scores = self.overall(case).reindex([CHOSEN]).fillna({"readings": 0}).iloc[0]
        return {**scores[_METRICS], "hidden": int(scores["readings"])}

    @cached_property
    def sensors(self) -> pd.DataFrame:
        values = self.cells.groupby("station")["value"]
        counts = pd.DataFrame({"filled": values.count(), "open": values.size() - values.count()})
        sensors = self.stations.join(counts.reindex(self.stations.index, fill_value=0))
        sensors["method"] = self.filled.groupby("station")["method"].last()
        scores = self.by_station().query("method == @CHOSEN").drop(columns="method")
        return sensors.join(scores.set_index("station"))

    @cached_property
    def by_gap(self) -> pd.DataFrame:
        """The overall scores by class of `gap`, and how many values were `filled` in each."""
        real = np.bincount(_gap_class(self.filled["gap_steps"]), minlength=len(_GAP_CLASSES))
        step = parse_duration(self.subject.step)
        tables = []
        for number, steps in enumerate(_GAP_CLASSES):
            length = format_duration(steps * step)
            table = self.overall(f"gap {number}").reset_index()
            table.insert(1, "gap", f"from {length}" if number else length)
            tables.append(table.assign(filled=real[number]))
        return pd.concat(tables, ignore_index=True)

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.subject),
            **self.as_chosen(),
            **self.sensors[["measured", "filled", "open"]].sum(),
            "stations": len(self.stations),
            "chosen": self.chosen,
            "methods": self.overall()[_METRICS].to_dict("index"),
            "piloted": self.piloted,
            "stand_ins": self.stand_ins,
            "absences": self.as_chosen(ABSENCES) | {"filled": self.filled["absent"].sum()},
            "beyond_the_test": self.beyond_the_test,
            "at_unseen_hours": self.at_unseen_hours,
            "replaced": self.replaced,
            "ambiguous": self.ambiguous,
            "too_few_readings": self.too_few_readings,
            "not_in_the_period": self.not_in_the_period,
            "without_readings": self.without_readings,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        methods = self.by_station().assign(variable=self.subject.variable)
        return {
            "filled": self.cells,
            "sensors": self.sensors.reset_index(),
            "methods": methods,
            "gaps": self.by_gap,
            "scores": scores_table(score_rows(methods.drop(columns="readings"), "test")),
        }

    def files(self) -> dict[str, bytes]:
        return geojson(self.sensors)


def _gap_class(steps: Array | pd.Series) -> Array:
    return np.digitize(steps, _GAP_CLASSES) - 1

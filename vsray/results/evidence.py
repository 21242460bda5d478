"""What studies keep of a contest: scores for every method, samples to plot, and the predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vsray.evaluation import distributions, metrics
from vsray.evaluation.metrics import Estimates
from vsray.modelling.contest import Contest
from vsray.modelling.fusion import Fusion
from vsray.modelling.predictor import CalibratedModel
from vsray.modelling.protocols import Model
from vsray.network import Array
from vsray.network.clock import WEEK, stamps
from vsray.network.panel import Panel
from vsray.results.scores import CHOSEN

MEASURED = "measured"
_KEYS = ["station", "variable"]
_SAMPLED = 2000


@dataclass(frozen=True)
class Evidence:
    """Tables about some targets' held-out readings, each with `station` and `variable`."""

    targets: pd.DataFrame
    """A row each: the chosen model's scores and coverage."""
    methods: pd.DataFrame
    """A row each and method: its errors, and how its distribution compares."""
    weights: pd.DataFrame
    """A row each, fusion and member."""
    sample: pd.DataFrame
    """Up to 2,000 readings as `MEASURED`, with each method's estimates of them, for density
    plots."""

    @classmethod
    def of(
        cls,
        tested: Estimates,
        truth: Panel,
        estimates: Mapping[str, Panel],
        models: Sequence[Model],
        weights: Mapping[str, Array],
    ) -> Self:
        keys = pd.DataFrame(truth.channels)[_KEYS].set_index("station")
        targets = metrics.score(tested.value, truth).assign(
            coverage=metrics.coverage(tested, truth)
        )
        methods = [
            pd.concat(
                [
                    keys,
                    metrics.score(estimate, truth)[["mae", "rmse"]],
                    distributions.compare(estimate, truth),
                ],
                axis=1,
            ).assign(method=name)
            for name, estimate in estimates.items()
        ]
        shares = [
            keys.assign(
                fusion=model.name, member=member.name, weight=np.broadcast_to(own, len(keys))
            )
            for model in models
            if isinstance(model, Fusion)
            for member, own in zip(model.members, weights[model.name], strict=True)
        ]
        cells = np.flatnonzero(truth.mask)
        cells = cells[:: -(-len(cells) // _SAMPLED) or 1]
        panels = {MEASURED: truth, CHOSEN: tested.value, **estimates}
        sample = pd.DataFrame({name: panel.values.ravel()[cells] for name, panel in panels.items()})
        no_weights = (
            pd.DataFrame(columns=["variable", "fusion", "member", "weight"])
            .astype({"weight": float})
            .rename_axis("station")
        )
        return cls(
            pd.concat([keys, targets], axis=1).reset_index(),
            pd.concat(methods).reset_index(),
            pd.concat(shares or [no_weights]).reset_index(),
            sample.assign(variable=truth.channels[0].variable),
        )

    @classmethod
    def of_contest(cls, contest: Contest) -> Self:
        """With every candidate tested, although validation alone has chosen."""
        estimates = {model.name: contest.estimate(contest.test, model) for model in contest.models}
        found = cls.of(
            contest.tested, contest.test.truth, estimates, contest.models, contest.weights
        )
        found.targets["model"], found.targets["predictors"] = (
            contest.winner.name,
            main_predictors(contest.final),
        )
        found.methods["validation_mae"] = np.concatenate(
            [contest.validation_errors[name] for name in estimates]
        )
        return found

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(
                pd.concat(tables, ignore_index=True)
                for tables in zip(*(vars(part).values() for part in parts), strict=True)
            )
        )

    def ranking(self) -> pd.DataFrame:
        """Each variable's methods by their mean MAE, with the number of `stations` that had
        each."""
        grouped = self.methods.groupby(["variable", "method"], sort=False)
        table = grouped.mean(numeric_only=True).assign(stations=grouped["mae"].count())
        return table.reset_index().sort_values(["variable", "mae"], kind="stable")

    def tables(self) -> dict[str, pd.DataFrame]:
        chosen = self.targets[
            [*_KEYS, "mae", "relative_mae", "rmse", "bias", "r2", "coverage"]
        ].assign(method=CHOSEN)
        rows = pd.concat(
            table.melt([*_KEYS, "method"], var_name="metric") for table in (chosen, self.methods)
        )
        validation = rows["metric"] == "validation_mae"
        rows = rows.assign(
            period=np.where(validation, "validation", "test"),
            metric=rows["metric"].mask(validation, "mae"),
        )
        return {
            "sensors": self.targets,
            "methods": self.methods,
            "weights": self.weights,
            "scores": with_overall(rows),
        }


def with_overall(scores: pd.DataFrame) -> pd.DataFrame:
    """Per-station scores, under their means over the stations."""
    scores = scores.dropna(subset="value")
    overall = scores.groupby(["variable", "method", "period", "metric"], as_index=False)[
        "value"
    ].mean()
    return pd.concat([overall, scores])


def main_predictors(model: CalibratedModel) -> list[str]:
    """For each target, up to three inputs that it leans on most."""
    own = model.targets[0].variable
    names = [
        c.station if c.variable == own else f"{c.variable} at {c.station}" for c in model.inputs
    ]
    return [
        ", ".join(
            names[n]
            for n in np.argsort(-weights, kind="stable")[:3]
            if weights[n] > 0.1 * weights.max()
        )
        for weights in model.fitted.reliance.T
    ]


def excerpts(tested: Estimates, truth: Panel) -> dict[str, pd.DataFrame]:
    """Each station's last week of held-out readings, or its last hundred, beside their
    estimates."""
    length, found = max(min(truth.grid.steps_in(WEEK), 2016), 100), {}
    times = stamps(truth.grid.instants, truth.grid.zone).rename("time")
    series = {
        MEASURED: truth.values,
        "value": tested.value.values,
        "lower": tested.lower,
        "upper": tested.upper,
    }
    for column, station in enumerate(truth.stations):
        stop = np.flatnonzero(~np.isnan(truth.values[:, column])).max(initial=0) + 1
        rows = slice(max(stop - length, 0), stop)
        found[station] = pd.DataFrame(
            {name: values[rows, column] for name, values in series.items()}, times[rows]
        )
    return found


def excerpt(found: dict[str, pd.DataFrame], station: str) -> pd.DataFrame:
    return found[station].reset_index().assign(station=station)


def examples(ranked: Sequence[str]) -> dict[str, str]:
    """The best, median and worst of stations that are in order of rising error, by those labels."""
    labels = (
        {ranked[len(ranked) // 2]: "Median", ranked[-1]: "Worst", ranked[0]: "Best"}
        if len(ranked)
        else {}
    )
    labels = {ranked[0]: "Station"} if len(ranked) == 1 else labels
    return {labels[station]: station for station in ranked if station in labels}


def best_to_worst(found: dict[str, pd.DataFrame], scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The excerpts of the `examples` by MAE."""
    ranked = list(scores.sort_values("mae", kind="stable")["station"])
    return {label: excerpt(found, station) for label, station in examples(ranked).items()}

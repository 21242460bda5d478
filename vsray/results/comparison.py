"""What a result keeps of an evaluation: every model's scores, and samples to plot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from vsray.evaluation import distributions, metrics
from vsray.evaluation.choice import Losses
from vsray.evaluation.metrics import Estimates
from vsray.modelling import leads
from vsray.modelling.evaluation import Evaluation
from vsray.modelling.predictor import Predictor
from vsray.modelling.protocols import Model
from vsray.network.clock import WEEK, stamps
from vsray.network.panel import Panel, index_of
from vsray.network.stations import POSITION
from vsray.results.base import Result
from vsray.results.geojson import geojson
from vsray.results.scores import CHOSEN, KEYS, score_rows, scores_table
from vsray.store.runs import model_name

MEASURED = "measured"
_SAMPLED = 2000
_WINNERS_METRICS = ["mae", "relative_mae", "rmse", "bias", "r2", "coverage"]


@dataclass(frozen=True)
class ModelComparison:
    """Tables about some targets' test readings. Each has a `variable`, and most a `station`."""

    targets: pd.DataFrame
    """A row for each target, with the winner's scores and coverage."""
    methods: pd.DataFrame
    """A row for each target and model, with its errors and how its distribution compares."""
    weights: pd.DataFrame
    """A row for each target, fusion and member."""
    sample: pd.DataFrame
    """Up to 2,000 readings as `MEASURED`, beside each model's estimates of them."""
    excerpts: pd.DataFrame
    """The `excerpts` of the best, the median and the worst target."""

    @classmethod
    def of_winner(cls, evaluation: Evaluation) -> Self:
        """Test the winner alone. A forecast's scores are those of all its leads together."""
        truth = leads.by_station(evaluation.truth)
        tested = leads.estimates_by_station(evaluation.tested)
        targets = metrics.score(tested.value, truth).set_axis(index_of(truth.channels))
        targets = targets.assign(coverage=metrics.coverage(tested, truth)).reset_index()
        freshest = leads.freshest(evaluation.tested, evaluation.truth)
        shown = excerpts(*freshest, list(examples(targets).values()))
        nothing = pd.DataFrame(columns=KEYS, dtype="str")
        return cls(targets, nothing, nothing, nothing, shown)

    @classmethod
    def of(cls, evaluation: Evaluation, baselines: Sequence[Model] = ()) -> Self:
        """Test every candidate, and any `baselines`, although validation alone has chosen."""
        truth = evaluation.truth
        tested = evaluation.tested
        keys = index_of(truth.channels).to_frame(index=False).set_index("station")
        models = {model.name: model for model in (*baselines, *evaluation.models)}
        estimates = {name: evaluation.test_estimate(model) for name, model in models.items()}
        methods = []
        for name, estimate in estimates.items():
            errors = keys.join(metrics.score(estimate, truth)[["mae", "rmse"]])
            validation = Losses.of(*evaluation.validation_estimate(models[name])).by_target()["mae"]
            table = errors.join(distributions.compare(estimate, truth)).assign(method=name)
            methods.append(table.reset_index().join(validation.rename("validation_mae"), KEYS))

        cells = np.flatnonzero(truth.mask)
        cells = cells[:: -(-len(cells) // _SAMPLED) or 1]
        panels = {MEASURED: truth, CHOSEN: tested.value, **estimates}
        sample = pd.DataFrame({name: panel.values.ravel()[cells] for name, panel in panels.items()})
        sample["variable"] = truth.channels[0].variable
        weights = _weights(evaluation)
        return replace(
            cls.of_winner(evaluation), methods=pd.concat(methods), weights=weights, sample=sample
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        tables = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(pd.concat(each, ignore_index=True) for each in tables))

    def with_columns(self, **columns: Any) -> Self:
        return replace(self, targets=self.targets.assign(**columns))

    def overall(self, score: str) -> float:
        """Return the mean of a column of `targets`."""
        return float(self.targets[score].mean())

    def of_variable(self, name: str) -> Self:
        return type(self)(*(table[table["variable"] == name] for table in vars(self).values()))

    def ranking(self) -> pd.DataFrame:
        """Return each variable's models by their mean MAE, with how many `stations` had each."""
        grouped = self.methods.groupby(["variable", "method"], sort=False)
        table = grouped.mean(numeric_only=True).assign(stations=grouped["mae"].count())
        return table.reset_index().sort_values(["variable", "mae"], kind="stable")

    def examples(self) -> dict[str, pd.DataFrame]:
        """Return by label the excerpts of the best, the median and the worst that have one."""
        shown = self.targets[self.targets["station"].isin(self.excerpts["station"])]
        by_station = dict(list(self.excerpts.groupby("station")))
        return {label: by_station[station] for label, station in examples(shown).items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        validation = self.methods[[*KEYS, "method", "validation_mae"]]
        scores = scores_table(
            score_rows(self.targets[[*KEYS, *_WINNERS_METRICS]], "test", CHOSEN),
            score_rows(self.methods.drop(columns="validation_mae"), "test"),
            score_rows(validation.rename(columns={"validation_mae": "mae"}), "validation"),
        )
        return {
            "sensors": self.targets,
            "methods": self.methods,
            "weights": self.weights,
            "scores": scores,
        }


@dataclass(frozen=True)
class ComparedModels(Result):
    """A result that has compared some models, and keeps the winners."""

    comparison: ModelComparison
    predictor: Predictor
    stations: pd.DataFrame
    """The study's stations by id, with their positions."""

    def tables(self) -> dict[str, pd.DataFrame]:
        return self.comparison.tables()

    def files(self) -> dict[str, bytes]:
        return geojson(self.comparison.targets.set_index("station").join(self.stations[POSITION]))

    def predictors(self) -> dict[str, Predictor]:
        return {model_name(): self.predictor}


def _weights(evaluation: Evaluation) -> pd.DataFrame:
    channels = evaluation.truth.channels
    rows = []
    for model in (model for model in evaluation.models if len(model.members) > 1):
        weights = evaluation.decision.weights_for(model, channels)
        for member, shares in zip(model.members, weights, strict=True):
            for channel, share in zip(channels, shares, strict=True):
                rows.append((channel.station, channel.variable, model.name, member.name, share))
    table = pd.DataFrame(rows, columns=[*KEYS, "fusion", "member", "weight"])
    return table.astype(dict.fromkeys(table, "str") | {"weight": float})


def examples(targets: pd.DataFrame) -> dict[str, str]:
    """Return the `station` with the best, the median and the worst `mae`, by those labels."""
    ranked = list(targets.dropna(subset="mae").sort_values("mae", kind="stable")["station"])
    if len(ranked) <= 1:
        return {"Station": ranked[0]} if ranked else {}
    if len(ranked) == 2:
        return {"Best": ranked[0], "Worst": ranked[1]}
    return {"Best": ranked[0], "Median": ranked[len(ranked) // 2], "Worst": ranked[-1]}


def excerpts(
    tested: Estimates, truth: Panel, stations: Sequence[str], length: int = 0
) -> pd.DataFrame:
    """Return some stations' last test readings with their estimates: by default a week, or 100."""
    length = length or int(np.clip(truth.grid.steps_in(WEEK), 100, 2016))
    times = stamps(truth.grid.instants, truth.grid.zone)
    tables = [pd.DataFrame(columns=KEYS, dtype="str")]
    for column in map(truth.stations.index, stations):
        stop = np.flatnonzero(truth.mask[:, column]).max(initial=0) + 1
        rows = slice(max(stop - length, 0), stop)
        series = {
            "time": times[rows],
            MEASURED: truth.values[rows, column],
            "value": tested.value.values[rows, column],
            "lower": tested.lower[rows, column],
            "upper": tested.upper[rows, column],
        }
        station, name, _ = truth.channels[column]
        table = pd.DataFrame(series).assign(station=station, variable=name)
        tables.append(table.dropna(subset="value"))
    return pd.concat(tables[1:] or tables, ignore_index=True)


def winner_columns(evaluation: Evaluation) -> dict[str, Any]:
    """Return the winning `model`, and each target's three main inputs as `predictors`."""
    model = evaluation.final_fit
    variable = model.targets[0].variable
    names = [
        each.station if each.variable == variable else f"{each.variable} at {each.station}"
        for each in model.inputs
    ]
    predictors = []
    for weights in model.reliance.T:
        heaviest = np.argsort(-weights, kind="stable")[:3]
        predictors.append(", ".join(names[n] for n in heaviest if weights[n] > 0.1 * weights.max()))
    return {"model": evaluation.winner.name, "predictors": predictors}

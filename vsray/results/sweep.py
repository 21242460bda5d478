"""The result of `sweep`."""

import json
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vsray.evaluation import significance
from vsray.evaluation.choice import CLEAR_WIN, Losses
from vsray.results.base import Subject
from vsray.results.comparison import ComparedModels
from vsray.results.criteria import Criteria
from vsray.results.scores import CHOSEN, KEYS, score_rows, scores_table
from vsray.specs import Sweep
from vsray.store.trials import TrialKind, TrialStatus


class MethodLosses(NamedTuple):
    validation: Losses
    test: Losses


class Effect(StrEnum):
    HELPED = auto()
    HURT = auto()
    UNCLEAR = auto()


@dataclass(frozen=True)
class Augmentation:
    """Whether synthetic data helped a model, judged on fresh seeds and so without its luck."""

    answer: Effect
    model: str
    generator: str
    with_: float
    without: float
    """The mean test errors over the seeds."""
    seeds: int
    seeds_better: int
    p_value: float

    @classmethod
    def of(cls, repeats: pd.DataFrame) -> "Augmentation | None":
        failed = repeats.loc[repeats["status"] == TrialStatus.FAILED, "seed"]
        repeats = repeats[~repeats["seed"].isin(failed)].sort_values("seed")
        if repeats.empty:
            return None
        augmented = repeats[repeats["generator"] != "none"]
        real = repeats[repeats["generator"] == "none"]
        gain = 1 - augmented["test_mae"].to_numpy() / real["test_mae"].to_numpy()
        days = (np.mean(trials["days"].tolist(), axis=0) for trials in (augmented, real))
        p_value = significance.different_on_days(*days)
        answer = Effect.UNCLEAR
        seeds_agree = len(set(np.sign(gain))) == 1
        if seeds_agree and abs(gain.mean()) > CLEAR_WIN and p_value < significance.LEVEL:
            answer = Effect.HELPED if gain.mean() > 0 else Effect.HURT
        return cls(
            answer=answer,
            model=augmented["model"].iloc[0],
            generator=augmented["generator"].iloc[0],
            with_=augmented["test_mae"].mean(),
            without=real["test_mae"].mean(),
            seeds=len(gain),
            seeds_better=int((gain > 0).sum()),
            p_value=p_value,
        )

    def summary(self) -> dict[str, Any]:
        return {name.removesuffix("_"): value for name, value in asdict(self).items()}


@dataclass(frozen=True)
class SweepResult(ComparedModels):
    """The targets of its `comparison` also have the `model` and the `trial` that won there."""

    spec: Sweep
    subject: Subject
    horizon: str | None
    trials: pd.DataFrame
    """Every trial with its `method`, scored on the sampled stations, the best first."""
    losses: dict[str, MethodLosses]
    """At all the stations: by method, the baselines first, and for the winners as `CHOSEN`."""
    by_lead: pd.DataFrame
    """The test `mae` of each `station`, `lead` in steps and `method`, and the `coverage`."""
    failures: dict[str, str]
    """By method, why it could not be fitted at some stations."""
    left_out: list[str]
    """The stations that got no model. In a plan they keep the one that they had."""
    kept: list[str] | None
    criteria: Criteria | None
    untrusted: list[str]
    """A plan's kept stations, its criteria, and the user's classes that could not compete."""
    tensorboard: str

    def of_kind(self, *kinds: TrialKind) -> pd.DataFrame:
        return self.trials[self.trials["kind"].isin(kinds)]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return self.trials[self.trials["kind"] != TrialKind.REPEAT]

    @property
    def counts(self) -> dict[TrialStatus, int]:
        statuses = self.of_kind(TrialKind.SEARCH)["status"]
        return {status: int((statuses == status).sum()) for status in TrialStatus}

    @cached_property
    def winner(self) -> pd.Series:
        """The trial that won at the most stations."""
        trial = self.comparison.targets["trial"].value_counts().index[0]
        return self.trials[self.trials["trial"] == trial].iloc[0]

    @cached_property
    def methods(self) -> dict[str, float]:
        """Each method's MAE on the test."""
        return {name: each.test.overall() for name, each in self.losses.items() if name != CHOSEN}

    @property
    def baselines(self) -> list[str]:
        names = set(self.of_kind(TrialKind.BASELINE)["method"])
        return [method for method in self.methods if method in names]

    @cached_property
    def leads(self) -> pd.DataFrame:
        """A row for each `lead` in steps and `method`, with its means over the stations."""
        means = self.by_lead.groupby(["lead", "method"], sort=False)[["mae", "coverage"]].mean()
        return means.reset_index()

    @cached_property
    def augmentation(self) -> Augmentation | None:
        return Augmentation.of(self.of_kind(TrialKind.REPEAT))

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The winner against every other method, on the test's days."""
        errors = pd.Series(self.methods).drop(self.winner["method"]).sort_values()
        chosen, *rivals = (
            self.losses[name].test.by_day().mean(axis=1).to_numpy()
            for name in (CHOSEN, *errors.index)
        )
        p_values = [significance.different_on_days(chosen, rival) for rival in rivals]
        table = errors.rename_axis("method").reset_index(name="test_mae")
        table["difference"] = table["test_mae"] - self.comparison.overall("mae")
        return table.assign(p_value=significance.holm(np.array(p_values)))

    def summary(self) -> dict[str, Any]:
        winner = self.winner[["trial", "model", "train_from", "generator"]].to_dict()
        return {
            **asdict(self.subject),
            "horizon": self.horizon,
            "winner": winner | {"settings": json.loads(self.winner["settings"])},
            "models": self.comparison.targets["model"].value_counts().to_dict(),
            "mae": self.comparison.overall("mae"),
            "validation_mae": self.losses[CHOSEN].validation.overall(),
            "coverage": self.comparison.overall("coverage"),
            "methods": self.methods,
            "baselines": self.baselines,
            "trials": self.counts,
            "augmentation": self.augmentation and self.augmentation.summary(),
            "tensorboard": self.tensorboard,
            "left_out": self.left_out,
            **({"by_lead": self._winners_by_lead()} if self.horizon else {}),
            **({"kept": self.kept, "criteria": asdict(self.criteria)} if self.criteria else {}),
        }

    def _winners_by_lead(self) -> list[dict[str, Any]]:
        rows = self.leads[self.leads["method"] == CHOSEN]
        return list(rows.drop(columns="method").to_dict("records"))

    def tables(self) -> dict[str, pd.DataFrame]:
        sensors = self.comparison.targets
        metrics = ["mae", "relative_mae", "rmse", "bias", "r2", "coverage"]
        rows = [score_rows(sensors[[*KEYS, *metrics]], "test", CHOSEN)]
        for method in self.methods:
            for period, losses in self.losses[method]._asdict().items():
                errors = losses.by_target().eval("mse = rmse ** 2")
                rows.append(score_rows(errors.reset_index(), period, method))
        internal = ["run", "config", "point", "days", "insight", "version"]
        return {
            "leaderboard": self.leaderboard.drop(columns=internal),
            "tests": self.tests,
            "sensors": sensors,
            **({"leads": self.by_lead} if self.horizon else {}),
            "scores": scores_table(*rows),
        }

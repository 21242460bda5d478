"""A sweep's trials in the store. Each is written as it ends, and a killed sweep resumes there."""

import json
from dataclasses import asdict

import pandas as pd

import vsray
from vsray.engine.tuning import Point, Report
from vsray.hashes import hashed
from vsray.store import trials
from vsray.store.trials import Folder, TrialKind, TrialStatus
from vsray.studies.sweep.space import Config


class TrialLog:
    def __init__(self, folder: Folder, dataset: str, variable: str) -> None:
        self.folder = folder
        self._about = {"run": folder.run, "dataset": dataset, "variable": variable}
        self._about["version"] = vsray.__version__
        rows, _ = folder.read()
        if any(row.get("version") != vsray.__version__ for row in rows):
            folder.location.delete()  # another release's unfinished trials are of other models
            rows = []
        self.rows = {row["trial"]: row for row in rows}

    @staticmethod
    def key(kind: TrialKind, config: Config, seed: int, point: Point | None = None) -> str:
        return hashed(kind, asdict(config), seed, point)[:8]

    def record(
        self, kind: TrialKind, config: Config, seed: int, reports: list[Report], point: Point | None
    ) -> None:
        last = reports[-1]
        # The last epoch of a network that has settled is reported twice.
        epochs = {each.get("epoch"): each for each in reports if "error" not in each}.values()
        status = TrialStatus.FINISHED if last["progress"] == 1 else TrialStatus.STOPPED
        key = self.key(kind, config, seed, point)
        if key in self.rows:  # Optuna may propose a point again
            key = f"{key}-{len(self.rows)}"
        self.rows[key] = {name: last.get(name) for name in trials.SCHEMA.names} | {
            **self._about,
            "trial": key,
            "kind": kind,
            "status": TrialStatus.FAILED if "error" in last else status,
            "model": config.model,
            "train_from": config.train_from,
            "generator": config.generator,
            "seed": seed,
            "settings": json.dumps(config.flat()),
            "config": json.dumps(asdict(config)),
            "point": point and json.dumps(point),
            "validation_curve": [report.get("glance") for report in epochs],
            "training_curve": [report.get("training_cost") for report in epochs],
            "validation_mae": last["cost"],
        }
        self.folder.write(self.rows[key])

    def config(self, trial: str) -> Config:
        return Config(**json.loads(self.rows[trial]["config"]))

    def frame(self, *kinds: TrialKind) -> pd.DataFrame:
        """Return the trials of some kinds, each with its `method`, the best finished one first."""
        table = trials.frame([row for row in self.rows.values() if row["kind"] in kinds])
        table["method"] = [self.method(trial) for trial in table["trial"]]
        table["unfinished"] = table["status"] != TrialStatus.FINISHED
        table = table.sort_values(["unfinished", "validation_mae", "trial"], ignore_index=True)
        return table.drop(columns="unfinished")

    def method(self, trial: str) -> str:
        in_parallel = self.rows[trial]["kind"] == TrialKind.PARALLEL
        method = self.config(trial).method
        return f"{method}, in parallel" if in_parallel else method

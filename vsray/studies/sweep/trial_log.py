"""A sweep's trials in the store, each written as it ends. They are what a killed sweep resumes
from."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from vsray.engine.tuning import Point, Report
from vsray.hashes import hashed
from vsray.store import trials
from vsray.store.trials import Folder
from vsray.studies.sweep.space import Config

FINISHED, STOPPED, FAILED = "finished", "stopped", "failed"


@dataclass
class TrialLog:
    folder: Folder
    about: dict[str, str]
    """The run, dataset and variable."""
    rows: dict[str, dict[str, Any]] = field(init=False)

    def __post_init__(self) -> None:
        rows, _ = self.folder.read()
        self.rows = {row["trial"]: row for row in rows}

    @staticmethod
    def key(kind: str, config: Config, seed: int, point: Point | None = None) -> str:
        return hashed(kind, asdict(config), seed, point)[:8]

    def record(
        self,
        kind: str,
        config: Config,
        seed: int,
        reports: list[Report],
        error: str = "",
        point: Point | None = None,
    ) -> None:
        """`kind` says what the trial is for: search, baseline, repeat or parallel."""
        last = reports[-1] if reports else {}
        row = {name: last.get(name) for name in trials.SCHEMA.names} | self.about
        row |= {name: getattr(config, name) for name in ("model", "train_from", "generator")}
        key = self.key(kind, config, seed, point)
        row |= {
            # Optuna may propose a point again.
            "trial": f"{key}-{len(self.rows)}" if key in self.rows else key,
            "kind": kind,
            "status": FAILED if error else FINISHED if last["progress"] == 1 else STOPPED,
            "error": error or None,
            "seed": seed,
            "settings": json.dumps(config.flat()),
            "config": json.dumps(asdict(config)),
            "point": point and json.dumps(point),
            "validation_curve": [each.get("glance") for each in reports],
            "training_curve": [each.get("training_cost") for each in reports],
            "validation_mae": last.get("cost"),
        }
        self.folder.write(row)
        self.rows[str(row["trial"])] = row

    def frame(self) -> pd.DataFrame:
        """The finished trials first, by their validation error."""
        table = trials.frame(list(self.rows.values())).assign(
            unfinished=lambda rows: rows["status"] != FINISHED
        )
        return table.sort_values(["unfinished", "validation_mae", "trial"], ignore_index=True).drop(
            columns="unfinished"
        )


def config_of(row: Any) -> Config:
    return Config(**json.loads(row["config"]))

"""Sweeps' trials. Each is a small file of its own, so it can be queried as soon as it ends."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from vsray.locations import Location
from vsray.store.root import Store

_TEXT = (
    "run dataset variable trial kind status model train_from generator settings error config "
    "point insight version"
)
_SCORES = [
    f"{period}_{metric}" for period in ("validation", "test") for metric in ("mae", "mse", "rmse")
]
_COSTS = "progress training_seconds windows inference_ms memory_mb"
_LISTS = "validation_curve training_curve validation_folds test_folds days"
SCHEMA = pa.schema(
    dict.fromkeys(_TEXT.split(), pa.string())
    | {"seed": pa.int64()}
    | dict.fromkeys([*_SCORES, *_COSTS.split()], pa.float64())
    | dict.fromkeys(_LISTS.split(), pa.list_(pa.float64()))
)


class TrialKind(StrEnum):
    SEARCH = auto()
    BASELINE = auto()
    SETTLED = auto()
    """The best trial's network, trained until it stopped improving."""
    MEAN = auto()
    """The mean of some of the best trials' forecasts."""
    REPEAT = auto()
    """With a fresh seed, to tell whether augmentation helps."""
    PARALLEL = auto()
    """The best network, trained again over all stations."""


class TrialStatus(StrEnum):
    FINISHED = auto()
    STOPPED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Folder:
    """All that one sweep keeps outside its run."""

    location: Location

    @classmethod
    def of(cls, store: Store, run: str, fingerprint: str) -> Self:
        return cls(store.sweeps / f"{run}.{fingerprint[:12]}")

    @classmethod
    def each(cls, store: Store) -> list[Self]:
        return [cls(location) for location in store.sweeps.folders()]

    @property
    def run(self) -> str:
        return self.location.name.rpartition(".")[0]

    @property
    def logs(self) -> Location:
        return self.location / "tensorboard"

    @property
    def scratch(self) -> Location:
        """Synthetic windows and fitted trials, which only an unfinished sweep needs."""
        return self.location / "scratch"

    @property
    def checkpoints(self) -> Location:
        return self.location / "checkpoints"

    def write(self, row: dict[str, Any]) -> None:
        with (self.location / "trials" / f"{row['trial']}.parquet").writer() as file:
            pq.write_table(pa.Table.from_pylist([row], SCHEMA), file, write_page_checksum=True)

    def read(self) -> tuple[list[dict[str, Any]], list[Location]]:
        """Return the trials, and the files that are damaged. A sweep runs those trials again."""
        rows = []
        damaged = []
        for file in (self.location / "trials").files():
            if not file.name.endswith(".parquet"):  # a draft
                continue
            content = pa.BufferReader(file.read())
            try:
                rows += pq.read_table(content, page_checksum_verification=True).to_pylist()
            except (pa.ArrowException, OSError):
                damaged.append(file)
        return rows, damaged


def frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pa.Table.from_pylist(rows, SCHEMA).to_pandas()

"""A plan as a run of `select`, `refit` or `sweep --plan` stores it, whichever release made it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from vsray.errors import UserError
from vsray.modelling.predictor import Predictor
from vsray.network.clock import Period
from vsray.network.panel import Channel, index_of
from vsray.network.stations import POSITION
from vsray.results.base import Subject
from vsray.results.criteria import Criteria
from vsray.results.refit import LEARNED
from vsray.results.scores import KEYS
from vsray.store.datasets import Dataset
from vsray.store.root import Store
from vsray.store.runs import Manifest, Run


@dataclass(frozen=True)
class StoredPlan:
    run: Run
    subject: Subject
    kept: list[str]
    retired: list[str]
    criteria: Criteria
    predictor: Predictor
    refit_of: str | None
    """The name of the plan that this one is a refit of."""

    @classmethod
    def open(cls, store: Store, name: str, needed_by: str) -> Self:
        """Read a plan. If the run is none, the error names the command or option `needed_by`."""
        run = Run.open(store, name)
        summary = run.manifest.summary
        if "kept" not in summary:
            raise UserError(
                f"{name} is a {run.manifest.study} run. {needed_by} needs a plan, from "
                "`vsray select`."
            )
        predictor = run.predictor()
        estimated = sorted({channel.station for channel in predictor.targets})
        return cls(
            run=run,
            subject=Subject.stored(run),
            kept=summary["kept"],
            retired=summary.get("retired") or estimated,
            criteria=_criteria(run.manifest),
            predictor=predictor,
            refit_of=summary.get("refit_of"),
        )

    @property
    def name(self) -> str:
        return self.run.manifest.name

    @property
    def period(self) -> Period:
        """From the start of the first step that it has learned from, to just inside the last."""
        return Period.parse(self.subject.first, self.subject.last, self.predictor.zone)

    @property
    def variables(self) -> list[str]:
        """Those that it is a plan for. Its models may read others too."""
        studied = {*self.subject.variable.split(", "), self.subject.variable}
        studied |= {channel.variable for channel in self.predictor.targets}
        return [name for name in self.predictor.quality_baselines if name in studied]

    @property
    def kept_channels(self) -> list[Channel]:
        return [
            Channel(station, variable)
            for variable in self.variables
            for station in self.kept
            if station in self.predictor.quality_baselines[variable]
        ]

    def stations(self, store: Store) -> pd.DataFrame:
        """Return the stations' names and positions, also any that were ingested after the plan."""
        latest = Dataset.open(store, self.run.manifest.dataset)
        return latest.stations().filter(["name", *POSITION])

    def check_network(self, stations: set[str], other: str) -> None:
        """Refuse the stations of something `other`, unless most of the smaller set is shared."""
        own = {*self.kept, *self.retired}
        shared = len(own & stations)
        if 2 * shared <= min(len(own), len(stations)):
            raise UserError(
                f"The plan {self.name} and {other} are of different networks: they "
                f"have {len(own):,} and {len(stations):,} stations, and share {shared:,}."
            )

    @cached_property
    def learned(self) -> pd.DataFrame | None:
        """The readings that refits have learned from, and that the dataset lacks, if any."""
        return self.run.table(LEARNED) if f"{LEARNED}.parquet" in self.run.manifest.files else None

    @cached_property
    def sensors(self) -> pd.DataFrame:
        """The run's table of its retired sensors, indexed by station and variable.

        It has the time of each one's `last_reading`, and that date as `last_measured`.
        """
        table = self.run.table("sensors")
        # Earlier releases stored fewer columns.
        for name, value in {"variable": self.subject.variable, "last_measured": None}.items():
            if name not in table:
                table[name] = value
        targets = index_of(self.predictor.targets)
        table = table.set_index(KEYS).reindex(targets)
        last = table.get("last_reading", table["last_measured"]).astype("str")
        table["last_reading"] = last.fillna(self.subject.last)
        table["last_measured"] = table["last_reading"].str[:10]
        return table


def _criteria(manifest: Manifest) -> Criteria:
    if "criteria" in manifest.summary:
        return Criteria(**manifest.summary["criteria"])
    spec = manifest.spec
    limits = manifest.summary.get("limits", {})
    return Criteria(
        max_error=spec.get("max_error"),
        average=spec.get("average"),
        covariates=spec.get("covariates"),
        limits=limits,
        source=spec.get("source"),
    )

"""Runs: immutable results. A run exists from the moment that its manifest does."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import pyarrow as pa
import safetensors.numpy
from pydantic import BaseModel

from vsray.errors import UserError, unknown
from vsray.locations import Location
from vsray.store.root import FORMAT, Store, checked_name

if TYPE_CHECKING:  # the models are slow to import, and most commands need none
    from vsray.modelling.predictor import Predictor

MANIFEST = "manifest.json"
HELD_BACK = "-held-back"
SCORES = pa.schema(
    dict.fromkeys(
        ("run", "study", "dataset", "variable", "station", "method", "period", "metric"),
        pa.string(),
    )
    | {"value": pa.float64()}
)
"""The one schema of every run's `scores` table. An overall score has no station."""


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    study: str
    created: str
    folder: str
    """The id of the job that won the name. Its files are in a folder of that name."""
    spec: dict[str, Any]
    fingerprint: str
    """A hash of the spec and of its inputs."""
    dataset: str
    dataset_version: int
    packages: dict[str, str]
    seconds: dict[str, float]
    finding: list[str]
    summary: dict[str, Any]
    files: list[str]


@dataclass(frozen=True)
class Run:
    location: Location
    manifest: Manifest

    @classmethod
    def find(cls, store: Store, name: str) -> Self | None:
        location = store.runs / checked_name(name)
        if not (location / MANIFEST).exists():
            return None
        return cls(location, Manifest.model_validate_json((location / MANIFEST).read()))

    @classmethod
    def open(cls, store: Store, name: str) -> Self:
        if run := cls.find(store, name):
            return run
        raise unknown(
            f"run in {store.root} named", name, [r.manifest.name for r in all_runs(store)]
        )

    def file(self, name: str) -> Location:
        if name not in self.manifest.files or "/" in name + self.manifest.folder:
            raise unknown(f"file in the run {self.manifest.name} named", name, self.manifest.files)
        return self.location / self.manifest.folder / name

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(io.BytesIO(self.file(f"{name}.parquet").read()))

    @property
    def alternatives(self) -> list[str]:
        """The models that it keeps beside its winner."""
        return list(self.manifest.summary.get("alternatives", ()))

    def predictor(self, alternative: str | None = None) -> "Predictor":
        if "model.json" not in self.manifest.files:
            raise UserError(
                f"{self.manifest.name} is a {self.manifest.study} run, which has no model. Name a "
                "run of select, estimate, infer, sweep or calibrate."
            )
        if alternative and alternative not in self.alternatives:
            raise unknown(
                f"model kept in the run {self.manifest.name} named", alternative, self.alternatives
            )
        return self._restored(self._stem(alternative))

    def held_back(self, alternative: str | None = None) -> "Predictor | None":
        """That predictor before it was fitted on the test period too, if the run keeps it."""
        stem = self._stem(alternative) + HELD_BACK
        return self._restored(stem) if f"{stem}.json" in self.manifest.files else None

    def _stem(self, alternative: str | None) -> str:
        return f"model-{self.alternatives.index(alternative)}" if alternative else "model"

    def _restored(self, stem: str) -> "Predictor":
        from vsray.modelling import serial

        arrays = safetensors.numpy.load(self.file(f"{stem}.safetensors").read())
        return serial.restore(json.loads(self.file(f"{stem}.json").read()), arrays)


def all_runs(store: Store) -> list[Run]:
    """The oldest first."""
    manifests = [folder / MANIFEST for folder in store.runs.children() if folder.is_folder()]
    runs = [Run.find(store, file.uri.split("/")[-2]) for file in manifests if file.exists()]
    return sorted(filter(None, runs), key=lambda run: run.manifest.created)


def model_files(predictor: "Predictor", stem: str = "model") -> dict[str, bytes]:
    from vsray.modelling import serial

    structure, arrays = serial.flatten(predictor)
    return {
        f"{stem}.json": json.dumps(structure).encode(),
        f"{stem}.safetensors": safetensors.numpy.save(arrays),
    }


def taken(store: Store, name: str, why: str = "") -> UserError:
    names = (f"{name}-{number}" for number in range(2, 10_000))
    free = next(each for each in names if not (store.runs / each / MANIFEST).exists())
    return UserError(
        f"A run named {name} exists already{why}. Choose another name, such as {free}."
    )


def publish(store: Store, manifest: Manifest, files: Mapping[str, bytes]) -> Run:
    """Write the files, and then the manifest. Of two jobs that want one name, one gets it."""
    location = store.runs / manifest.name
    try:
        for name, content in files.items():
            (location / manifest.folder / name).write(content)
        store.mark()
        (location / MANIFEST).create(manifest.model_dump_json(indent=1).encode())
    finally:
        run = Run.find(store, manifest.name)
        if run is None or run.manifest.folder != manifest.folder:
            (location / manifest.folder).delete()
            location.prune()
            store.runs.prune()
    if run is None or run.manifest.fingerprint != manifest.fingerprint:
        raise taken(store, manifest.name)
    return run

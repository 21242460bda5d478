"""Runs: immutable results. A run exists from the moment that its manifest does."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from vsray.errors import Damaged, UserError, unknown
from vsray.hashes import checksum
from vsray.locations import Location
from vsray.store.datasets import Dataset
from vsray.store.log import Log
from vsray.store.notes import Note
from vsray.store.root import FORMAT, WORK_ID, Store, checked_name, is_name

if TYPE_CHECKING:  # the models are slow to import, and most commands need none
    from vsray.modelling.predictor import Predictor

MANIFEST = "manifest.json"
REPORT = "report.html"
SCORES = pa.schema(
    dict.fromkeys(
        ("run", "study", "dataset", "variable", "station", "method", "period", "metric"),
        pa.string(),
    )
    | {"value": pa.float64()}
)
"""The one schema of every run's `scores` table. An overall score has no station."""


class Citation(BaseModel):
    """The version of a dataset that a run was made from. Format 1 recorded less of it."""

    version: int | None = None
    stamp: str | None = None

    def is_of(self, note: Note) -> bool:
        """Tell whether a version is this one, rather than that of a later dataset of its name."""
        return note.stamp == self.stamp if self.stamp else note.format == 1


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
    datasets: dict[str, Citation] = {}
    """Every dataset that it read. Format 1 lacks this."""
    checksums: dict[str, str] = {}
    """By file. Format 1 lacks them."""


@dataclass(frozen=True)
class Run:
    location: Location
    manifest: Manifest

    @classmethod
    def find(cls, store: Store, name: str) -> Self | None:
        location = store.runs / checked_name(name)
        try:
            return cls(location, Manifest.model_validate_json((location / MANIFEST).read()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError as error:
            raise _damaged(name, location / MANIFEST) from error

    @classmethod
    def open(cls, store: Store, name: str) -> Self:
        if run := cls.find(store, name):
            return run
        listing = Listing.of(store)
        if name in listing.damaged:
            raise Damaged(listing.damaged[name])
        raise listing.unknown(store, name)

    @property
    def citations(self) -> dict[str, Citation]:
        """The datasets that it was made from, by name."""
        manifest = self.manifest
        if manifest.datasets:
            return manifest.datasets
        others = (manifest.spec.get(key) for key in ("dataset", "source", "reference_dataset"))
        cited = {name: Citation() for name in others if name}
        if "source_version" in manifest.summary:
            cited[manifest.summary["source"]] = Citation(version=manifest.summary["source_version"])
        return cited | {manifest.dataset: Citation(version=manifest.dataset_version)}

    @property
    def source(self) -> str:
        """The name of the dataset that has its model's inputs."""
        return self.manifest.summary.get("source") or self.manifest.dataset

    def dataset(self, store: Store, name: str | None = None) -> Dataset:
        """Return the very version that the run was made from, of its own dataset or another."""
        name = name or self.manifest.dataset
        citation = self.citations[name]
        latest = Log(store, name).latest()
        if latest is not None and (citation.version or 0) <= latest:
            dataset = Dataset.open(store, name, citation.version)
            if citation.is_of(dataset.note):
                return dataset
        raise UserError(
            f"This needs the dataset {name} as the run {self.manifest.name} saw it, and that has "
            "been dropped. `vsray predict` still runs on files. For the rest, make the run again."
        )

    def file(self, name: str) -> Location:
        if name not in self.manifest.files or "/" in name + self.manifest.folder:
            raise unknown(f"file in the run {self.manifest.name} named", name, self.manifest.files)
        return self.location / self.manifest.folder / name

    def read(self, name: str) -> bytes:
        """Return one of the run's files, or raise `Damaged` if it is not as it was written."""
        with self._damage_named(name):
            content = self.file(name).read()
        if self.manifest.checksums.get(name) not in (None, checksum(content)):
            raise _damaged(self.manifest.name, self.file(name))
        return content

    @contextmanager
    def _damage_named(self, name: str) -> Iterator[None]:
        """Name a file that is missing, or that has no checksum and cannot be decoded."""
        try:
            yield
        except (FileNotFoundError, ValueError, safetensors.SafetensorError) as error:
            raise _damaged(self.manifest.name, self.file(name)) from error

    def check(self) -> None:
        """Raise `Damaged` if any of the run's files is."""
        for name in self.manifest.files:
            self.read(name)

    def arrow_table(self, name: str) -> pa.Table:
        with self._damage_named(f"{name}.parquet"):
            return pq.read_table(pa.BufferReader(self.read(f"{name}.parquet")))

    def table(self, name: str) -> pd.DataFrame:
        return self.arrow_table(name).to_pandas()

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
        """Return a predictor as it was before the final fit, if the run keeps that."""
        stem = self._stem(alternative, held_back=True)
        return self._restored(stem) if f"{stem}.json" in self.manifest.files else None

    def _stem(self, alternative: str | None, held_back: bool = False) -> str:
        return model_name(self.alternatives.index(alternative) if alternative else None, held_back)

    def _restored(self, stem: str) -> "Predictor":
        from vsray.modelling import serial

        with self._damage_named(f"{stem}.safetensors"):
            arrays = safetensors.numpy.load(self.read(f"{stem}.safetensors"))
        with self._damage_named(f"{stem}.json"):
            structure = json.loads(self.read(f"{stem}.json"))
        return serial.restore(structure, arrays)


def is_complete(folder: Location) -> bool:
    """Tell whether a job wrote all of a run's files into a folder. The report is the last."""
    return (folder / REPORT).exists()


def _damaged(name: str, file: Location) -> Damaged:
    return Damaged(
        f"The run {name} is damaged: {file} is missing or is not as it was written. Put it back "
        f"from a backup, or delete the run with `vsray clean {name}` and make it again."
    )


@dataclass(frozen=True)
class Listing:
    """The runs in a store. One that is damaged does not hide the others."""

    runs: list[Run]
    """The oldest first."""
    damaged: dict[str, str]
    """By name, the message on each run whose manifest cannot be read."""

    @classmethod
    def of(cls, store: Store) -> Self:
        runs = []
        damaged = {}
        for name in filter(is_name, store.runs.names()):
            # A job holds its claim until after its manifest is written, so this order is safe.
            folders = set(filter(WORK_ID.fullmatch, (store.runs / name).names()))
            unclaimed = folders - set(store.jobs.names())
            try:
                run = Run.find(store, name)
            except Damaged as error:
                damaged[name] = str(error)
                continue
            if run:
                runs.append(run)
            elif any(is_complete(store.runs / name / folder) for folder in unclaimed):
                damaged[name] = str(_damaged(name, store.runs / name / MANIFEST))
        return cls(sorted(runs, key=lambda run: run.manifest.created), damaged)

    @property
    def names(self) -> list[str]:
        return [*(run.manifest.name for run in self.runs), *self.damaged]

    def unknown(self, store: Store, name: str) -> UserError:
        return unknown(f"run in {store.root} named", name, self.names)


def model_name(alternative: int | None = None, held_back: bool = False) -> str:
    """Return the name of a run's model: its winner, or one of its `alternatives` by number.

    One that is `held_back` is as it was before it was fitted on the test period too.
    """
    name = "model" if alternative is None else f"model-{alternative}"
    return f"{name}-held-back" if held_back else name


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
    checksums = {name: checksum(content) for name, content in files.items()}
    manifest = manifest.model_copy(update={"checksums": checksums})
    try:
        for name in sorted(files, key=lambda name: name == REPORT):
            (location / manifest.folder / name).write(files[name])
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

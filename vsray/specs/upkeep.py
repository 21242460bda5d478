"""Requests about the store, job files and clusters."""

from typing import Literal

from pydantic import Field

from vsray.specs.base import Spec
from vsray.specs.fields import Duration, Name, Path, TableFile


class Runs(Spec):
    """List the runs in the store.

    Example: vsray runs
    """

    command = "runs"
    runner = "vsray.commands.browse:runs"


class Show(Spec):
    """Show a run's finding, and download its report and tables.

    Example: vsray show plan -o plan/
    """

    command = "show"
    runner = "vsray.commands.browse:show"
    positional = ("run",)
    writes_folder = True

    run: Name
    """The run's name."""
    output: Path | None = None
    """A folder to copy the run's files into."""


class Compare(Spec):
    """Set runs' overall scores side by side.

    Example: vsray compare plan plan-tuned
    """

    command = "compare"
    runner = "vsray.commands.compare:compare"
    positional = ("runs",)

    runs: tuple[Name, ...] = Field(min_length=1)
    """The runs' names."""
    output: TableFile | None = None
    """Write the table here: .csv or .parquet."""


class Sql(Spec):
    """Query runs, scores, readings, stations and the runs' own tables, with DuckDB.

    Example: vsray sql "SELECT run, value FROM scores WHERE metric = 'mae' AND station IS NULL"
    """

    command = "sql"
    runner = "vsray.commands.browse:sql"
    positional = ("query",)

    query: str
    """The query."""
    output: TableFile | None = None
    """Write the result here: .csv or .parquet."""


class Clean(Spec):
    """Delete the named runs, and clear what dead jobs left in the store.

    Example: vsray clean old-plan --cache
    """

    command = "clean"
    runner = "vsray.commands.browse:clean"
    positional = ("runs",)

    runs: tuple[Name, ...] = ()
    """The runs to delete for good."""
    cache: bool = False
    """Also drop cached statistics and unfinished sweeps' trials, unless a job is at work."""
    silent_for: Duration = "10min"
    """A job is dead once it has not been heard from for this long: at least 1min."""
    dry_run: bool = False
    """Only say what would go."""


class RunJob(Spec):
    """Run a job file's steps in order, skipping those that are done.

    Example: vsray run jobs/madrid-traffic.yaml
    """

    command = "run"
    runner = "vsray.commands.jobs:run"
    positional = ("job",)

    job: Path
    """The job file."""
    quick: bool = False
    """Use each step's `quick` options, and add -quick to the runs' names."""


class Submit(Spec):
    """Run a job file on a Ray cluster, and follow its log.

    Example: vsray submit city.yaml --address http://127.0.0.1:8265 --store s3://bucket/vsray
    """

    command = "submit"
    runner = "vsray.commands.submit:submit"
    positional = ("job",)

    job: Path
    """The job file."""
    address: str
    """The cluster's dashboard. Its token comes from RAY_AUTH_TOKEN."""
    no_wait: bool = False
    """Return as soon as the job is submitted."""
    cpus: int | None = Field(default=None, ge=1, le=100_000)
    """The CPUs that the cluster must have before the job starts, instead of the file's `cpus`."""
    gpus: int | None = Field(default=None, ge=0, le=10_000)
    """The same for GPUs."""
    timeout: Duration = "10min"
    """How long to wait for an autoscaler to bring them, and for requirements to be installed."""


class JobControl(Spec):
    """Show a submitted job's status or logs, stop it, or fetch its outputs.

    Example: vsray job logs vsray-3f9a2c1b7d04 --address http://127.0.0.1:8265
    """

    command = "job"
    runner = "vsray.commands.submit:control"
    positional = ("action", "id")

    action: Literal["status", "logs", "stop", "fetch"]
    """status, logs, stop, or fetch, which waits for it and puts its outputs in this folder."""
    id: Name
    """What submit printed."""
    address: str
    """The cluster's dashboard. Its token comes from RAY_AUTH_TOKEN."""


class Accept(Spec):
    """What `submit` runs on the cluster."""

    command = "accept"
    runner = "vsray.commands.submit:accept"
    positional = ("parcel",)
    hidden = True

    parcel: Path

"""Every request, defined once. The subcommand, the job step and the Python function all build
these.

A field's docstring is its help. This module stays light, so that `--help` answers at once.
"""

import datetime
import os
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.selectors import SELECTORS
from vsray.network.clock import Period, parse_duration
from vsray.sources.options import Names, Options, ReadOptions
from vsray.store.root import checked_name


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _time(value: Any) -> Any:
    text = value.isoformat() if isinstance(value, datetime.date) else value
    Period.parse(str(text), None, "UTC")
    return text


def _amount(text: str) -> str:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%?", text) or not float(text.rstrip("% ")):
        raise ValueError("should be a positive number, or a percentage such as 15%")
    return text.replace(" ", "")


def _grid(text: str) -> str:
    match = re.fullmatch(r"(\d+\.?\d*) ?k?m|(\d+)", text)
    if not match or not float(match[1] or match[2]):
        raise ValueError("should be a spacing such as 500m or 2km, or a number of cells")
    return text.replace(" ", "")


def _path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _table_file(path: str) -> str:
    if not path.lower().endswith((".csv", ".parquet")):
        raise ValueError("should end in .csv or .parquet")
    return path


Name = Annotated[str, AfterValidator(checked_name)]
Duration = Annotated[str, AfterValidator(_duration)]
Time = Annotated[str, BeforeValidator(_time)]
Amount = Annotated[str, AfterValidator(_amount)]
Path = Annotated[str, BeforeValidator(_path)]
Paths = Annotated[
    tuple[Path, ...], BeforeValidator(lambda v: [v] if isinstance(v, str | os.PathLike) else v)
]
TableFile = Annotated[Path, AfterValidator(_table_file)]


class Spec(Options):
    command: ClassVar[str]
    runner: ClassVar[str]
    """The function that carries it out, as an import string."""
    positional: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ()
    """The fields that name files to read. Those to write are always in `output`."""
    gives_table: ClassVar[bool] = False
    hidden: ClassVar[bool] = False

    @classmethod
    def of(cls, values: dict[str, Any], dashes: bool = False) -> Self:
        """From what a user gave. With `dashes`, messages spell fields as the command line does."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0]) if first["loc"] else ""
            if first["type"] == "extra_forbidden":
                raise unknown(f"option of {cls.command} named", field, cls.model_fields) from None
            field = (
                f"--{field.replace('_', '-')}" if dashes and field not in cls.positional else field
            )
            if first["type"] == "missing":
                raise UserError(f"{cls.command} needs {field}.") from None
            problem = re.sub("^(Value error,|Input) ", "", first["msg"])
            raise UserError(f"{field} {problem}, but is {first['input']!r}.") from None

    def input_paths(self) -> list[str]:
        values = [getattr(self, field) for field in self.reads]
        return [path for v in values if v for path in ([v] if isinstance(v, str) else v)]

    def check_output(self) -> None:
        """Outside Python there is no DataFrame to return, so a table needs a file."""
        if self.gives_table and not getattr(self, "output", None):
            raise UserError(f"{self.command} needs a file to write: -o FILE, or `output` in a job.")

    def own_code(self) -> list[str]:
        """The user's own classes that it names."""
        return []


class Window(Options):
    start: Time | None = None
    """The first time to use, on the dataset's clock: 2019-03-01 or 2019-03-01T08:00."""
    end: Time | None = None
    """The last time to use. A date includes its whole day."""


class View(Window):
    dataset: Name
    """The dataset's name."""
    where: str | None = None
    """Only the stations that meet this SQL condition on their columns: "district = 5"."""
    dataset_version: int | None = None
    """An earlier version of the dataset."""
    quality: Literal["default", "isolation-forest", "kl-fusion", "vsg-sgl"] = "default"
    """Further checks: Isolation Forest as suspect, or a paper's thresholds and forest as
    invalid."""


class Study(View, Spec):
    """A request whose result is stored as a run."""

    positional = ("dataset",)
    writer: ClassVar[str] = ""
    """The function that writes `output` from the stored run, as an import string."""

    name: Name | None = None
    """The run's name. Without one it is named after its content, and a repeat reuses it."""
    step: Duration | None = None
    """Work on means over this step, such as 1h, instead of the readings' own."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """For all that is random."""

    def other_datasets(self) -> list[str]:
        return []


class Ingest(Window, ReadOptions, Spec):
    """Read files into a dataset. Where readings overlap, the latest ingest holds.

    Example: vsray ingest traffic 2019/*.zip --stations pmed_ubicacion_10_2018.csv
    """

    command, runner = "ingest", "vsray.studies.ingest.study:ingest"
    positional, reads = ("dataset", "files"), ("files", "stations")

    dataset: Name
    """The dataset to create or add to."""
    files: Paths = ()
    """Files, folders, globs, archives, or s3:// and http(s):// URLs."""
    stations: Paths = ()
    """A list of stations with their positions. Repeat the option to merge several."""
    crs: str | None = None
    """The projection of a station list's x and y, such as EPSG:25830."""
    dry_run: bool = False
    """Show how the files would be read, and store nothing."""

    @model_validator(mode="after")
    def _has_something_to_read(self) -> Self:
        if not self.files and not self.stations:
            raise UserError("ingest needs files to read, or --stations.")
        return self


class Info(Study):
    """Report on a dataset: what it holds, its gaps and its flags.

    Example: vsray info traffic
    """

    command, runner = "info", "vsray.studies.info:conduct"

    variable: str | None = None
    """Only this variable."""


class Export(View, Spec):
    """Write a variable's readings, with their flags.

    Example: vsray export air --variable no2 -o no2.csv
    """

    command, runner, positional = "export", "vsray.studies.export:export", ("dataset",)
    gives_table = True

    variable: str
    """The variable."""
    output: TableFile | None = None
    """The file to write: .csv or .parquet."""


class Flag(Window, Spec):
    """Flag a period by hand, as a new version of the dataset.

    Example: vsray flag air --station 8 --start 2019-05-02 --end 2019-05-09 --reason roadworks
    """

    command, runner, positional = "flag", "vsray.studies.flag:flag", ("dataset",)

    dataset: Name
    """The dataset's name."""
    station: Names = Field(min_length=1)
    """The stations, as A,B."""
    reason: str = Field(max_length=1000)
    """Why, for the record."""
    variable: str | None = None
    """Only this variable."""
    flag: Literal["invalid", "suspect", "ok"] = "invalid"
    """`ok` overrules vsray's checks and earlier hand flags, but not the publisher or the range."""


class Simulate(Spec):
    """Write a simulated city's traffic in Madrid's file layout, for benchmarks and tests.

    Example: vsray simulate --stations pmed_ubicacion_01-2023.csv --sensors 4500 -o city/
    """

    command, runner, reads = "simulate", "vsray.studies.simulate:simulate", ("stations",)

    stations: Paths
    """A station list, whose positions and districts the loops take."""
    output: Path
    """The folder to write to."""
    sensors: int | None = Field(default=None, ge=2, le=100_000)
    """How many loops. By default one at each position."""
    start: str = Field(default="2019-01", pattern=r"^(19|20)\d\d-(0[1-9]|1[0-2])$")
    """The first month."""
    months: int = Field(default=12, ge=1, le=600)
    """How many months."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """The same seed gives the same city."""


class Density(Study):
    """Measure how much each pair of sensors has in common.

    Example: vsray density traffic --variable traffic_flow
    """

    command, runner = "density", "vsray.studies.density:conduct"

    variable: str
    """The variable."""
    by: str | None = None
    """Only pairs that share their value in this station column, such as district."""


class Modelled(Study):
    """A study that fits virtual sensors."""

    model: Names = Field(default=("auto",), min_length=1)
    """The models to choose among, as A,B: auto, a name from the docs, a+b for a fusion, or
    module:Class."""
    fusion: Literal["error", "kl"] = "error"
    """How a+b is weighted: for the least validation error, or by 1/KL."""
    covariates: Names | None = None
    """The station columns that kriging uses, instead of altitude."""

    @model_validator(mode="after")
    def _names_models(self) -> Self:
        from vsray.modelling.models import candidates

        candidates(self.model)
        return self

    def own_code(self) -> list[str]:
        return [each for name in self.model for each in name.split("+") if names.is_users_own(each)]


class Select(Modelled):
    """Choose the sensors to keep, and replace the others with virtual ones.

    Example: vsray select traffic --variable traffic_flow --keep 5 --name plan
    """

    command, runner, reads = "select", "vsray.studies.select.study:conduct", ("candidates",)

    variable: str
    """The variable."""
    keep: int | None = Field(default=None, ge=1)
    """Keep exactly this many sensors."""
    retire: Amount | None = None
    """Retire this many sensors, or this share of them: 30%."""
    max_error: Amount | None = None
    """Keep as few as hold every retired sensor's MAE to this: in units, or 15% of its mean."""
    average: Duration | None = None
    """Judge errors on means over this duration, such as 1h, instead of step by step."""
    objective: Literal["absolute", "relative"] = "absolute"
    """Minimise errors in the variable's unit, or relative to each sensor's own mean."""
    selector: str = "conditional-variance"
    """Also mutual-information, phase, variance, correlation, qr, random, or module:Class."""
    must_keep: Names = ()
    """Stations that stay in any case, as A,B."""
    must_retire: Names = ()
    """Stations that go in any case."""
    candidates: Path | None = None
    """A file that lists the only stations that may be kept."""
    by: str | None = None
    """Select within each value of this station column. --keep is shared out by their sizes."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if sum(size is not None for size in (self.keep, self.retire, self.max_error)) != 1:
            raise UserError("select needs exactly one of --keep, --retire and --max-error.")
        if self.retire and not self.retire.endswith("%") and float(self.retire) % 1:
            raise UserError(f"--retire {self.retire} is neither a count nor a share such as 30%.")
        if both := set(self.must_keep) & set(self.must_retire):
            raise UserError(f"{min(both)} is in both --must-keep and --must-retire.")
        if not names.is_users_own(self.selector) and self.selector not in SELECTORS:
            raise unknown("selector", self.selector, SELECTORS)
        return self

    def own_code(self) -> list[str]:
        return super().own_code() + [self.selector] * names.is_users_own(self.selector)


class Estimate(Modelled):
    """Estimate places that never had a sensor, or build a standing backup for a station.

    Example: vsray estimate weather --variable temperature --sites schools.csv -o estimates.csv
    """

    command, runner, reads = "estimate", "vsray.studies.estimate.study:conduct", ("sites",)
    writer = "vsray.studies.series:write_series"

    variable: str | None = None
    """The variable. A backup without one is for all that the station measures."""
    sites: Path | None = None
    """A file of sites, with station, latitude and longitude columns."""
    grid: Annotated[str, AfterValidator(_grid)] | None = None
    """A map over the network: its spacing, as 500m or 2km, or the cells along its longer side."""
    station: Names = ()
    """Back up these stations, as A,B, or `all`."""
    crs: str | None = None
    """The projection of the sites' x and y, such as EPSG:25830."""
    output: TableFile | None = None
    """Write the estimates for the study's period: .csv or .parquet."""

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if sum(map(bool, (self.sites, self.grid, self.station))) != 1:
            raise UserError("estimate needs exactly one of --sites, --grid and --station.")
        if not self.station and not self.variable:
            raise UserError("estimate needs --variable for --sites and --grid.")
        return self


class Infer(Modelled):
    """Estimate one variable from others, and say whether they beat the calendar.

    Example: vsray infer weather --variable temperature --inputs no2,o3 --source air
    """

    command, runner = "infer", "vsray.studies.infer:conduct"

    variable: str
    """The variable to estimate, at each station that has it."""
    inputs: Names = Field(min_length=1)
    """The variables to estimate it from, as A,B."""
    source: Name | None = None
    """The dataset that has the inputs, if it is another. --where does not apply to it."""

    def other_datasets(self) -> list[str]:
        return [self.source] if self.source else []


class Predict(Window, ReadOptions, Spec):
    """Estimate a run's virtual sensors from new readings, with 90% intervals.

    Example: vsray predict plan later-readings.csv -o estimates.csv
    """

    command, runner = "predict", "vsray.studies.predict:predict"
    positional, reads = ("run", "files"), ("files",)
    gives_table = True

    run: Name
    """The run's name."""
    files: Paths = ()
    """New readings, in any form that ingest reads."""
    dataset: Name | None = None
    """Take the readings from this dataset instead."""
    output: TableFile | None = None
    """The file to write: .csv or .parquet."""
    trust: Names = ()
    """The module:Class of a run's own model, which is loaded only if it is named here."""

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if bool(self.files) == bool(self.dataset):
            raise UserError("predict needs either files or --dataset.")
        return self

    def own_code(self) -> list[str]:
        return list(self.trust)


class Demo(Spec):
    """Select 8 of Auckland's 21 pedestrian counters, from seven years of real readings.

    Example: vsray demo
    """

    command, runner = "demo", "vsray.studies.demo:demo"


class Runs(Spec):
    """List the runs in the store.

    Example: vsray runs
    """

    command, runner = "runs", "vsray.studies.browse:runs"


class Show(Spec):
    """Show a run's finding, and download its report and tables.

    Example: vsray show plan -o plan/
    """

    command, runner, positional = "show", "vsray.studies.browse:show", ("run",)

    run: Name
    """The run's name."""
    output: Path | None = None
    """A folder to copy the run's files into."""


class Sql(Spec):
    """Query runs, scores, readings, stations and the runs' own tables, with DuckDB.

    Example: vsray sql "SELECT run, value FROM scores WHERE metric = 'mae' AND station IS NULL"
    """

    command, runner, positional = "sql", "vsray.studies.browse:sql", ("query",)

    query: str
    """The query."""
    output: TableFile | None = None
    """Write the result here: .csv or .parquet."""


class Clean(Spec):
    """Delete the named runs, and clear what dead jobs left in the store.

    Example: vsray clean old-plan --cache
    """

    command, runner, positional = "clean", "vsray.studies.browse:clean", ("runs",)

    runs: tuple[Name, ...] = ()
    """The runs to delete for good."""
    cache: bool = False
    """Also drop cached statistics, unless a job is at work."""
    silent_for: Duration = "10min"
    """A job is dead once it has not been heard from for this long: at least 1min."""
    dry_run: bool = False
    """Only say what would go."""


class RunJob(Spec):
    """Run a job file's steps in order, skipping those that are done.

    Example: vsray run jobs/madrid-traffic.yaml
    """

    command, runner, positional = "run", "vsray.studies.jobs:run", ("job",)

    job: Path
    """The job file."""


class Submit(Spec):
    """Run a job file on a Ray cluster, and follow its log.

    Example: vsray submit city.yaml --address http://127.0.0.1:8265 --store s3://bucket/vsray
    """

    command, runner, positional = "submit", "vsray.studies.submit:submit", ("job",)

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
    """How long to wait for an autoscaler to bring them."""


class JobControl(Spec):
    """Show a submitted job's status or logs, or stop it.

    Example: vsray job logs vsray-3f9a2c1b7d04 --address http://127.0.0.1:8265
    """

    command, runner, positional = "job", "vsray.studies.submit:control", ("action", "id")

    action: Literal["status", "logs", "stop"]
    """status, logs or stop."""
    id: Name
    """What submit printed."""
    address: str
    """The cluster's dashboard. Its token comes from RAY_AUTH_TOKEN."""


class Accept(Spec):
    """What `submit` runs on the cluster."""

    command, runner, positional = "accept", "vsray.studies.submit:accept", ("parcel",)
    hidden = True

    parcel: Path


STEPS: dict[str, type[Spec]] = {
    spec.command: spec
    for spec in (Ingest, Info, Flag, Export, Density, Select, Estimate, Infer, Predict, Simulate)
}
"""What a job file may hold."""
COMMANDS: tuple[type[Spec], ...] = (
    Demo,
    *STEPS.values(),
    RunJob,
    Submit,
    JobControl,
    Accept,
    Runs,
    Show,
    Sql,
    Clean,
)

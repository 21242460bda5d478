"""Requests that make virtual sensors, and run them."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from vsray.errors import UserError
from vsray.sources.options import Format, Names, ReadOptions
from vsray.specs.base import Mapped, Spec, Study, Window
from vsray.specs.fields import Averaged, Name, Path, Paths, Spacing, TableFile
from vsray.specs.model_names import ModelNames


class Density(Study, Mapped):
    """Measure how much each pair of sensors has in common.

    Example: vsray density traffic --variable traffic_flow
    """

    command = "density"
    runner = "vsray.studies.density:run"
    reporter = "vsray.report.density:page"

    variable: str
    """The variable."""
    by: str | None = None
    """Only pairs that share their value in this station column, such as district."""


class Modelled(Study, Mapped):
    """A study that fits virtual sensors."""

    model: ModelNames = Field(default=("auto",), min_length=1)
    """The models to choose among, as A,B: auto, a name from the docs, a+b for a fusion, a
    scikit-learn regressor such as SVR or "SVR(C=3)", or module:Class."""
    fusion: Literal["error", "kl"] = "error"
    """How a+b is weighted: for the least validation error, or by 1/KL."""
    covariates: Names | None = None
    """The columns of the station list that kriging and sequence networks use, instead of
    altitude."""

    @model_validator(mode="after")
    def _names_models(self) -> Self:
        self.check_models()
        return self

    def check_models(self) -> None:
        from vsray.modelling.models import candidates

        candidates(self.model)

    def model_names(self) -> list[str]:
        return list(self.model)


class Estimate(Modelled):
    """Estimate places that have a short count or never had a sensor, or back a station up.

    Example: vsray estimate weather --variable temperature --sites schools.csv -o estimates.csv
    """

    command = "estimate"
    runner = "vsray.studies.estimate.study:run"
    reads = ("sites", "counts", "basemap")
    incidental = ("output", "average")
    reporter = "vsray.report.estimation:page"
    writer = "vsray.studies.estimate.study:write_series"

    variable: str | None = None
    """The variable. A backup without one is for all that the station measures."""
    sites: Path | None = None
    """A file of sites, with station, latitude and longitude columns."""
    counts: Paths = ()
    """Short measurements at sites that the dataset lacks. --sites may add their positions."""
    counts_format: Format | None = None
    """The format or the saved recipe that reads them, if they need one."""
    grid: Spacing | None = None
    """A map over the network: its spacing, as 500m or 2km, or the cells along its longer side."""
    add: int | None = Field(default=None, ge=1, le=1000)
    """Also choose this many of the sites or cells for new sensors."""
    station: Names = ()
    """Back up these stations, as A,B, or `all`."""
    crs: str | None = None
    """The projection of the sites' x and y, such as EPSG:25830."""
    output: TableFile | None = None
    """Write the estimates for the study's period: .csv or .parquet."""
    average: Averaged | None = None
    """Write means with intervals of their own, over each local 1d, 1mo or 1y."""

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        if sum(map(bool, (self.counts or self.sites, self.grid, self.station))) != 1:
            raise UserError(
                "estimate needs exactly one of --counts, --sites, --grid and --station."
            )
        if not self.station and not self.variable:
            raise UserError("estimate needs --variable for --counts, --sites and --grid.")
        if self.add and (self.counts or self.station):
            raise UserError("--add chooses among the places of --sites or --grid. Give one alone.")
        if self.average and not self.output:
            raise UserError("--average says what to write. Name a file with -o.")
        if self.counts_format and not self.counts:
            raise UserError("--counts-format says how to read --counts. Name those too.")
        if self.counts and self.covariates:
            raise UserError("The models for --counts use no --covariates. Leave them out.")
        return self

    def check_models(self) -> None:
        from vsray.modelling.models import for_counts

        if self.counts:
            for_counts(self.model)
        else:
            super().check_models()


class Infer(Modelled):
    """Estimate one variable from others, and say whether they beat the calendar.

    Example: vsray infer weather --variable temperature --inputs no2,o3 --source air
    """

    command = "infer"
    runner = "vsray.studies.infer:run"
    reporter = "vsray.report.inference:page"

    variable: str
    """The variable to estimate, at each station that has it."""
    inputs: Names = Field(min_length=1)
    """The variables to estimate it from, as A,B."""
    source: Name | None = None
    """The dataset that has the inputs, if it is another. --where does not apply to it."""

    @model_validator(mode="after")
    def _has_no_covariates(self) -> Self:
        if self.covariates:
            raise UserError(
                "--covariates names columns of the station list, which infer does not use. Give "
                "the variables to estimate from with --inputs."
            )
        return self

    def other_datasets(self) -> list[str]:
        return [self.source] if self.source else []


class Incoming(Window, ReadOptions, Spec):
    """A request that brings new readings to a run."""

    positional = ("run", "files")
    reads: ClassVar[tuple[str, ...]] = ("files",)

    run: Name
    """The run's name."""
    files: Paths = ()
    """New readings, in any form that ingest reads."""
    dataset: Name | None = None
    """Take the readings from this dataset instead."""
    source: Name | None = None
    """Also take readings from this dataset, such as the weather that a plan reads."""
    trust: Names = ()
    """The module:Class of a run's own model, which is loaded only if it is named here."""

    @model_validator(mode="after")
    def _has_one_input(self) -> Self:
        if bool(self.files) == bool(self.dataset):
            raise UserError(f"{self.command} needs either files or --dataset.")
        return self

    def own_code(self) -> list[str]:
        return list(self.trust)


class Predict(Incoming):
    """Run a selection, a forecaster or a calibration on new readings, with 90% intervals.

    Example: vsray predict plan later-readings.csv -o estimates.csv
    """

    command = "predict"
    runner = "vsray.commands.predict:predict"
    gives_table = True

    output: TableFile | None = None
    """The file to write: .csv or .parquet."""
    model: str | None = None
    """Of a calibration that named its models: this one, instead of the winner."""
    average: Averaged | None = None
    """Give means with intervals of their own, over each local 1d, 1mo or 1y."""
    with_measured: bool = False
    """Add the kept stations' measured values, so that the table has the whole network."""
    latest: bool = False
    """Of a forecaster: only the forecast from the last reading, instead of one from every step."""


class Demo(Spec):
    """Select 8 of Auckland's 21 pedestrian counters, and test such plans on later years.

    Example: vsray demo
    """

    command = "demo"
    runner = "vsray.commands.demo:demo"

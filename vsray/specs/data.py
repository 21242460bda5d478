"""Requests that put readings in, look at them, and take them out."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vsray.errors import UserError
from vsray.sources.options import Names, ReadOptions
from vsray.specs.base import Mapped, OnDataset, Spec, Study, View, Window
from vsray.specs.fields import Name, Path, Paths, RecipeFile, Region, TableFile


class Ingest(Window, ReadOptions, Spec):
    """Read files into a dataset. Where readings overlap, the latest ingest holds.

    A file that is ingested again with other options replaces all that it stored before.

    Example: vsray ingest traffic 2019/*.zip --stations pmed_ubicacion_10_2018.csv
    """

    command = "ingest"
    runner = "vsray.commands.ingest.command:ingest"
    positional = ("dataset", "files")
    reads = ("files", "stations")

    dataset: Name
    """The dataset to create or add to."""
    files: Paths = ()
    """Files, folders, globs, archives, or s3:// and http(s):// URLs."""
    stations: Paths = ()
    """A list of stations with their positions. Repeat the option to merge several."""
    crs: str | None = None
    """The projection of a station list's x and y, such as EPSG:25830."""
    holidays: Region | None = None
    """The dataset's public holidays: ES, ES-MD or none. By default those of its time zone's
    country."""
    reread: bool = False
    """Read files again even if the dataset has them with the same options."""
    dry_run: bool = False
    """Show how the files would be read, or why they would be refused, and store nothing."""
    save_recipe: RecipeFile | None = None
    """If the files can be read, write the reading options to this .yaml file, for --format."""

    @model_validator(mode="after")
    def _has_something_to_read(self) -> Self:
        if not (self.files or self.stations or self.holidays):
            raise UserError("ingest needs files to read, or --stations.")
        return self


class Info(Study, Mapped):
    """Report on a dataset: what it holds, its gaps and its flags.

    Example: vsray info traffic
    """

    command = "info"
    runner = "vsray.studies.info:run"
    reporter = "vsray.report.data:page"

    variable: str | None = None
    """Only this variable."""


class Export(View):
    """Write a variable's readings, with their flags.

    Example: vsray export air --variable no2 -o no2.csv
    """

    command = "export"
    runner = "vsray.commands.export:export"
    gives_table = True

    variable: str
    """The variable."""
    output: TableFile | None = None
    """The file to write: .csv or .parquet."""


class Flag(Window, OnDataset):
    """Flag a period by hand, as a new version of the dataset.

    Example: vsray flag air --station 8 --start 2019-05-02 --end 2019-05-09 --reason roadworks
    """

    command = "flag"
    runner = "vsray.commands.flag:flag"

    station: Names = Field(min_length=1)
    """The stations, as A,B."""
    reason: str = Field(max_length=1000)
    """Why, for the record."""
    variable: str | None = None
    """Only this variable."""
    flag: Literal["invalid", "suspect", "ok"] = "invalid"
    """`ok` overrules vsray's checks and earlier hand flags, but not the publisher or the range."""


class History(OnDataset):
    """List a dataset's versions: when and how each was made, and the runs that cite it.

    Example: vsray history air
    """

    command = "history"
    runner = "vsray.commands.versions:history"


class Restore(OnDataset):
    """Make a new version of a dataset that equals an earlier one. This also mends a damaged log.

    Example: vsray restore air --version 3
    """

    command = "restore"
    runner = "vsray.commands.versions:restore"

    version: int = Field(ge=0)
    """The version to go back to. `vsray history` lists them."""


class Drop(OnDataset):
    """Delete a dataset and all its versions for good, unless runs cite it.

    Example: vsray drop air
    """

    command = "drop"
    runner = "vsray.commands.versions:drop"

    force: bool = False
    """Delete it although runs cite it. They keep their reports, and `predict` still works."""
    dry_run: bool = False
    """Only say what would go."""


class Simulate(Spec):
    """Write a simulated city's traffic in Madrid's file layout, for benchmarks and tests.

    Example: vsray simulate --stations pmed_ubicacion_01-2023.csv --sensors 4500 -o city/
    """

    command = "simulate"
    runner = "vsray.commands.simulate:simulate"
    reads = ("stations",)
    writes_folder = True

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

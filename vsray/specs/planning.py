"""Requests that make a plan, watch over it and keep it up to date."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    field_serializer,
    model_validator,
)

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.selectors import SELECTORS
from vsray.sources.options import Accepts, Names, Renames, pairs
from vsray.specs.base import Mapped, Stored
from vsray.specs.fields import Amount, Duration, Name, Path, TableFile, Time
from vsray.specs.sensing import Incoming, Modelled

Limits = Annotated[
    dict[str, PositiveFloat],
    BeforeValidator(lambda v: pairs(v if isinstance(v, dict) else str(v))),
    Accepts("str | float | dict[str, float]"),
]


def _page(path: str) -> str:
    if not path.lower().endswith(".html"):
        raise ValueError("should end in .html")
    return path


class Select(Modelled):
    """Choose the sensors to keep, and replace the others with virtual ones.

    Example: vsray select traffic --variable traffic_flow --keep 5 --name plan
    """

    command = "select"
    runner = "vsray.studies.select.study:run"
    reads = ("candidates", "keep_file", "basemap")
    reporter = "vsray.report.selection:page"

    variable: Names = Field(min_length=1)
    """The variable. With several, as A,B, or `all`, a station stays or goes with all of them."""
    keep: int | None = Field(default=None, ge=1)
    """Keep exactly this many sensors."""
    retire: Amount | None = None
    """Retire this many sensors, or this share of them: 30%."""
    max_error: Amount | None = None
    """Keep as few as hold each retired sensor's MAE next year to this: in units, or as 15%."""
    budget: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Keep the best stations whose costs add up to at most this. It can limit the other three."""
    keep_only: Names = ()
    """Keep these stations and no others, as A,B, to have a plan of your own judged."""
    keep_file: Path | None = None
    """The same, from a station list or a file with an id on each line."""
    start_from: Name | None = None
    """An earlier plan to stay close to. Without another size, as many stations are kept."""
    max_changes: int | None = Field(default=None, ge=0)
    """How many stations may be kept that the plan of --start-from does not keep."""
    inputs: Names = ()
    """Other variables for the virtual sensors to read, as A,B or `all`, at stations that stay."""
    source: Name | None = None
    """Another dataset that has some of the --inputs, such as the weather."""
    backtests: int = Field(default=3, ge=0, le=20)
    """For how many of a long record's last years to make the plan again, and score it blind."""
    cost: str | None = None
    """The station column with each one's cost, if it is not `cost`."""
    weight: str | None = None
    """The station column with how much each one's accuracy matters. A blank is 1."""
    at_least: Renames = Field(default_factory=dict)
    """The fewest to keep for each value of a column, or for one: district=1,type:traffic=2."""
    at_most: Renames = Field(default_factory=dict)
    """The most to keep, written the same way."""
    survive_failure: bool = False
    """Hold --max-error even after any one kept station has failed."""
    hour_limit: Limits = Field(default_factory=dict)
    """The limit on hourly means, instead of the EU's: 180, or no2=180,so2=300."""
    eight_hour_limit: Limits = Field(default_factory=dict)
    """The same for a day's highest running mean over eight hours."""
    day_limit: Limits = Field(default_factory=dict)
    """The same for daily means."""
    year_limit: Limits = Field(default_factory=dict)
    """The same for the annual mean."""
    resamples: int | None = Field(default=None, ge=0, le=1000)
    """How often to choose again from resampled weeks. By default 20, or 0 beyond 300 sensors."""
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
        sizes = sum(
            map(bool, (self.keep, self.retire, self.max_error, self.keep_only, self.keep_file))
        )
        if sizes > 1 or not (sizes or self.budget or self.start_from):
            raise UserError(
                "select needs exactly one of --keep, --retire and --max-error, or --budget. A plan "
                "can also be given, with --keep-only or --keep-file, or begun with --start-from."
            )
        if self.is_listed and (self.must_keep or self.must_retire or self.candidates):
            raise UserError(
                "A list of the stations to keep leaves nothing to --must-keep, --must-retire or "
                "--candidates."
            )
        if bool(self.start_from) != (self.max_changes is not None):
            raise UserError("--start-from and --max-changes need each other.")
        if self.source and not self.inputs:
            raise UserError("--source needs --inputs: the variables to take from it, or `all`.")
        if self.survive_failure and not self.max_error:
            raise UserError(
                "--survive-failure needs --max-error, the limit to hold after a failure."
            )
        if self.by and (self.budget or self.at_least or self.at_most or self.start_from):
            raise UserError(
                "--by selects each area by itself, so it cannot hold --budget, --at-least, "
                f"--at-most or --max-changes. Leave it out, and ask for --at-least {self.by}=1."
            )
        if self.several and self.max_error and not self.max_error.endswith("%"):
            raise UserError(
                "The variables' units differ, so --max-error must be a share, such as 15%."
            )
        if self.retire and not self.retire.endswith("%") and float(self.retire) % 1:
            raise UserError(f"--retire {self.retire} is neither a count nor a share such as 30%.")
        if both := set(self.must_keep) & set(self.must_retire):
            raise UserError(f"{min(both)} is in both --must-keep and --must-retire.")
        if not names.is_users_own(self.selector) and self.selector not in SELECTORS:
            raise unknown("selector", self.selector, SELECTORS)
        return self

    def own_code(self) -> list[str]:
        return super().own_code() + names.users_own(self.selector)

    def other_datasets(self) -> list[str]:
        return [self.source] if self.source else []

    def other_runs(self) -> list[str]:
        return [self.start_from] if self.start_from else []

    @property
    def requiring(self) -> str:
        """The option that names the stations which must be kept."""
        if self.is_listed:
            return "--keep-only" if self.keep_only else "--keep-file"
        return "--must-keep"

    @property
    def is_listed(self) -> bool:
        """Whether the request names the very stations to keep."""
        return bool(self.keep_only or self.keep_file)

    @property
    def several(self) -> bool:
        return len(self.variable) > 1 or self.variable == ("all",)

    @property
    def spends_budget(self) -> bool:
        """Whether the budget alone decides how many are kept."""
        return not (self.keep or self.retire or self.max_error)

    @field_serializer("variable")
    def _as_typed(self, variable: tuple[str, ...]) -> str:
        """A run's fingerprint and its stored spec have one variable as plain text."""
        return ",".join(variable)


class Monitor(Incoming, Mapped):
    """Test a plan's kept sensors for faults. It exits with 3 until alerts are acknowledged.

    Example: vsray monitor plan 2020/*.csv --start 2020-03
    """

    command = "monitor"
    runner = "vsray.plans.monitor:monitor"
    reads = ("files", "basemap")

    output: Annotated[Path, AfterValidator(_page)] | None = None
    """Write a report here: .html."""
    acknowledge: Names = ()
    """Take note of the present alerts at these stations, as A,B, of `network`, or `all`. They are
    then still reported, but no longer set the exit status."""
    reason: str | None = None
    """With --acknowledge: what is known or being done, to show beside those alerts."""

    @model_validator(mode="after")
    def _has_a_use_for_its_reason(self) -> Self:
        if self.reason and not self.acknowledge:
            raise UserError("--reason needs --acknowledge, to say which alerts it is for.")
        return self


class Refit(Incoming, Stored, Mapped):
    """Keep a plan's sensors, and retrain the virtual ones that have new measurements.

    Example: vsray refit plan spot-campaign.csv --name plan-2021
    """

    command = "refit"
    runner = "vsray.plans.refit:run"
    reporter = "vsray.report.refit:page"
    reads = ("files", "basemap")

    def other_datasets(self) -> list[str]:
        return [name for name in (self.dataset, self.source) if name]

    def other_runs(self) -> list[str]:
        return [self.run]


class Rota(Stored):
    """Send portable units round a plan's retired sites, and say what that should gain.

    Example: vsray rota plan --units 5 --visit 2d -o rota.csv
    """

    command = "rota"
    runner = "vsray.plans.rota:run"
    reporter = "vsray.report.rota:page"
    writer = "vsray.plans.rota:write"
    positional = ("run",)

    run: Name
    """The plan's name."""
    units: int = Field(ge=1, le=10_000)
    """The number of portable units."""
    visit: Duration = "2d"
    """How long a unit stays at a site, in whole days."""
    start: Time | None = None
    """The rota's first day. By default it is the day after the plan's record."""
    days: int = Field(default=365, ge=1, le=3660)
    """How long the rota runs."""
    variable: str | None = None
    """Of a plan for several variables, the one that the units measure. By default the first."""
    output: TableFile | None = None
    """Write the visits here: .csv or .parquet."""

    def other_runs(self) -> list[str]:
        return [self.run]

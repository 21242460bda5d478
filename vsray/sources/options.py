"""What a user can say about how files are to be read."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, field_validator

from vsray.errors import UserError
from vsray.network.clock import checked_zone
from vsray.network.variables import folded, variable

_STANDARD = "standard"
"""As the unit of all columns, it stands for the catalogue's unit of each."""


@dataclass(frozen=True)
class Accepts:
    """What a Python function takes for a kind of option, if that is more than its field holds."""

    types: str
    """An annotation, made of the names in `vsray.api.types`."""


def _split(value: Any) -> Any:
    """`a,b` as a list. A list from a job file or from Python is left whole."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def pairs(value: Any) -> Any:
    """`a=b,c=d` as a mapping. A lone `b` is filed under the empty name."""
    if isinstance(value, str):
        return {
            item.rpartition("=")[0].strip(): item.rpartition("=")[2].strip()
            for item in _split(value)
        }
    return value


def is_like(name: str, pattern: str) -> bool:
    """Tell whether a name fits a pattern with * for any text, but for case and punctuation."""
    return fnmatchcase(folded(name), "*".join(map(folded, pattern.split("*"))))


def read_recipe(path: Path) -> dict[str, Any]:
    """Return a recipe's settings, with every scalar as text: YAML would read `no` as false."""
    import yaml

    try:
        settings = yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"Cannot read the recipe {path}: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise UserError(f"The recipe {path} should have a line for each option, as `name: value`.")
    return settings


Meaning = Literal["ok", "suspect", "invalid", "imputed"]
RECIPE_ENDINGS = (".yaml", ".yml")
Joined = Annotated[
    str,
    BeforeValidator(lambda v: ",".join(v) if isinstance(v, list | tuple) else v),
    Accepts("str | Sequence[str]"),
]
Names = Annotated[
    tuple[str, ...], BeforeValidator(_split), Accepts("str | float | Iterable[str | float]")
]
Renames = Annotated[
    dict[str, str], BeforeValidator(pairs), Accepts("str | Mapping[str, str | float]")
]
_Widths = Annotated[
    tuple[PositiveInt, ...], BeforeValidator(_split), Accepts("str | Iterable[int]")
]
_Meanings = Annotated[
    dict[str, Meaning], BeforeValidator(pairs), Accepts("str | Mapping[str, str]")
]


class Options(BaseModel):
    """Settings that never change once made, and among which an unknown one is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,  # a command uses one of the many kinds, and need not wait for the others
    )


def _recipe_itself(name: Any) -> Any:
    """Hold a recipe in place of its path, so that it is recorded and travels with a job."""
    is_path = isinstance(name, str | Path) and str(name).lower().endswith(RECIPE_ENDINGS)
    return read_recipe(Path(name).expanduser()) if is_path else name


Format = Annotated[
    str | dict[str, Any], BeforeValidator(_recipe_itself), Accepts("FilePath | dict[str, Any]")
]


class ReadOptions(Options):
    variable: str | None = None
    """The variable of a table with a column per station. In other tables, read only this one."""
    timezone: str | None = None
    """The zone of times that state none, such as Europe/Madrid."""
    file_timezone: str | None = None
    """The zone of times without an offset, whatever a heading, a preamble or the format says. The
    calendar still follows --timezone."""
    format: Format | None = None
    """The format, if the header does not tell: a name from the docs, or a recipe's .yaml file."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949, for example."""
    sheet: str | None = None
    """Read only this sheet of a workbook."""
    station: str | None = None
    """The station of a table that names none, instead of the file's name."""
    header: Names = ()
    """The names of the columns, for a table that has no header. One named _ is left out."""
    widths: _Widths = ()
    """The width of each column, for text that has no separator."""
    time_column: Names = ()
    """The column with the time; or date,time; or year,month,day,hour."""
    station_column: Joined | None = None
    """The column with the station ids; or several, as site,lane; or a pattern, as {town:03d}{site}.
    """
    station_row: bool = False
    """A row above the header names the station of each column."""
    variable_column: Joined | None = None
    """In a long table, the column that names the variable."""
    value_column: str | None = None
    """In a long table, the column with the values."""
    unit_column: str | None = None
    """The column with each row's unit."""
    flag_column: str | None = None
    """The column that says whether a row is valid."""
    across: Literal["times", "stations", "variables"] | None = None
    """What the columns of values stand for, where their headings leave it open."""
    rows: Renames = Field(default_factory=dict)
    """Read only the rows that have these values, as lane=1,class=car*."""
    columns: Renames = Field(default_factory=dict)
    """Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing is left out."""
    unit: Renames = Field(default_factory=dict)
    """Units that the file does not state, as temperature=0.1C,no2=ppb,traffic_flow=veh/15min."""
    flags: _Meanings = Field(default_factory=dict)
    """What flags and marks mean: ok, suspect, invalid or imputed. As V=ok,other=invalid."""
    missing: Names = ()
    """Further spellings of a missing value, as -200,mq. `none` says that odd numbers are real."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in a date such as 01/02/24."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where 1,234 could be either."""
    hour_ending: bool | None = None
    """Times label the end of their interval, whatever its length."""
    ending_variables: Names = ()
    """Only these variables' times end their interval, in a table with a step of up to an hour."""
    running_total: Names = ()
    """The variables that are running totals, to be stored as increases. `none` says none is."""
    keep_last: bool = False
    """Where a file has several values for one time and station, let the last one hold."""

    @field_validator("timezone", "file_timezone")
    @classmethod
    def _real_zone(cls, zone: str | None) -> str | None:
        return zone and checked_zone(zone)

    def reading(self) -> "ReadOptions":
        """These options alone, out of a spec that has others too."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})

    def renamed(self, name: str) -> str:
        """Return what --columns makes of a name. A * in a new name stands for the old name."""
        if (exact := self.named_exactly(name)) is not None:
            return exact
        patterns = (old for old in self.columns if "*" in old and is_like(name, old))
        return next((self.columns[old].replace("*", name) for old in patterns), name)

    def named_exactly(self, name: str) -> str | None:
        """Return the new name that --columns gives this very name, if it gives one."""
        if name in self.columns:
            return self.columns[name]
        exact = {folded(old): new for old, new in self.columns.items() if "*" not in old}
        return exact.get(folded(name))

    def unit_of(self, *names: str) -> str:
        """The unit given for any of a column's names, or for all columns."""
        given = {folded(name): unit for name, unit in self.unit.items()}
        unit = next((given[key] for key in (*map(folded, names), "") if key in given), "")
        return "" if unit == _STANDARD else unit

    def usual_unit(self, name: str) -> str:
        """Return the unit to assume where neither the file nor an option gives one."""
        return variable(name).unit if self.unit.get("") == _STANDARD else ""

    def as_typed(self) -> "ReadOptions":
        return self


class InheritedOptions(ReadOptions):
    """What the user typed, over the options that a run's own files were read with."""

    typed: ReadOptions
    units: dict[str, str]
    """The unit of each variable. Unlike `unit`, it yields to a unit that the file states."""

    def usual_unit(self, name: str) -> str:
        return super().usual_unit(name) or self.units.get(name, "")

    def as_typed(self) -> ReadOptions:
        return self.typed.model_copy(update={"variable": self.variable, "timezone": self.timezone})

"""What a user can say about how files are to be read."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from vsray.network.clock import checked_zone
from vsray.network.variables import folded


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


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Renames = Annotated[dict[str, str], BeforeValidator(pairs)]


class Options(BaseModel):
    """Settings that never change once made, and among which an unknown one is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


class ReadOptions(Options):
    variable: str | None = None
    """The variable of a table with a column per station. In other tables, read only this one."""
    timezone: str | None = None
    """The zone of times that state none, such as Europe/Madrid."""
    format: str | None = None
    """The format, if the header does not tell: see the docs' table of formats."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8, UTF-16 or Western European: cp949, for example."""
    sheet: str | None = None
    """Read only this sheet of a workbook."""
    station: str | None = None
    """The station of a table that names none, instead of the file's name."""
    time_column: Names = ()
    """The column with the time; or date,time; or year,month,day,hour."""
    station_column: str | None = None
    """The column with the station ids."""
    variable_column: str | None = None
    """In a long table, the column that names the variable."""
    value_column: str | None = None
    """In a long table, the column with the values."""
    columns: Renames = Field(default_factory=dict)
    """Rename columns or variables, as RefSt=o3,u=humidity. One renamed to nothing is left out."""
    unit: Renames = Field(default_factory=dict)
    """Units that the file does not state, as temperature=F,no2=ppb."""
    missing: Names = ()
    """Further spellings of a missing value, as -200,mq. `none` says that odd numbers are real."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """The order of day, month and year in a date such as 01/02/24."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, where 1,234 could be either."""
    hour_ending: bool | None = None
    """Times label the end of their interval, whatever its length."""

    @field_validator("timezone")
    @classmethod
    def _real_zone(cls, zone: str | None) -> str | None:
        return zone and checked_zone(zone)

    def reading(self) -> "ReadOptions":
        """These options alone, out of a spec that has others too."""
        return ReadOptions(**{name: getattr(self, name) for name in ReadOptions.model_fields})

    def renamed(self, name: str) -> str:
        return {folded(old): new for old, new in self.columns.items()}.get(folded(name), name)

    def unit_of(self, *names: str) -> str:
        """The unit given for any of a column's names, or for all columns."""
        given = {folded(name): unit for name, unit in self.unit.items()}
        return next((given[key] for key in (*map(folded, names), "") if key in given), "")

    def usual_unit(self, variable: str) -> str:
        """Return the unit to assume where neither the file nor an option gives one."""
        return ""

    def as_typed(self) -> "ReadOptions":
        return self


class InheritedOptions(ReadOptions):
    """What the user typed, over the options that a run's own files were read with."""

    typed: ReadOptions
    units: dict[str, str]
    """The unit of each variable. Unlike `unit`, it yields to a unit that the file states."""

    def usual_unit(self, variable: str) -> str:
        return self.units.get(variable, "")

    def as_typed(self) -> ReadOptions:
        return self.typed.model_copy(update={"variable": self.variable, "timezone": self.timezone})

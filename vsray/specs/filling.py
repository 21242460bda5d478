"""The request to fill gaps."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vsray import names
from vsray.errors import UserError, unknown
from vsray.methods.imputers import IMPUTERS
from vsray.sources.options import Names
from vsray.specs.base import Mapped, Study
from vsray.specs.fields import Amount, Duration, Name, TableFile


class Impute(Study, Mapped):
    """Fill every gap, with a 90% interval, and measure how well that works.

    Example: vsray impute air --variable no2 -o filled.csv
    """

    command = "impute"
    runner = "vsray.studies.impute.study:run"
    reporter = "vsray.report.imputation:page"
    writer = "vsray.commands.filling:write"
    incidental = ("output", "save_as")

    variable: str
    """The variable."""
    output: TableFile | None = None
    """Write every station at every step: .csv or .parquet."""
    save_as: Name | None = None
    """Save the result as a dataset of this name, with the filled values flagged."""
    max_gap: Duration | None = None
    """Leave longer gaps open: 6h, for example."""
    causal: bool = False
    """Use no later reading, whether to fill, to fit or to check."""
    method: Names = Field(default=("auto",), min_length=1)
    """The methods to choose among, as A,B: auto, a name from the docs, or module:Class."""
    using: Literal["both", "cross-station", "same-station"] = "both"
    """Whether other stations, the station's other variables, or both may help."""
    hide: Amount = "5%"
    """The share of the readings that the test hides."""
    outages: Literal["like-real", "random"] = "like-real"
    """How it hides them: as the real gaps fall, or one by one."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for name in self.method:
            if name not in ("auto", *IMPUTERS) and not names.is_users_own(name):
                raise unknown("method", name, ["auto", *IMPUTERS])
        if not (self.hide.endswith("%") and 0.1 <= float(self.hide[:-1]) <= 30):
            raise UserError(f"--hide {self.hide} should be a share from 0.1% to 30%.")
        return self

    def own_code(self) -> list[str]:
        return names.users_own(*self.method)

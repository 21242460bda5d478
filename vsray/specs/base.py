"""What all requests, and all studies, have in common."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError

from vsray import names
from vsray.errors import UserError, unknown
from vsray.sources.options import Options
from vsray.specs.fields import Duration, Name, Path, Region, Time

if TYPE_CHECKING:
    from vsray.network import Array


class Spec(Options):
    command: ClassVar[str]
    runner: ClassVar[str]
    """The function that carries it out, as an import string."""
    positional: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ()
    """The fields that name files to read. Those to write are always in `output`."""
    gives_table: ClassVar[bool] = False
    writes_folder: ClassVar[bool] = False
    """Whether `output` is a folder rather than a file."""
    hidden: ClassVar[bool] = False

    @classmethod
    def of(cls, values: dict[str, Any], dashes: bool = False) -> Self:
        """Check what a user gave. With `dashes`, messages spell fields as the command line does."""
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

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """Return the request with `change` applied to every path in it."""
        changed: dict[str, Any] = {}
        for field in (*self.reads, "output"):
            if path := getattr(self, field, None):
                changed[field] = change(path) if isinstance(path, str) else tuple(map(change, path))
        return self.model_copy(update=changed)

    def check_output(self) -> None:
        """Refuse a table without a file, since outside Python there is no DataFrame to return."""
        if self.gives_table and not getattr(self, "output", None):
            raise UserError(f"{self.command} needs a file to write: -o FILE, or `output` in a job.")

    def model_names(self) -> list[str]:
        """Return the models that it asks to have fitted."""
        return []

    def own_code(self) -> list[str]:
        """Return the user's own classes that it names."""
        return names.users_own(*self.model_names())


class OnDataset(Spec):
    """A request about one dataset, which is named first."""

    positional = ("dataset",)

    dataset: Name
    """The dataset's name."""


class Window(Options):
    start: Time | None = None
    """The first time to use, on the dataset's clock: 2019-03-01 or 2019-03-01T08:00."""
    end: Time | None = None
    """The last time to use. A date includes its whole day."""


class Mapped(Spec):
    """A request whose report has a map."""

    reads: ClassVar[tuple[str, ...]] = ("basemap",)

    basemap: Path | None = None
    """A GeoJSON file of streets or districts, to draw under the stations on the report's maps."""

    def read_basemap(self) -> "Array | None":
        if self.basemap is None:
            return None
        from vsray.sources import basemap

        return basemap.read(self.basemap)


class View(Window, OnDataset):
    where: str | None = None
    """Only the stations that meet this SQL condition on their columns: "district = 5"."""
    dataset_version: int | None = None
    """An earlier version of the dataset."""
    holidays: Region | None = None
    """Whose public holidays the models know, instead of the dataset's: ES, ES-MD or none."""
    quality: Literal["default", "isolation-forest", "kl-fusion", "vsg-sgl"] = "default"
    """Further checks: Isolation Forest as suspect, or a paper's thresholds and forest as
    invalid."""


class Stored(Spec):
    """A request whose result is stored as a run."""

    reporter: ClassVar[str]
    """The function that makes the page of its result, as an import string."""
    writer: ClassVar[str] = ""
    """The function that delivers from the stored run, as an import string."""
    incidental: ClassVar[tuple[str, ...]] = ("output",)
    """The fields that only say where the result goes, or how fast. A run is the same with any."""

    name: Name | None = None
    """The run's name. Without one it is named after its content, and a repeat reuses it."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """For all that is random."""

    @property
    def delivers(self) -> bool:
        """Whether it asks for its result to be written somewhere, beside the run."""
        return bool(self.writer) and any(getattr(self, field, None) for field in self.incidental)

    def other_datasets(self) -> list[str]:
        return []

    def other_runs(self) -> list[str]:
        return []


class Study(View, Stored):
    """A request that makes a run from a dataset."""

    step: Duration | None = None
    """Work on means over this step, such as 1h, instead of the readings' own."""

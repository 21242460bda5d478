"""What a request gives back."""

import html
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from vsray.errors import Caution, UserError, unknown
from vsray.store.runs import REPORT, Run

if TYPE_CHECKING:  # Plotly is slow to import, and the command line needs no picture
    from plotly.graph_objects import Figure


@dataclass(frozen=True)
class Outcome:
    """What a command found. The keys of its JSON are attributes, such as `outcome.kept`."""

    lines: list[str]
    """The finding, in plain words."""
    data: dict[str, Any] = field(default_factory=dict)
    """What `--json` prints."""
    frame: pd.DataFrame | None = None
    """The result itself, if it is a table and was not written to a file."""
    stored: Run | None = None
    status: int = 0
    """The command's exit status."""
    own_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict, compare=False)
    """The tables of a command that stores no run."""
    make_report: Callable[[], str] | None = field(default=None, compare=False)
    """It returns the HTML of the report of a command that stores no run."""

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["data"][name]
        except KeyError:
            raise AttributeError(f"This outcome has no attribute {name!r}.") from None

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.data})

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def _repr_html_(self) -> str:
        """Return what a notebook shows: the finding, and then what else the outcome has."""
        finding, *further = map(html.escape, self.lines or [""])
        parts = [f"<p><strong>{finding}</strong></p>"]
        parts += [f'<div style="white-space: pre-wrap">{line}</div>' for line in further]
        for title, names in {"Tables": self.table_names, "Attributes": sorted(self.data)}.items():
            if names:
                listed = ", ".join(f"<code>{html.escape(name)}</code>" for name in names)
                parts.append(f"<details><summary>{title}</summary>{listed}</details>")
        # With these classes, a notebook does not take the text between dollar signs for formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    @property
    def cautions(self) -> list[str]:
        """Those of its lines that warn of something."""
        return [line.strip() for line in self.lines if isinstance(line, Caution)]

    @property
    def table_names(self) -> list[str]:
        """The names that `table` takes."""
        files = self.stored.manifest.files if self.stored else []
        stored = [name.removesuffix(".parquet") for name in files if name.endswith(".parquet")]
        return [*self.own_tables, *stored]

    def told(self, line: str, **data: Any) -> Self:
        """Return a study's outcome with a further line, above the names of its run and report."""
        return replace(
            self, lines=[*self.lines[:-2], line, *self.lines[-2:]], data=self.data | data
        )

    def cautioned(self, lines: Sequence[str]) -> Self:
        """Return a study's outcome with the cautions among these lines, which a run keeps as text.

        Those that it lacks are added above the names of its run and report.
        """
        cautions = [line for line in lines if isinstance(line, Caution)]
        marked = [Caution(line) if line in cautions else line for line in self.lines]
        added = [line for line in cautions if line not in self.lines]
        outcome = replace(self, lines=[*marked[:-2], *added, *marked[-2:]])
        return replace(outcome, data=self.data | {"cautions": outcome.cautions})

    def table(self, name: str) -> pd.DataFrame:
        """Return one of the tables in `table_names`, such as a plan's `sensors`."""
        if not self.table_names:
            raise UserError("This outcome has no tables. Those of studies and of monitor do.")
        if name not in self.table_names:
            raise unknown("table in this outcome named", name, self.table_names)
        if self.stored:
            return self.stored.table(name)
        return self.own_tables[name].copy()

    def plot(self) -> "Figure":
        """Return the main picture, which is the first of the report, as a Plotly figure."""
        from vsray.results.pictures import first_picture

        if self.stored:
            report = self.stored.read(REPORT).decode()
        elif self.make_report:
            report = self.make_report()
        else:
            raise UserError("This outcome has no picture. Those of studies and of monitor do.")
        picture = first_picture(report)
        if picture is None:
            raise UserError("This outcome has no picture, since its report has none.")
        return picture


def of_run(run: Run, *remarks: str) -> Outcome:
    manifest = run.manifest
    report = run.file(REPORT).uri
    about = manifest.model_dump(exclude={"name", "summary", "folder", "format", "checksums"})
    data = {"run": manifest.name, **about, **manifest.summary, "report": report}
    data["store"] = run.location.uri.removesuffix(f"/runs/{manifest.name}")
    return Outcome(
        [*remarks, *manifest.finding, f"Run: {manifest.name}", f"Report: {report}"],
        data,
        stored=run,
    )


def jsonable(value: Any) -> Any:
    """Return plain JSON values, with null for whatever is missing or infinite."""

    def plain(other: Any) -> Any:
        if other is pd.NA or other is pd.NaT:
            return None
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        return other.isoformat() if hasattr(other, "isoformat") else str(other)

    return json.loads(json.dumps(value, default=plain), parse_constant=lambda _: None)

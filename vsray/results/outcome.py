"""What a request gives back."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from vsray.store.runs import REPORT, Run


@dataclass(frozen=True)
class Outcome:
    """The keys of `data` are also attributes: `outcome.kept`."""

    lines: list[str]
    """The finding, in plain words."""
    data: dict[str, Any] = field(default_factory=dict)
    """What `--json` prints."""
    frame: pd.DataFrame | None = None
    """The result itself, if it is a table and was not written to a file."""
    stored: Run | None = None
    status: int = 0
    """The command's exit status."""

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["data"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __repr__(self) -> str:
        return "\n".join(self.lines)

    def told(self, line: str, **data: Any) -> Self:
        """Return a study's outcome with a further line, above the names of its run and report."""
        return replace(
            self, lines=[*self.lines[:-2], line, *self.lines[-2:]], data=self.data | data
        )

    def table(self, name: str) -> pd.DataFrame:
        """Return one of the run's tables, such as `sensors`."""
        assert self.stored, "only a study has tables"
        return self.stored.table(name)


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

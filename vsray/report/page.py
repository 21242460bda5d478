"""The frame of every report: the finding, key figures, and sections of plots and tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

import vsray
from vsray.network import Array
from vsray.report import maps
from vsray.report.words import figure, spoken
from vsray.results.base import Subject

_MAIN_RISKS = 5

Style = Callable[[Any], str]
Columns = Mapping[str, str | tuple[str, Style]]
"""A table's headings by column, each with a style if its numbers need one."""


def percent(value: float) -> str:
    return f"{value:.1%}"


def whole(value: float) -> str:
    return f"{value:,.0f}"


@dataclass(frozen=True)
class Table:
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Columns) -> "Table":
        """`columns` gives headings, with a style for numbers that need one. Empty ones are left
        out."""
        shown = {
            name: how
            for name, how in columns.items()
            if name in frame and frame[name].replace("", None).notna().any()
        }
        numeric = [pd.api.types.is_numeric_dtype(frame[name]) for name in shown]
        styles = [
            how[1] if isinstance(how, tuple) else figure if number else str
            for how, number in zip(shown.values(), numeric, strict=True)
        ]
        rows = [
            ["" if pd.isna(cell) else style(cell) for cell, style in zip(row, styles, strict=True)]
            for row in frame[list(shown)].itertuples(index=False)
        ]
        return cls(
            [how[0] if isinstance(how, tuple) else how for how in shown.values()], numeric, rows
        )


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    plots: Sequence[go.Figure] = ()
    table: Table | None = None
    columns: int = 1
    """How many plots stand side by side."""
    items: Sequence[str] = ()
    """Sentences to list under the text."""


@dataclass(frozen=True)
class Page:
    """A report. Its first page, from the title to the `overview`, stands alone when printed."""

    title: str
    lines: list[str]
    """The finding, of which the first line is the headline."""
    about: str
    figures: dict[str, str] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    risks: Sequence[str] = ()
    """The gravest first."""
    next_steps: Sequence[str] = ()
    overview: Section | None = None
    notes: Sequence[str] = ()
    """What an analyst needs to know, and whoever decides does not."""

    @property
    def finding(self) -> list[str]:
        """What the command prints."""
        return [*self.lines, *self.risks, *self.notes]

    @property
    def main_risks(self) -> list[str]:
        """The risks that the first page has room for."""
        if len(self.risks) <= _MAIN_RISKS + 1:
            return list(self.risks)
        return [*self.risks[:_MAIN_RISKS], f"{len(self._lesser_risks)} more risks are under Notes."]

    @property
    def _lesser_risks(self) -> Sequence[str]:
        return self.risks[_MAIN_RISKS:] if len(self.risks) > _MAIN_RISKS + 1 else ()

    @property
    def details(self) -> list[Section]:
        """All that follows the first page."""
        remarks = [*self._lesser_risks, *self.notes]
        return [Section("Notes", items=remarks), *self.sections] if remarks else [*self.sections]

    def html(self, basemap: Array | None = None) -> str:
        """Return one file that needs no other. Its maps have the lines of any `basemap`."""

        def drawn(plot: go.Figure) -> str:
            if basemap is not None and maps.is_map(plot):
                plot = maps.with_basemap(plot, basemap)
            return str(plot.to_json())

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("vsray.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        environment.tests["map"] = maps.is_map
        template = environment.get_template("page.html")
        plotly = Markup(get_plotlyjs())
        return template.render(page=self, drawn=drawn, version=vsray.__version__, plotly=plotly)


def about(subject: Subject) -> str:
    unit = f" in {subject.unit}" if subject.unit else ""
    period = f"{subject.first[:10]} to {subject.last[:10]} ({subject.zone})"
    return f"{spoken(subject.variable)}{unit}, every {subject.step}, {period}"

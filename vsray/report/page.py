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
from vsray.report.words import figure
from vsray.results.base import Subject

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


@dataclass(frozen=True)
class Page:
    title: str
    lines: list[str]
    """The finding first."""
    about: str
    figures: dict[str, str] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    risks: Sequence[str] = ()

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("vsray.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
        )
        template = environment.get_template("page.html")
        return template.render(page=self, version=vsray.__version__, plotly=Markup(get_plotlyjs()))


def about(subject: Subject) -> str:
    unit = f" in {subject.unit}" if subject.unit else ""
    period = f"{subject.first[:10]} to {subject.last[:10]} ({subject.zone})"
    return f"{subject.variable}{unit}, every {subject.step}, {period}"

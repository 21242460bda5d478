"""A plan on the map, with a slider over the number of stations kept."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.evaluation.verdicts import GRADES, Verdict
from vsray.network import Array
from vsray.network.stations import POSITION
from vsray.report import plots
from vsray.report.plots import BLUE, GREEN, GREY, ORANGE, RED
from vsray.report.words import amount, with_unit
from vsray.results.selection import Selection

_LEGEND = {
    BLUE: "kept",
    GREEN: "retired: replaceable",
    ORANGE: "retired: rough",
    RED: "retired: poor or unfit",
    GREY: "retired: cannot judge",
}
_COLOURS = {
    Verdict.KEPT: BLUE,
    Verdict.REPLACEABLE: GREEN,
    Verdict.WITHIN_BOUND: GREEN,
    Verdict.ROUGH: ORANGE,
    Verdict.CANNOT_JUDGE: GREY,
}
_CIRCLE = 0
_DIAMOND = 2
_LABEL_ROOM = 240  # characters on the map, beyond which labels cover each other


def plan_map(result: Selection) -> list[go.Figure]:
    placed = result.plan.dropna(subset=POSITION)
    if placed.empty:
        return []
    details = []
    for verdict, mae in zip(placed["verdict"], placed["expected_mae"], strict=True):
        error = "" if pd.isna(mae) else f", expected MAE {with_unit(mae, result.subject.unit)}"
        details.append(f"in this plan: {verdict}{error}")
    labelled = {"mode": "markers+text", "textposition": "top center", "showlegend": False}
    plot = plots.empty_map(placed).add_trace(plots.points(placed, details, **labelled))
    plot.plotly_restyle(_style(placed["verdict"]), 0)
    for colour, name in _LEGEND.items():
        marker = {"color": colour, "size": 10, "symbol": _DIAMOND if colour == BLUE else _CIRCLE}
        plot.add_scatter(x=[None], y=[None], mode="markers", name=name, marker=marker)

    chosen = len(result.kept)
    views = {count: _quick_view(result, rows) for count, rows in result.sizes.groupby("kept")}
    errors = map(result.overall, ("expected_mae", "expected_relative_mae"))
    title = _title(result, "in this plan", result.plan["verdict"], *errors)
    views[chosen] = (result.plan["verdict"], title)
    steps = []
    for count, (verdicts, text) in sorted(views.items()):
        changes = [_style(verdicts[placed.index]), {"title.text": text}, [0]]
        steps.append({"label": str(count), "method": "update", "args": changes})
    slider = {
        "steps": steps,
        "active": sorted(views).index(chosen),
        "currentvalue": {"prefix": "Stations kept: "},
        "pad": {"t": 40},
    }
    return [plot.update_layout(height=620, title_text=title, sliders=[slider])]


def _style(verdicts: pd.Series) -> dict[str, list[Any]]:
    """Return the change to the map's first trace that shows these verdicts."""
    kept = (verdicts == Verdict.KEPT).to_numpy()
    size = 10 if len(verdicts) < 300 else 4
    return {
        "marker.color": [verdicts.map(_COLOURS).fillna(RED).tolist()],
        "marker.symbol": [np.where(kept, _DIAMOND, _CIRCLE).tolist()],
        "marker.size": [np.where(kept, round(1.6 * size), size).tolist()],
        "text": [plots.texts(_labels(verdicts.index, kept))],
    }


def _labels(stations: pd.Index, kept: Array) -> Array:
    """Label every station if there is room, else the kept ones or none. Paper has no hover."""
    for shown in (np.ones_like(kept), kept):
        if sum(len(station) + 2 for station in stations[shown]) <= _LABEL_ROOM:
            return np.where(shown, stations, "")
    return np.full(len(stations), "")


def _quick_view(result: Selection, rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """Return the verdicts and the title of a plan of another size, from its rows of `sizes`."""
    stations = rows.groupby("station").agg({"stays": "any", "expected_relative_mae": "max"})
    error = stations["expected_relative_mae"]
    earned = {Verdict.KEPT: stations["stays"], Verdict.CANNOT_JUDGE: error.isna()}
    earned |= {verdict: error <= grade.relative_mae for verdict, grade in GRADES.items()}
    verdicts = pd.Series(np.select(list(earned.values()), list(earned), Verdict.POOR), error.index)
    verdicts = verdicts.reindex(result.plan.index, fill_value=Verdict.CANNOT_JUDGE)
    mae = np.nan if result.several else rows["expected_mae"].mean()
    relative = rows["expected_relative_mae"].mean()
    return verdicts, _title(result, "by the quick model", verdicts, mae, relative)


def _title(result: Selection, how: str, verdicts: pd.Series, mae: float, relative: float) -> str:
    kept = verdicts == Verdict.KEPT
    cost = result.plan.loc[kept, "cost"].sum(min_count=1)
    figures = {
        f"expected MAE {with_unit(mae, result.subject.unit)}": mae,
        f"{relative:.1%} of the level": relative,
        f"cost {amount(cost)}": cost,
    }
    known = [text for text, value in figures.items() if not np.isnan(value)]
    return plots.text(" · ".join([f"{kept.sum():,} kept, {how}", *known]))

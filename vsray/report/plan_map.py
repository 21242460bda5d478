"""A plan on the map, with a slider over the number of stations kept."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.network import Array
from vsray.network.stations import POSITION
from vsray.report import plots
from vsray.report.plots import BLUE, GREEN, GREY, ORANGE, RED
from vsray.report.words import amount, with_unit

_LEGEND = {
    "kept": BLUE,
    "retired: replaceable": GREEN,
    "retired: rough": ORANGE,
    "retired: poor or unfit": RED,
    "retired: cannot judge": GREY,
}
_COLOURS = {
    "kept": BLUE,
    "replaceable": GREEN,
    "within the bound": GREEN,
    "rough": ORANGE,
    "cannot judge": GREY,
}
_LABEL_ROOM = 240  # characters on the map, beyond which labels cover each other


def plan_map(plan: pd.DataFrame, sizes: pd.DataFrame, summary: dict[str, Any]) -> list[go.Figure]:
    """`sizes` has a row for each count and sensor: whether it `stays`, and its quick model's
    error."""
    placed = plan.dropna(subset=POSITION)
    if placed.empty:
        return []
    chosen, unit = len(summary["kept"]), summary["unit"]
    views = (
        {count: _quick(rows, plan, unit) for count, rows in sizes.groupby("kept")}
        if len(sizes)
        else {}
    )
    views[chosen] = (
        plan,
        f"This plan: {chosen:,} kept"
        + _figures(plan, summary["mae"], summary["relative_mae"], unit),
    )
    views, size = dict(sorted(views.items())), 10 if len(placed) < 300 else 4

    def style(table: pd.DataFrame) -> dict[str, list[Any]]:
        verdict = table.loc[placed.index, "verdict"]
        kept = (verdict == "kept").to_numpy()
        return {
            "marker.color": verdict.map(_COLOURS).fillna(RED).tolist(),
            "marker.symbol": np.where(kept, 2, 0).tolist(),  # diamonds and circles
            "marker.size": np.where(kept, round(1.6 * size), size).tolist(),
            "text": plots.texts(_labels(placed.index, kept)),
        }

    details = [
        "in this plan: "
        + (row.verdict if pd.isna(row.mae) else f"{row.verdict}, MAE {with_unit(row.mae, unit)}")
        for row in placed.itertuples()
    ]
    plot = plots.empty_map(placed).add_trace(
        plots.points(
            placed, details, mode="markers+text", textposition="top center", showlegend=False
        )
    )
    plot.plotly_restyle({name: [values] for name, values in style(plan).items()}, 0)
    for name, colour in _LEGEND.items():
        plot.add_scatter(
            x=[None],
            y=[None],
            mode="markers",
            name=name,
            marker={"color": colour, "size": 10, "symbol": 2 * (name == "kept")},
        )
    steps = [
        {
            "label": str(count),
            "method": "update",
            "args": [
                {name: [values] for name, values in style(table).items()},
                {"title.text": plots.text(title)},
                [0],
            ],
        }
        for count, (table, title) in views.items()
    ]
    slider = {
        "steps": steps,
        "active": list(views).index(chosen),
        "currentvalue": {"prefix": "Stations kept: "},
        "pad": {"t": 40},
    }
    return [
        plot.update_layout(height=620, title_text=plots.text(views[chosen][1]), sliders=[slider])
    ]


def _labels(stations: pd.Index, kept: Array) -> Array:
    """Paper has no hover, so every id is shown if there is room; else the kept ones', or none."""
    for shown in (np.ones_like(kept), kept):
        if sum(len(station) + 2 for station in stations[shown]) <= _LABEL_ROOM:
            return np.where(shown, stations, "")
    return np.full(len(stations), "")


def _quick(rows: pd.DataFrame, plan: pd.DataFrame, unit: str) -> tuple[pd.DataFrame, str]:
    own = rows.groupby("station").agg({"stays": "any", "relative_mae": "max"}).reindex(plan.index)
    error = own["relative_mae"]
    verdict = np.select(
        [own["stays"].eq(True), error <= 0.15, error <= 0.3, error > 0.3],
        ["kept", "replaceable", "rough", "poor"],
        "cannot judge",
    )
    table = plan.assign(verdict=verdict)
    mae = rows["mae"].mean() if len(rows) == rows["station"].nunique() else np.nan
    return table, f"{rows['kept'].iloc[0]:,} kept, by the quick model" + _figures(
        table, mae, rows["relative_mae"].mean(), unit
    )


def _figures(table: pd.DataFrame, mae: float, relative: float, unit: str) -> str:
    cost = table.loc[table["verdict"] == "kept", "cost"].sum(min_count=1)
    parts = {
        f"MAE {with_unit(mae, unit)}": mae,
        f"{relative:.1%} of the level": relative,
        f"cost {amount(cost)}": cost,
    }
    return "".join(f" · {text}" for text, value in parts.items() if not np.isnan(value))

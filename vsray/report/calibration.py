"""The report of `calibrate`."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from vsray.evaluation.standards import SENSOR_TARGETS
from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, percent, whole
from vsray.report.plots import BLUE, GREY, ORANGE
from vsray.report.sweeping import insight_sections
from vsray.report.words import with_unit

_MOST_POINTS, _MOST_CURVES = 4000, 24
_SURROUNDINGS = {"temperature": "Temperature (°C)", "humidity": "Humidity (%)"}
_TWO_DECIMALS = "{:.2f}".format


def render(
    lines: list[str],
    summary: dict[str, Any],
    dataset: str,
    sensors: pd.DataFrame,
    methods: pd.DataFrame,
    curves: pd.DataFrame,
    targets: pd.DataFrame,
    held: pd.DataFrame,
    insights: pd.Series,
) -> str:
    unit, ranked = summary["unit"], sensors["rmse"].sort_values().index
    sample = held.dropna(subset="measured")
    sample = sample[:: len(sample) // _MOST_POINTS + 1]
    figures = {
        "RMSE": with_unit(summary["rmse"], unit),
        "Linear regression": with_unit(summary["linear_rmse"], unit),
    }
    figures |= {
        "R²": _TWO_DECIMALS(summary["r2"]),
        "Inside the 90% intervals": percent(summary["coverage"]),
    }
    shown = {"Node": ranked[0]} if len(ranked) == 1 else {"Best": ranked[0], "Worst": ranked[-1]}
    scores: dict[str, Any] = {
        "validation_rmse": "RMSE over the folds",
        "rmse": "Test RMSE",
        "mae": "Test MAE",
        "bias": "Bias",
        "r2": ("R²", _TWO_DECIMALS),
    }
    nodes: dict[str, Any] = {
        "station": "Node",
        "reference": "Reference",
        "model": "Model",
        "readings": ("Overlap, steps", whole),
        **scores,
    }
    nodes |= {
        "linear_rmse": "Linear RMSE",
        "coverage": ("In interval", percent),
        "offset_hours": ("Clock ahead, h", "{:g}".format),
    }
    sections = [
        Section(
            "Before and after",
            "On the test period, the last fifth of the collocation, which took no part in "
            "fitting or choosing.",
            _before_and_after(sample, summary),
            columns=2,
        ),
        Section(
            "Over time",
            plots=[
                plots.excerpt(label, held[held["station"] == s][-2000:], sensors["mae"], unit)
                for label, s in shown.items()
            ],
        ),
        Section(
            "What is left",
            "Calibrated less reference. A slope here is an influence that the model has not "
            "taken out.",
            _residuals(sample, unit),
            columns=3,
        ),
        Section(
            "How much collocation is enough",
            "The chosen model, trained on only the last days before the test period. A short "
            "collocation can do well here and still fail in another season.",
            [_curves(curves, unit)],
        ),
        _targets(summary["pollutant"], targets),
        Section(
            "Models",
            "Each block of the period before the test was held out in turn. A later model in "
            "this list wins only with an RMSE 5% lower over those folds, and p < 0.05 on their "
            "daily errors.",
            table=Table.of(
                methods.groupby("method", sort=False, as_index=False).mean(numeric_only=True),
                {"method": "Model", **scores},
            ),
        ),
        *insight_sections(insights),
        Section("Nodes", table=Table.of(sensors.reset_index(), nodes)),
    ]
    return Page(
        f"Calibration in {dataset}", lines, about_summary(summary), figures, sections
    ).html()


def _titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _dots(plot: go.Figure, across: pd.Series, up: pd.Series, colour: str) -> go.Figure:
    marker = {"color": colour, "size": 4, "opacity": 0.45}
    return plot.add_scatter(x=across, y=up, mode="markers", marker=marker, name="").update_layout(
        showlegend=False
    )


def _before_and_after(sample: pd.DataFrame, summary: dict[str, Any]) -> list[go.Figure]:
    """The raw signal is the input that follows the reference most closely, of those that are no
    weather."""
    inputs, truth = sample.filter(like="input: "), sample["measured"]
    signals = inputs.drop(columns=[f"input: {name}" for name in _SURROUNDINGS], errors="ignore")
    signals = signals if signals.shape[1] else inputs
    likeness = (
        signals.loc[:, signals.nunique() > 1].corrwith(truth).abs()
        if truth.nunique() > 1
        else pd.Series()
    )
    raw = str(likeness.idxmax() if likeness.count() else signals.columns[0])
    across, ends = _titled("Reference", summary["unit"]), [truth.min(), truth.max()]
    before = _dots(
        plots.canvas(380, "Before", across, f"Signal: {raw.removeprefix('input: ')}"),
        truth,
        sample[raw],
        ORANGE,
    )
    after = _dots(
        plots.canvas(380, "After", across, _titled("Calibrated", summary["unit"])),
        truth,
        sample["value"],
        BLUE,
    )
    return [
        before,
        after.add_scatter(x=ends, y=ends, mode="lines", line={"color": GREY}, name="1:1"),
    ]


def _residuals(sample: pd.DataFrame, unit: str) -> list[go.Figure]:
    along = {
        title: sample[key]
        for name, title in _SURROUNDINGS.items()
        if (key := f"input: {name}") in sample
    }
    return [
        _dots(
            plots.canvas(280, x=title, y=_titled("Residual", unit)),
            values,
            sample["value"] - sample["measured"],
            BLUE,
        ).add_hline(0, line_color=GREY)
        for title, values in (along | {"Time": sample["time"].dt.tz_localize(None)}).items()
    ]


def _curves(curves: pd.DataFrame, unit: str) -> go.Figure:
    axis = {"type": "log", "tickvals": [1, 2, 4, 7, 14, 28, 56, 112, 224]}
    plot = plots.canvas(
        320,
        x="Days of collocation",
        y=_titled("Test RMSE", unit),
        xaxis=axis,
        yaxis={"rangemode": "tozero"},
    )
    for station, rows in list(curves.groupby("station"))[:_MOST_CURVES]:
        plot.add_scatter(
            x=rows["days"], y=rows["rmse"], name=plots.text(station), mode="lines+markers"
        )
    return plot


def _targets(pollutant: str | None, targets: pd.DataFrame) -> Section:
    title = "The US EPA's targets for air sensors"
    if pollutant is None:
        return Section(
            title,
            "There are targets for O3, NO2 and PM2.5. If the reference is one of those, in "
            "µg/m³, name it with --pollutant.",
        )
    columns: dict[str, Any] = {
        "station": "Node",
        "when": "Calibration",
        "averages": ("Averages", whole),
        "slope": ("Slope", _TWO_DECIMALS),
    }
    columns |= {
        "intercept": "Intercept",
        "r2": ("R²", _TWO_DECIMALS),
        "rmse": "RMSE",
        "verdict": "Targets",
    }
    text = (
        f"For {pollutant}, {SENSOR_TARGETS[pollutant]}. These figures are of the test period. The "
        "EPA's own protocol asks for more, such as three units side by side, so this is no "
        "certificate."
    )
    return Section(title, text, table=Table.of(targets, columns))

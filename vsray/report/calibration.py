"""The report of `calibrate`."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.errors import listing
from vsray.evaluation.standards import SENSOR_TARGETS
from vsray.network.clock import HOUR, format_duration
from vsray.report import plots
from vsray.report.comparison import narrow_ranges
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, percent, whole
from vsray.report.plots import BLUE, GREY, ORANGE
from vsray.report.sweeping import insight_sections
from vsray.report.words import titled, with_unit
from vsray.results.calibration import CURVE_DAYS, Calibration

_MOST_POINTS = 4000
_MOST_CURVES = 24
_MOST_NAMED = 8
_WEATHER = {"temperature": "Temperature (°C)", "humidity": "Humidity (%)"}
_TWO_DECIMALS = "{:.2f}".format
_SCORES: Columns = {
    "station": "Node",
    "reference": "Reference",
    "model": "Model",
    "readings": ("Overlap, steps", whole),
    "validation_rmse": "RMSE over the folds",
    "rmse": "Test RMSE",
    "mae": "Test MAE",
    "bias": "Bias",
    "r2": ("R²", _TWO_DECIMALS),
    "linear_rmse": "Linear RMSE",
    "coverage": ("In interval", percent),
    "offset_hours": ("Clock ahead, h", "{:g}".format),
}
_TARGETS: Columns = {
    "station": "Node",
    "when": "Calibration",
    "averages": ("Averages", whole),
    "slope": ("Slope", _TWO_DECIMALS),
    "intercept": "Intercept",
    "r2": ("R²", _TWO_DECIMALS),
    "rmse": "RMSE",
    "verdict": "Targets",
}
_NEXT_STEPS = (
    "Correct new readings with vsray predict, or on the device with vsray edge.",
    "Set the sensor beside its reference again in another season, since the error may differ.",
)


def page(result: Calibration) -> Page:
    unit = result.subject.unit
    figures = {
        "RMSE": with_unit(result.overall("rmse"), unit),
        "Linear regression": with_unit(result.overall("linear_rmse"), unit),
        "R²": _TWO_DECIMALS(result.overall("r2")),
        "Within their range": percent(result.overall("coverage")),
    }
    methods = result.methods.groupby("method", sort=False).mean(numeric_only=True)
    choice = (
        "Each block of the period before the test was held out in turn. A later model in this list "
        "wins only with an RMSE 5% lower over those folds, and daily errors a standard error lower."
    )
    explanations = pd.Series([node.explanation for node in result.nodes.values()]).dropna()
    sections = [
        *_scatter_plots(result),
        _over_time(result),
        _learning_curves(result),
        _targets(result),
        Section("Models", choice, table=Table.of(methods.reset_index(names="model"), _SCORES)),
        *insight_sections(explanations),
        Section("Nodes", table=Table.of(result.sensors.reset_index(), _SCORES)),
    ]
    title = f"Calibration in {result.spec.dataset}"
    risks = narrow_ranges(result.overall("coverage"))
    return Page(
        title, _finding(result), about(result.subject), figures, sections, risks, _NEXT_STEPS
    )


def _finding(result: Calibration) -> list[str]:
    sensors = result.sensors
    rmse = with_unit(result.overall("rmse"), result.subject.unit)
    linear = with_unit(result.overall("linear_rmse"), result.subject.unit)
    nodes = sensors.index[0] if len(sensors) == 1 else f"{len(sensors):,} nodes"
    lines = [
        f"The calibration of {nodes} has an RMSE of {rmse} against {result.subject.variable} on "
        f"the test period; plain linear regression has {linear}.",
        f"The model is {_counted(sensors['model'], 'for')}. The 90% intervals held "
        f"{result.overall('coverage'):.0%} of the test readings.",
    ]
    enough = sensors["enough_days"].median()
    if enough < sensors["days"].median():
        length = format_duration(round(enough * 24) * HOUR)
        lines.append(f"Trained on only its last {length}, the model is within 10% of that error.")
    else:
        lines.append(
            "The error was still falling at the full length of the collocation, so more would help."
        )
    if result.pollutant:
        verdicts = _counted(result.targets.query("when == 'after'")["verdict"], "at")
        lines.append(
            f"Against the US EPA's targets for {result.pollutant} sensors, "
            f"{_limits(result.pollutant)}: {verdicts}."
        )
    offsets = [(node, hours) for node, hours in result.offset_hours.items() if hours]
    for node, hours in offsets[:_MOST_NAMED]:
        lines.append(
            f"The clock of {node} is {format_duration(round(abs(hours) * HOUR))} "
            f"{'ahead of' if hours > 0 else 'behind'} its reference's. That offset was taken out, "
            "and estimates stay on the node's clock."
        )
        if result.spec.offset is None:
            lines[-1] += " Check --timezone at ingest, or overrule it with --offset 0."
    return lines + [f"Left out: {why}" for why in list(result.skipped.values())[:_MOST_NAMED]]


def _counted(by_node: pd.Series, preposition: str) -> str:
    """Return `ridge for 3, linear for 1`, or only the value if there is one node."""
    if len(by_node) == 1:
        return str(by_node.iloc[0])
    return listing(f"{name} {preposition} {n}" for name, n in by_node.value_counts().items())


def _limits(pollutant: str) -> str:
    target = SENSOR_TARGETS[pollutant]
    relative = f" or {target.most_relative_rmse:.0%}" if target.most_relative_rmse else ""
    return (
        f"on {'hourly' if target.average == HOUR else 'daily'} means in {target.unit}: slope 1 ± "
        f"{target.slope_within}, intercept ± {target.intercept_within}, R² of {target.least_r2} or "
        f"more, and RMSE up to {target.most_rmse}{relative}"
    )


def _dots(plot: go.Figure, x: pd.Series, y: pd.Series, colour: str = BLUE) -> go.Figure:
    marker = {"color": colour, "size": 4, "opacity": 0.45}
    plot.add_scatter(x=x, y=y, mode="markers", marker=marker, name="")
    return plot.update_layout(showlegend=False)


def _scatter_plots(result: Calibration) -> list[Section]:
    rows = result.held_out.dropna(subset="measured")
    rows = rows[:: len(rows) // _MOST_POINTS + 1]
    values = np.vstack([node.inputs.values for node in result.nodes.values()])
    inputs = pd.DataFrame(values, columns=result.inputs).loc[rows.index]
    measured = rows["measured"]

    # The raw signal is the input that follows the reference most closely, weather aside.
    signals = [name for name in inputs if name not in _WEATHER] or result.inputs
    correlation = pd.concat([inputs[signals], measured], axis=1).corr().iloc[:-1, -1]
    raw = correlation.abs().fillna(0).idxmax()
    reference = titled("Reference", result.subject.unit)
    before = plots.canvas(380, "Before", reference, f"Signal: {raw}")
    after = plots.canvas(380, "After", reference, titled("Calibrated", result.subject.unit))
    pair = [_dots(before, measured, inputs[raw], ORANGE), _dots(after, measured, rows["value"])]
    ends = [measured.min(), measured.max()]
    after.add_scatter(x=ends, y=ends, mode="lines", line={"color": GREY}, name="1:1")

    influences = {title: inputs[name] for name, title in _WEATHER.items() if name in inputs}
    influences["Time"] = rows["time"].dt.tz_localize(None)
    residuals = []
    for title, influence in influences.items():
        plot = plots.canvas(280, x=title, y=titled("Residual", result.subject.unit))
        _dots(plot, influence, rows["value"] - measured)
        residuals.append(plot.add_hline(0, line_color=GREY))
    period = "On the last fifth of the collocation, which took no part in fitting or choosing."
    slopes = "Calibrated less reference. A slope is an influence that the model has not taken out."
    return [
        Section("Before and after", period, pair, columns=2),
        Section("What is left", slopes, residuals, columns=3),
    ]


def _over_time(result: Calibration) -> Section:
    ranked = result.sensors["rmse"].sort_values().index
    shown = {"Node": ranked[0]} if len(ranked) == 1 else {"Best": ranked[0], "Worst": ranked[-1]}
    errors = result.sensors["mae"]
    names = Names.of(result.sensors)
    excerpts = []
    for label, node in shown.items():
        rows = result.held_out[result.held_out["station"] == node].tail(2000)
        excerpts.append(plots.excerpt(label, rows, errors, result.subject.unit, names))
    return Section("Over time", plots=excerpts)


def _learning_curves(result: Calibration) -> Section:
    plot = plots.canvas(320, x="Days of collocation", y=titled("Test RMSE", result.subject.unit))
    plot.update_xaxes(type="log", tickvals=CURVE_DAYS).update_yaxes(rangemode="tozero")
    for name, node in list(result.nodes.items())[:_MOST_CURVES]:
        plot.add_scatter(x=node.curve.index, y=node.curve, name=plots.text(name))
    text = (
        "The chosen model, trained on only the last days before the test period. A short "
        "collocation can do well here and still fail in another season."
    )
    return Section("How much collocation is enough", text, [plot])


def _targets(result: Calibration) -> Section:
    title = "The US EPA's targets for air sensors"
    if result.pollutant is None:
        advice = "If the reference is one of those, in µg/m³, name it with --pollutant."
        return Section(title, f"There are targets for O3, NO2 and PM2.5. {advice}")
    text = (
        f"For {result.pollutant}, {_limits(result.pollutant)}. These figures are of the test "
        "period. The EPA's own protocol asks for more, such as three units side by side, so this "
        "is no certificate."
    )
    return Section(title, text, table=Table.of(result.targets, _TARGETS))

"""The report of `sweep`."""

import json
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.report import plots
from vsray.report.page import Page, Section, Table, about_summary, percent, whole
from vsray.report.plots import BLUE, GREY, PALETTE
from vsray.report.words import figure, with_unit

_MOST_CURVES, _MOST_ROWS = 60, 500


def render(
    lines: list[str],
    summary: dict[str, Any],
    spec: dict[str, Any],
    trials: pd.DataFrame,
    tests: pd.DataFrame,
    sensors: pd.DataFrame,
    examples: dict[str, pd.DataFrame],
) -> str:
    unit = summary["unit"]
    error = f"MAE ({unit})" if unit else "MAE"
    figures = {
        "Winner": summary["winner"]["model"],
        "Mean absolute error": with_unit(summary["mae"], unit),
    }
    figures |= {
        name.capitalize(): with_unit(summary["methods"][name], unit)
        for name in summary["baselines"][::-1]
    }
    searched, repeats = (trials[trials["kind"] == kind] for kind in ("search", "repeat"))
    sections = [
        _leaderboard(trials[trials["kind"] != "repeat"]),
        *_augmentation(repeats, error),
        Section(
            "Is the winner really better?",
            "Wilcoxon's two-sided test on the test period's daily errors, against the best trial "
            "of each other method. The p-values are corrected for their number by Holm's rule.",
            table=Table.of(
                tests,
                {
                    "method": "Against",
                    "test_mae": "Its test MAE",
                    "difference": "Above the winner's",
                    "p_value": ("p", "{:.2g}".format),
                },
            ),
        ),
        *_curves(searched, error),
        *_effects(searched, error),
        *insight_sections(trials["insight"].dropna()),
        Section(
            "Measured against estimated",
            "The end of the test period, with the 90% interval. For `vsray predict` the winner was "
            "then fitted again, on every reading.",
            [plots.excerpt(label, rows, sensors["mae"], unit) for label, rows in examples.items()],
            Table.of(
                sensors.reset_index(),
                {
                    "station": "Station",
                    "mae": "MAE",
                    "rmse": "RMSE",
                    "bias": "Bias",
                    "coverage": ("In interval", percent),
                },
            ),
        ),
    ]
    return Page(
        f"Sweep on {spec['dataset']}", lines, about_summary(summary), figures, sections
    ).html()


def _leaderboard(board: pd.DataFrame) -> Section:
    settings = [
        ", ".join(
            f"{k} {figure(v) if isinstance(v, float) else v}" for k, v in json.loads(each).items()
        )
        for each in board["settings"]
    ]
    status = board["status"].mask(
        board["status"] == "stopped", board["progress"].map("stopped at {:.0%}".format)
    )
    columns: dict[str, Any] = {
        "method": "Method",
        "settings": "Settings",
        "status": "Status",
        "validation_mae": "Validation MAE",
        "test_mae": "Test MAE",
        "test_mse": "Test MSE",
        "test_rmse": "Test RMSE",
        "training_seconds": "Training, s",
        "inference_ms": "An estimate, ms",
        "memory_mb": ("Process, MiB", whole),
        "error": "Error",
    }
    return Section(
        "Leaderboard",
        "In the order of the validation error, which alone chooses. Every score is on real "
        "readings, whatever a trial trained on. That of a stopped trial is from a sample of them.",
        table=Table.of(board.assign(settings=settings, status=status)[:_MOST_ROWS], columns),
    )


def _augmentation(repeats: pd.DataFrame, error: str) -> list[Section]:
    plot = plots.canvas(220, x=f"Test {error}", showlegend=False)
    plot.add_scatter(
        x=repeats["test_mae"],
        y=plots.texts(repeats["method"]),
        mode="markers",
        marker={"size": 11, "opacity": 0.7},
    )
    text = (
        "The best trial with synthetic data, and the same without it, each trained again with "
        "fresh seeds for equally many steps. A clear answer needs every seed to agree, a "
        "difference of 1%, and p < 0.05 on the daily errors."
    )
    return [Section("Did augmentation help?", text, [plot])] * (not repeats.empty)


def _curves(searched: pd.DataFrame, error: str) -> list[Section]:
    rows = searched[searched["training_curve"].map(lambda costs: np.isfinite(costs).any())][
        :_MOST_CURVES
    ]
    colours = dict(zip(rows["model"].unique(), PALETTE * 9, strict=False))
    charts = []
    for column, title in {
        "validation_curve": f"Validation {error}",
        "training_curve": "Training cost, scaled",
    }.items():
        charts.append(plot := plots.canvas(340, x="Epoch", y=title))
        for row, again in zip(rows.to_dict("records"), rows["model"].duplicated(), strict=True):
            name = plots.text(row["model"])
            plot.add_scatter(
                x0=1,
                y=row[column],
                mode="lines+markers",
                name=name,
                legendgroup=name,
                showlegend=not again,
                hovertext=plots.text(row["settings"]),
                line={"color": colours[row["model"]], "width": 1.2},
                marker={"size": 4},
            )
    text = (
        "A curve that ends early is a trial that was stopped, for lagging behind those before it."
    )
    return [Section("Learning curves", text, charts, columns=2)] * (not rows.empty)


def _effects(searched: pd.DataFrame, error: str) -> list[Section]:
    rows = searched.dropna(subset="validation_mae")
    settings = pd.DataFrame(map(json.loads, rows["settings"]), rows.index)
    settings = rows[["model", "train_from", "generator"]].join(settings)
    marker = {
        "size": 8,
        "opacity": 0.75,
        "color": np.where(rows["status"] == "finished", BLUE, GREY),
    }
    charts = []
    for name, values in settings.loc[:, settings.nunique() > 1].items():
        numeric = pd.api.types.is_numeric_dtype(values)
        kind = (
            "category"
            if not numeric
            else "log"
            if 0 < 4 * values.min() <= values.max()
            else "linear"
        )
        plot = plots.canvas(240, x=str(name), y=f"Validation {error}", xaxis={"type": kind})
        along = values if numeric else plots.texts(values)
        charts.append(
            plot.add_scatter(
                x=along,
                y=rows["validation_mae"],
                mode="markers",
                marker=marker,
                hovertext=plots.texts(rows["method"]),
                name="",
            )
        )
    text = (
        "A point for each trial. Grey ones were stopped early, so their error is that of an "
        "unfinished model."
    )
    return [Section("The effect of each setting", text, charts, columns=3)] * bool(charts)


def insight_sections(insights: pd.Series) -> list[Section]:
    """Of the first TFT among these, from `modelling.insight`."""
    if insights.empty:
        return []
    found = json.loads(insights.iloc[0])
    weights = pd.Series(found["variables"]).sort_values()
    variables = plots.canvas(
        max(260, 22 * len(weights)), x="Mean selection weight", yaxis={"type": "category"}
    )
    attention = plots.canvas(260, x="Steps from the latest reading", y="Mean attention")
    charts: list[go.Figure] = [
        variables.add_bar(x=weights.to_numpy(), y=plots.texts(weights.index), orientation="h"),
        attention.add_bar(x=found["steps"], y=found["attention"]),
    ]
    text = (
        f"Of the best TFT, on held-out readings. Its own 5% and 95% quantiles hold "
        f"{found['coverage']:.0%} of them; the run's 90% intervals are calibrated apart from "
        "those."
    )
    return [Section("What the TFT looks at", text, charts, columns=2)]

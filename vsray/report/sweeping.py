"""The report of `sweep`."""

import json
from itertools import cycle

import numpy as np
import pandas as pd

from vsray.errors import listing
from vsray.evaluation.choice import CLEAR_WIN
from vsray.modelling.models import PERSISTENCE
from vsray.report import comparison, plots
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.words import counted, figure, joined, spoken, titled, with_unit
from vsray.results.scores import CHOSEN
from vsray.results.sweep import Augmentation, Effect, SweepResult
from vsray.store.trials import TrialKind, TrialStatus

_MOST_CURVES = 60
_MOST_ROWS = 500
_ANSWERS = {Effect.HELPED: "Yes", Effect.HURT: "No, it hurt", Effect.UNCLEAR: "Not clearly"}
_LEADERBOARD: Columns = {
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
_TESTS: Columns = {
    "method": "Against",
    "test_mae": "Its test MAE",
    "difference": "Above the winner's",
    "p_value": ("p", "{:.2g}".format),
}


def page(result: SweepResult) -> Page:
    unit = result.subject.unit
    axis = titled("MAE", unit)
    figures = {
        "Winner": result.winner["method"],
        "Average error": with_unit(result.comparison.overall("mae"), unit),
    }
    for name in result.baselines:
        figures[name.capitalize()] = with_unit(result.methods[name], unit)
    tests = Section(
        "Is the winner really better?",
        "A two-sided signed-rank test on the daily errors at all the stations, against the best "
        "trial of each other method. The p-values are corrected for their number by Holm's rule.",
        table=Table.of(result.tests, _TESTS),
    )
    excerpts = Section(
        "Measured against estimated",
        "The end of the test period, at the shortest lead that was scored, with the 90% interval. "
        "For vsray predict, the winner was then fitted again on every reading.",
        comparison.excerpts(result.comparison, unit, Names.of(result.stations)),
    )
    searched = result.of_kind(TrialKind.SEARCH)
    sections = [
        _by_lead(result, axis),
        _leaderboard(result.leaderboard[:_MOST_ROWS]),
        _repeats(result.of_kind(TrialKind.REPEAT), axis),
        tests,
        _curves(result.of_kind(TrialKind.SEARCH, TrialKind.SETTLED), axis),
        _effects(searched, axis),
        *insight_sections(result.trials["insight"].dropna()),
        excerpts,
        comparison.sensors("Every station", result.comparison.targets, unit, result.stations),
    ]
    shown = [section for section in sections if section]
    title = f"Sweep on {result.spec.dataset}"
    return Page(
        title,
        _finding(result),
        about(result.subject),
        figures,
        shown,
        [*_risks(result), *comparison.narrow_ranges(result.comparison.overall("coverage"))],
        next_steps=["Apply the winner to new readings with vsray predict."],
    )


def _finding(result: SweepResult) -> list[str]:
    spec = result.spec
    unit = result.subject.unit
    method = result.winner["method"]
    members = json.loads(result.winner["settings"]).get("of")
    mae = result.comparison.overall("mae")
    horizon = (result.horizon or "").replace("..", " to ")
    task = f"forecaster of {spoken(result.subject.variable)} {horizon} ahead"
    if spec.plan:
        task = f"model for the virtual sensors of {spec.plan}"
    period = f"over {spec.folds} blocked folds" if spec.folds > 1 else "on the test period"
    rivals = {name: result.methods[name] for name in result.baselines if name != method}
    against = joined([f"{with_unit(error, unit)} for {name}" for name, error in rivals.items()])
    winner = f"the mean of {joined(members.split(' + '))}" if members else method
    best = f"The best {task} is {winner}, with an average error of {with_unit(mae, unit)}"
    lines = [f"{best} {period}, against {against}." if rivals else f"{best} {period}."]
    wins = result.comparison.targets["model"].value_counts()
    if len(wins) > 1:
        shares = listing([f"{name} at {count:,}" for name, count in wins.items()])
        lines.append(f"That is over all {wins.sum():,} stations, each with its winner: {shares}.")
    elif result.winner["kind"] == TrialKind.BASELINE:
        lines.append(f"No trial beat it by {CLEAR_WIN:.0%} on validation.")
    if better := [name for name, error in rivals.items() if error < (1 - CLEAR_WIN) * mae]:
        lines.append(f"It won on validation, but {listing(better)} did better on the test.")
    counts = result.counts
    coverage = result.comparison.overall("coverage")
    lines.append(
        f"Of {counted(sum(counts.values()), 'trial')}, {counts[TrialStatus.FINISHED]} finished, "
        f"{counts[TrialStatus.STOPPED]} stopped early and {counts[TrialStatus.FAILED]} "
        f"failed. The 90% intervals held {coverage:.0%} of the test readings."
    )
    if result.left_out:
        fate = "Left as they were" if spec.plan else "Left out"
        left_out = Names.of(result.stations).listing(result.left_out, 12)
        lines.append(f"{fate}, with too few varying readings: {left_out}.")
    if spec.future:
        lines.append(
            f"The test knew the stored {joined(spec.future)} ahead. If those are measurements "
            "rather than forecasts, the error in use will be higher."
        )
    if result.augmentation:
        lines.append(_augmentation(result.augmentation, unit))
    return lines


def _augmentation(effect: Augmentation, unit: str) -> str:
    return (
        f"Did augmentation help? {_ANSWERS[effect.answer]}: {effect.model} has "
        f"{with_unit(effect.with_, unit)} with {effect.generator} and "
        f"{with_unit(effect.without, unit)} without, and is better with it for "
        f"{effect.seeds_better} of {effect.seeds} fresh seeds (p = {effect.p_value:.2g})."
    )


def _risks(result: SweepResult) -> list[str]:
    failed = result.trials.dropna(subset="error").drop_duplicates("error")
    risks = [f"{row.method} failed: {row.error}" for row in failed[:3].itertuples()]
    for method, error in list(result.failures.items())[:3]:
        risks.append(f"{method} could not compete at every station: {error}")
    for name in result.untrusted:
        risks.append(f"The plan's {name} did not compete. If you know it, add --trust {name}.")
    return risks


def _by_lead(result: SweepResult, axis: str) -> Section | None:
    leads = result.leads
    if leads["lead"].nunique() < 2:
        return None
    ahead = f"Steps of {result.subject.step} ahead"
    errors = plots.canvas(340, x=ahead, y=axis, yaxis={"rangemode": "tozero"})
    rivals = [name for name in result.methods if name != result.winner["method"]]
    for name in (CHOSEN, *rivals):
        rows = leads[leads["method"] == name]
        is_shown = name == CHOSEN or (name in result.baselines and name != PERSISTENCE)
        errors.add_scatter(
            x=rows["lead"],
            y=rows["mae"],
            name="the winner" if name == CHOSEN else plots.text(name),
            mode="lines",
            line={"width": 3 if name == CHOSEN else 1.5},
            visible=True if is_shown else "legendonly",
        )
    winner = leads[leads["method"] == CHOSEN]
    shares = {"tickformat": ".0%", "range": [0.5, 1]}
    held = plots.canvas(340, x=ahead, y="Inside the 90% interval", yaxis=shares)
    held.add_scatter(x=winner["lead"], y=winner["coverage"], mode="lines", name="")
    text = (
        "On the test period, as means over the stations. Yesterday and last-week repeat the "
        "reading of the same time then. A click on the legend shows another method."
    )
    return Section("The error by lead", text, [errors, held], columns=2)


def _leaderboard(trials: pd.DataFrame) -> Section:
    stopped = trials["progress"].map("stopped at {:.0%}".format)
    remarks = {
        TrialKind.SETTLED: ", until it stopped improving",
        TrialKind.BASELINE: ", a baseline",
    }
    trials = trials.assign(
        method=trials["method"] + [remarks.get(kind, "") for kind in trials["kind"]],
        settings=trials["settings"].map(_settings),
        status=trials["status"].mask(trials["status"] == TrialStatus.STOPPED, stopped),
    )
    text = (
        "In the order of the validation error, which alone chooses. Every score is on real "
        "readings, whatever a trial trained on. They are those of a sample of the stations, "
        "without late joiners, and a stopped trial's are a sample of those."
    )
    return Section("Leaderboard", text, table=Table.of(trials, _LEADERBOARD))


def _settings(stored: str) -> str:
    return ", ".join(
        f"{name} {figure(value) if isinstance(value, float) else value}"
        for name, value in json.loads(stored).items()
    )


def _repeats(trials: pd.DataFrame, axis: str) -> Section | None:
    plot = plots.canvas(220, x=f"Test {axis}", showlegend=False)
    marker = {"size": 11, "opacity": 0.7}
    methods = plots.texts(trials["method"])
    plot.add_scatter(x=trials["test_mae"], y=methods, mode="markers", marker=marker)
    text = (
        "The best trial with synthetic data, and the same without it, each trained again with "
        "fresh seeds for equally many steps. A clear answer needs every seed to agree, a "
        "difference of 1%, and p < 0.05 on the daily errors."
    )
    return Section("Did augmentation help?", text, [plot]) if len(trials) else None


def _curves(trials: pd.DataFrame, axis: str) -> Section | None:
    has_epochs = [bool(np.isfinite(costs).any()) for costs in trials["training_curve"]]
    trials = trials.loc[has_epochs][:_MOST_CURVES]
    colours = dict(zip(trials["model"].unique(), cycle(plots.PALETTE)))
    titles = {"validation_curve": f"Validation {axis}", "training_curve": "Training cost, scaled"}
    charts = {column: plots.canvas(340, x="Epoch", y=title) for column, title in titles.items()}
    for trial in trials.assign(is_first=~trials["model"].duplicated()).to_dict("records"):
        for column, plot in charts.items():
            plot.add_scatter(
                x0=1,
                y=trial[column],
                mode="lines+markers",
                name=plots.text(trial["model"]),
                legendgroup=plots.text(trial["model"]),
                showlegend=trial["is_first"],
                hovertext=plots.text(trial["settings"]),
                line={"color": colours[trial["model"]], "width": 1.2},
                marker={"size": 4},
            )
    text = "A curve that ends early is a trial that was stopped, for lagging behind earlier ones."
    return Section("Learning curves", text, [*charts.values()], columns=2) if colours else None


def _effects(trials: pd.DataFrame, axis: str) -> Section | None:
    trials = trials.dropna(subset="validation_mae")
    settings = pd.DataFrame(map(json.loads, trials["settings"]), trials.index)
    settings = trials[["model", "train_from", "generator"]].join(settings)
    colours = np.where(trials["status"] == TrialStatus.FINISHED, plots.BLUE, plots.GREY)
    charts = []
    for name, values in settings.loc[:, settings.nunique() > 1].items():
        scale = "category"
        if pd.api.types.is_numeric_dtype(values):
            scale = "log" if 0 < 4 * values.min() <= values.max() else "linear"
        plot = plots.canvas(240, x=str(name), y=f"Validation {axis}", xaxis={"type": scale})
        plot.add_scatter(
            x=plots.texts(values) if scale == "category" else values,
            y=trials["validation_mae"],
            mode="markers",
            marker={"size": 8, "opacity": 0.75, "color": colours},
            hovertext=plots.texts(trials["method"]),
            name="",
        )
        charts.append(plot)
    text = "A point for each trial. Grey ones were stopped early, with an unfinished model."
    return Section("The effect of each setting", text, charts, columns=3) if charts else None


def insight_sections(insights: pd.Series) -> list[Section]:
    """Return the section on the first of these results of `explain_tft`, if there is one."""
    if insights.empty:
        return []
    insight = json.loads(insights.iloc[0])
    weights = pd.Series(insight["variables"]).sort_values()
    height = max(260, 22 * len(weights))
    variables = plots.canvas(height, x="Mean selection weight", yaxis={"type": "category"})
    variables.add_bar(x=weights.to_numpy(), y=plots.texts(weights.index), orientation="h")
    attention = plots.canvas(260, x="Steps from the latest reading", y="Mean attention")
    attention.add_bar(x=insight["steps"], y=insight["attention"])
    text = (
        "Of the best TFT, on held-out readings. Its own 5% and 95% quantiles hold "
        f"{insight['coverage']:.0%} of them; the run's 90% intervals are calibrated apart."
    )
    return [Section("What the TFT looks at", text, [variables, attention], columns=2)]

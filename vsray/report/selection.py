"""The report of `select`: a document for whoever decides, and then the evidence for it."""

import pandas as pd

from vsray.errors import listing
from vsray.report import maps, outlook, plots
from vsray.report.matrices import matrices_section
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, percent, whole
from vsray.report.plan_map import plan_map
from vsray.report.selection_risks import risks
from vsray.report.selection_text import finding, next_steps, notes
from vsray.report.words import amount, titled, with_unit
from vsray.results.comparison import examples
from vsray.results.selection import SEASONS, Selection

_HEADLINE = {
    "Error to expect": "expected_mae",
    "Error in the test": "mae",
    "With no sensors": "baseline_mae",
}
_BREAKDOWNS = {
    "season": "Season",
    "hour": "Hour of the day",
    "day": "Kind of day",
    "month since training": "Month since training",
}
_STATIONS: Columns = {
    "station": "Station",
    "name": "Name",
    "decision": "Decision",
    "verdict": "Verdict",
    "limiting": "Its worst instrument",
    "expected_relative_mae": ("Expected error, of its mean", percent),
    "cost": ("Cost", amount),
    "chosen_share": ("Chosen in resamples", "{:.0%}".format),
    "repair": "Repair",
    "repair_gain": ("Error saved by repair", percent),
    "other_instruments": "Other instruments",
}
_FAILURES: Columns = {
    "station": "If this fails",
    "name": "Name",
    "failure_mean_rise": ("Mean rise in error", percent),
    "failure_worst_rise": ("Worst rise", percent),
    "hurts": "It hurts, by 5% or more",
}
_GEH: Columns = {
    "station": "Station",
    "name": "Name",
    "fitness": "Fitness",
    "geh_share": ("GEH under 5", percent),
}
_SENSOR: Columns = {"station": "Station", "name": "Name", "variable": "Variable"}
_SCORES: Columns = {
    "verdict": "Verdict",
    "expected_mae": "Expected MAE",
    "cautious_mae": "Likely at most",
    "mean": "Test mean",
    "mae": "Test MAE",
    "relative_mae": ("Of its mean", percent),
    "mae_hour": "MAE per hour",
    "mae_day": "MAE per day",
    "bound": "Bound",
    "baseline_mae": "With no sensors",
    "r2": ("R²", "{:.2f}".format),
    "coverage": ("In interval", percent),
    "predictors": "Main predictors",
    "note": "Note",
}
_MASKED: Columns = {**_SENSOR, "dead": ("In dead runs", whole), "spike": ("Spikes", whole)}


def page(result: Selection) -> Page:
    sensors = result.sensors.reset_index()
    period = "the training period"
    if result.several:
        period += f", for {result.variables[0].name}"
    else:
        sensors = sensors.drop(columns="variable")
    sections = [
        _stations(result),
        *outlook.sections(result),
        _failures(result.plan),
        *_geh(sensors),
        *outlook.limits_section(result),
        _breakdown(result),
        _curve(result),
        *_excerpts(result),
        _sensors(result, sensors),
        _masked(sensors),
        matrices_section(result.pairs.stations, result.pairs.matrices, period, len(result.plan)),
        _method(result),
    ]
    return Page(
        title=f"Sensor plan for {result.spec.dataset}",
        lines=finding(result),
        about=about(result.subject),
        figures=_figures(result),
        sections=sections,
        risks=list(risks(result)),
        next_steps=list(next_steps(result)),
        overview=Section("Kept and retired", maps.unplaced(result.plan), plan_map(result)),
        notes=list(notes(result)),
    )


def _figures(result: Selection) -> dict[str, str]:
    figures = {"Kept": f"{len(result.kept):,} of {len(result.plan):,}"}
    if pd.notna(result.cost):
        figures |= {"Cost": amount(result.cost), "Saving": amount(result.saving)}
    if result.judged.empty:
        return figures
    if result.several:
        figures["Error to expect"] = percent(result.overall("expected_relative_mae"))
    else:
        for label, score in _HEADLINE.items():
            figures[label] = with_unit(result.overall(score), result.subject.unit)
    return figures | {"Within their range": percent(result.overall("coverage"))}


def _stations(result: Selection) -> Section:
    plan = Names.of(result.plan).in_order(result.plan).sort_values("decision", kind="stable")
    if not result.several:
        plan = plan.drop(columns="limiting")
    text = (
        "Resamples choose again from training weeks that are drawn at random. A station that is "
        "seldom chosen has rivals about as good, and can give way to other concerns."
        if plan["chosen_share"].count()
        else "The choice was not repeated on resampled weeks: that needs two weeks of training "
        "readings and, in a large network, --resamples."
    )
    repair = plan["worth_repairing"].map({True: "worth it", False: "not worth it"}).astype("str")
    table = Table.of(plan.assign(repair=repair).reset_index(), _STATIONS)
    text += " This table is also plan.csv."
    return Section("The plan, station by station", text, table=table)


def _failures(plan: pd.DataFrame) -> Section:
    rows = plan.dropna(subset="failure_mean_rise").sort_values("failure_mean_rise", ascending=False)
    names = Names.of(plan)
    rows["hurts"] = [
        listing(map(names, ids.split(", ")), 4) for ids in rows["failure_hurts"].fillna("")
    ]
    text = (
        "Each was silenced in turn on the test period. The others then stand in, and the "
        "intervals widen."
    )
    return Section("When a kept station fails", text, table=Table.of(rows.reset_index(), _FAILURES))


def _geh(sensors: pd.DataFrame) -> list[Section]:
    if "geh_share" not in sensors:
        return []
    rows = sensors.dropna(subset="geh_share")
    text = "The usual test is a GEH under 5 in 85% of hourly flows, here of the test period."
    return [Section("Fit for traffic studies?", text, table=Table.of(rows, _GEH))]


def _breakdown(result: Selection) -> Section:
    axis = "MAE, % of the level" if result.several else titled("MAE", result.subject.unit)
    charts = []
    for by, title in _BREAKDOWNS.items():
        rows = result.breakdown[result.breakdown["by"] == by]
        order = sorted(set(rows["value"]), key=SEASONS.index if by == "season" else str)
        categories = {"type": "category", "categoryarray": order}
        plot = plots.canvas(260, x=title, y=axis, xaxis=categories, showlegend=result.several)
        for name, bars in rows.groupby("variable"):
            heights = 100 * bars["relative_mae"] if result.several else bars["mae"]
            plot.add_bar(x=bars["value"], y=heights, name=plots.text(name))
        charts.append(plot)
    holidays = f"The public holidays are those of {result.holidays}."
    if result.holidays == "none":
        holidays = "No public holidays are known: name a region with --holidays."
    text = (
        "The first three are over blocked folds of the whole record. The last is of models that "
        f"saw only the training period, so the seasons are in it too. {holidays}"
    )
    return Section("When the error is larger", text, charts, columns=2)


def _curve(result: Selection) -> Section:
    relative = result.spec.objective == "relative" or result.several
    score = "expected_relative_mae" if relative else "expected_mae"
    scale = 100 if relative else 1
    unit = "% of each sensor's mean" if relative else result.subject.unit
    axis = titled("Expected MAE of the retired sensors", unit)
    plot = plots.canvas(420, x="Sensors kept", y=axis, yaxis={"rangemode": "tozero"})
    curve = result.curve.assign(error=scale * result.curve[score])
    for name, rows in curve[curve["kept"] > 0].groupby("selector", sort=False):
        line = {"width": 3.5 if name == result.spec.selector else 1.3}
        style = {"mode": "lines+markers", "line": line, "marker": {"size": 5}}
        plot.add_scatter(x=rows["kept"], y=rows["error"], name=plots.text(name), **style)
    profile = curve.loc[curve["kept"] == 0, "error"].mean()
    plot.add_scatter(
        x=[0, curve["kept"].max()],
        y=[profile, profile],
        name="none: each one's weekly profile",
        mode="lines",
        line={"color": plots.INK, "dash": "dash", "width": 1},
    )
    star = {"symbol": "star", "size": 16, "color": plots.INK}
    error = scale * result.overall(score)
    plot.add_scatter(x=[len(result.kept)], y=[error], name="this plan", mode="markers", marker=star)
    text = (
        "Each line is a selector with a quick linear model, on the validation period. All are "
        "multiplied by one factor, which takes the quick model's error for this number of sensors "
        "to the error that this plan expects next year. The star is this plan. The slider under "
        "the map shows the same plans, with verdicts from that error alone."
    )
    return Section("Error against the number kept", text, [plot])


def _excerpts(result: Selection) -> list[Section]:
    variable = next((v for v in result.variables if len(v.excerpts)), None)
    if variable is None:
        return []
    excerpts = dict(list(variable.excerpts.groupby("station")))
    errors = variable.sensors["mae"]
    shown = examples(errors[list(excerpts)].reset_index()).items()
    names = Names.of(result.plan)
    charts = [
        plots.excerpt(label, excerpts[station], errors, variable.unit, names)
        for label, station in shown
    ]
    text = (
        f"The end of each {variable.name} sensor's test period, with the 90% interval. No model "
        "was fitted on these readings."
    )
    return [Section("Measured against virtual", text, charts)]


def _sensors(result: Selection, sensors: pd.DataFrame) -> Section:
    spec = result.spec
    unit = result.subject.unit
    text = f"Errors are in {unit}. " if unit else ""
    text += (
        "A verdict goes by the error that four sensors in five are expected to stay within next "
        "year, which is under Likely at most. The columns after it are of the test period. "
    )
    if spec.max_error:
        text += "The plan was chosen to hold the bound without its test readings."
    elif unit == "°":
        text += "Replaceable means an MAE of at most 22.5°, and rough at most 45°."
    else:
        text += (
            "Replaceable means an MAE of at most 15% of the sensor's mean with R² of 0.7 or "
            "more; rough, 30% and 0.4."
        )
    if spec.average:
        text += f" Verdicts are on means over {spec.average}."
    columns = {**_SENSOR, "group": spec.by or "", **_SCORES}
    return Section("Every sensor", text, table=Table.of(sensors, columns))


def _masked(sensors: pd.DataFrame) -> Section:
    faulty = sensors[sensors["dead"] + sensors["spike"] > 0]
    text = "No dead run or wild spike was found."
    if len(faulty):
        text = (
            "Nothing predicts a fault, so a selector would keep faulty sensors. These readings "
            "took no part."
        )
    table = Table.of(faulty.sort_values(["dead", "spike"], ascending=False), _MASKED)
    return Section("Masked readings", text, table=table)


def _method(result: Selection) -> Section:
    validation = result.validation_from[:16].replace("T", " ")
    test = result.test_from[:16].replace("T", " ")
    counts = result.judged["model"].value_counts()
    models = ", ".join(f"{name} for {count:,}" for name, count in counts.items())
    text = (
        f"The sensors were chosen on the readings before {validation}. The models "
        f"({models or 'none'}) were chosen, and their intervals calibrated, on those from then "
        f"until {test}. A sensor's reported error is on the readings after that. One that joined "
        "late or left early is split at the same shares of its own record, and a late one is "
        "compared with the others up to their test. With no sensors, the estimate is the weekly "
        "profile, with the season if that did better on validation. For new readings, the models "
        f"were then refitted on everything. The seed was {result.spec.seed}."
    )
    if pd.notna(share := result.mae_over_network_peak):
        text += (
            f" For comparison with the information-density paper, the MAE is {share:.2%} of the "
            "highest test reading at any retired sensor, a measure that flatters quiet sites."
        )
    return Section("How this was measured", text)

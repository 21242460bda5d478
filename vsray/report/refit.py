"""The report of `refit`."""

import pandas as pd

from vsray.errors import listing
from vsray.evaluation.splitters import CampaignBlocks
from vsray.evaluation.verdicts import Verdict, station_verdicts
from vsray.network.variables import variable
from vsray.report import maps, monitoring_text
from vsray.report.naming import Names
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.plan_map import MARKS
from vsray.report.words import spoken, with_unit
from vsray.results.refit import RefittedPlan

_MOST_DATES = 8
_SENSORS: Columns = {
    "station": "Station",
    "name": "Name",
    "variable": "Variable",
    "retrained": "Retrained",
    "last_measured": "Last measured",
    "readings": ("New readings", whole),
    "mae_before": "MAE before",
    "mae": "MAE now",
    "verdict": "Verdict",
    "fitness": "Fitness",
}


def page(result: RefittedPlan) -> Page:
    names = Names.of(result.stations)
    rows = names.in_order(result.sensors.set_index("station")).reset_index()
    rows = rows.sort_values("retrained", ascending=False, kind="stable")
    rows["retrained"] = rows["retrained"].map({True: "yes", False: "no"})
    sensors = Section(
        "Virtual sensors",
        "A retrained sensor is scored on new measurements that took no part, and then fitted on "
        "them too. Any other has its earlier score and verdict.",
        table=Table.of(rows, _SENSORS),
    )
    risks = [
        f"{monitoring_text.words(drift, names)} Those readings were not learned."
        for drift in result.drifts
    ]
    unmoved = result.corrected[result.corrected["level_change"] == 0]["station"]
    if len(unmoved):
        risks.append(
            f"Check the portable unit, which read mostly zero at {names.listing(unmoved)}."
        )
    risks += monitoring_text.screening_notes(result.screening)
    title = f"Refit of {result.refit_of}"
    return Page(
        title=title,
        lines=_lines(result, names),
        about=about(result.subject),
        figures=_figures(result),
        sections=[sensors],
        risks=risks,
        next_steps=[f"From now on, give this run to predict and monitor, not {result.refit_of}."],
        overview=_overview(result),
        notes=_not_retrained(result, names),
    )


def _figures(result: RefittedPlan) -> dict[str, str]:
    figures = {"Retrained": whole(len(result.retrained))}
    figures["As they were"] = whole(len(result.not_retrained))
    if len(result.errors) == 1:  # several variables' errors have no common unit
        errors = result.errors.iloc[0]
        unit = _unit(result, errors.name)
        figures["Error before"] = with_unit(errors["mae_before"], unit)
        figures["Error now"] = with_unit(errors["mae"], unit)
    return figures


def _unit(result: RefittedPlan, name: str) -> str:
    return variable(name).unit or max(result.predictor.units[name], default="")


def _overview(result: RefittedPlan) -> Section:
    # A tuned plan stores no verdicts, so a site of one has none until it is measured.
    retired = result.sensors.set_index("station").fillna({"verdict": Verdict.CANNOT_JUDGE.value})
    verdicts = station_verdicts(retired)["verdict"]
    verdicts = pd.concat([verdicts, pd.Series(Verdict.KEPT.value, result.kept)])
    stations = result.stations.reindex(verdicts.index).assign(verdict=verdicts)
    charts = maps.by_kind(stations, "verdict", MARKS)
    return Section("Kept and retired", maps.unplaced(stations), charts)


def _lines(result: RefittedPlan, names: Names) -> list[str]:
    lines = [
        f"Retrained {len(result.retrained):,} of the {len(result.sensors):,} virtual sensors of "
        f"{result.refit_of}, and kept its {len(result.kept):,} stations."
    ]
    if len(result.corrected):
        largest_first = result.corrected.sort_values("level_change", key=abs, ascending=False)
        moved = (
            f"{spoken(row.variable)} at {names(row.station)} by "
            f"{_change(row.level_change, row.variable)}"
            for row in largest_first.itertuples()
        )
        lines.append(f"Short visits corrected the level of {listing(moved)}.")
    for name, (after, before) in result.errors.iterrows():
        unit = _unit(result, name)
        lines.append(
            f"On the last {1 - CampaignBlocks.CUTS[-1]:.0%} of the new measurements of "
            f"{spoken(name)}, the average error goes from {with_unit(before, unit)} to "
            f"{with_unit(after, unit)}."
        )
    for verdict, rows in result.retrained.query("level_change.isna()").groupby("verdict"):
        rows = names.in_order(rows.set_index("station"))
        sensors = rows.index.map(names)
        if result.sensors["variable"].nunique() > 1:
            sensors = rows["variable"] + " at " + sensors
        lines.append(f"{verdict.capitalize()}, on the new measurements: {listing(sensors, 12)}.")
    return lines


def _not_retrained(result: RefittedPlan, names: Names) -> list[str]:
    lines = []
    for date, rows in list(result.not_retrained.groupby("last_measured"))[:_MOST_DATES]:
        lines.append(
            f"Not retrained, with too few new readings, and last measured on {date}: "
            f"{names.listing(rows['station'].unique(), 12)}."
        )
    return lines


def _change(size: float, name: str) -> str:
    kind = variable(name)
    return f"{size:+.0%}" if kind.low == 0 else f"{size:+.2g} {kind.unit}".strip()

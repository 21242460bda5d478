"""The report of `refit`."""

from vsray.errors import listing
from vsray.evaluation.splitters import CampaignBlocks
from vsray.network.variables import variable
from vsray.report import monitoring
from vsray.report.page import Columns, Page, Section, Table, about, whole
from vsray.report.words import with_unit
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
    retrained = result.sensors["retrained"].map({True: "yes", False: "no"})
    sensors = Section(
        "Virtual sensors",
        "A retrained sensor is scored on new measurements that took no part, and then fitted on "
        "them too. Any other has its earlier score and verdict.",
        table=Table.of(result.sensors.assign(retrained=retrained), _SENSORS),
    )
    risks = [
        f"{monitoring.words(drift)} Those readings were not learned." for drift in result.drifts
    ]
    unmoved = result.corrected[result.corrected["level_change"] == 0]["station"]
    if len(unmoved):
        risks.append(f"Check the portable unit, which read mostly zero at {listing(unmoved)}.")
    risks += monitoring.screening_notes(result.screening)
    title = f"Refit of {result.refit_of}"
    return Page(title, _lines(result), about(result.subject), sections=[sensors], risks=risks)


def _lines(result: RefittedPlan) -> list[str]:
    lines = [
        f"Retrained {len(result.retrained):,} of the {len(result.sensors):,} virtual sensors of "
        f"{result.refit_of}, and kept its {len(result.kept):,} stations."
    ]
    if len(result.corrected):
        moved = (
            f"{row.station} ({row.variable} by {_change(row.level_change, row.variable)})"
            for row in result.corrected.itertuples()
        )
        lines.append(f"Short visits corrected the level of {listing(moved, 12)}.")
    for name, (after, before) in result.errors.iterrows():
        unit = variable(name).unit or max(result.predictor.units[name], default="")
        lines.append(
            f"On the last {1 - CampaignBlocks.CUTS[-1]:.0%} of the new measurements of {name}, the "
            f"mean absolute error goes from {with_unit(before, unit)} to {with_unit(after, unit)}."
        )
    for verdict, rows in result.retrained.query("level_change.isna()").groupby("verdict"):
        sensors = rows["station"]
        if result.sensors["variable"].nunique() > 1:
            sensors = sensors + " (" + rows["variable"] + ")"
        lines.append(f"{verdict.capitalize()}, on the new measurements: {listing(sensors, 12)}.")
    for date, rows in list(result.not_retrained.groupby("last_measured"))[:_MOST_DATES]:
        lines.append(
            f"Not retrained, with too few new readings, and last measured on {date}: "
            f"{listing(rows['station'].unique(), 12)}."
        )
    return lines


def _change(size: float, name: str) -> str:
    kind = variable(name)
    return f"{size:+.0%}" if kind.low == 0 else f"{size:+.2g} {kind.unit}".strip()

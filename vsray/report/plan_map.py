"""A plan on the map, with a slider over the number of stations kept."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from vsray.evaluation.verdicts import GRADES, Verdict
from vsray.report import maps, plots
from vsray.report.maps import Mark
from vsray.report.words import amount, with_unit
from vsray.results.selection import Selection

_GOOD = Mark("retired: replaceable", plots.SKY, "circle")
_UNFIT = Mark("retired: poor or unfit", plots.RED, "x", 1.2)
MARKS: dict[str, Mark] = {
    Verdict.KEPT: Mark("kept", "#0b2545", "diamond", 1.4),
    Verdict.REPLACEABLE: _GOOD,
    Verdict.WITHIN_BOUND: _GOOD,
    Verdict.ROUGH: Mark("retired: rough", "#f0e442", "triangle-up", 1.2),
    Verdict.CANNOT_JUDGE: Mark("retired: cannot judge", "white", "square"),
}
MARKS |= {verdict: _UNFIT for verdict in Verdict if verdict not in MARKS}


def plan_map(result: Selection) -> list[go.Figure]:
    # The kept come last, and so lie on top.
    placed = maps.placed(result.plan)[::-1]
    if placed.empty:
        return []
    details = []
    for verdict, mae in zip(placed["verdict"], placed["expected_mae"], strict=True):
        error = "" if pd.isna(mae) else f", expected error {with_unit(mae, result.subject.unit)}"
        details.append(f"in this plan: {verdict}{error}")
    (plot,) = maps.by_kind(placed.assign(details=details), "verdict", MARKS, "details")

    chosen = len(result.kept)
    views = {count: _quick_view(result, rows) for count, rows in result.sizes.groupby("kept")}
    errors = map(result.overall, ("expected_mae", "expected_relative_mae"))
    title = _title(result, "in this plan", result.plan["verdict"], *errors)
    views[chosen] = (result.plan["verdict"], title)
    steps = []
    for count, (verdicts, text) in sorted(views.items()):
        changes = [maps.styled(verdicts[placed.index], MARKS), {"title.text": text}, [0]]
        steps.append({"label": str(count), "method": "update", "args": changes})
    slider = {
        "steps": steps,
        "active": sorted(views).index(chosen),
        "currentvalue": {"prefix": "Stations kept: "},
        "pad": {"t": 10},
    }
    return [plot.update_layout(height=620, title_text=title, sliders=[slider])]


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
    return verdicts, _title(result, "by a quick calculation", verdicts, mae, relative)


def _title(result: Selection, how: str, verdicts: pd.Series, mae: float, relative: float) -> str:
    kept = verdicts == Verdict.KEPT
    cost = result.plan.loc[kept, "cost"].sum(min_count=1)
    figures = {
        f"expected error {with_unit(mae, result.subject.unit)}": mae,
        f"{relative:.0%} of the usual reading": relative,
        f"cost {amount(cost)}": cost,
    }
    known = [text for text, value in figures.items() if not np.isnan(value)]
    return plots.text(" · ".join([f"{kept.sum():,} kept, {how}", *known]))
